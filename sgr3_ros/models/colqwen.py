"""ColQwen2 and ColQwen2.5 token vectors, through colpali-engine, for the key-frame filter."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from sgr3_ros.core.errors import InputError
from sgr3_ros.core.frame import Floats, Image
from sgr3_ros.models.devices import choose_device
from sgr3_ros.models.download import download, loading, read_config

if TYPE_CHECKING:
    from sgr3_ros.models.colqwen_buffer import DeviceBuffer

_CLASSES = {
    "qwen2_vl": ("ColQwen2", "ColQwen2Processor"),
    "qwen2_5_vl": ("ColQwen2_5", "ColQwen2_5_Processor"),
}
_BATCH = 8


class ColQwen:
    """`name` is a whole checkpoint or an adapter; `max_tokens` bounds an image's 28-pixel cells.

    The prompt's rows hardly depend on the image, so `prompt_rows` raises every similarity.
    """

    def __init__(self, name: str, device: str, *, prompt_rows: bool, max_tokens: int) -> None:
        self.device = choose_device(device)
        self._prompt_rows = prompt_rows
        try:
            from colpali_engine import models
        except ImportError as error:
            raise InputError(
                f"ColQwen needs colpali-engine ({error}). Install the extra sgr3_ros[colqwen], or "
                "use the embedded profile with vlm.url."
            ) from error
        folder, base = download(name), base_of(name)
        kind = _CLASSES.get(read_config(base).get("model_type", ""))
        if kind is None:
            raise InputError(
                f"{name} is not a ColQwen2 or ColQwen2.5 checkpoint in colpali-engine's format, "
                "such as vidore/colqwen2-v1.0."
            )
        model, processor = (getattr(models, class_name) for class_name in kind)
        with loading(name):
            self._model = _load(model, name, base, self.device)
            self._processor = processor.from_pretrained(
                folder, max_num_visual_tokens=max_tokens, local_files_only=True
            )

    def encode(self, images: Sequence[Image]) -> list[Floats]:
        """For each image, (tokens, 128) with unit rows and no padding."""
        import torch
        from PIL.Image import fromarray

        encoded = []
        for start in range(0, len(images), _BATCH):
            pictures = [fromarray(image) for image in images[start : start + _BATCH]]
            batch = self._processor.process_images(pictures).to(self.device)
            with torch.inference_mode():
                # Half precision leaves rows a little off unit length.
                tokens = torch.nn.functional.normalize(self._model(**batch).float(), dim=-1)
            kept = batch["attention_mask"].bool()
            if not self._prompt_rows:
                kept &= self._processor.get_image_mask(batch)
            encoded += [rows[mask].cpu().numpy() for rows, mask in zip(tokens, kept, strict=True)]
        return encoded

    def new_store(self) -> DeviceBuffer:
        from sgr3_ros.models.colqwen_buffer import DeviceBuffer

        return DeviceBuffer(self.device)


def base_of(name: str) -> str:
    """The checkpoint that an adapter is laid over; `name` itself for a whole one."""
    folder = download(name)
    if (folder / "config.json").is_file():
        return name
    return str(read_config(name, "adapter_config.json")["base_model_name_or_path"])


def _load(model_class: Any, name: str, base: str, device: str) -> Any:
    import torch

    def checked(checkpoint: str, **options: Any) -> Any:
        folder = download(checkpoint)
        # An adapter names its base by its hub name, and both are here by now.
        options |= {"output_loading_info": True, "local_files_only": True}
        model, report = model_class.from_pretrained(folder, **options)
        if missing := sorted(report["missing_keys"]):
            raise InputError(
                f"{checkpoint} loaded without {len(missing)} of its weights, such as {missing[0]}, "
                "so its scores would be noise. Download it again, and use colpali-engine 0.3.18 "
                "or newer."
            )
        return model

    if base != name:
        # An adapter's report replaces that of its base, so the base is checked by itself.
        checked(base)
    halved = device != "cpu" and torch.cuda.get_device_capability(device)[0] >= 8
    dtype = torch.bfloat16 if halved else torch.float32
    return checked(name, dtype=dtype, device_map=device).eval()
