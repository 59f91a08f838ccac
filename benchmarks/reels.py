"""Long 1080p footage in which labelled clips and photos appear at known times. Each master is encoded once, and kept.

| Kind | Footage | Encoding |
| --- | --- | --- |
| `regular` | Real takes and edits, between which photos are on screen for 2.5 s | 8 Mbit/s, a keyframe every 2 s |
| `edited` | The same | x264's own keyframes |
| `interview` | Four people before a fixed camera, with noise and small insets of 2.5 s | 16 Mbit/s, one a second |
| `hevc` | Web clips. Nothing was tuned on it | HEVC, 5 Mbit/s, one every 2 s |

Repeating a master spares no work: a long video is indexed in parts that share nothing, and none holds a frame twice.
"""

import json
import subprocess
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import av
import cv2
import numpy as np
from common import DATA, WORK, ffmpeg, read_csv

RATE = 30
WIDTH, HEIGHT = 1280, 720  # as drawn; the encoder enlarges it
BRIEF_FRAMES = 75  # the 2.5 s for which anything must be on screen to be found
TABLES = ("flickr8k/captions.csv", "msvd/captions.csv", "msrvtt_1ka/captions_all.csv")
X264 = "-c:v libx264 -preset veryfast"
SENSOR = "noise=c0s=5:c0f=u,noise=alls=6:allf=t"  # fine detail that stays, and noise that does not

# Real footage at its full rate, with the seconds taken of it. Three of these have cuts or dissolves of their own.
TAKES = {
    "hd/sam2_dog_720p.mp4": 9.6,
    "cuts/bikes.mp4": 10,
    "msvd/videos/j2Dhf-xFUxU_13_20.avi": 6.9,
    "hd/sam2_blocks_720p.mp4": 9.7,
    "cuts/goldeneye_vfr.mp4": 9.9,
    "hd/bigbuckbunny_720p.mp4": 5.2,
    "cuts/soccer.mp4": 14.3,
    "hd/sam2_coffee_720p.mp4": 9.5,
    "msvd/videos/klteYv1Uv9A_27_33.avi": 5.9,
    "cameras/gopro_karma.mp4": 12,
}
# Clips of MSR-VTT in which someone talks to a fixed camera, with the seconds at which that begins and ends.
SITTERS = {"video9512": (3, 28), "video9418": (2, 25), "video7491": (3, 25), "video8120": (7, 25)}


class Shot(NamedTuple):
    frames: Iterable[np.ndarray]
    sources: list[tuple[Path, int, int | None]]  # what is seen in it, from one of its frames until another or its end


@dataclass
class Reel:
    """A master, repeated."""

    path: Path
    master_seconds: float
    answers: list[tuple[str, float, float]]  # each caption, with its span in the master


def take(path, seconds, start=0.0, *, blend=False):
    """Each frame is held until the next, or with `blend` fades into it."""

    def frames():
        with av.open(path) as container:
            rate = container.streams.video[0].average_rate
            decoded = list(container.decode(video=0))
        drawn = {}
        for number in range(round(seconds * RATE)):
            whole, share = divmod((start + number / RATE) * rate + 1e-6, 1)
            pair = [min(int(whole) + step, len(decoded) - 1) for step in (0, int(blend))]
            drawn = {n: drawn[n] if n in drawn else rgb_of(decoded[n]) for n in pair}
            yield cv2.addWeighted(drawn[pair[0]], 1 - share, drawn[pair[1]], share, 0)

    return Shot(frames(), [(path, 0, None)])


def rgb_of(frame):
    return frame.to_ndarray(width=WIDTH, height=HEIGHT, format="rgb24", interpolation="BICUBIC")


def read_photo(path, size):
    return cv2.resize(cv2.imread(str(path), cv2.IMREAD_COLOR_RGB), size, interpolation=cv2.INTER_CUBIC)


def brief_photo(path):
    """A pan across it."""
    wide = read_photo(path, (WIDTH + 2 * BRIEF_FRAMES, HEIGHT))
    return Shot((wide[:, 2 * n : 2 * n + WIDTH] for n in range(BRIEF_FRAMES)), [(path, 0, None)])


def with_inset(shot, path, first):
    """A photo covers a sixteenth of the picture, from one frame on."""
    inset = read_photo(path, (WIDTH // 4, HEIGHT // 4))

    def frames():
        for number, frame in enumerate(shot.frames):
            if 0 <= number - first < BRIEF_FRAMES:
                frame[40 : 40 + HEIGHT // 4, -40 - WIDTH // 4 : -40] = inset
            yield frame

    return Shot(frames(), [*shot.sources, (path, first, first + BRIEF_FRAMES)])


def photos():
    return sorted(DATA.glob("flickr8k/images/*"))[::40]


def edit():
    for (name, seconds), photo in zip(TAKES.items(), photos(), strict=False):
        yield take(DATA / name, seconds)
        yield brief_photo(photo)


def interview():
    """Every movement is real and comes once, so the sitter changes where the source ends."""
    for (name, (start, end)), photo in zip(SITTERS.items(), photos(), strict=False):
        sitter = take(DATA / "msrvtt_1ka" / "videos" / f"{name}.mp4", end - start, start, blend=True)
        yield with_inset(sitter, photo, first=13 * RATE + 7)


def web_clips():
    for path in sorted(DATA.glob("msrvtt_1ka/videos/*"))[7::50]:
        yield take(path, 8.7, blend=True)


class Kind(NamedTuple):
    shots: Callable[[], Iterable[Shot]]
    encoding: str
    repeats: int
    grain: str = "null"


KINDS = {
    "regular": Kind(edit, f"{X264} -b:v 8M -g 60 -sc_threshold 0", repeats=2),
    "edited": Kind(edit, f"{X264} -b:v 8M", repeats=2),
    "interview": Kind(interview, f"{X264} -b:v 16M -g 30 -sc_threshold 0", repeats=3, grain=SENSOR),
    "hevc": Kind(web_clips, "-c:v libx265 -preset ultrafast -b:v 5M -x265-params keyint=60:log-level=error", repeats=2),
}


def reel(name):
    kind = KINDS[name]
    folder = WORK / "reels" / name
    master, notes, path = folder / "master.mp4", folder / "master.json", folder / "reel" / f"{name}.mp4"
    if not notes.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        seconds, spans = encode(kind, master)
        notes.write_text(json.dumps([seconds, spans]))
    ffmpeg("-stream_loop", kind.repeats - 1, "-i", master, "-c", "copy", path)
    seconds, spans = json.loads(notes.read_text())
    rows = [(DATA / table, row) for table in TABLES for row in read_csv(DATA / table)]
    labelled = [(f"{table.parent.name}/{row['path']}", row["caption"]) for table, row in rows]
    return Reel(path, seconds, [(caption, *spans[source]) for source, caption in labelled if source in spans])


def encode(kind, path):
    """Returns its length, and the span of each source."""
    source = f"-f rawvideo -pix_fmt yuv420p -s {WIDTH}x{HEIGHT} -r {RATE} -i -"
    picture = f"-vf scale=1920:1080:flags=fast_bilinear,{kind.grain} -colorspace smpte170m"
    options = f"{source} {picture} {kind.encoding}".split()
    count = 0
    spans = {}
    with subprocess.Popen(["ffmpeg", "-v", "error", "-y", *options, path], stdin=subprocess.PIPE) as encoder:
        for shot in kind.shots():
            start = count
            for frame in shot.frames:
                encoder.stdin.write(cv2.cvtColor(frame, cv2.COLOR_RGB2YUV_I420))
                count += 1
            for file, first, end in shot.sources:
                spans[file.relative_to(DATA).as_posix()] = (
                    (start + first) / RATE,
                    (start + end if end else count) / RATE,
                )
    if encoder.returncode:
        raise RuntimeError(f"ffmpeg could not encode {path}")
    return count / RATE, spans
