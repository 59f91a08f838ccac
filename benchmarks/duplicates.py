"""Both kinds of error of the duplicate check, on copies that ffmpeg makes and on look-alikes that are no copies.

python benchmarks/duplicates.py [first] [second]
The two parts share no footage. The thresholds were chosen on the first, and two were then tightened on the second.
"""

import collections
import subprocess
from pathlib import Path

import pyarrow.parquet as pq
from common import DATA, WORK, parts, write_csv

import kinoseek

# Each copy's filter, quality, and the share that is trimmed off its start and its end.
COPIES = {
    "encoded again, half size": ("scale=trunc(iw/4)*2:-2", 34, 0, 0),
    "cropped to 80%": ("crop=trunc(iw*0.4)*2:trunc(ih*0.4)*2", 26, 0, 0),
    "cropped to 70%, off centre": ("crop=trunc(iw*0.35)*2:trunc(ih*0.35)*2:iw*0.05:ih*0.25", 26, 0, 0),
    "cropped square": ("crop='trunc(min(iw,ih)/2)*2':ow", 26, 0, 0),
    "black bars": ("pad=iw:trunc(ih*0.67)*2:0:(oh-ih)/2", 26, 0, 0),
    "trimmed by 40%": ("null", 26, 0.27, 0.13),
    "all three": ("crop=trunc(iw*0.42)*2:trunc(ih*0.42)*2,scale=trunc(iw/3)*2:-2", 32, 0.2, 0.1),
}


def shots_of(*videos):
    """Each shot, less its dissolves, and a long one in parts of 4 s: many angles and moments of one scene."""
    spans = []
    for video in videos:
        for shot in kinoseek.shots(video, library=WORK / "duplicates"):
            start = shot.start + 0.2
            while shot.end - 0.2 - start >= 1:
                spans.append((video, start, min(start + 4, shot.end - 0.2)))
                start += 4
    return spans


def whole(videos, seconds):
    return [(video, 0, seconds) for video in videos]


def copy_of(video, start, end, number, folder):
    picture, quality, head, tail = list(COPIES.values())[number]
    path = folder / f"{video.stem}-{start:.1f}-{number}.mp4"
    if not path.exists():
        span = ["-ss", start + head * (end - start), "-t", (1 - head - tail) * (end - start)]
        encoding = ["-vf", picture, "-an", "-preset", "veryfast", "-crf", quality, "-threads", 1]
        subprocess.run(list(map(str, ["ffmpeg", "-v", "error", *span, "-i", video, *encoding, path])), check=True)
    return path


def measure(copied, look_alikes):
    """Each of `copied` gets two kinds of copy. No two of the originals show the same footage."""
    folder = WORK / "duplicates"
    (folder / "copies").mkdir(parents=True, exist_ok=True)
    originals = [*copied, *look_alikes]
    rows = [(*span, "some real footage", at) for at, span in enumerate(originals)]
    kinds = []
    for at, span in enumerate(copied):
        for number in (at % len(COPIES), (at + 3) % len(COPIES)):
            rows.append((copy_of(*span, number, folder / "copies"), "", "", "a copy of it", at))
            kinds.append(list(COPIES)[number])
    table = write_csv(folder / "clips.csv", ("path", "start", "end", "caption", "source"), rows)
    kinoseek.curate(table, recipe="webvid", out=folder / "out", write=["vectors"], library=folder)
    found = pq.read_table(folder / "out" / "clips.parquet").to_pylist()
    assert len(found) == len(rows)
    names = [f"{row['path']} ({row['start']:g}-{row['end']:g} s)" for row in found]
    source_of = {name: row["source"] for name, row in zip(names, found, strict=True)}
    by_pixels = [source_of.get(row["duplicate_of"]) for row in found]
    by_cosine = [
        next((other["source"] for other in found[:at] if _cosine(row, other) >= 0.95), None)
        for at, row in enumerate(found)
    ]
    for method, twins in (("kinoseek", by_pixels), ("a cosine of 0.95", by_cosine)):
        wrong = [Path(row["path"]).name for row, twin in zip(found, twins) if twin not in (None, row["source"])]  # noqa: B905
        missed = collections.Counter(
            kind for kind, twin in zip(kinds, twins[len(originals) :], strict=True) if not twin
        )
        print(f"{method}: {len(wrong)} of {len(found)} clips wrongly called duplicates {wrong[:6]}")
        print(f"  {missed.total()} of {len(kinds)} copies missed: {dict(missed)}", flush=True)


def _cosine(row, other):
    return sum(a * b for a, b in zip(row["vector"], other["vector"], strict=True))


def _clips(which):
    return sorted((DATA / "msrvtt_1ka" / "videos").glob("*.mp4"))[which]


def first():
    copied = shots_of(DATA / "cuts" / "soccer.mp4", DATA / "hd" / "sam2_dog_720p.mp4") + whole(_clips(slice(0, 18)), 8)
    measure(copied, whole(sorted((DATA / "arid").rglob("*.mp4"))[::2], 9))


def second():
    videos = [DATA / "cuts" / "bikes.mp4", DATA / "cuts" / "goldeneye_vfr.mp4", DATA / "hd" / "sam2_coffee_720p.mp4"]
    copied = shots_of(*videos) + whole(_clips(slice(100, 125)), 8)
    scenes = shots_of(DATA / "hd" / "sam2_blocks_720p.mp4")
    measure(copied, scenes + whole(sorted((DATA / "arid").rglob("*.mp4"))[1::2], 9))


if __name__ == "__main__":
    parts(first, second)
