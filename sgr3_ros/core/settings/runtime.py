"""How the models are run."""

from typing import Literal

from pydantic import Field

from sgr3_ros.core.settings.section import Section


class RuntimeSettings(Section):
    backend: Literal["auto", "torch"] = "auto"
    """auto is int8 on a CPU and float16 on a GPU; torch is plain float32 on either."""
    threads: int = Field(default=0, ge=0, le=256)
    """CPU threads for each model; 0 chooses."""
