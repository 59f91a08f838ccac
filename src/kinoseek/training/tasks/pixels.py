"""What the tasks that learn from pixels share."""

import dataclasses
from abc import abstractmethod
from typing import TypeVar

from kinoseek.core.errors import UsageError
from kinoseek.models.architectures.base import SpaceTimeModel
from kinoseek.models.checkpoints.torch_model import TorchModel
from kinoseek.pipeline.stage import Results
from kinoseek.training.examples import SplitExamples
from kinoseek.training.frame_batches import FrameBatches, FrameSource
from kinoseek.training.job import TrainingJob
from kinoseek.training.recipe import PixelSettings
from kinoseek.training.tasks.base import TrainingData
from kinoseek.training.tasks.embedding import EmbeddingTask, module_of, warn_of_long_captions

PixelStage = TypeVar("PixelStage", bound=PixelSettings, covariant=True)


class PixelTask(EmbeddingTask[PixelStage]):
    """Trains on augmented frames, whose number may grow from stage to stage."""

    def load_data(self, job: TrainingJob, model: TorchModel, store: Results) -> TrainingData:
        warn_of_long_captions(job.examples, model)
        source = FrameSource(job.examples, self.stages[0], model.spec.framing, store, job.on_progress)
        batches = [
            FrameBatches(source, settings, (job.seed, stage), job.processes, self._classes(source.examples, stage))
            for stage, settings in enumerate(self.stages)
        ]
        return TrainingData(source.examples, len(source.unreadable), batches)

    def begin_stage(self, model: TorchModel, stage: int) -> None:
        """Set the number of frames. Temporal rows that a later stage will use are kept."""
        settings = self.stages[stage]
        kept = [min(model.spec.frames, later.frames) for later in self.stages[stage + 1 :]]
        frames = max([settings.frames, *kept])
        module_of(model, SpaceTimeModel).set_frames(frames, settings.expansion)
        model.spec = dataclasses.replace(model.spec, frames=frames)

    def _classes(self, examples: SplitExamples, stage: int) -> list[str]:
        """The classes that a stage tells apart; none if it matches captions."""
        return []

    def _shaped(self, model: TorchModel) -> TorchModel:
        size = self.stages[0].image_size
        if size and size != model.spec.framing.size:
            module = module_of(model, SpaceTimeModel)
            if size % module.patch_size:
                raise UsageError(f"`image_size` must be a multiple of the model's patch size, {module.patch_size}.")
            module.set_image_size(size)
            model.spec = dataclasses.replace(model.spec, framing=dataclasses.replace(model.spec.framing, size=size))
        length = self.stages[0].text_length
        if length:
            self._set_text_length(model, length)
        return model

    @abstractmethod
    def _set_text_length(self, model: TorchModel, length: int) -> None: ...
