"""The parts of transformers' models that we run, each from pixels to a tuple of tensors."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import torch
import transformers

from sgr3_ros.models.sizes import SAM_PX

if TYPE_CHECKING:
    from sgr3_ros.core.frame import Floats
    from sgr3_ros.core.settings.runtime import RuntimeSettings


def load(model_class: Any, folder: Path, **options: Any) -> Any:
    """Loading one tower of a checkpoint makes transformers list all the rest; keep that quiet."""
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    model, report = model_class.from_pretrained(
        folder, dtype=torch.float32, use_safetensors=True, output_loading_info=True, **options
    )
    if missing := [key for key in report["missing_keys"] if "num_batches_tracked" not in key]:
        raise ValueError(f"it is no {type(model).__name__}: it lacks {min(missing)}")
    return model.eval()


class Part(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, model: Any, run: Callable[..., tuple[Any, ...]]) -> None:
        super().__init__()
        self.model, self._run = model, run

    def forward(self, *inputs: Any) -> tuple[Any, ...]:
        return self._run(self.model, *inputs)


def _tokens(model: Any, pixels: Any) -> tuple[Any, ...]:
    return (model(pixel_values=pixels).last_hidden_state,)


def _detections(model: Any, pixels: Any) -> tuple[Any, ...]:
    output = model(pixel_values=pixels)
    return output.logits, output.pred_boxes


def _owl_boxes(model: Any, pixels: Any) -> tuple[Any, ...]:
    """What does not depend on the words: for each patch, a box and how to score a word on it."""
    tokens = model.vision(pixel_values=pixels, interpolate_pos_encoding=True).last_hidden_state
    tokens = model.vision.post_layernorm(tokens)
    features = model.layer_norm(tokens[:, 1:] * tokens[:, :1])
    head = model.class_head
    scale = head.elu(head.logit_scale(features)) + 1
    return head.dense0(features), head.logit_shift(features), scale, model.box_head(features)


def _owl(folder: Path) -> Part:
    model = load(transformers.OwlViTForObjectDetection, folder)
    model.vision = model.owlvit.vision_model
    del model.owlvit
    return Part(model, _owl_boxes)


def _masks(model: Any, pixels: Any, boxes: Any) -> tuple[Any, ...]:
    """For each box, the logits of a mask as one row."""
    output = model(pixel_values=pixels, input_boxes=boxes * SAM_PX, multimask_output=False)
    return (output.pred_masks.flatten(2),)


def _sam(folder: Path) -> Part:
    transformers.logging.set_verbosity_error()
    config = transformers.Sam2Config.from_pretrained(folder)
    config.prompt_encoder_config.image_size = SAM_PX
    config.vision_config.backbone_feature_sizes = [[SAM_PX // step] * 2 for step in (4, 8, 16)]
    config.mask_decoder_config.dynamic_multimask_via_stability = False
    return Part(load(transformers.Sam2Model, folder, config=config), _masks)


MODULES: dict[str, Callable[[Path], Part]] = {
    "dino": lambda folder: Part(load(transformers.AutoModel, folder), _tokens),
    "siglip": lambda folder: Part(load(transformers.SiglipVisionModel, folder), _tokens),
    "owl": _owl,
    "sam": _sam,
    "detector": lambda folder: Part(
        load(transformers.AutoModelForObjectDetection, folder), _detections
    ),
}


class TorchRunner:
    def __init__(self, kind: str, folder: Path, device: str, runtime: RuntimeSettings) -> None:
        if runtime.threads:
            torch.set_num_threads(runtime.threads)
        self._device = device
        self._half = device != "cpu" and runtime.backend == "auto"
        self._module = MODULES[kind](folder).to(device)

    def __call__(self, *inputs: Floats) -> list[Floats]:
        with torch.inference_mode(), torch.autocast("cuda", torch.float16, enabled=self._half):
            outputs = self._module(*(torch.from_numpy(x).to(self._device) for x in inputs))
        return [output.float().cpu().numpy() for output in outputs]


def siglip_texts(folder: Path, texts: list[str]) -> Floats:
    model = load(transformers.SiglipTextModel, folder)
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    # The tower pools the last position, so any other padding changes the vector.
    ids = tokenizer(
        texts, padding="max_length", max_length=64, truncation=True, return_tensors="pt"
    ).input_ids
    with torch.inference_mode():
        vectors: Floats = torch.cat([model(part).pooler_output for part in ids.split(16)]).numpy()
    return vectors


def owl_texts(folder: Path, texts: list[str]) -> Floats:
    model = load(transformers.OwlViTForObjectDetection, folder).owlvit
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    ids = tokenizer(texts, padding=True, max_length=16, truncation=True, return_tensors="pt")
    with torch.inference_mode():
        parts = [model.text_model(part).pooler_output for part in ids.input_ids.split(64)]
        vectors: Floats = model.text_projection(torch.cat(parts)).numpy()
    return vectors
