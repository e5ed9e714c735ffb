"""How the models are run."""

from typing import Literal

from pydantic import Field

from sgr3_ros.settings.section import Section


class RuntimeSettings(Section):
    backend: Literal["auto", "torch"] = "auto"
    """auto is the fastest way that the device has; torch is plain float32, with no approximation."""
    threads: int = Field(0, ge=0, le=256)
    """CPU threads for each model; 0 chooses."""
