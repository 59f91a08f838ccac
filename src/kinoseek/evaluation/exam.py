"""Put one model through one test."""

import logging
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from importlib import metadata
from typing import Literal

import numpy as np

from kinoseek.captioning.caption import caption_clips
from kinoseek.captioning.settings import CaptionSettings
from kinoseek.core.progress import OnProgress
from kinoseek.core.types import Clip, PathLike
from kinoseek.data.readers.table import Dataset
from kinoseek.evaluation import moments, tasks
from kinoseek.evaluation.captions import caption_trials, references_of
from kinoseek.evaluation.embedding import Protocol, open_embedder, unusable
from kinoseek.evaluation.generation.protocol import GenerationSettings
from kinoseek.evaluation.labels import prompt_list
from kinoseek.evaluation.results import Settings
from kinoseek.evaluation.trials import Sections
from kinoseek.models.encoder import Encoder
from kinoseek.models.naming import ModelRef

log = logging.getLogger(__name__)

TaskName = Literal["retrieval", "classification", "localisation", "moments", "captions", "generation"]


def unit_of(clip: Clip, task: TaskName) -> Clip:
    """What the model is shown of a row: steps and moments are sought in the whole video."""
    return Clip(clip.path) if task in ("localisation", "moments") else clip


def units_of(data: Dataset, task: TaskName) -> list[Clip]:
    return list(dict.fromkeys(unit_of(clip, task) for clip in data.clips))


def without_units(data: Dataset, units: Collection[Clip], task: TaskName) -> Dataset:
    is_kept = np.array([unit_of(clip, task) not in units for clip in data.clips])
    return data.where(is_kept[data.clip_of_row]) if units else data


@dataclass(frozen=True)
class Attempt:
    """One model's trials, which make one row of the result."""

    sections: Sections
    settings: Settings


@dataclass(frozen=True, kw_only=True)
class Exam:
    """A test with all its choices made, which is the same for every model."""

    data: Dataset
    task: TaskName
    protocol: Protocol
    classes: Sequence[str]
    prompts: PathLike
    captioning: CaptionSettings
    generation: GenerationSettings
    dual_softmax: bool
    skip_missing: bool
    library: PathLike | None
    on_progress: OnProgress

    def take(self, model: ModelRef) -> list[Attempt]:
        """The plain attempt, then the one with dual softmax if that was asked for."""
        if self.task == "captions":
            return [self._write_captions(model)]
        if self.task == "generation":
            return [self._draw_videos(model)]
        return [self._search_moments(model)] if self.task == "moments" else self._score_vectors(model)

    def _score_vectors(self, model: ModelRef) -> list[Attempt]:
        with open_embedder(model.name, self.protocol, self.library, self.on_progress) as embedder:
            embed = embedder.seconds if self.task == "localisation" else embedder.clips
            done = embed(units_of(self.data, self.task))
            for outcome in done:
                if outcome.result and outcome.result.info.damage:
                    log.warning("%s: %s", outcome.clip, outcome.result.info.damage)
            data = self._usable({outcome.clip: outcome.reason for outcome in done if outcome.result is None})
            results = {outcome.clip: outcome.result.data for outcome in done if outcome.result}
            settings = self._settings(data, embedder.encoder, embedder.frames)
            if self.task == "retrieval":
                variants = tasks.retrieval(data, list(results.values()), embedder, self.dual_softmax)
                settings |= _text_settings(data.table["caption"].drop_null().to_pylist(), embedder.encoder)
            elif self.task == "classification":
                prompts = prompt_list(self.prompts)
                variants = [tasks.classification(data, list(results.values()), embedder, self.classes, prompts)]
                settings |= {"classes": len(self.classes), "prompts": str(self.prompts)}
            else:
                variants = [tasks.localisation(data, results, embedder)]
                settings |= {"tasks": len(set(data.column("label"))), "frames": "one vector a second"}
        return [Attempt(sections, settings | {"dual_softmax": at > 0}) for at, sections in enumerate(variants)]

    def _search_moments(self, model: ModelRef) -> Attempt:
        videos = [unit.path for unit in units_of(self.data, self.task)]
        with moments.scratch_library(model, videos) as library:
            data = self._usable(moments.index_videos(library, videos, self.on_progress))
            queries = moments.moment_queries(data)
            sections = moments.moments(queries, library, self.on_progress)
            settings = self._settings(data, library.encoder, "chosen by content, as in search")
            settings |= _text_settings([query.sentence for query in queries], library.encoder)
        return Attempt(sections, settings)

    def _write_captions(self, model: ModelRef) -> Attempt:
        rules = self.captioning.model_copy(update={"caption_model": model.name})
        found, problems = caption_clips(list(references_of(self.data)), rules, self.library, self.on_progress)
        data = self._usable(problems)
        references = references_of(data)
        trials = caption_trials({clip: captions.best for clip, captions in found.items()}, references)
        settings = self._test_settings(data, model) | {"protocol": "COCO", "clips": len(references)}
        chosen = rules.model_dump(exclude={"endpoint", "caption_model"})  # an endpoint's URL can hold a password
        return Attempt({"captions": trials}, settings | chosen)

    def _draw_videos(self, model: ModelRef) -> Attempt:
        from kinoseek.evaluation.generation.judging import judge_generation  # which needs torch, and an extra

        trials, data, settings = judge_generation(
            model, self.data, self.generation, self._usable, self.library, self.on_progress
        )
        return Attempt({"generation": trials}, self._test_settings(data, model) | settings | {"protocol": "paper"})

    def _usable(self, problems: Mapping[Clip, str]) -> Dataset:
        """The data without what could not be read, if the user allows that."""
        if not problems:
            return self.data
        total = len(units_of(self.data, self.task))
        if not self.skip_missing or len(problems) == total:
            raise unusable(list(problems.items()), total)
        log.warning("Only %d of %d clips could be used, which makes the test easier.", total - len(problems), total)
        return without_units(self.data, problems, self.task)

    def _settings(self, tested: Dataset, encoder: Encoder, frames: str) -> Settings:
        embedding = {"frames": frames, "precision": encoder.precision, "ties": "count against the model"}
        return self._test_settings(tested, encoder.given) | embedding

    def _test_settings(self, tested: Dataset, model: ModelRef) -> Settings:
        """What every task records."""
        clips = len(units_of(tested, self.task))
        return {
            "data": str(tested.origin),
            "layout": tested.layout,
            "split": tested.split,
            "task": self.task,
            "model": model.name,
            "revision": model.revision,
            "protocol": self.protocol,
            "dual_softmax": False,
            "kinoseek": metadata.version("kinoseek"),
            "clips": clips,
            "missing": len(units_of(self.data, self.task)) - clips,
        }


def _text_settings(texts: Sequence[str], encoder: Encoder) -> Settings:
    length = encoder.tokenizer.rules.length
    too_long = sum(map(encoder.tokenizer.is_too_long, texts))
    if too_long:
        log.warning("%d of %d queries run past %d tokens; their parts are averaged.", too_long, len(texts), length)
    return {"queries": len(texts), "long_queries": too_long, "text_length": length}
