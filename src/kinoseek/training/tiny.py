"""Small random parts, for trials and tests. They need no download."""

import collections
import json
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import torch
import transformers
from filelock import FileLock

from kinoseek.core import atomic
from kinoseek.core.folders import cache_folder
from kinoseek.models import words
from kinoseek.models.checkpoints.pretrained import IMAGENET_MEAN, IMAGENET_STD
from kinoseek.models.tokenizer import TextRules, Tokenizer, canonical

NAME = "tiny"
WIDTH = 64
LAYERS = 2
HEADS = 4
PATCH = 12
IMAGE_SIZE = 48
TOKENS = 32
_MAX_WORDS = 20_000
_TOWER = {
    "hidden_size": WIDTH,
    "intermediate_size": 4 * WIDTH,
    "num_hidden_layers": LAYERS,
    "num_attention_heads": HEADS,
}


def common_words(captions: Iterable[str]) -> list[str]:
    counts = collections.Counter(word for text in captions for word in re.findall(words.WORD, canonical(text).lower()))
    return [word for word, _ in counts.most_common(_MAX_WORDS)]


def tokenizer(captions: Iterable[str], length: int = TOKENS) -> tuple[Tokenizer, int]:
    """A tokenizer that knows the captions' words, and its number of ids."""
    known = common_words(captions)
    text_rules = TextRules(
        engine="tokenizers",
        length=length,
        prefix=[words.START],
        suffix=[words.END],
        pad=words.PAD,
        drop=words.UNKNOWN,  # nothing would have trained its vector
    )
    return words.word_tokenizer(known, text_rules), len(known) + len(words.SPECIAL_IDS)


def distilbert(vocabulary_size: int) -> dict[str, Any]:
    return {
        "model_type": "distilbert",
        "vocab_size": vocabulary_size,
        "max_position_embeddings": 512,
        "pad_token_id": words.PAD,
        "dim": WIDTH,
        "hidden_dim": 4 * WIDTH,
        "n_layers": LAYERS,
        "n_heads": HEADS,
    }


def clip(vocabulary_size: int) -> dict[str, Any]:
    text = {
        "vocab_size": vocabulary_size,
        "max_position_embeddings": TOKENS,
        "bos_token_id": words.START,
        "eos_token_id": words.END,
    }
    vision = {"patch_size": PATCH, "image_size": IMAGE_SIZE}
    return {
        "model_type": "clip",
        "projection_dim": WIDTH,
        "text_config": _TOWER | text,
        "vision_config": _TOWER | vision,
    }


@torch.no_grad()
def attend_to_motion(tower: torch.nn.Module, space_table: torch.Tensor, time_table: torch.Tensor) -> None:
    """Start the tables as ramps, and attention sharp.

    Direction is a product of place and time. With the usual start, a few hundred steps never find it.
    """

    def ramp(length: int) -> torch.Tensor:
        return torch.linspace(-1, 1, length)[:, None] * torch.randn(WIDTH)

    side = IMAGE_SIZE // PATCH
    space_table.normal_(std=0.1)[1:] += (ramp(side)[:, None] + ramp(side)).flatten(0, 1)
    time_table.normal_(std=0.1).add_(ramp(len(time_table)))
    for name, parameter in tower.named_parameters():
        if name.endswith(("qkv.weight", "q_proj.weight", "k_proj.weight")):
            parameter.mul_(3)


def backbone(video: bool) -> Path:
    """A folder with a random ResNet, or a random video transformer. Always the same one."""
    folder = cache_folder() / "tiny" / ("video" if video else "image")
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.with_suffix(".lock")), torch.random.fork_rng([]):
        if not (folder / "preprocessor_config.json").exists():
            torch.manual_seed(0)
            resnet = {"model_type": "resnet", "embedding_size": 16, "hidden_sizes": [32, 128], "depths": [1, 1]}
            timesformer = {"model_type": "timesformer", "patch_size": PATCH, "num_frames": 4, **_TOWER}
            config = transformers.AutoConfig.for_model(**(timesformer if video else resnet), image_size=IMAGE_SIZE)
            transformers.AutoModel.from_config(config).save_pretrained(folder)
            scaling = {"image_mean": IMAGENET_MEAN, "image_std": IMAGENET_STD}
            atomic.write_bytes(folder / "preprocessor_config.json", json.dumps(scaling).encode())
    return folder
