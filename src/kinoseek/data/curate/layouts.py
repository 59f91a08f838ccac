"""A dataset in the forms that the papers published: their annotation files, and interleaved sequences."""

import collections
import itertools
import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

from kinoseek.core.errors import DatasetError
from kinoseek.core.textfile import write_csv
from kinoseek.data.curate.rows import LAION, Candidate
from kinoseek.data.curate.settings import Recipe
from kinoseek.data.curate.work import metadata_of

_CLIP_DROP_CHANCE = 0.3
_PAIRED_AT_ONCE = 2000  # videos, among which each finds its partner

Json = dict[str, object]
VideoRows = list[Candidate]
Rows = Callable[[], Iterator[Candidate]]  # each call reads the kept rows anew


def write_layout(recipe: Recipe, rows: Rows, folder: Path) -> None:
    """Write the recipe's paper's files. A video's id is its file's name without the ending."""
    folder.mkdir()
    path_of_id: dict[str, str] = {}
    for row in rows():
        first = path_of_id.setdefault(row.path.stem, str(row.path))
        if first != str(row.path):
            raise DatasetError(f"This layout names videos by id, and {row.path} and {first} would share one.")
    writers = {"internvid": _write_internvid, "howto100m": _write_howto100m, "webvid": _write_webvid}
    writers[recipe](rows, folder)


def _write_internvid(rows: Rows, folder: Path) -> None:
    """People filter InternVid's two scores by the paper's thresholds, so those names hold only its models' scores."""
    lines: Iterator[Json] = (
        {
            "YoutubeID": row.path.stem,
            "Start_timestamp": _timestamp(row.start),
            "End_timestamp": _timestamp(row.end),
            "Caption": row.caption,
            "Aesthetic_Score": row.aesthetic if row.aesthetic_method == LAION else None,
            "UMT_Score": None,
            "similarity": row.similarity,
            "aesthetic": row.aesthetic,
            "aesthetic_method": row.aesthetic_method,
        }
        for row in rows()
    )
    _write_lines(folder / "InternVid.jsonl", lines)


def _write_howto100m(rows: Rows, folder: Path) -> None:
    _write_narration(folder / "raw_caption.json", rows, "caption")
    _write_narration(folder / "caption.json", rows, "caption_no_stop_words")

    def listing() -> Iterator[Sequence[object]]:
        yield "video_id", "category_1", "category_2", "rank", "task_id"
        for first, *_ in _by_video(rows):
            facts = metadata_of(first.path)
            categories = [*(facts.get("categories") or []), "", ""][:2]
            yield first.path.stem, *categories, facts.get("playlist_index"), facts.get("task_id")

    write_csv(folder / "HowTo100M_v1.csv", listing())


def _write_narration(path: Path, rows: Rows, column: str) -> None:
    """One JSON object, with an entry for each video."""
    with open(path, "w", encoding="utf-8") as file:
        file.write("{")
        for number, lines in enumerate(_by_video(rows)):
            times = {"start": [line.start for line in lines], "end": [line.end for line in lines]}
            entry = {**times, "text": [getattr(line, column) for line in lines]}
            file.write(f"{', ' if number else ''}{json.dumps(lines[0].path.stem)}: {json.dumps(entry)}")
        file.write("}")


def _write_webvid(rows: Rows, folder: Path) -> None:
    def lines() -> Iterator[Sequence[object]]:
        yield "videoid", "name", "page_idx", "page_dir", "duration", "contentUrl"
        for row in rows():
            hours, minutes, seconds = _timestamp(row.seconds or 0).partition(".")[0].split(":")
            yield row.path.stem, row.caption, 1, row.path.parent.name, f"PT{hours}H{minutes}M{seconds}S", ""

    write_csv(folder / "results.csv", lines())


def write_interleaved(rows: Rows, folder: Path, seed: int) -> None:
    """Write InternVid-ICL's three forms."""
    folder.mkdir()
    rng = np.random.default_rng(seed)
    _write_lines(folder / "captions.jsonl", (_sequence([video], rng) for video in _by_video(rows)))
    narrated = (_sequence([video], rng, narrated=True) for video in _by_video(rows))
    _write_lines(folder / "captions_and_narration.jsonl", narrated)
    _write_lines(folder / "two_videos.jsonl", (_sequence(pair, rng) for pair in _pairs(_by_video(rows), rng)))


def _pairs(videos: Iterator[VideoRows], rng: np.random.Generator) -> Iterator[Sequence[VideoRows]]:
    """Videos of one split, two at a time."""
    waiting: dict[str | None, list[VideoRows]] = collections.defaultdict(list)
    while some := list(itertools.islice(videos, _PAIRED_AT_ONCE)):
        for at in rng.permutation(len(some)):
            split = some[at][0].split
            waiting[split].append(some[at])
            if len(waiting[split]) == 2:
                yield waiting.pop(split)


def _sequence(videos: Sequence[VideoRows], rng: np.random.Generator, *, narrated: bool = False) -> Json:
    items: list[Json] = []
    for row in (row for video in videos for row in video):
        if rng.random() >= _CLIP_DROP_CHANCE:  # the text of a dropped clip stays
            items.append({"type": "clip", "path": str(row.path), "start": row.start, "end": row.end})
        items.append({"type": "caption", "text": row.caption})
        if narrated and row.narration:
            items.append({"type": "narration", "text": row.narration})
    return {"sources": [video[0].source for video in videos], "split": videos[0][0].split, "items": items}


def _by_video(rows: Rows) -> Iterator[VideoRows]:
    return (list(lines) for _, lines in itertools.groupby(rows(), lambda row: row.path))


def _timestamp(seconds: float) -> str:
    minutes, milliseconds = divmod(round(seconds * 1000), 60_000)
    return f"{minutes // 60:02}:{minutes % 60:02}:{milliseconds / 1000:06.3f}"


def _write_lines(path: Path, records: Iterable[Json]) -> None:
    with open(path, "w", encoding="utf-8") as file:
        file.writelines(json.dumps(record) + "\n" for record in records)
