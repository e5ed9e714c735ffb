"""Checkpoints with random weights, in the real formats and small enough to convert in seconds."""

import json

import numpy as np

_SMALL = {"hidden_size": 64, "num_hidden_layers": 1, "num_attention_heads": 2}


def _save(model, folder, **processor):
    model.save_pretrained(folder)
    processor |= {"image_mean": [0.5] * 3, "image_std": [0.5] * 3}
    (folder / "preprocessor_config.json").write_text(json.dumps(processor))
    return model.eval()


def tiny_dino(folder):
    import torch
    import transformers

    torch.manual_seed(0)
    config = transformers.Dinov2Config(**_SMALL, image_size=56, patch_size=14)
    return _save(transformers.Dinov2Model(config), folder)


def tiny_siglip(folder):
    import torch
    import transformers

    torch.manual_seed(0)
    tower = {**_SMALL, "intermediate_size": 64}
    config = transformers.SiglipConfig(
        text_config={**tower, "vocab_size": 8}, vision_config={**tower, "image_size": 64}
    )
    return _save(transformers.SiglipModel(config), folder, size={"height": 64, "width": 64})


def tiny_yolos(folder):
    import torch
    import transformers

    torch.manual_seed(0)
    config = transformers.YolosConfig(
        **_SMALL, intermediate_size=64, image_size=[64, 64], num_detection_tokens=5,
        id2label={0: "Mug", 1: "dining_table", 2: "zebra"},
    )  # fmt: skip
    return _save(transformers.YolosForObjectDetection(config), folder)


def tiny_owl(folder):
    import torch
    import transformers

    torch.manual_seed(0)
    tower = {**_SMALL, "intermediate_size": 64}
    config = transformers.OwlViTConfig(
        text_config=tower, vision_config={**tower, "image_size": 64}, projection_dim=64
    )
    return _save(transformers.OwlViTForObjectDetection(config), folder)


def random_sam(folder):
    """At its real size, since its parts must fit each other."""
    import torch
    import transformers

    torch.manual_seed(0)
    return _save(transformers.Sam2Model(transformers.Sam2Config()), folder)


def noise(height, width, seed=0):
    return np.random.default_rng(seed).integers(0, 256, (height, width, 3), np.uint8)
