"""The three papers' released checkpoint files, with the preprocessing that each expects."""

import dataclasses
from pathlib import Path

import torch

from kinoseek.core.errors import ModelError
from kinoseek.core.types import EncoderSpec, Framing, Stream
from kinoseek.models.architectures.frozen import Frozen
from kinoseek.models.architectures.gated import GatedEmbedding
from kinoseek.models.architectures.viclip import ViClip
from kinoseek.models.checkpoints import weights as checkpoints
from kinoseek.models.checkpoints.pretrained import IMAGENET_MEAN, IMAGENET_STD, load_tokenizer
from kinoseek.models.checkpoints.torch_model import TorchModel
from kinoseek.models.naming import hub_folder
from kinoseek.models.tokenizer import Tokenizer
from kinoseek.models.words import read_word2vec

DISTILBERT = "distilbert/distilbert-base-uncased"
CLIP = "openai/clip-vit-base-patch16"
FROZEN_STRIDE = 12
FROZEN_TOKENS = 64
HOWTO100M_WORDS = 20
RATE_2D = 1.0  # features a second
RATE_3D = 1.5


def frozen_model(module: Frozen, tokenizer: Tokenizer) -> TorchModel:
    config = module.config
    framing = Framing(config.image_size, crop=1.0)  # the whole central square
    spec = EncoderSpec(config.dim, framing, IMAGENET_MEAN, IMAGENET_STD, config.frames, FROZEN_STRIDE)
    return TorchModel(module, spec, tokenizer)


def viclip_model(module: ViClip, tokenizer: Tokenizer) -> TorchModel:
    """From CLIP, yet with ImageNet's normalisation, no crop, and zeros for padding."""
    config = module.model.config
    framing = Framing(config.vision_config.image_size, interpolation="bicubic")
    spec = EncoderSpec(config.projection_dim, framing, IMAGENET_MEAN, IMAGENET_STD, module.config.frames)
    return TorchModel(module, spec, tokenizer.with_rules(pad=0, cleaning="viclip"))


def howto100m_model(module: GatedEmbedding, tokenizer: Tokenizer, streams: list[Stream]) -> TorchModel:
    spec = EncoderSpec(module.config.dim, Framing(0), (), (), streams=tuple(streams))
    return TorchModel(module, spec, tokenizer)


def load_released(path: Path) -> TorchModel:
    weights = checkpoints.read_weights(path)
    try:
        if "video_model.temporal_embed" in weights:
            frozen = checkpoints.frozen_from_released(weights)
            length = min(FROZEN_TOKENS, frozen.config.text["max_position_embeddings"])
            model = frozen_model(frozen, _tokenizer(path, DISTILBERT, length))
        elif "vision_encoder.temporal_positional_embedding" in weights:
            viclip = checkpoints.viclip_from_released(weights)
            model = viclip_model(
                viclip, _tokenizer(path, CLIP, viclip.model.config.text_config.max_position_embeddings)
            )
        elif "GU_video.fc.weight" in weights:
            model = _howto100m(path, weights)
        else:
            raise ModelError(f"{path} is not a checkpoint of Frozen in Time, ViCLIP or HowTo100M.")
    except KeyError as error:
        raise ModelError(f"{path} is incomplete: it has no weights for {error}.") from error
    return dataclasses.replace(model, module=model.module.eval(), spec=model.spec.at(path.parent))


def _tokenizer(checkpoint: Path, hub_name: str, length: int) -> Tokenizer:
    """The tokenizer, which no checkpoint holds. One saved beside the file is preferred to a download."""
    beside = (checkpoint.parent / "tokenizer_config.json").exists()
    return load_tokenizer(checkpoint.parent if beside else hub_folder(hub_name, weights=False), length)


def _howto100m(path: Path, weights: checkpoints.Weights) -> TorchModel:
    found = sorted(path.parent.glob("GoogleNews-vectors*"))
    if not found:
        raise ModelError(f"{path} holds no word vectors. Put GoogleNews-vectors-negative300.bin beside it.")
    tokenizer, vectors = read_word2vec(found[0], HOWTO100M_WORDS)
    module = checkpoints.gated_from_released(weights, torch.from_numpy(vectors))
    half = module.config.feature_dim // 2
    streams = [Stream(half, RATE_2D, folder="./features_2d"), Stream(half, RATE_3D, folder="./features_3d")]
    return howto100m_model(module, tokenizer, streams)
