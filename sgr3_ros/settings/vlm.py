"""The vision-language model and its server."""

from sgr3_ros.settings.section import Section


class VlmSettings(Section):
    url: str = ""
    """The server's address, ending in /v1. Setting it makes the VLM the generator."""
    model: str = ""
    """The model's name on the server."""
