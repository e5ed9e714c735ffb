"""All sections together."""

from typing import Any

from sgr3_ros.core.settings.camera import CameraSettings
from sgr3_ros.core.settings.embedded import EmbeddedSettings
from sgr3_ros.core.settings.fusion import FusionSettings
from sgr3_ros.core.settings.generation import GenerationSettings
from sgr3_ros.core.settings.geometry import GeometrySettings
from sgr3_ros.core.settings.keyframes import KeyFrameSettings
from sgr3_ros.core.settings.nodes import NodeSettings
from sgr3_ros.core.settings.places import PlacesSettings
from sgr3_ros.core.settings.retrieval import RetrievalSettings
from sgr3_ros.core.settings.runtime import RuntimeSettings
from sgr3_ros.core.settings.section import Section
from sgr3_ros.core.settings.vlm import VlmSettings
from sgr3_ros.core.settings.windows import WindowSettings


class Settings(Section):
    camera: CameraSettings = CameraSettings()
    keyframes: KeyFrameSettings = KeyFrameSettings()
    windows: WindowSettings = WindowSettings()
    retrieval: RetrievalSettings = RetrievalSettings()
    generation: GenerationSettings = GenerationSettings()
    embedded: EmbeddedSettings = EmbeddedSettings()
    vlm: VlmSettings = VlmSettings()
    fusion: FusionSettings = FusionSettings()
    geometry: GeometrySettings = GeometrySettings()
    places: PlacesSettings = PlacesSettings()
    runtime: RuntimeSettings = RuntimeSettings()
    nodes: NodeSettings = NodeSettings()

    @property
    def generator(self) -> str:
        """`generation.generator`, with auto resolved."""
        name = self.generation.generator
        return name if name != "auto" else "vlm" if self.vlm.url else "embedded"

    @property
    def reads_frames_alone(self) -> bool:
        """Whether the generator needs neither the map nor the rest of a key frame's window."""
        return self.generator == "embedded" and self.fusion.merge == "evidence"

    @property
    def has_references(self) -> bool:
        return bool(self.retrieval.kb) or ":" in self.retrieval.retriever

    @property
    def races_the_camera(self) -> bool:
        """Whether the nodes are to keep up with a live camera by their own cores."""
        return self.nodes.keep_pace and self.generator == "embedded" and not self.nodes.bag

    def flat(self) -> dict[str, Any]:
        """Every value, by its `section.key`."""
        return {f"{name}.{key}": value for name, section in self for key, value in section}
