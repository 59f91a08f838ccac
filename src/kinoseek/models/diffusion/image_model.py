"""A Stable Diffusion model in diffusers' layout, whose parts are loaded when they are needed."""

import json
import re
import shutil
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import diffusers
import torch
import transformers
import xxhash
from torch import Tensor

from kinoseek.core import atomic
from kinoseek.core.errors import ModelError
from kinoseek.core.types import PathLike, Pixels
from kinoseek.media.identity import fingerprint
from kinoseek.models.diffusion.unet import TextEncoding

transformers.logging.set_verbosity_error()
transformers.logging.disable_progress_bar()

INDEX = "model_index.json"
TEXT_PARTS = ("tokenizer", "text_encoder", "tokenizer_2", "text_encoder_2")  # the last two are SDXL's
FROZEN_PARTS = ("vae", "scheduler", *TEXT_PARTS)
_PIPELINES = ("StableDiffusionPipeline", "StableDiffusionXLPipeline")
_PIXELS_AT_ONCE = 8 * 256**2  # the autoencoder's activations are large


def diffusion_folder(model: PathLike) -> Path:
    """A model's folder. A Hub name is downloaded, without the parts that are not used."""
    path = Path(model).expanduser()
    if path.exists():
        return path.resolve()
    if path.is_absolute() or str(model).startswith(".") or len(path.parts) != 2:
        raise ModelError(f"There is no model at {path}.")
    try:
        return Path(diffusers.DiffusionPipeline.download(str(model), safety_checker=None))
    except Exception as error:  # the Hub client passes on its HTTP library's errors
        cause = str(error).strip().partition("\n")[0]
        raise ModelError(f"The model {model} is not a folder here and could not be downloaded. {cause}") from error


class ImageModel:
    """Stable Diffusion 1, 2 or XL: an autoencoder, text encoders, a scheduler and a U-Net."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.device = torch.device("cpu")
        self._index = _read_json(folder / INDEX)
        pipeline = self._index.get("_class_name")
        if pipeline not in _PIPELINES:
            raise ModelError(f"{folder} holds a {pipeline}. Stable Diffusion 1, 2 or XL for text-to-image is needed.")
        self._is_xl = pipeline == "StableDiffusionXLPipeline"
        self.unet_config = _read_json(folder / "unet" / "config.json")
        self.scheduler_config = _read_json(folder / "scheduler" / "scheduler_config.json")
        vae = _read_json(folder / "vae" / "config.json")
        self.channels: int = vae.get("latent_channels", 4)
        if self.unet_config.get("in_channels", 4) != self.channels:
            raise ModelError(f"The model in {folder} takes a picture beside its prompt, as those for inpainting do.")
        levels = vae.get("encoder_block_out_channels") or vae["block_out_channels"]
        self.pixels_a_latent: int = 2 ** (len(levels) - 1)  # along a side

    def revision(self, parts: Sequence[str]) -> str:
        """A hash of some parts' files."""
        return xxhash.xxh3_128_hexdigest("".join(map(fingerprint, self._files(parts))).encode())

    def copy_to(self, target: Path) -> None:
        """Copy all but the U-Net's weights."""
        shutil.rmtree(target, ignore_errors=True)  # left by a save that was stopped
        with atomic.writing(target) as draft:
            for file in [self.folder / INDEX, self.folder / "unet" / "config.json", *self._files(FROZEN_PARTS)]:
                copy = draft / file.relative_to(self.folder)
                copy.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(file, copy)

    def load_unet(self) -> "diffusers.UNet2DConditionModel":
        return self._load("unet")

    def new_scheduler(self) -> Any:
        """The model's own sampler. Old configurations leave clipping on, which ruins latents, so it is turned off."""
        return self._class_of("scheduler").from_config(self.scheduler_config | {"clip_sample": False})

    @torch.no_grad()
    def encode_frames(self, frames: Pixels) -> Tensor:
        """The latents of (frames, side, side, 3) bytes: the encoder's mean, scaled as the U-Net expects."""
        pixels = torch.tensor(frames, device=self.device).permute(0, 3, 1, 2) / 127.5 - 1
        encoded = [self._vae.encode(some) for some in pixels.split(_frames_at_once(frames.shape[1]))]
        means = [each.latents if "latents" in each else each.latent_dist.mean for each in encoded]
        return torch.cat(means).float() * self._vae.config.scaling_factor

    @torch.no_grad()
    def decode_frames(self, latents: Tensor) -> Pixels:
        chunks = latents.split(_frames_at_once(latents.shape[-1] * self.pixels_a_latent))
        pixels = torch.cat([self._vae.decode(some / self._vae.config.scaling_factor).sample for some in chunks])
        if not pixels.isfinite().all():
            raise ModelError("The model drew values that are not finite.")
        pixels = ((pixels.float() + 1) * 127.5).round().clamp(0, 255)
        return pixels.to(torch.uint8).permute(0, 2, 3, 1).contiguous().cpu().numpy()

    @property
    def text_length(self) -> int:
        return self._text_towers[0][0].model_max_length

    def is_too_long(self, text: str) -> bool:
        tokenizer, _ = self._text_towers[0]
        return len(tokenizer(text)["input_ids"]) > self.text_length

    @torch.no_grad()
    def encode_texts(self, texts: Sequence[str]) -> TextEncoding:
        """As diffusers' pipelines do it. The empty text stands for no prompt."""
        outputs = []
        for tokenizer, encoder in self._text_towers:
            ids = tokenizer(list(texts), padding="max_length", truncation=True, return_tensors="pt")["input_ids"]
            outputs.append(encoder(ids.to(self.device), output_hidden_states=True))
        if not self._is_xl:
            tokens = outputs[0].last_hidden_state.float()
            return TextEncoding(tokens, tokens.new_zeros(len(texts), 0))
        tokens = torch.cat([output.hidden_states[-2] for output in outputs], dim=-1).float()
        pooled = outputs[-1].text_embeds.float()
        if self._index.get("force_zeros_for_empty_prompt", True):
            is_empty = torch.tensor([not text for text in texts], device=self.device)
            tokens[is_empty] = 0
            pooled[is_empty] = 0
        return TextEncoding(tokens, pooled)

    def unload(self) -> None:
        """Free the memory of the parts that have been loaded."""
        for name in ("_vae", "_text_towers"):
            vars(self).pop(name, None)

    @cached_property
    def _vae(self) -> Any:
        return self._load("vae").to(self.device)

    @cached_property
    def _text_towers(self) -> list[tuple[Any, Any]]:
        endings = ("", "_2") if self._is_xl else ("",)
        return [(self._load(f"tokenizer{end}"), self._load(f"text_encoder{end}").to(self.device)) for end in endings]

    def _class_of(self, part: str) -> Any:
        library, name = self._index.get(part) or (None, None)
        found = getattr({"diffusers": diffusers, "transformers": transformers}.get(str(library)), str(name), None)
        if found is None:
            raise ModelError(f"The {part} of {self.folder} is {name}, which is not of diffusers or transformers.")
        return found

    def _load(self, part: str) -> Any:
        kind = self._class_of(part)
        folder = self.folder / part
        try:
            if part.startswith("tokenizer"):
                return kind.from_pretrained(folder)
            variant = "fp16" if any(".fp16" in file.name for file in _weight_files(folder)) else None
            model, report = kind.from_pretrained(
                folder, variant=variant, torch_dtype=torch.float32, output_loading_info=True
            )
        except Exception as error:  # each file format has its own error types
            raise ModelError(f"The model in {folder} cannot be loaded: {error}") from error
        if report["missing_keys"]:
            raise ModelError(f"The model in {folder} lacks weights, such as {min(report['missing_keys'])}.")
        return model.eval()

    def _files(self, parts: Sequence[str]) -> list[Path]:
        files = []
        for folder in (self.folder / part for part in parts):
            files += [file for file in sorted(folder.glob("*")) if file.suffix in (".json", ".txt")]
            files += _weight_files(folder)
        return files


def _weight_files(folder: Path) -> list[Path]:
    """One copy of a part's weights, of the several that the Hub may have given."""
    for variant in ("", r"\.fp16"):
        for suffix in ("safetensors", "bin"):
            pattern = re.compile(rf"\w*model{variant}(-\d+-of-\d+)?\.{suffix}")
            files = [file for file in sorted(folder.glob("*")) if pattern.fullmatch(file.name)]
            if files:
                return files
    return []


def _frames_at_once(side: int) -> int:
    return max(1, _PIXELS_AT_ONCE // side**2)


def _read_json(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes()))
    except (FileNotFoundError, NotADirectoryError):
        raise ModelError(f"A Stable Diffusion model in diffusers' layout is needed, and there is no {path}.") from None
    except (ValueError, TypeError) as error:
        raise ModelError(f"{path} is not valid: {error}") from error
