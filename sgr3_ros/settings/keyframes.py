"""The key-frame filter."""

from sgr3_ros.settings.section import Section


class KeyFrameSettings(Section):
    threshold: float = 0.8
    """σ: a frame more similar than this to a buffered one is dropped. 1 keeps every frame."""
