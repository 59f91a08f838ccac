"""VideoChat-Embed: a bridge learns to tell a frozen language model what a frozen video encoder sees."""

import dataclasses
import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, ClassVar, Literal

import numpy as np
import torch
from pydantic import Field, PositiveFloat, PositiveInt
from torch import Tensor

from kinoseek.core.errors import UsageError
from kinoseek.core.remote import as_path
from kinoseek.core.types import Clip, PathLike
from kinoseek.data.readers.table import Dataset
from kinoseek.models.encoder import frame_model
from kinoseek.models.naming import folder_of, resolve
from kinoseek.models.videochat.bridge import Bridge, BridgeConfig
from kinoseek.models.videochat.language import LanguageModel, Turn
from kinoseek.models.videochat.model import VideoChat
from kinoseek.models.videochat.patches import PatchEncoder, Patches
from kinoseek.pipeline.stage import Results
from kinoseek.training import tiny, tiny_dialogue
from kinoseek.training.cached_clips import CachedClips
from kinoseek.training.dialogue_examples import DialogueExample, dialogue_examples, is_interleaved, read_interleaved
from kinoseek.training.example_batches import ExampleBatches
from kinoseek.training.examples import SplitExamples, TrainingExample
from kinoseek.training.job import TrainingJob
from kinoseek.training.learner import ExampleLearner, uses_bf16
from kinoseek.training.patch_stage import PatchStage
from kinoseek.training.processes import Processes
from kinoseek.training.recipe import LoopSettings
from kinoseek.training.tasks.base import Task, TrainingData

# A caption is the answer to one of these.
_REQUESTS = (
    "Describe the video.",
    "What happens in this clip?",
    "What do you see?",
    "What is going on here?",
    "Summarize this footage in one sentence.",
    "Tell me what is shown.",
)


class VideoChatSettings(LoopSettings):
    """A stage of the bridge."""

    building_keys: ClassVar = {
        "video_model",
        "language_model",
        "frames",
        "grid",
        "queries",
        "width",
        "layers",
        "sharpness",
    }
    whole_run_keys: ClassVar = {"earlier_clips"}

    video_model: str
    language_model: str
    frames: Annotated[int, Field(ge=1, le=64)]
    grid: Annotated[int, Field(ge=1, le=32)]
    queries: PositiveInt
    width: PositiveInt
    layers: PositiveInt
    sharpness: PositiveFloat = 1.0
    earlier_clips: Annotated[int, Field(ge=0, le=15)] = 2
    learns: Literal["captions", "questions"]


@dataclass(frozen=True, slots=True)
class Exchange:
    """What the user's message holds, and the reply that is wanted."""

    parts: list[str | Patches]
    answer: str


class VideoChatTask(Task[VideoChatSettings, VideoChat]):
    """The `videochat` recipe."""

    settings = VideoChatSettings

    def __init__(self, stages: Sequence[VideoChatSettings]) -> None:
        super().__init__(stages)
        self._exchanges: dict[tuple[str, str], None] = {}  # of all the data, for a tiny model's words

    def read(
        self,
        paths: Sequence[PathLike],
        *,
        media: PathLike | None,
        layout: str | None,
        columns: Mapping[str, str] | None,
    ) -> list[Dataset]:
        files = [as_path(path).absolute() for path in paths]
        tables = [file for file in files if not is_interleaved(file)]
        if not tables and (media or layout or columns):
            raise UsageError("--media, --layout and --column do not apply to an interleaved file.")
        read = dict(zip(tables, super().read(tables, media=media, layout=layout, columns=columns), strict=True))
        return [read[file] if file in read else read_interleaved(file, self.stages[0].earlier_clips) for file in files]

    def examples(self, data: Dataset, dataset: int) -> list[TrainingExample]:
        examples = dialogue_examples(data, dataset)
        self._exchanges |= dict.fromkeys(pair for example in examples for pair in _whole(example).exchanges)
        return examples

    def start_model(self, earlier: PathLike | None, captions: Sequence[str]) -> VideoChat:
        if earlier:
            return VideoChat.load(folder_of(earlier))
        settings = self.stages[0]
        video_model: PathLike = settings.video_model
        language_model: PathLike = settings.language_model
        if video_model == tiny.NAME:
            video_model = tiny_dialogue.video_model()
        if language_model == tiny.NAME:
            language_model = tiny_dialogue.language_model([*captions, *map(" ".join, self._exchanges)])
        encoder = PatchEncoder(frame_model(resolve(video_model)), settings.frames, settings.grid)
        language = LanguageModel(resolve(language_model))
        config = BridgeConfig(
            **settings.model_dump(include={"frames", "grid", "queries", "width", "layers"}),
            patch_width=encoder.width,
            word_width=language.word_vectors.shape[1],
            word_scale=language.word_vectors[:10_000].float().std().item(),
        )
        bridge = Bridge(config)
        bridge.sharpen(settings.sharpness)
        return VideoChat(encoder, bridge, language)

    def load_data(self, job: TrainingJob, model: VideoChat, store: Results) -> TrainingData:
        clips = CachedClips(PatchStage(model.encoder), job.examples, store, job.on_progress)
        examples = SplitExamples(*map(_with_own_clips, (clips.examples.training, clips.examples.validation)))
        model.clips = max(model.clips, *(len(_clips_of(example)) for example in examples.training))
        shape = (model.encoder.frames, model.encoder.grid**2, -1)

        def draw(example: TrainingExample, rng: np.random.Generator, learns: str) -> Exchange:
            own = _whole(example)
            if own.exchanges and (learns == "questions" or not own.captions):
                question, answer = own.exchanges[rng.integers(len(own.exchanges))]
            else:
                question = _REQUESTS[rng.integers(len(_REQUESTS))]
                answer = own.captions[rng.integers(len(own.captions))]
            parts = [
                part if isinstance(part, str) else np.frombuffer(clips.data(part), np.float16).reshape(shape)
                for part in own.prompt
            ]
            return Exchange([*parts, question], answer)

        batches = []
        for number, settings in enumerate(self.stages):
            suited = SplitExamples(_suited(examples.training, settings), _suited(examples.validation, settings))
            stage_draw = functools.partial(draw, learns=settings.learns)
            batches.append(ExampleBatches(suited, stage_draw, settings, (job.seed, number), job.processes))
        return TrainingData(examples, len(clips.unreadable), batches)

    def learner(self, model: VideoChat, stage: int, processes: Processes) -> ExampleLearner[Exchange]:
        settings = self.stages[stage]
        dtype = torch.bfloat16 if uses_bf16(settings, processes.device) else torch.float32
        model.language.model.to(processes.device, dtype)

        def measure(exchanges: list[Exchange]) -> dict[str, Tensor]:
            clips = [part for exchange in exchanges for part in exchange.parts if not isinstance(part, str)]
            as_words = iter(model.as_words(clips))
            conversations = [
                [Turn("user", [part if isinstance(part, str) else next(as_words) for part in exchange.parts])]
                for exchange in exchanges
            ]
            return model.language.measure(conversations, [exchange.answer for exchange in exchanges])

        return ExampleLearner(model.module, measure, settings, processes)


def _whole(example: TrainingExample) -> DialogueExample:
    assert isinstance(example, DialogueExample)  # `examples` made it
    return example


def _clips_of(example: TrainingExample) -> list[Clip]:
    return [part for part in _whole(example).prompt if isinstance(part, Clip)]


def _with_own_clips(side: list[TrainingExample]) -> list[TrainingExample]:
    """An earlier clip that is unreadable, or on the other side of the split, is left out. Its text stays."""
    usable = {example.clip for example in side}
    return [
        dataclasses.replace(own, prompt=tuple(part for part in own.prompt if isinstance(part, str) or part in usable))
        for own in map(_whole, side)
    ]


def _suited(examples: list[TrainingExample], settings: VideoChatSettings) -> list[TrainingExample]:
    """Those that have what the stage learns from; all, if that leaves too few for a batch."""
    suited = [own for own in examples if (own.captions if settings.learns == "captions" else _whole(own).exchanges)]
    return suited if len(suited) > 1 else examples


TASK = VideoChatTask
