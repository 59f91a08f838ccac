"""The optional forms of a dataset: clip files, shards, the papers' own layouts, and interleaved sequences."""

import collections
import io
import json
import math
import os
import tarfile
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

from kinoseek.core.errors import MediaError
from kinoseek.core.progress import OnProgress, Progress
from kinoseek.core.textfile import write_csv
from kinoseek.data.curate.rows import Candidate, as_table
from kinoseek.data.curate.work import UNREADABLE, metadata_of
from kinoseek.media.cut import cut

_SHARD_CLIPS, _SHARD_BYTES = 1000, 1 << 30
_DROP_CHANCE = 0.3
_CUTTERS = 2  # each encoder uses several cores by itself


def write_media(
    rows: Sequence[Candidate], folder: Path, clips: bool, shards: bool, on_progress: OnProgress
) -> dict[Candidate, str]:
    """Cut each clip once, for both forms. Returns the clip files' paths within the dataset."""
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        place = folder / "clips" if clips else Path(scratch)
        place.mkdir(exist_ok=True)

        def one(number: int) -> Path | None:
            try:
                return cut(rows[number].clip, place / f"{number:09}")
            except MediaError as error:
                rows[number].reason = f"{UNREADABLE}: {error}"
                (place / f"{number:09}.mp4").unlink(missing_ok=True)
                return None

        files = {}
        with ThreadPoolExecutor(_CUTTERS) as pool:
            for done, (row, file) in enumerate(zip(rows, pool.map(one, range(len(rows))), strict=True), 1):
                on_progress(Progress("Cutting", done, len(rows), done / len(rows)))
                if file:
                    files[row] = file
        if shards:
            _write_shards(files, folder / "shards", consume=not clips)
    return {row: f"clips/{file.name}" for row, file in files.items()} if clips else {}


def _write_shards(files: dict[Candidate, Path], folder: Path, consume: bool) -> None:
    folder.mkdir()
    for split in sorted({str(row.split) for row in files}):
        waiting = collections.deque(row for row in files if row.split == split)
        for number in range(len(waiting)):
            if not waiting:
                break
            with tarfile.open(folder / f"{split}-{number:05}.tar", "w") as tar:
                while waiting and len(tar.getnames()) < 3 * _SHARD_CLIPS and tar.offset < _SHARD_BYTES:
                    file, [facts] = (files[row := waiting.popleft()], as_table([row], dropped=False).to_pylist())
                    _add(tar, file.name, file.read_bytes())
                    _add(tar, f"{file.stem}.txt", facts["caption"].encode())
                    _add(
                        tar, f"{file.stem}.json", json.dumps(facts | {"path": os.path.basename(facts["path"])}).encode()
                    )
                    if consume:
                        file.unlink()


def _add(tar: tarfile.TarFile, name: str, content: bytes) -> None:
    (member := tarfile.TarInfo(name)).size = len(content)
    tar.addfile(member, io.BytesIO(content))


def write_layout(recipe: str, rows: Sequence[Candidate], folder: Path) -> None:
    """A video's id is its file's name without the ending, which is how the readers find it."""
    folder.mkdir()
    ids: dict[str, Path] = {}
    for row in rows:
        if ids.setdefault(row.path.stem, row.path) != row.path:
            raise MediaError(
                f"This layout names videos by id, and {row.path} and {ids[row.path.stem]} would share one."
            )
    if recipe == "internvid":
        names = ("YoutubeID", "Start_timestamp", "End_timestamp", "Caption", "Aesthetic_Score", "UMT_Score")
        values = (
            (row.path.stem, _timestamp(row.start), _timestamp(row.end), row.caption, row.aesthetic, row.similarity)
            for row in rows
        )
        _write_lines(folder / "InternVid.jsonl", (dict(zip(names, line, strict=True)) for line in values))
    elif recipe == "howto100m":
        for name, column in (("raw_caption.json", "caption"), ("caption.json", "caption_no_stop_words")):
            captions = {
                video[0].path.stem: {
                    key: [getattr(row, field) for row in video]
                    for key, field in (("start", "start"), ("end", "end"), ("text", column))
                }
                for video in _by_video(rows)
            }
            (folder / name).write_text(json.dumps(captions), "utf-8")
        facts = {name: metadata_of(path) for name, path in ids.items()}
        listing = [
            (name, *[*(f.get("categories") or []), "", ""][:2], f.get("playlist_index"), f.get("task_id"))
            for name, f in facts.items()
        ]
        write_csv(folder / "HowTo100M_v1.csv", [("video_id", "category_1", "category_2", "rank", "task_id"), *listing])
    else:
        header = ("videoid", "name", "page_idx", "page_dir", "duration", "contentUrl")
        lengths = (_timestamp(0 if row.end == math.inf else row.end - row.start)[:8].split(":") for row in rows)
        lines = [
            (row.path.stem, row.caption, 1, row.path.parent.name, "PT{}H{}M{}S".format(*length), "")
            for row, length in zip(rows, lengths, strict=True)
        ]
        write_csv(folder / "results.csv", [header, *lines])


def write_interleaved(rows: Sequence[Candidate], folder: Path, seed: int) -> None:
    """InternVid-ICL's three forms."""
    folder.mkdir()
    rng = np.random.default_rng(seed)
    videos = _by_video(rows)

    def sequence(video: list[Candidate], narrated: bool) -> list[dict[str, Any]]:
        items: list[dict[str, Any]] = []
        for row in video:
            if rng.random() >= _DROP_CHANCE:  # the text of a dropped clip stays
                items.append({"type": "clip", "path": str(row.path), "start": row.start, "end": row.end})
            items.append({"type": "caption", "text": row.caption})
            items += [{"type": "narration", "text": row.narration}] if narrated and row.narration else []
        return items

    def joined(groups: Iterable[Sequence[list[Candidate]]], narrated: bool = False) -> Iterator[dict[str, Any]]:
        for group in groups:
            items = [item for video in group for item in sequence(video, narrated)]
            yield {"sources": [video[0].source for video in group], "split": group[0][0].split, "items": items}

    pairs = []
    for split in sorted({str(video[0].split) for video in videos}):
        alike = [videos[at] for at in rng.permutation(len(videos)) if videos[at][0].split == split]
        pairs += list(zip(alike[::2], alike[1::2], strict=False))
    _write_lines(folder / "captions.jsonl", joined([video] for video in videos))
    _write_lines(folder / "captions_and_narration.jsonl", joined(([video] for video in videos), narrated=True))
    _write_lines(folder / "two_videos.jsonl", joined(pairs))


def _by_video(rows: Sequence[Candidate]) -> list[list[Candidate]]:
    videos = collections.defaultdict(list)
    for row in rows:
        videos[row.path].append(row)
    return list(videos.values())


def _timestamp(seconds: float) -> str:
    minutes, milliseconds = divmod(round(seconds * 1000), 60_000)
    return f"{minutes // 60:02}:{minutes % 60:02}:{milliseconds / 1000:06.3f}"


def _write_lines(path: Path, records: Iterable[Any]) -> None:
    with open(path, "w", encoding="utf-8") as file:
        file.writelines(json.dumps(record) + "\n" for record in records)
