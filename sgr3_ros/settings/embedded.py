"""The generator that needs no server."""

from sgr3_ros.settings.section import Section


class EmbeddedSettings(Section):
    detector: str = "facebook/detr-resnet-50"
    """A transformers object detector, by name or folder."""
