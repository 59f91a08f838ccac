"""The `eval` command."""

import dataclasses
import logging
from dataclasses import dataclass, field
from importlib import metadata
from pathlib import Path
from typing import Any, Literal

import numpy as np

from kinoseek.core.errors import DatasetError, UsageError
from kinoseek.core.progress import OnProgress, no_progress
from kinoseek.core.types import Clip, PathLike
from kinoseek.data.readers.reading import read_dataset
from kinoseek.data.readers.table import Dataset
from kinoseek.evaluation import tasks
from kinoseek.evaluation.embedding import Embedder, Protocol, open_embedder, unusable
from kinoseek.evaluation.labels import prompt_list
from kinoseek.evaluation.metrics import Figures, intervals, paired_p_value
from kinoseek.evaluation.standard import published_figures
from kinoseek.evaluation.tasks import Trials
from kinoseek.media.files import is_file

log = logging.getLogger(__name__)

Task = Literal["retrieval", "classification", "localisation"]
_NEEDS = {"localisation": "step", "retrieval": "caption", "classification": "label"}


@dataclass
class Evaluation:
    """One model's figures, by section: `text_to_video` and `video_to_text`, `classification` or `localisation`.

    `evaluation["text_to_video"]["R@1"]` reads one.
    """

    figures: dict[str, Figures]
    intervals: dict[str, dict[str, tuple[float, float]]]  # 95%
    settings: dict[str, Any]
    published: list[dict[str, Any]] = field(default_factory=list)
    comparison: dict[str, dict[str, Any]] = field(default_factory=dict)  # against the first model

    def __getitem__(self, section: str) -> Figures:
        return self.figures[section]

    def to_json(self) -> dict[str, Any]:
        fields = dataclasses.asdict(self)
        return fields.pop("figures") | {name: value for name, value in fields.items() if value}


def eval(
    data: PathLike | Dataset,
    *,
    model: PathLike | None = None,
    protocol: Protocol = "search",
    split: str | None = None,
    media: PathLike | None = None,
    layout: str | None = None,
    task: Task | None = None,
    prompts: PathLike = "action",
    dual_softmax: bool = False,
    against: PathLike | None = None,
    skip_missing: bool = False,
    report: PathLike | None = None,
    library: PathLike | None = None,
    on_progress: OnProgress = no_progress,
) -> list[Evaluation]:
    """Evaluate a model. The first result is its own; dual softmax and `against` each add theirs."""
    whole = data if isinstance(data, Dataset) else read_dataset(data, media=media, layout=layout)
    listed = whole.select(split, ("test", "val"))
    task = _choose_task(listed, task, dual_softmax)
    templates, classes = prompt_list(prompts), tasks.class_names(whole) if task == "classification" else []
    if report:
        from kinoseek.evaluation.report import check_report_path, write_report

        check_report_path(Path(report))
    wanted = _clips_to_embed(listed, task)
    missing = [(clip, "not found") for clip in wanted if not is_file(clip.path)]
    if missing and (not skip_missing or len(missing) == len(wanted)):
        raise unusable(missing, len(wanted))

    runs: list[tuple[dict[str, Trials], dict[str, Any]]] = []
    for name in [model, *([against] if against else [])]:
        with open_embedder(name, protocol, library, on_progress) as embedder:
            tested, results = _embed(listed, task, embedder, skip_missing)
            if task == "retrieval":
                variants = tasks.retrieval(tested, list(results.values()), embedder, dual_softmax)
                extra = _text_settings(tested, embedder)
            elif task == "classification":
                variants = [tasks.classification(tested, list(results.values()), embedder, classes, templates)]
                extra = {"classes": len(classes), "prompts": str(prompts)}
            else:
                variants = [tasks.localisation(tested, results, embedder)]
                extra = {"tasks": len(set(tested.column("label"))), "frames": "one vector a second"}
            settings = _settings(tested, task, embedder, protocol) | extra
            settings |= {"clips": len(results), "missing": len(wanted) - len(results)}
            runs += [(trials, settings | {"dual_softmax": at > 0}) for at, trials in enumerate(variants)]

    evaluations = [_summarise(trials, settings) for trials, settings in runs]
    if against:
        half = len(runs) // 2
        for evaluation, (second, _), (first, _) in zip(evaluations[half:], runs[half:], runs, strict=False):
            evaluation.comparison = {section: _compare(first[section], second[section]) for section in first}
    if report:
        write_report(Path(report), evaluations, next(iter(runs[0][0].values())))
    return evaluations


def _choose_task(data: Dataset, task: str | None, dual_softmax: bool) -> Any:
    chosen = task or next(name for name, column in _NEEDS.items() if data.has(column))
    if chosen not in _NEEDS:
        raise UsageError(f"The task must be one of {', '.join(_NEEDS)}, not {chosen!r}.")
    if not data.has(_NEEDS[chosen]):
        raise DatasetError(f"{data.origin} has no {_NEEDS[chosen]}s, which {chosen} needs.")
    if dual_softmax and chosen != "retrieval":
        raise UsageError("Dual softmax applies only to retrieval.")
    return chosen


def _unit(clip: Clip, task: str) -> Clip:
    """Steps are sought in the whole video."""
    return Clip(clip.path) if task == "localisation" else clip


def _clips_to_embed(data: Dataset, task: str) -> list[Clip]:
    return list(dict.fromkeys(_unit(clip, task) for clip in data.clips))


def _embed(data: Dataset, task: str, embedder: Embedder, skip_missing: bool) -> tuple[Dataset, dict[Clip, bytes]]:
    done = (embedder.seconds if task == "localisation" else embedder.clips)(_clips_to_embed(data, task))
    results = {outcome.clip: outcome.result.data for outcome in done if outcome.result}
    for outcome in done:
        if outcome.result and outcome.result.info.damage:
            log.warning("%s: %s", outcome.clip, outcome.result.info.damage)
    if len(results) == len(done):
        return data, results
    if not skip_missing or not results:
        raise unusable([(outcome.clip, outcome.reason) for outcome in done if outcome.error], len(done))
    log.warning("Only %d of %d clips could be used, which makes the test easier.", len(results), len(done))
    kept = data.where(np.array([_unit(clip, task) in results for clip in data.clips])[data.clip_of_row])
    return kept, results


def _settings(data: Dataset, task: str, embedder: Embedder, protocol: str) -> dict[str, Any]:
    encoder = embedder.encoder
    return {
        "data": str(data.origin),
        "layout": data.layout,
        "split": data.split,
        "task": task,
        "model": encoder.given.name,
        "revision": encoder.given.revision,
        "protocol": protocol,
        "frames": embedder.frames,
        "precision": encoder.precision,
        "ties": "count against the model",
        "kinoseek": metadata.version("kinoseek"),
    }


def _text_settings(data: Dataset, embedder: Embedder) -> dict[str, Any]:
    texts, tokenizer = data.table["caption"].drop_null().to_pylist(), embedder.encoder.tokenizer
    if long := sum(map(tokenizer.is_too_long, texts)):
        log.warning(
            "%d of %d queries run past %d tokens; their parts are averaged.", long, len(texts), tokenizer.rules.length
        )
    return {"queries": len(texts), "long_queries": long, "text_length": tokenizer.rules.length}


def _summarise(sections: dict[str, Trials], settings: dict[str, Any]) -> Evaluation:
    comparable = not settings["missing"] and not settings["dual_softmax"]
    return Evaluation(
        {name: trials.figures() for name, trials in sections.items()},
        {name: intervals(trials.figures, trials.groups) for name, trials in sections.items()},
        settings,
        published_figures(settings["layout"], settings["split"], settings) if comparable else [],
    )


def _compare(first: Trials, second: Trials) -> dict[str, Any]:
    """The second model less the first, on the share of trials that rank first."""
    measure = next(iter(first.figures()))

    def difference(which: Any = None) -> Figures:
        return {measure: second.figures(which)[measure] - first.figures(which)[measure]}

    return {
        "measure": measure,
        "difference": difference()[measure],
        "interval": intervals(difference, first.groups)[measure],
        "p_value": paired_p_value((second.ranks == 1).astype(int) - (first.ranks == 1), first.groups),
    }
