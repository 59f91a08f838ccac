"""InternVid's text-to-video baseline: Stable Diffusion, inflated, and trained to denoise cached latents."""

import dataclasses
from collections.abc import Sequence
from typing import Annotated, ClassVar, Literal, NamedTuple

import numpy as np
import safetensors.torch
import torch
import xxhash
from pydantic import Field
from torch import Tensor

from kinoseek.core.errors import ModelError, UsageError
from kinoseek.core.progress import OnProgress, Progress
from kinoseek.core.types import PathLike, Pixels
from kinoseek.models.checkpoints.model_folder import read_config
from kinoseek.models.diffusion import diffusers
from kinoseek.models.diffusion.generator import MAX_FRAMES, GeneratorConfig, VideoGenerator, warn_of_long_prompts
from kinoseek.models.diffusion.image_model import FROZEN_PARTS, TEXT_PARTS, ImageModel, diffusion_folder
from kinoseek.models.diffusion.unet import TextEncoding
from kinoseek.pipeline.cache import Cache
from kinoseek.pipeline.frame_runs import FrameRunStage
from kinoseek.training import tiny
from kinoseek.training.cached_clips import CachedClips
from kinoseek.training.example_batches import ExampleBatches
from kinoseek.training.examples import TrainingExample
from kinoseek.training.job import TrainingJob
from kinoseek.training.learner import ExampleLearner, uses_bf16
from kinoseek.training.processes import Processes
from kinoseek.training.recipe import LoopSettings, ShareBelowOne
from kinoseek.training.tasks.base import Task, TrainingData
from kinoseek.training.tiny_diffusion import tiny_diffusion

_TEXTS_AT_ONCE = 64
_TUNED = (".temporal_", ".attn1.to_q.", ".attn2.to_q.")  # as in Tune-A-Video (Wu et al. 2023, arXiv:2212.11565)


class TextToVideoSettings(LoopSettings):
    """A stage of the text-to-video model."""

    building_keys: ClassVar = {"image_model"}
    whole_run_keys: ClassVar = {"cached_frames", *(field.name for field in dataclasses.fields(GeneratorConfig))}

    image_model: str
    temporal: bool = True
    frame_positions: bool = True
    frames: Annotated[int, Field(ge=1, le=MAX_FRAMES)]
    frame_rate: Annotated[float, Field(ge=0.1, le=240)]
    image_size: Annotated[int, Field(ge=16, le=2048)]
    cached_frames: Annotated[int, Field(ge=0, le=1024)] = 0
    trained: Literal["attention", "all"]
    caption_dropout: ShareBelowOne = 0.1
    sampling_steps: Annotated[int, Field(ge=2, le=999)] = 50
    guidance: Annotated[float, Field(ge=0, le=100)] = 7.5


class NoisedClip(NamedTuple):
    """One clip of a step, with all that was drawn at random for it."""

    latents: Tensor  # (frames, channels, side, side)
    noise: Tensor
    noise_level: float  # from 0 to 1, along the scheduler's timesteps
    text: TextEncoding


class CachedTexts:
    """The text encoders' output for each caption, computed once and kept in the cache."""

    def __init__(self, texts: Sequence[str], model: ImageModel, cache: Cache, on_progress: OnProgress) -> None:
        self._cache = cache
        self._revision = model.revision(TEXT_PARTS)
        for start in range(0, len(texts), _TEXTS_AT_ONCE):
            on_progress(Progress("Reading texts", start, len(texts), start / len(texts)))
            by_key = {self._key(text): text for text in texts[start : start + _TEXTS_AT_ONCE]}
            known = cache.text_vectors(list(by_key))
            new = {key: text for key, text in by_key.items() if key not in known}
            if new:
                encoded = model.encode_texts(list(new.values()))
                rows = zip(new, encoded.tokens, encoded.pooled, strict=True)
                cache.put_text_vectors({key: _packed(tokens=tokens, pooled=pooled) for key, tokens, pooled in rows})

    def __getitem__(self, text: str) -> TextEncoding:
        [data] = self._cache.text_vectors([self._key(text)]).values()
        return TextEncoding(**safetensors.torch.load(data))

    def _key(self, text: str) -> bytes:
        return xxhash.xxh3_128_digest(f"prompt/1 {self._revision} {text}".encode())


class TextToVideoTask(Task[TextToVideoSettings, VideoGenerator]):
    """The `text-to-video` recipe."""

    settings = TextToVideoSettings

    def revision(self, earlier: PathLike) -> str:
        folder = diffusion_folder(earlier)
        if read_config(folder):
            return super().revision(folder)
        return ImageModel(folder).revision([*FROZEN_PARTS, "unet"])

    def start_model(self, earlier: PathLike | None, captions: Sequence[str]) -> VideoGenerator:
        settings = self.stages[0]
        keys = {field.name for field in dataclasses.fields(GeneratorConfig)}
        config = GeneratorConfig(**settings.model_dump(include=keys))
        name = earlier or settings.image_model
        folder = tiny_diffusion(captions) if name == tiny.NAME else diffusion_folder(name)
        model = (
            VideoGenerator.load(folder) if read_config(folder) else VideoGenerator.inflated(ImageModel(folder), config)
        )
        for key in ("temporal", "frame_positions"):
            if getattr(model.config, key) != getattr(config, key):
                raise UsageError(f"{name} was built with another `{key}`, which cannot be changed now.")
        multiple = max(2, model.image_model.pixels_a_latent)  # a video's sides must be even
        if config.image_size % multiple:
            raise UsageError(f"`image_size` must be a multiple of {multiple} for this model.")
        return dataclasses.replace(model, config=config)

    def load_data(self, job: TrainingJob, model: VideoGenerator, store: Cache) -> TrainingData:
        encoders = model.to(job.processes.device).image_model
        clips = CachedClips(self._latent_stage(encoders), job.examples, store, job.on_progress)
        captions = list(dict.fromkeys(caption for example in clips.examples.all for caption in example.captions))
        warn_of_long_prompts(captions, encoders)
        texts = CachedTexts(["", *captions], encoders, store, job.on_progress)
        encoders.unload()

        def batches(stage: int) -> ExampleBatches[NoisedClip]:
            settings = self.stages[stage]

            def draw(example: TrainingExample, rng: np.random.Generator) -> NoisedClip:
                cached = safetensors.torch.load(clips.data(example.clip))["latents"]
                first = int(rng.integers(len(cached) - settings.frames + 1))
                latents = cached[first : first + settings.frames]
                noise = torch.from_numpy(rng.standard_normal(latents.shape, np.float32))
                caption = example.captions[rng.integers(len(example.captions))]
                is_dropped = rng.random() < settings.caption_dropout  # guidance needs a prediction without a prompt
                return NoisedClip(latents, noise, rng.random(), texts["" if is_dropped else caption])

            return ExampleBatches(clips.examples, draw, settings, (job.seed, stage), job.processes)

        return TrainingData(
            clips.examples, len(clips.unreadable), [batches(stage) for stage in range(len(self.stages))]
        )

    def learner(self, model: VideoGenerator, stage: int, processes: Processes) -> ExampleLearner[NoisedClip]:
        settings = self.stages[stage]
        for name, parameter in model.module.named_parameters():
            parameter.requires_grad = settings.trained == "all" or any(part in name for part in _TUNED)
        schedule = diffusers.DDPMScheduler.from_config(model.image_model.scheduler_config)
        prediction = schedule.config.prediction_type
        if prediction not in ("epsilon", "v_prediction", "sample"):
            raise ModelError(f"The model's scheduler has the prediction type {prediction}, which cannot be trained.")

        def joined(tensors: Sequence[Tensor]) -> Tensor:
            return torch.stack([tensor.float() for tensor in tensors]).to(processes.device)

        def measure(clips: list[NoisedClip]) -> dict[str, Tensor]:
            latents = joined([clip.latents for clip in clips])
            noise = joined([clip.noise for clip in clips])
            text = TextEncoding(
                joined([clip.text.tokens for clip in clips]), joined([clip.text.pooled for clip in clips])
            )
            timesteps = torch.tensor([int(clip.noise_level * len(schedule)) for clip in clips], device=processes.device)
            predicted = model.module(
                schedule.add_noise(latents, noise, timesteps), timesteps, text, settings.image_size
            )
            velocity = schedule.get_velocity(latents, noise, timesteps)
            target = {"epsilon": noise, "v_prediction": velocity, "sample": latents}[prediction]
            return {"loss": (predicted.float() - target).square().flatten(1).mean(1)}

        return ExampleLearner(model.module, measure, settings, processes)

    def _latent_stage(self, encoders: ImageModel) -> FrameRunStage:
        settings = self.stages[0]
        in_bf16 = uses_bf16(settings, encoders.device)

        def encode(frames: Pixels) -> bytes:
            with torch.autocast(encoders.device.type, torch.bfloat16, enabled=in_bf16):
                return _packed(latents=encoders.encode_frames(frames))

        name = f"latents/1 {encoders.revision(['vae'])} {'bf16' if in_bf16 else 'float32'}"
        most = max(settings.frames, settings.cached_frames)
        return FrameRunStage(name, settings.image_size, settings.frame_rate, settings.frames, most).using(encode)


def _packed(**tensors: Tensor) -> bytes:
    """Half precision, which halves the cache."""
    return safetensors.torch.save({name: value.half().cpu().contiguous() for name, value in tensors.items()})


TASK = TextToVideoTask
