"""What a dialogue model learns from: captions, questions with their answers, and interleaved sequences."""

import collections
import json
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kinoseek.core.errors import DatasetError
from kinoseek.core.remote import as_path
from kinoseek.core.types import Clip
from kinoseek.data.readers.table import ANSWER, QUESTION, ClipRow, Dataset, split_name
from kinoseek.evaluation.labels import class_name
from kinoseek.training.examples import TrainingExample

_CONTEXT = "interleaved_context"  # a further column, as JSON
_MAX_ITEMS_A_CLIP = 4  # of context; a sequence whose clips were left out is text alone for a while

Item = dict[str, Any]  # of a sequence: a clip, a caption or narration


@dataclass(frozen=True, slots=True)
class DialogueExample(TrainingExample):
    """A clip with what may be said of it. `captions` may be empty."""

    exchanges: tuple[tuple[str, str], ...]  # questions with their answers
    prompt: tuple[Clip | str, ...]  # the clip, after any clips and texts that came before it, and its narration


def dialogue_examples(data: Dataset, dataset: int) -> list[TrainingExample]:
    """One for each clip of a table that has a caption, a label or an answered question."""
    captions, labels, sources, questions, answers, contexts = map(
        data.column, ("caption", "label", "source", QUESTION, ANSWER, _CONTEXT)
    )
    rows_of_clip = collections.defaultdict(list)
    for row, number in enumerate(data.clip_of_row):
        rows_of_clip[data.clips[number]].append(row)
    examples = []
    for clip, rows in rows_of_clip.items():
        first = rows[0]
        label = next((class_name(labels[row]) for row in rows if labels[row]), None)
        texts = tuple(captions[row] for row in rows if captions[row]) or ((label,) if label else ())
        exchanges = dict.fromkeys((questions[row], answers[row]) for row in rows if questions[row] and answers[row])
        prompt = tuple(map(_part, json.loads(contexts[first]))) if contexts[first] else (clip,)
        source = os.fsencode(sources[first])
        examples.append(DialogueExample(clip, texts, label, source, dataset, tuple(exchanges), prompt))
    return [example for example in examples if example.captions or example.exchanges]


def is_interleaved(path: Path) -> bool:
    """Whether a file is one of those in the `interleaved` folder that `curate` writes."""
    if path.suffix != ".jsonl" or not path.is_file():
        return False
    with path.open("rb") as file:
        try:
            first = json.loads(file.readline())
        except ValueError:
            return False
    return isinstance(first, dict) and {"items", "sources"} <= first.keys()


def read_interleaved(path: Path, earlier_clips: int) -> Dataset:
    """A row for each clip of each sequence, whose caption is to follow from it and from up to so many clips before."""
    rows: list[ClipRow] = []
    with path.open("rb") as file:
        for number, line in enumerate(file, 1):
            try:
                rows += _rows(json.loads(line), path.parent, earlier_clips) if line.strip() else []
            except (ValueError, LookupError, TypeError, AttributeError) as error:
                raise DatasetError(f"Line {number} of {path} is not an interleaved sequence: {error!r}.") from error
    return Dataset.from_rows(rows, path, layout="interleaved")


def _rows(sequence: Item, folder: Path, earlier_clips: int) -> Iterator[ClipRow]:
    items = [_placed(item, folder) for item in sequence["items"]]
    starts = [at for at, item in enumerate(items) if item["type"] == "clip"]
    paths = list(dict.fromkeys(items[at]["path"] for at in starts))
    # If all the clips of one of two videos were left out, there is no telling whose the others are.
    sources = dict(zip(paths, sequence["sources"], strict=True)) if len(paths) == len(sequence["sources"]) else {}
    for number, at in enumerate(starts):
        clip, caption, *following = items[at : at + 3]
        first = max(starts[max(0, number - earlier_clips)], at - _MAX_ITEMS_A_CLIP * earlier_clips)
        narration = [item for item in following if item["type"] == "narration"]
        span = _clip(clip)
        yield ClipRow(
            span.path,
            caption["text"],
            span.start,
            span.end,
            source=sources.get(clip["path"]),
            split=split_name(sequence.get("split")),
            extra={_CONTEXT: json.dumps([*items[first:at], clip, *narration])},
        )


def _placed(item: Item, folder: Path) -> Item:
    if item["type"] != "clip":
        return {"type": item["type"], "text": str(item["text"])}
    return item | {"path": os.fspath(as_path(item["path"]) if "://" in item["path"] else folder / item["path"])}


def _clip(item: Item) -> Clip:
    """A photo has no span."""
    whole = Clip(as_path(item["path"]))
    return Clip(whole.path, float(item.get("start") or 0), float(item.get("end") or whole.end))


def _part(item: Item) -> Clip | str:
    """Narration has the heading that `ask` gives to speech."""
    if item["type"] == "clip":
        return _clip(item)
    return f"Said: {item['text']}\n" if item["type"] == "narration" else f"{item['text']}\n"
