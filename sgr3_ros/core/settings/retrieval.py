"""Retrieval of reference edges."""

from typing import Literal

from pydantic import Field, field_validator

from sgr3_ros.core.settings.section import Section


class RetrievalSettings(Section):
    kb: str = ""
    """The knowledge base's folder."""
    retriever: str = Field(default="faiss", pattern=r"^(faiss|none|[\w.]+:[\w.]+)$")
    """faiss searches `kb`; none retrieves nothing; or your own module:Class."""
    encoder: str = Field(default="siglip", pattern=r"^(siglip|none|[\w.]+:[\w.]+)$")
    """What makes the patch tokens: siglip, your own module:Class, or none if nothing needs them."""
    model: str = "google/siglip2-base-patch16-224"
    """The SigLIP2 checkpoint, by name or folder."""
    device: str = "auto"
    """Where SigLIP2 and FAISS run: auto, cpu, cuda or cuda:N."""
    grid: str = "4x6"
    """The rows and columns that patches are averaged to, as in the base. 14x14 keeps them all."""
    vote: Literal["weighted", "unweighted", "image"] = "weighted"
    """Patches vote by how distinctive they are, or equally; image uses one vector a frame."""
    choose: Literal["best_scene", "best_frames"] = "best_scene"
    """Take the best frames of the best scene, or the best frames of any scene."""
    temperature: float = Field(default=0.1, ge=1e-6)
    """τ of the patch weights. The lower, the more the distinctive patches count."""
    neighbours: int = Field(default=10, ge=1, le=2048)
    """k: the base patches that each query patch fetches."""
    reference_frames: int = Field(default=5, ge=1, le=100)
    """The base frames whose edges become the references."""
    fraction: float = Field(default=1, ge=0, le=1)
    """The share of the base's scenes to search. A smaller share is a subset of a larger."""
    exact: bool = False
    """Search every vector, even where a large base has an index."""
    probes: int = Field(default=64, ge=1, le=512)
    """How many of the index's 512 lists each patch visits. More is slower and more exact."""
    rerank: int = Field(default=4, ge=0, le=100)
    """Fetch this many times k from the index, and rescore them exactly. 0 trusts the index."""

    @field_validator("grid")
    @classmethod
    def _is_a_grid(cls, grid: str) -> str:
        sides = [side.strip() for side in grid.lower().replace("×", "x").split("x")]
        if len(sides) != 2 or not all(side.isdecimal() and 0 < int(side) <= 64 for side in sides):
            raise ValueError("give rows and columns from 1 to 64, such as 4x6")
        return "x".join(str(int(side)) for side in sides)
