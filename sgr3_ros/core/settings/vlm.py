"""The vision-language model and its server."""

from urllib.parse import urlsplit

from pydantic import Field, field_validator

from sgr3_ros.core.settings.section import Section


class VlmSettings(Section):
    url: str = ""
    """The server's address, ending in /v1. Setting it makes the VLM the generator."""
    model: str = ""
    """The model's name on the server. Empty takes the one model that it serves."""
    timeout_s: float = Field(default=180, gt=0, le=86_400)
    """The longest wait for one reply."""
    retries: int = Field(default=2, ge=0, le=20)
    """Further tries, with growing pauses, before the server counts as away."""
    context_tokens: int = Field(default=0, ge=0)
    """The server's context length. 0 asks the server; Ollama cannot tell, so set it there."""
    max_images: int = Field(default=8, ge=1, le=64)
    """The most images in one request. A larger window is split."""
    image_tokens: int = Field(default=640, ge=64, le=16_384)
    """An image is scaled down to this many of Qwen3-VL's tokens, each 32 by 32 pixels."""
    reply_tokens: int = Field(default=3072, ge=16, le=65_536)
    """The longest reply. It gets at most half of the context."""
    temperature: float = Field(default=0, ge=0, le=2)
    """The sampling temperature. 0 always takes the likeliest token."""
    loop_guard: bool = True
    """Have vLLM end a reply that repeats itself, and ask again with Qwen's own sampling."""
    structured: bool = True
    """Have the server enforce the reply's JSON schema. Turn off for a server that cannot."""
    max_objects: int = Field(default=30, ge=1, le=99)
    """The most objects in one reply."""
    max_relations: int = Field(default=50, ge=1, le=1000)
    """The most relations in one reply."""
    max_boxes: int = Field(default=2, ge=1, le=64)
    """The most images in which the model outlines one object. Fusion links the other views."""
    max_references: int = Field(default=60, ge=0)
    """The most reference edges in a prompt. 0 takes them all."""
    open_labels: bool = True
    """Let the model use a label of its own where none of `generation.labels` fits."""
    open_predicates: bool = False
    """Let the model use a predicate of its own where none of `generation.predicates` fits."""
    all_predicates: bool = False
    """Offer all 26 built-in predicates, with those that compare or depend on the viewpoint."""
    label_alternatives: int = Field(default=0, ge=0, le=20)
    """Ranked other labels to ask for with each object. Object R@10 needs 9."""
    predicate_alternatives: int = Field(default=0, ge=0, le=10)
    """Ranked other predicates to ask for with each relation. Predicate R@3 needs 2."""
    abstraction: bool = False
    """The paper's variant in which an extra call turns the reference edges into rules."""
    prompts: str = ""
    """A folder of templates that replace the built-in ones of the same name."""
    record: bool = False
    """Keep each window's prompt, references and raw reply in the map."""

    @field_validator("url")
    @classmethod
    def _as_base_url(cls, url: str) -> str:
        url = url.strip().rstrip("/").removesuffix("/chat/completions")
        if not url:
            return url
        parts = urlsplit(url)
        if "@" in parts.netloc or parts.query:
            raise ValueError("keep keys out of the address, and put the key in VLLM_API_KEY")
        plain = url.isprintable() and " " not in url
        if not plain or parts.scheme not in ("http", "https") or not parts.hostname:
            raise ValueError("give an address such as http://127.0.0.1:8000/v1")
        if parts.port == 0:
            raise ValueError("0 is not a port")
        return url if parts.path else f"{url}/v1"
