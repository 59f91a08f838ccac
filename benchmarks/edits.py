"""Edits with known transitions, generated from real footage and photos. Two halves share no source."""

import functools
from dataclasses import dataclass

import numpy as np
from common import DATA, read_csv
from PIL import Image, ImageFilter

from kinoseek.media.opening import open_media

SIZE, RATE = (192, 108), 25
NEVER = -99  # as the number of a frame


@dataclass
class Edit:
    """A transition is its first mixed frame and the first frame of the new shot."""

    frames: list
    transitions: list
    halves: list  # the same, but with a fade out and its fade in apart


@functools.cache
def takes(half):
    """Unbroken takes. The labelled transitions serve only to find them; none is in an edit."""
    breaks = {}
    for row in read_csv(DATA / "cuts" / "cuts.csv"):
        breaks.setdefault(row["path"], []).append((int(row["first_frame"]) - 2, int(row["last_frame"]) + 2))
    found = []
    for pattern in ("hd/sam2*", "hd/big*", "cuts/*.mp4", "msvd/videos/*", "arid/videos/*_2.mp4"):
        for path in sorted(DATA.glob(pattern))[half::2]:
            with open_media(path) as video:
                frames = [Image.fromarray(picture.render(256, 144, "bilinear")) for picture in video.every()]
            if "arid" in pattern:  # filmed in the dark
                frames = [frame.point(lambda level: min(255, 8 * level)) for frame in frames]
            edges = [0, *(edge for span in breaks.get(path.name, []) for edge in span), len(frames)]
            found += [frames[a:b] for a, b in zip(edges[::2], edges[1::2], strict=True) if b - a > 25]
    return found


@functools.cache
def photos(half):
    return [
        Image.open(path).convert("RGB").resize((256, 256)) for path in sorted(DATA.glob("flickr8k/images/*"))[half::2]
    ]


def shot(source, length, rng):
    """A camera wanders over the source, and sometimes whips across it or catches a flash."""
    zoom = rng.uniform(0.45, 0.95)
    speed = rng.choice([0, 0.002, 0.01, 0.025])
    place = rng.random(2)
    drift = rng.normal(size=2) * speed
    whip_start = rng.integers(length) if rng.random() < 0.15 else NEVER
    flash_start = rng.integers(length) if rng.random() < 0.15 else NEVER
    step = rng.choice([1, 1, 2])
    start = rng.integers(len(source))
    gain = rng.choice([1, 1, 1, 0.4])
    flash_length = rng.integers(1, 4)
    width, height = 256 * zoom, 144 * zoom
    frames = []
    for n in range(length):
        turn = (start + step * n) % max(1, 2 * len(source) - 2)  # there and back
        image = source[min(turn, 2 * len(source) - 2 - turn)]
        is_whipping = 0 <= n - whip_start < 6
        place = place + drift + [0.25 if is_whipping else 0, 0] + rng.normal(size=2) * speed / 2
        left, top = np.abs((place + 1) % 2 - 1) * (image.width - width, image.height - height)
        frame = image.resize(SIZE, Image.Resampling.BILINEAR, (left, top, left + width, top + height))
        if is_whipping:
            frame = frame.filter(ImageFilter.BoxBlur((4, 0)))
        pixels = np.asarray(frame, np.float32) * gain
        frames.append(np.minimum(255, pixels * 1.7 + 60) if 0 <= n - flash_start < flash_length else pixels)
    if rng.random() < 0.3:
        add_graphic(frames, rng)
    held = rng.choice([1, 2, 4], p=[0.85, 0.1, 0.05])  # footage of a lower frame rate
    return [frames[n - n % held] for n in range(length)]


def add_graphic(frames, rng):
    """A band, such as a caption, that changes, comes and goes."""
    top = rng.integers(90)
    height = rng.integers(6, 24)
    every = rng.choice([1, 5, 20])
    patterns = np.kron(rng.choice([0, 255, rng.integers(256)], (len(frames), 1, 8, 1)), np.ones((1, 1, 24, 1)))
    for n, frame in enumerate(frames):
        if n // every % 3:
            frame[top : top + height] = patterns[n // every]


def random_source(half, rng):
    if rng.random() < 0.6:
        return takes(half)[rng.integers(len(takes(half)))]
    return [photos(half)[rng.integers(250)]]


def random_ending(begins_mixed, rng):
    return rng.choice(["cut", "dissolve", "fade"], p=[0.55, 0.39, 0.06] if begins_mixed else [0.68, 0.26, 0.06])


def random_blend(kind, rng):
    """How many frames a transition mixes."""
    if kind == "dissolve":
        return int(rng.choice([6, 8, 12, 16, 25, 36, 50, 50]))
    fade_length = int(rng.integers(8, 20))
    return fade_length if kind == "fade" else 0


def edit(half, seed, shots=30):
    rng = np.random.default_rng([half, seed])
    frames, transitions, halves = [], [], []
    source = None
    blend = 0  # how many frames of this shot are mixed with the one before
    for number in range(shots):
        if source is None or len(source) == 1 or blend or rng.random() > 0.1:  # else another view of the same scene
            source = random_source(half, rng)
        kind = random_ending(blend > 0, rng) if number < shots - 1 else None
        next_blend = random_blend(kind, rng)
        is_brief = rng.random() < 0.15 and bool(blend) == bool(next_blend)
        body = rng.integers(2, 6) if is_brief else rng.integers(15, 80)
        new = shot(source, blend + body + next_blend, rng)
        for n in range(blend):
            share = (n + 1) / (blend + 1)
            frames[n - blend] = (1 - share) * frames[n - blend] + share * new[n]
        frames += new[blend:]
        start = len(frames) - next_blend
        if kind:
            halves.append((start, len(frames)))
        if kind == "fade":
            for n in range(next_blend):
                frames[n - next_blend] = frames[n - next_blend] * (1 - (n + 1) / next_blend)
            frames += [0 * frames[-1]] * (next_blend + rng.integers(8))
            halves.append((len(frames) - next_blend, len(frames)))
        if kind:
            transitions.append((start, len(frames)))
        blend = next_blend
    return Edit([frame.astype(np.uint8) for frame in frames], transitions, halves)
