"""The generator that asks a vision-language model behind an OpenAI-compatible server."""

from sgr3_ros.perception.vlm.generator import VlmGenerator

__all__ = ["VlmGenerator"]
