"""A text-to-video model: its folder, and how it draws."""

import dataclasses
import inspect
import logging
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import torch
from accelerate import init_empty_weights
from diffusers import UNet2DConditionModel

from kinoseek.core.errors import ModelError, UsageError
from kinoseek.core.types import PathLike, Pixels
from kinoseek.models.checkpoints.model_folder import read_config, write_config
from kinoseek.models.checkpoints.torch_model import WEIGHTS, save_weights
from kinoseek.models.checkpoints.weights import read_weights
from kinoseek.models.diffusion.image_model import ImageModel
from kinoseek.models.diffusion.unet import VideoUNet
from kinoseek.models.runtimes.gpu import first_usable_gpu, has_bf16, usable_device

log = logging.getLogger(__name__)

ARCHITECTURE = "text-to-video"
MAX_FRAMES = 256
_IMAGE_MODEL = "image_model"  # the folder of the frozen parts


@dataclass(frozen=True, kw_only=True)
class GeneratorConfig:
    """The videos that a model was trained on, how it is built, and how it draws unless told otherwise."""

    frames: int
    frame_rate: float
    image_size: int
    temporal: bool
    frame_positions: bool
    sampling_steps: int
    guidance: float


@dataclass
class VideoGenerator:
    """An inflated U-Net, with the frozen parts of the image model that it came from."""

    module: VideoUNet
    image_model: ImageModel
    config: GeneratorConfig

    @classmethod
    def inflated(cls, image_model: ImageModel, config: GeneratorConfig) -> Self:
        module = VideoUNet(image_model.load_unet(), temporal=config.temporal, frame_positions=config.frame_positions)
        return cls(module.eval(), image_model, config)

    @classmethod
    def load(cls, model: PathLike) -> Self:
        folder = Path(model).expanduser().resolve()
        config = generator_config(folder)
        image_model = ImageModel(folder / _IMAGE_MODEL)
        with init_empty_weights():  # drawing a billion random weights would take longer than reading them
            unet = UNet2DConditionModel.from_config(image_model.unet_config)
            module = VideoUNet(unet, temporal=config.temporal, frame_positions=config.frame_positions)
        try:
            module.load_state_dict(read_weights(folder / WEIGHTS), assign=True)
        except RuntimeError as error:
            raise ModelError(f"The weights in {folder} do not fit the model: {str(error)[:300]}") from error
        return cls(module.eval(), image_model, config)

    def save(self, folder: Path, training: Mapping[str, object]) -> None:
        """Write a model folder, which needs no other. The configuration comes last, so a folder with one is whole."""
        save_weights(self.module, folder)
        self.image_model.copy_to(folder / _IMAGE_MODEL)
        model = dataclasses.asdict(self.config)
        write_config(folder, {"architecture": ARCHITECTURE, "model": model, "training": training})

    def to(self, device: torch.device) -> Self:
        self.module.to(device)
        self.image_model.device = device
        return self

    def sampling(self, frames: int | None, steps: int | None, guidance: float | None) -> Self:
        """The same model, drawing with whichever of these are given."""
        max_steps = self.image_model.scheduler_config.get("num_train_timesteps", 1000) - 1
        limits = {"frames": (frames, 1, MAX_FRAMES), "steps": (steps, 2, max_steps), "guidance": (guidance, 0, 100)}
        for name, (value, low, high) in limits.items():
            if value is not None and not low <= value <= high:
                raise UsageError(f"`{name}` must be from {low} to {high}, not {value}.")
        config = dataclasses.replace(
            self.config,
            frames=frames or self.config.frames,
            sampling_steps=steps or self.config.sampling_steps,
            guidance=self.config.guidance if guidance is None else guidance,
        )
        return dataclasses.replace(self, config=config)

    @torch.no_grad()
    def draw(
        self, prompts: Sequence[str], seeds: Sequence[int], on_step: Callable[[int, int], None] = lambda *_: None
    ) -> Pixels:
        """(videos, frames, side, side, 3) bytes, by the model's scheduler and classifier-free guidance."""
        config = self.config
        device = self.image_model.device
        side = config.image_size // self.image_model.pixels_a_latent
        shape = (config.frames, self.image_model.channels, side, side)
        is_guided = config.guidance != 1
        text = self.image_model.encode_texts([""] * len(prompts) + list(prompts) if is_guided else prompts)
        scheduler = self.image_model.new_scheduler()
        scheduler.set_timesteps(config.sampling_steps, device=device)
        sources = [torch.Generator().manual_seed(seed) for seed in seeds]  # on the CPU, so alike on every device
        step_options = {"generator": sources} if "generator" in inspect.signature(scheduler.step).parameters else {}

        # A scheduler takes pictures, so each video is one picture with all its frames' channels.
        noise = torch.stack([torch.randn(shape, generator=source) for source in sources])
        latents = noise.flatten(1, 2).to(device) * scheduler.init_noise_sigma
        for number, timestep in enumerate(scheduler.timesteps):
            on_step(number, len(scheduler.timesteps))
            noisy = scheduler.scale_model_input(latents, timestep).view(-1, *shape)
            with torch.autocast(device.type, torch.bfloat16, enabled=has_bf16(device)):
                predicted = self.module(torch.cat([noisy] * (1 + is_guided)), timestep, text, config.image_size)
            predicted = predicted.float().flatten(1, 2)
            if is_guided:
                unprompted, prompted = predicted.chunk(2)
                predicted = unprompted + config.guidance * (prompted - unprompted)
            latents = scheduler.step(predicted, timestep, latents, **step_options).prev_sample
        frames = self.image_model.decode_frames(latents.reshape(-1, *shape[1:]))
        return frames.reshape(len(prompts), config.frames, *frames.shape[1:])


def chosen_device() -> torch.device:
    """KINOSEEK_DEVICE, else a GPU that works, else the processor."""
    return usable_device(os.environ.get("KINOSEEK_DEVICE") or first_usable_gpu() or "cpu")


def generator_config(folder: Path) -> GeneratorConfig:
    if not folder.exists():
        raise ModelError(f"There is no model at {folder}.")
    config = read_config(folder)
    if config is None or config["architecture"] != ARCHITECTURE:
        raise ModelError(f"{folder} is not a text-to-video model. `kinoseek train --recipe text-to-video` makes one.")
    return GeneratorConfig(**config["model"])


def warn_of_long_prompts(prompts: Sequence[str], image_model: ImageModel) -> None:
    too_long = sum(map(image_model.is_too_long, prompts))
    if too_long:
        log.warning("%d of %d texts are cut to %d tokens.", too_long, len(prompts), image_model.text_length)
