"""Where a local vision-language model looks in its prompt while it writes a given reply."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from sgr3_ros.core.frame import Floats, Image
from sgr3_ros.models.devices import choose_device
from sgr3_ros.models.download import loading


@dataclass(frozen=True, eq=False)
class ReplyAttention:
    prompt_tokens: tuple[str, ...]
    is_image: tuple[bool, ...]
    reply_spans: tuple[tuple[int, int], ...]
    """The characters of the reply that each of its tokens covers."""
    weights: Floats
    """(reply tokens, prompt tokens): the last layer's mean over heads, as each token is chosen."""


def reply_attention(
    name: str, parts: Sequence[str | Image], reply: str, device: str = "auto"
) -> ReplyAttention:
    import torch
    from PIL.Image import fromarray
    from transformers import AutoModelForImageTextToText, AutoProcessor

    device = choose_device(device)
    with loading(name):
        processor = AutoProcessor.from_pretrained(name)
        model = AutoModelForImageTextToText.from_pretrained(
            name,
            dtype=torch.float32 if device == "cpu" else "auto",
            device_map="auto" if device == "cuda" else device,
        )
    if hasattr(processor.image_processor, "do_image_splitting"):
        processor.image_processor.do_image_splitting = False  # Tiles would swamp the figure.
    content = [
        {"type": "text", "text": part} if isinstance(part, str) else {"type": "image"}
        for part in parts
    ]
    chat = processor.apply_chat_template(
        [{"role": "user", "content": content}], add_generation_prompt=True, tokenize=False
    )
    images = [fromarray(part) for part in parts if not isinstance(part, str)]
    prompt = processor(text=[chat], images=[images], return_tensors="pt")
    prompt = prompt.to(model.device, model.dtype)
    written = processor.tokenizer(reply, add_special_tokens=False, return_offsets_mapping=True)
    prompt_ids = prompt["input_ids"][0].tolist()
    weights = _last_layer(model, prompt, written["input_ids"])
    return ReplyAttention(
        prompt_tokens=tuple(processor.tokenizer.decode([token]) for token in prompt_ids),
        is_image=tuple(token == model.config.image_token_id for token in prompt_ids),
        reply_spans=tuple(map(tuple, written["offset_mapping"])),
        weights=weights[len(prompt_ids) - 1 : -1, : len(prompt_ids)],
    )


def _last_layer(model: Any, prompt: Any, reply_ids: list[int]) -> Floats:
    """One pass over prompt and reply. A hook keeps one layer, where all would not fit a card."""
    import torch

    inputs = dict(prompt)
    reply = torch.tensor([reply_ids], device=model.device)
    tails = {
        "input_ids": reply,
        "attention_mask": torch.ones_like(reply),
        "mm_token_type_ids": torch.zeros_like(reply),
    }
    for key in tails.keys() & inputs.keys():
        inputs[key] = torch.cat([inputs[key], tails[key]], dim=1)
    kept = []
    model.set_attn_implementation({"text_config": "eager"})
    attention = model.get_decoder().layers[-1].self_attn
    attention.register_forward_hook(lambda _module, _inputs, output: kept.append(output[1]))
    with torch.inference_mode():
        model(**inputs, use_cache=False, logits_to_keep=1)
    return np.asarray(kept[0][0].float().mean(dim=0).cpu().numpy(), np.float32)
