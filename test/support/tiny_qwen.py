"""Tiny, randomly initialised checkpoints of the real Qwen classes, with a tokenizer of bytes."""

import json
import re

SPECIAL = [
    "<|endoftext|>", "<|im_start|>", "<|im_end|>", "<|vision_start|>", "<|vision_end|>",
    "<|image_pad|>", "<|video_pad|>",
]  # fmt: skip
CHAT_TEMPLATE = (
    "{% for message in messages %}<|im_start|>{{ message['role'] }}\n"
    "{% for part in message['content'] %}{% if part['type'] == 'text' %}{{ part['text'] }}"
    "{% else %}<|vision_start|><|image_pad|><|vision_end|>{% endif %}{% endfor %}<|im_end|>\n"
    "{% endfor %}{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)


def colqwen(folder, version="2"):
    """A whole ColQwen checkpoint, with its weights named as in the published ones."""
    import torch
    import transformers
    from colpali_engine import models
    from safetensors.torch import save_file

    torch.manual_seed(0)
    if version == "2":
        vision = {"depth": 1, "embed_dim": 32, "hidden_size": 64, "num_heads": 2}
        config = transformers.Qwen2VLConfig(**_config(vision, [8, 12, 12]))
        model, processor = models.ColQwen2(config), models.ColQwen2Processor
    else:
        vision = {"depth": 1, "hidden_size": 32, "intermediate_size": 32, "out_hidden_size": 64}
        vision |= {"num_heads": 2, "fullatt_block_indexes": [0]}
        config = transformers.Qwen2_5_VLConfig(**_config(vision, [8, 12, 12]))
        model, processor = models.ColQwen2_5(config), models.ColQwen2_5_Processor
    config.save_pretrained(folder)
    weights = {k.replace("language_model.", "model."): v for k, v in model.state_dict().items()}
    save_file(weights, folder / "model.safetensors", {"format": "pt"})
    images, videos = transformers.Qwen2VLImageProcessor(), transformers.Qwen2VLVideoProcessor()
    processor(images, _tokenizer(), videos).save_pretrained(folder)
    return folder


def adapter(folder, base):
    """A LoRA adapter over `base`, laid out as vidore's are: it has no config.json."""
    import torch
    from safetensors.torch import load_file, save_file

    torch.manual_seed(1)
    folder.mkdir(exist_ok=True)
    for file in base.glob("*.json"):
        if file.name != "config.json":
            (folder / file.name).write_bytes(file.read_bytes())
    targets = r"(.*(model).*(down_proj|q_proj|v_proj).*$|.*(custom_text_proj).*$)"
    config = {"peft_type": "LORA", "r": 2, "lora_alpha": 2, "target_modules": targets}
    config |= {"base_model_name_or_path": str(base), "task_type": "FEATURE_EXTRACTION"}
    (folder / "adapter_config.json").write_text(json.dumps(config))
    weights = {}
    for key, weight in load_file(base / "model.safetensors").items():
        if key.endswith(".weight") and re.fullmatch(targets, key):
            module = f"base_model.model.{key.removesuffix('.weight')}"
            weights[f"{module}.lora_A.weight"] = 0.1 * torch.randn(2, weight.shape[1])
            weights[f"{module}.lora_B.weight"] = 0.1 * torch.randn(weight.shape[0], 2)
    save_file(weights, folder / "adapter_model.safetensors", {"format": "pt"})
    return folder


def qwen3_vl(folder):
    """Qwen3-VL with the published image processing: patch 16, merge 2 and its area limits."""
    import torch
    import transformers
    from safetensors.torch import save_file

    torch.manual_seed(0)
    vision = {"depth": 2, "hidden_size": 64, "intermediate_size": 32, "out_hidden_size": 64}
    vision |= {"num_heads": 1, "patch_size": 16, "deepstack_visual_indexes": [0]}
    values = _config(vision, [12, 10, 10])
    values["text_config"] |= {"head_dim": 64, "num_hidden_layers": 2}
    values["text_config"]["rope_parameters"]["mrope_interleaved"] = True
    model = transformers.Qwen3VLForConditionalGeneration(transformers.Qwen3VLConfig(**values))
    # Once colpali-engine is imported, save_pretrained gives the weights its names.
    model.config.architectures = [type(model).__name__]
    model.config.save_pretrained(folder)
    model.generation_config.save_pretrained(folder)
    save_file(model.state_dict(), folder / "model.safetensors", {"format": "pt"})
    size = {"shortest_edge": 65_536, "longest_edge": 16_777_216}
    images = transformers.Qwen2VLImageProcessor(patch_size=16, merge_size=2, size=size)
    videos = transformers.Qwen3VLVideoProcessor()
    processor = transformers.Qwen3VLProcessor(images, _tokenizer(), videos, CHAT_TEMPLATE)
    processor.save_pretrained(folder)
    return folder


def _tokenizer():
    from tokenizers.pre_tokenizers import ByteLevel
    from transformers import Qwen2Tokenizer

    vocabulary = {token: i for i, token in enumerate([*SPECIAL, *sorted(ByteLevel.alphabet())])}
    tokenizer = Qwen2Tokenizer(vocab=vocabulary, merges=[], eos_token="<|im_end|>")
    tokenizer.add_special_tokens({"additional_special_tokens": SPECIAL})
    return tokenizer


def _config(vision, mrope_section):
    rope = {"rope_type": "default", "rope_theta": 1e6, "mrope_section": mrope_section}
    text = {"vocab_size": 320, "hidden_size": 64, "intermediate_size": 64, "rope_parameters": rope}
    text |= {"num_hidden_layers": 1, "num_attention_heads": 1, "num_key_value_heads": 1}
    text |= {"bos_token_id": 0, "eos_token_id": 2}
    tokens = {"vision_start_token_id": 3, "vision_end_token_id": 4}
    tokens |= {"image_token_id": 5, "video_token_id": 6}
    return {"text_config": text, "vision_config": vision, **tokens}
