"""ViCLIP: an image-text model given time, trained with masking and a learned temperature."""

import dataclasses
from collections.abc import Callable, Sequence

from torch import Tensor, nn

from kinoseek.core.errors import DatasetError
from kinoseek.core.types import PathLike
from kinoseek.models.architectures.image_text import ImageText
from kinoseek.models.architectures.losses import contrastive
from kinoseek.models.architectures.viclip import MIN_TEMPERATURE, ViClip, ViClipConfig
from kinoseek.models.checkpoints import released
from kinoseek.models.checkpoints.torch_model import TorchModel
from kinoseek.training import tiny
from kinoseek.training.contrastive import ContrastiveLearner
from kinoseek.training.examples import SplitExamples
from kinoseek.training.objectives import Classifying, Matching
from kinoseek.training.processes import Processes
from kinoseek.training.recipe import ViClipSettings
from kinoseek.training.tasks.base import portable_config
from kinoseek.training.tasks.embedding import module_of
from kinoseek.training.tasks.pixels import PixelTask

_PAPER_TOKENS = 32  # ViCLIP keeps the first 32 of CLIP's 77 positions


class ViClipTask(PixelTask[ViClipSettings]):
    """The `viclip` recipes."""

    settings = ViClipSettings

    def origin(self, earlier: PathLike | None) -> PathLike | None:
        image_text_model = self.stages[0].image_text_model
        return earlier or (None if image_text_model == tiny.NAME else image_text_model)

    def learner(self, model: TorchModel, stage: int, processes: Processes) -> ContrastiveLearner:
        settings = self.stages[stage]
        module = module_of(model, ViClip)
        module.mask_ratio = settings.mask_ratio
        module.drop_path = settings.drop_path
        for name, parameter in module.named_parameters():
            is_unused = "logit_" in name  # the image-text model's own temperature
            parameter.requires_grad = not is_unused and (settings.train_text or ".text_" not in name)

        def pair_loss(similarity: Tensor, pairs_per_video: int) -> Tensor:
            return contrastive(similarity, module.temperature) / 2

        def clamp_temperature() -> None:
            module.temperature.data.clamp_(min=MIN_TEMPERATURE)

        module.to(processes.device)  # before the objective holds the temperature
        return ContrastiveLearner(
            model,
            Classifying(module.temperature) if settings.objective == "classify" else Matching(pair_loss),
            settings,
            processes,
            text_is_frozen=not settings.train_text,
            mask_ratio=settings.mask_ratio,
            after_step=clamp_temperature,
        )

    def finish(self, model: TorchModel, stage: int, start_model: Callable[[], TorchModel]) -> bool:
        """Average with the starting weights, as WiSE-FT does (arXiv:2109.01903). What ViCLIP added stays as trained."""
        share = self.stages[stage].start_share
        if not share:
            return False
        start = start_model().module.state_dict()
        for name, parameter in model.module.named_parameters():
            if name not in ("time_table", "temperature"):
                parameter.data.lerp_(start[name].to(parameter.device), share)
        return True

    def _classes(self, examples: SplitExamples, stage: int) -> list[str]:
        if self.stages[stage].objective != "classify":
            return []
        for example in examples.all:
            if example.label is None:
                raise DatasetError(f"This recipe trains on class labels, and {example.clip} has none.")
        return sorted({example.label or "" for example in examples.all})

    def _new_model(self, captions: Sequence[str]) -> TorchModel:
        """A tiny random one: any other size starts from an image-text model."""
        tokenizer, vocabulary_size = tiny.tokenizer(captions)
        module = ViClip(ViClipConfig(frames=self.stages[0].frames, image_text=tiny.clip(vocabulary_size)))
        tower = module.model.vision_model
        tiny.attend_to_motion(tower, tower.embeddings.position_embedding.weight, module.time_table)
        nn.init.constant_(module.temperature, 0.1)
        return released.viclip_model(module, tokenizer)

    def _converted(self, model: TorchModel) -> TorchModel:
        """Inflate an image-text model. SigLIP keeps its own preprocessing and tokenizer; CLIP takes on the paper's."""
        if model.architecture is not None:
            return model
        settings = self.stages[0]
        inner = module_of(model, ImageText).model
        module = ViClip(ViClipConfig(frames=settings.frames, image_text=portable_config(inner.config)), inner)
        if inner.config.model_type != "clip":
            return TorchModel(module, dataclasses.replace(model.spec, frames=settings.frames), model.tokenizer)
        inflated = released.viclip_model(module, model.tokenizer)
        self._set_text_length(inflated, settings.text_length or min(_PAPER_TOKENS, inflated.tokenizer.rules.length))
        return inflated

    def _set_text_length(self, model: TorchModel, length: int) -> None:
        module_of(model, ViClip).set_text_length(length)
        model.tokenizer = model.tokenizer.with_rules(length=length)


TASK = ViClipTask
