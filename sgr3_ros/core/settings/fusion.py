"""How observations become the map."""

from typing import Literal

from pydantic import Field

from sgr3_ros.core.settings.section import Section


class FusionSettings(Section):
    merge: Literal["evidence", "model_ids"] = "evidence"
    """evidence checks every claim against the images; model_ids trusts the generator's ids."""
    encoder: str = "facebook/dinov2-small"
    """The DINOv2 checkpoint whose patches link key frames, by name or folder."""
    masks: str = "facebook/sam2.1-hiera-tiny"
    """The SAM 2 checkpoint that outlines objects in their best views. Empty gives loose boxes."""
    min_confidence: float = Field(default=0.6, ge=0, le=1)
    """An object enters the graph at this confidence, and leaves below three quarters of it."""
    neighbours: int = Field(default=10, ge=1, le=64)
    """How many earlier key frames a new one is matched with."""
    max_sightings: int = Field(default=32, ge=4, le=256)
    """The most sightings kept for one object."""
    change_after_s: float = Field(default=10.0, ge=0)
    """An object can be found gone or moved once it has been out of sight this long. 0: never."""
