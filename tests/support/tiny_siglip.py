"""A small random model in the layout of Google's SigLIP 2, with the default model's tokenizer."""

import json
import shutil

import torch
import transformers
from tiny_models import TOWER

from kinoseek.models.naming import DEFAULT_MODEL, folder_of


def save_plain_siglip(folder, size):
    """No weight is left at zero or one."""
    torch.manual_seed(0)
    text = TOWER | {"vocab_size": 256_000, "max_position_embeddings": 24}
    vision = TOWER | {"image_size": size, "patch_size": 14}
    model = transformers.SiglipModel(transformers.SiglipConfig(text_config=text, vision_config=vision)).eval()
    for weights in model.parameters():
        weights.data += 0.05 * torch.randn_like(weights)
    model.save_pretrained(folder)
    for name in ("tokenizer.model", "tokenizer_config.json"):
        shutil.copyfile(folder_of(DEFAULT_MODEL) / name, folder / name)
    images = {"image_mean": [0.4, 0.5, 0.6], "image_std": [0.2, 0.3, 0.4], "resample": 3}
    (folder / "preprocessor_config.json").write_text(json.dumps(images))
    return model
