"""Encoded edits with known transitions, spliced from real footage and stills. The two halves share no source.

These are larger and calmer than those of `edits.py`, as what an encoder makes of them matters.
"""

import functools
import subprocess
from dataclasses import dataclass

import cv2
import numpy as np
from common import DATA, read_csv
from PIL import Image

from kinoseek.media.opening import open_media

FITTING, TESTING = 0, 1
RATE, LOW_RATE = 25, 3
FOOTAGE = {
    FITTING: ["hd/sam2_blocks*", "hd/sam2_coffee*", "hd/big*", "msvd/videos/j*", "arid/videos/[RJ]*_2.mp4"],
    TESTING: ["hd/sam2_dog*", "cameras/gopro*", "cuts/*.mp4", "msvd/videos/k*", "arid/videos/W*_2.mp4"],
}
MAX_TAKE_FRAMES = 200
cv2.setNumThreads(1)


@dataclass
class Splice:
    frames: list
    transitions: list  # each as its first mixed frame and the new shot's first clean one; for a cut they are equal
    rate: int


def unbroken(frames, breaks, min_frames):
    edges = [0, *(edge for span in breaks for edge in span), len(frames)]
    takes = [frames[start:end][:MAX_TAKE_FRAMES] for start, end in zip(edges[::2], edges[1::2], strict=True)]
    return [take for take in takes if len(take) >= min_frames]


@functools.cache
def full_rate_takes(half):
    labelled = read_csv(DATA / "cuts" / "cuts.csv")
    takes = []
    for path in (path for pattern in FOOTAGE[half] for path in sorted(DATA.glob(pattern))):
        with open_media(path) as video:
            frames = [picture.rgb(480) for picture in video.every()]
        if "arid" in path.parts:  # filmed in the dark
            frames = [cv2.convertScaleAbs(frame, alpha=6) for frame in frames]
        rows = [row for row in labelled if row["path"] == path.name]
        takes += unbroken(frames, [(int(row["first_frame"]) - 2, int(row["last_frame"]) + 2) for row in rows], 25)
    return takes


@functools.cache
def low_rate_scenes(half):
    """For each web clip, its takes at three frames a second: the runs in which its encoder saw no change of scene."""
    import av

    scenes = []
    for path in sorted(DATA.glob("msrvtt_1ka/videos/*.mp4"))[half::2][: 80 if half else 160]:
        with av.open(path) as container:
            decoded = list(container.decode(video=0))
        breaks = [(n - 1, n + 1) for n, frame in enumerate(decoded) if n and frame.pict_type == 1]
        takes = unbroken([frame.to_ndarray(format="rgb24") for frame in decoded], breaks, 5)
        if takes:
            scenes.append([take[:16] for take in takes])
    return scenes


@functools.cache
def street_photos(half):
    paths = sorted(DATA.glob("scene_text/**/*.jpg"))[half::2]
    return [np.asarray(Image.open(path).convert("RGB").reduce(2)) for path in paths]


def pick(items, rng):
    return items[rng.integers(len(items))]


def camera_path(length, rng, *, moving):
    """Where the frame lies in its source, from 0 to 1 each way: fixed, panning or hand-held, and sometimes whipped."""
    speed = rng.choice([0, 0.003, 0.01, 0.03]) if moving else 0
    steps = np.tile(rng.normal(size=2) * speed, (length, 1))
    if rng.random() < 0.5:
        shake = cv2.blur(rng.normal(size=(length, 2)), (1, int(rng.choice([3, 9, 25]))))
        steps += 3 * speed * shake
    if moving and rng.random() < 0.1:
        start = rng.integers(length)
        whip = steps[start : start + 10, 0]
        whip += 0.25 * np.hanning(12)[1 : len(whip) + 1]
    return np.abs((rng.random(2) + steps.cumsum(0) + 1) % 2 - 1)


def shot(source, length, size, rng, *, step=1.0):
    """A camera's view of a take, which plays there and back at `step` frames a frame, or of a still."""
    width, height = size
    is_still = len(source) == 1
    moving = is_still or rng.random() < 0.35
    zoom = rng.uniform(0.4, 0.9) if moving else rng.uniform(0.7, 1)
    start = rng.integers(len(source))
    frames = []
    for n, (x, y) in enumerate(camera_path(length, rng, moving=moving)):
        turn = int(start + step * n) % max(1, 2 * len(source) - 2)
        image = source[min(turn, 2 * len(source) - 2 - turn)]
        scale = zoom * min(image.shape[1] / width, image.shape[0] / height)
        left = x * (image.shape[1] - scale * width)
        top = y * (image.shape[0] - scale * height)
        view = np.array([[scale, 0, left], [0, scale, top]])
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        frames.append(cv2.warpAffine(image, view, size, flags=flags, borderMode=cv2.BORDER_REFLECT))
    if is_still and rng.random() < 0.7:
        add_passer_by(frames, rng)
    add_accidents(frames, rng)
    return frames


def add_passer_by(frames, rng):
    height, width = frames[0].shape[:2]
    tall, wide = int(height * rng.uniform(0.3, 0.9)), int(width * rng.uniform(0.1, 0.45))
    figure = frames[0][::-1, :, ::-1][:tall, :wide].copy()
    outline = cv2.ellipse(np.zeros((tall, wide), np.uint8), ((wide / 2, tall / 2), (wide, tall), 0), 1, -1)
    for frame, (x, y) in zip(frames, camera_path(len(frames), rng, moving=True), strict=True):
        left, top = int(x * (width - wide)), int(y * (height - tall))
        place = frame[top : top + tall, left : left + wide]
        place[:] = cv2.copyTo(figure, outline, place.copy())


def add_accidents(frames, rng):
    """What changes a picture without being a cut: a flash, a change of exposure, a caption."""
    start = rng.integers(len(frames))
    if rng.random() < 0.06:
        for frame in frames[start : start + rng.integers(1, 4)]:
            frame[:] = cv2.convertScaleAbs(frame, alpha=1.6, beta=50)
    elif rng.random() < 0.12:
        gain = rng.uniform(0.5, 1.6)
        for n, frame in enumerate(frames[start:]):
            frame[:] = cv2.convertScaleAbs(frame, alpha=gain ** min(1, n / 20))
    elif rng.random() < 0.15:
        height, width = frames[0].shape[:2]
        for frame in frames[start : start + 50]:
            frame[height * 3 // 4 : height * 9 // 10] = 30
            cv2.putText(frame, "A caption of a few words", (9, height * 6 // 7), 0, width / 500, (255, 255, 255))


def next_source(half, scene, rate, held, rng):
    """A source, the step at which it plays, and its scene. Often the scene stays the same."""
    if scene is None or rng.random() < 0.65:
        scene = pick(low_rate_scenes(half), rng)
    if rate == LOW_RATE or held:
        return pick(scene, rng), LOW_RATE / rate * rng.choice([1, 1, 1, 2]), scene
    kind = rng.random()
    if kind < (0.8 if half == TESTING else 0.4):
        return pick(full_rate_takes(half), rng), rng.choice([1, 1, 1, 1, 2, 0.5]), scene
    if kind < 0.75 or half == TESTING:
        return [pick(street_photos(half), rng)], 1, scene
    return [pick(pick(scene, rng), rng)], 1, scene


def splice(half, seed, size, seconds, *, rate=RATE, cut=True, held=False):
    """`held` shows each frame of low-rate footage several times. Without `cut` the whole is one take."""
    rng = np.random.default_rng([half, seed])
    typical_seconds = rng.choice([1.2, 2, 3])
    gradual_share = rng.choice([0, 0, 0.15, 0.4])
    frames, transitions = [], []
    scene = None
    while len(frames) < seconds * rate:
        source, step, scene = next_source(half, scene, rate, held, rng)
        length = max(2, round(rate * typical_seconds * rng.lognormal(0, 0.7))) if cut else seconds * rate
        since_last = len(frames) - (transitions[-1][1] if transitions else 0)
        blend = round(rate * rng.choice([0.3, 0.5, 1, 1, 1.5])) if rng.random() < gradual_share else 0
        blend = blend if blend + rate // 3 < since_last else 0
        new = shot(source, blend + min(length, seconds * rate), size, rng, step=step)
        if frames:
            transitions.append((len(frames) - blend, len(frames)))
        mix(frames, new[:blend], through_black=rng.random() < 0.2)
        frames += new[blend:]
    frames = frames[: seconds * rate]
    transitions = [(first, last) for first, last in transitions if last < len(frames)]
    finish(frames, rng)
    return Splice(frames, transitions, rate)


def mix(frames, new, *, through_black):
    for n, frame in enumerate(new):
        share = (n + 1) / (len(new) + 1)
        weights = (max(0, 1 - 2 * share), max(0, 2 * share - 1)) if through_black else (1 - share, share)
        frames[n - len(new)] = cv2.addWeighted(frames[n - len(new)], weights[0], frame, weights[1], 0)


def finish(frames, rng):
    """What a whole film may have: dim light, no colour, black bars, the noise of a sensor."""
    look = rng.choice(["plain", "dim", "grey", "bars"], p=[0.7, 0.1, 0.1, 0.1])
    noise = rng.integers(0, rng.choice([1, 4, 8, 14]), (16, *frames[0].shape[:2], 1), np.uint8).repeat(3, axis=3)
    for frame in frames:
        if look == "dim":
            frame //= 3
        elif look == "grey":
            frame[:] = cv2.cvtColor(cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)
        cv2.add(frame, pick(noise, rng), frame)
        if look == "bars":
            frame[: len(frame) // 8] = frame[-len(frame) // 8 :] = 0


def encode(edit, path, options):
    height, width = edit.frames[0].shape[:2]
    source = f"-f rawvideo -pix_fmt yuv420p -s {width}x{height} -r {edit.rate} -i -"
    command = ["ffmpeg", "-v", "error", "-y", *source.split(), *options.split(), "-threads", "1", str(path)]
    raw = b"".join(cv2.cvtColor(frame, cv2.COLOR_RGB2YUV_I420).tobytes() for frame in edit.frames)
    subprocess.run(command, input=raw, check=True, stderr=subprocess.PIPE)
    return path
