"""How key frames are grouped."""

from typing import Literal

from pydantic import Field, ValidationInfo, field_validator

from sgr3_ros.core.settings.section import Section


class WindowSettings(Section):
    cut: Literal["keyframes", "raw"] = "keyframes"
    """Count key frames or, as in the paper, slide over the raw sequence and keep its key frames."""
    size: int = Field(default=2, ge=1, le=64)
    """The key frames in a window, or with `cut: raw` the raw frames that it spans."""
    stride: int = Field(default=0, ge=0)
    """With `cut: raw`, the raw frames from one window's start to the next. 0 takes `size`."""
    wait_s: float = Field(default=1.0, ge=0)
    """Close a window this long after its first key frame, full or not. 0 waits for ever."""

    @field_validator("stride")
    @classmethod
    def _leaves_no_gap(cls, stride: int, info: ValidationInfo) -> int:
        if stride > info.data.get("size", stride):
            raise ValueError("a stride over windows.size would lose key frames between windows")
        return stride
