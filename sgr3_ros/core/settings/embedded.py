"""The generator that needs no server."""

from pydantic import Field

from sgr3_ros.core.settings.section import Section


class EmbeddedSettings(Section):
    detector: str = Field(default="facebook/detr-resnet-50", min_length=1)
    """A transformers object detector, by name or folder."""
    open_detector: str = "google/owlvit-base-patch32"
    """An OWL-ViT checkpoint, which finds objects by their names. Empty is faster and finds less."""
    detector_px: int = Field(default=640, ge=128, le=2048)
    """The detectors see the area of a 4:3 image this wide. More finds smaller things."""
    min_score: float = Field(default=0.15, ge=0.05, le=1)
    """Report a box from this chance on. One under 0.3 counts only if other views agree in 3D."""
    skip_known: bool = True
    """Spare the detectors a view if all that it shows has been seen well, and is as it was."""

    @property
    def detector_pixels(self) -> int:
        return self.detector_px**2 * 3 // 4
