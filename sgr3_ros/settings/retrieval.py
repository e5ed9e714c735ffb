"""Retrieval of reference edges."""

from sgr3_ros.settings.section import Section


class RetrievalSettings(Section):
    kb: str = ""
    """The knowledge base's folder."""
    model: str = "google/siglip2-base-patch16-224"
    """The SigLIP2 checkpoint, by name or folder."""
    device: str = "auto"
    """Where SigLIP2 and FAISS run: auto, cpu, cuda or cuda:N."""
