"""The key-frame filter."""

from pydantic import Field

from sgr3_ros.core.settings.section import Section

_MODELS = {"dino": "facebook/dinov2-small", "colqwen": "vidore/colqwen2-v1.0"}


class KeyFrameSettings(Section):
    threshold: float = Field(default=0.83, gt=0, le=1)
    """σ: a frame more similar than this to a buffered one is dropped. 1 keeps every frame."""
    encoder: str = Field(default="dino", pattern=r"^(dino|colqwen|[\w.]+:[\w.]+)$")
    """dino, colqwen, or your own module:Class. Each needs its own threshold."""
    model: str = ""
    """The encoder's checkpoint, by name or folder. Empty takes DINOv2-small or ColQwen2 v1.0."""
    device: str = "auto"
    """Where the encoder runs: auto, cpu, cuda or cuda:N."""
    prompt_rows: bool = False
    """ColQwen: count the prompt's tokens in the score, as the paper's authors did."""
    max_tokens: int = Field(default=768, ge=4, le=16384)
    """ColQwen: the most tokens for one image."""
    min_motion: float = Field(default=0.25, ge=0, le=2)
    """How much the picture must change before it is encoded again. 0 encodes every frame."""
    drop_unusable: bool = True
    """Drop black, blown-out and badly blurred frames."""
    shortlist: int = Field(default=16, ge=0)
    """Score only this many likely buffer entries. 0 scores the whole buffer, in full precision."""
    buffer: int = Field(default=5000, ge=0)
    """The most views to remember; the one longest unseen makes room. 0 sets no bound."""
    readmit_s: float = Field(default=300, ge=0)
    """Admit a known view again after this long, so that changes are seen. 0 never does."""
    max_side_px: int = Field(default=1280, ge=0)
    """Shrink key frames to at most this width and height. 0 keeps their size."""
    jpeg_quality: int = Field(default=90, ge=10, le=100)
    """The key frames' JPEG quality."""

    @property
    def checkpoint(self) -> str:
        """The model that the filter loads; empty if it loads none of ours."""
        if self.threshold == 1 or self.encoder not in _MODELS:
            return ""
        return self.model or _MODELS[self.encoder]
