"""All sections together."""

from typing import Any

from sgr3_ros.settings.camera import CameraSettings
from sgr3_ros.settings.embedded import EmbeddedSettings
from sgr3_ros.settings.fusion import FusionSettings
from sgr3_ros.settings.generation import GenerationSettings
from sgr3_ros.settings.keyframes import KeyFrameSettings
from sgr3_ros.settings.nodes import NodeSettings
from sgr3_ros.settings.retrieval import RetrievalSettings
from sgr3_ros.settings.runtime import RuntimeSettings
from sgr3_ros.settings.section import Section
from sgr3_ros.settings.vlm import VlmSettings
from sgr3_ros.settings.windows import WindowSettings


class Settings(Section):
    camera: CameraSettings = CameraSettings()
    keyframes: KeyFrameSettings = KeyFrameSettings()
    windows: WindowSettings = WindowSettings()
    retrieval: RetrievalSettings = RetrievalSettings()
    generation: GenerationSettings = GenerationSettings()
    embedded: EmbeddedSettings = EmbeddedSettings()
    vlm: VlmSettings = VlmSettings()
    fusion: FusionSettings = FusionSettings()
    runtime: RuntimeSettings = RuntimeSettings()
    nodes: NodeSettings = NodeSettings()

    def flat(self) -> dict[str, Any]:
        """Every value, by its `section.key`."""
        return {f"{name}.{key}": value for name, section in self for key, value in section}
