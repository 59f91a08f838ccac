"""A small random Stable Diffusion model, for trials and tests. It needs no download."""

import json
from collections.abc import Iterable
from pathlib import Path

import tokenizers
import torch
import transformers
import xxhash
from filelock import FileLock

from kinoseek.core import atomic
from kinoseek.core.folders import cache_folder
from kinoseek.models import words
from kinoseek.models.diffusion import diffusers
from kinoseek.models.diffusion.image_model import INDEX
from kinoseek.training import tiny

_VERSION = 1
_TOKENS = 12
_TEXT_WIDTH = 32


def tiny_diffusion(captions: Iterable[str]) -> Path:
    """A folder in diffusers' layout, whose tokenizer knows the captions' words. Always the same one for those."""
    known = sorted(tiny.common_words(captions))
    folder = cache_folder() / "tiny" / f"diffusion-{_VERSION}-{xxhash.xxh3_64_hexdigest(json.dumps(known).encode())}"
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.with_suffix(".lock")), torch.random.fork_rng([]):
        if not folder.exists():
            torch.manual_seed(0)
            with atomic.writing(folder) as draft:
                _write(draft, known)
    return folder


def _write(folder: Path, known: list[str]) -> None:
    text = transformers.CLIPTextConfig(
        vocab_size=len(words.SPECIAL_IDS) + len(known),
        hidden_size=_TEXT_WIDTH,
        intermediate_size=_TEXT_WIDTH,
        num_hidden_layers=0,  # random layers would only blur the words
        num_attention_heads=1,
        max_position_embeddings=_TOKENS,
    )
    unet = diffusers.UNet2DConditionModel(
        in_channels=3,
        out_channels=3,
        block_out_channels=(24, 32),
        down_block_types=("DownBlock2D", "CrossAttnDownBlock2D"),
        up_block_types=("CrossAttnUpBlock2D", "UpBlock2D"),
        layers_per_block=1,
        norm_num_groups=2,
        attention_head_dim=2,  # which diffusers takes for the number of heads
        cross_attention_dim=_TEXT_WIDTH,
        use_linear_projection=True,
    )
    # Sampling starts from pure noise, so training must reach it (Lin et al. 2023, arXiv:2305.08891).
    scheduler = diffusers.DDIMScheduler(
        beta_start=0.00085,
        beta_end=0.012,
        beta_schedule="scaled_linear",
        rescale_betas_zero_snr=True,
        prediction_type="v_prediction",
        timestep_spacing="trailing",
        clip_sample=False,
    )
    parts = {
        "tokenizer": _tokenizer(known),
        "text_encoder": transformers.CLIPTextModel(text),
        "vae": _averaging_autoencoder(),
        "unet": unet,
        "scheduler": scheduler,
    }
    index: dict[str, object] = {"_class_name": "StableDiffusionPipeline"}
    for name, part in parts.items():
        part.save_pretrained(folder / name)
        index[name] = [type(part).__module__.partition(".")[0], type(part).__name__]
    (folder / INDEX).write_text(json.dumps(index), "utf-8")


def _tokenizer(known: list[str]) -> "transformers.PreTrainedTokenizerFast":
    names = [*(f"<{special}>" for special in words.SPECIAL_IDS), *known]
    ids = {name: number for number, name in enumerate(names)}
    engine = tokenizers.Tokenizer(tokenizers.models.WordLevel(ids, names[words.UNKNOWN]))
    engine.pre_tokenizer = tokenizers.pre_tokenizers.Split(tokenizers.Regex(words.WORD), "removed", invert=True)
    engine.normalizer = tokenizers.normalizers.Lowercase()
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=engine, pad_token=names[words.PAD], model_max_length=_TOKENS
    )


@torch.no_grad()
def _averaging_autoencoder() -> "diffusers.AutoencoderTiny":
    """An autoencoder that needs no training: a latent is the mean colour of 4 by 4 pixels, from -1 to 1."""
    levels = (3, 3, 3)
    blocks = (0, 0, 0)
    vae = diffusers.AutoencoderTiny(
        encoder_block_out_channels=levels,
        decoder_block_out_channels=levels,
        num_encoder_blocks=blocks,
        num_decoder_blocks=blocks,
        latent_channels=3,
    )
    for layer in vae.modules():
        if isinstance(layer, torch.nn.Conv2d):
            torch.nn.init.dirac_(layer.weight)
            if layer.stride != (1, 1):
                layer.weight[:, :, 1:, 1:] = torch.eye(3)[:, :, None, None] / 4
            if layer.bias is not None:
                layer.bias.zero_()
    vae.encoder.layers[-1].weight *= 2
    vae.encoder.layers[-1].bias -= 1
    vae.decoder.layers[0].weight /= 2
    vae.decoder.layers[0].bias += 0.5
    return vae
