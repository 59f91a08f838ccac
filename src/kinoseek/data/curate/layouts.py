"""A dataset in the forms that the papers published: their annotation files, and interleaved sequences."""

import collections
import json
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

from kinoseek.core.errors import DatasetError
from kinoseek.core.textfile import write_csv
from kinoseek.data.curate.rows import LAION, Candidate
from kinoseek.data.curate.settings import Recipe
from kinoseek.data.curate.work import metadata_of

_CLIP_DROP_CHANCE = 0.3

Json = dict[str, object]
VideoRows = list[Candidate]


def write_layout(recipe: Recipe, rows: Sequence[Candidate], folder: Path) -> None:
    """Write the recipe's paper's files. A video's id is its file's name without the ending."""
    folder.mkdir()
    path_of_id: dict[str, Path] = {}
    for row in rows:
        first = path_of_id.setdefault(row.path.stem, row.path)
        if first != row.path:
            raise DatasetError(f"This layout names videos by id, and {row.path} and {first} would share one.")
    writers = {"internvid": _write_internvid, "howto100m": _write_howto100m, "webvid": _write_webvid}
    writers[recipe](rows, folder)


def _write_internvid(rows: Sequence[Candidate], folder: Path) -> None:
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
        for row in rows
    )
    _write_lines(folder / "InternVid.jsonl", lines)


def _write_howto100m(rows: Sequence[Candidate], folder: Path) -> None:
    raw = {}
    without_stop_words = {}
    listing: list[Sequence[object]] = [("video_id", "category_1", "category_2", "rank", "task_id")]
    for lines in _by_video(rows):
        path = lines[0].path
        times = {"start": [line.start for line in lines], "end": [line.end for line in lines]}
        raw[path.stem] = {**times, "text": [line.caption for line in lines]}
        without_stop_words[path.stem] = {**times, "text": [line.caption_no_stop_words for line in lines]}
        facts = metadata_of(path)
        categories = [*(facts.get("categories") or []), "", ""][:2]
        listing.append((path.stem, *categories, facts.get("playlist_index"), facts.get("task_id")))
    (folder / "raw_caption.json").write_text(json.dumps(raw), "utf-8")
    (folder / "caption.json").write_text(json.dumps(without_stop_words), "utf-8")
    write_csv(folder / "HowTo100M_v1.csv", listing)


def _write_webvid(rows: Sequence[Candidate], folder: Path) -> None:
    lines: list[Sequence[object]] = [("videoid", "name", "page_idx", "page_dir", "duration", "contentUrl")]
    for row in rows:
        hours, minutes, seconds = _timestamp(row.seconds or 0).partition(".")[0].split(":")
        lines.append((row.path.stem, row.caption, 1, row.path.parent.name, f"PT{hours}H{minutes}M{seconds}S", ""))
    write_csv(folder / "results.csv", lines)


def write_interleaved(rows: Sequence[Candidate], folder: Path, seed: int) -> None:
    """Write InternVid-ICL's three forms."""
    folder.mkdir()
    rng = np.random.default_rng(seed)
    videos = _by_video(rows)
    pairs: list[Sequence[VideoRows]] = []
    for split in sorted({str(video[0].split) for video in videos}):
        shuffled = [videos[at] for at in rng.permutation(len(videos)) if videos[at][0].split == split]
        pairs += zip(shuffled[::2], shuffled[1::2], strict=False)
    _write_lines(folder / "captions.jsonl", (_sequence([video], rng) for video in videos))
    _write_lines(folder / "captions_and_narration.jsonl", (_sequence([video], rng, narrated=True) for video in videos))
    _write_lines(folder / "two_videos.jsonl", (_sequence(pair, rng) for pair in pairs))


def _sequence(videos: Sequence[VideoRows], rng: np.random.Generator, *, narrated: bool = False) -> Json:
    items: list[Json] = []
    for row in (row for video in videos for row in video):
        if rng.random() >= _CLIP_DROP_CHANCE:  # the text of a dropped clip stays
            items.append({"type": "clip", "path": str(row.path), "start": row.start, "end": row.end})
        items.append({"type": "caption", "text": row.caption})
        if narrated and row.narration:
            items.append({"type": "narration", "text": row.narration})
    return {"sources": [video[0].source for video in videos], "split": videos[0][0].split, "items": items}


def _by_video(rows: Sequence[Candidate]) -> list[VideoRows]:
    videos = collections.defaultdict(list)
    for row in rows:
        videos[row.path].append(row)
    return list(videos.values())


def _timestamp(seconds: float) -> str:
    minutes, milliseconds = divmod(round(seconds * 1000), 60_000)
    return f"{minutes // 60:02}:{minutes % 60:02}:{milliseconds / 1000:06.3f}"


def _write_lines(path: Path, records: Iterable[Json]) -> None:
    with open(path, "w", encoding="utf-8") as file:
        file.writelines(json.dumps(record) + "\n" for record in records)
