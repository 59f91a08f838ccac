"""Edits with known transitions, generated from real footage and photos. Two halves share no source."""

import functools

import numpy as np
from common import DATA, read_csv
from PIL import Image, ImageFilter

from kinoseek.media.opening import open_media

SIZE, RATE = (192, 108), 25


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
    zoom, speed = rng.uniform(0.45, 0.95), rng.choice([0, 0.002, 0.01, 0.025])
    place, drift = rng.random(2), rng.normal(size=2) * speed
    whip, flash = (rng.integers(length) if rng.random() < 0.15 else -99 for _ in range(2))
    step, at, gain, flash_length = (
        rng.choice([1, 1, 2]),
        rng.integers(len(source)),
        rng.choice([1, 1, 1, 0.4]),
        rng.integers(1, 4),
    )
    frames = []
    for n in range(length):
        turn = (at + step * n) % max(1, 2 * len(source) - 2)  # there and back
        image, fast = source[min(turn, 2 * len(source) - 2 - turn)], 0 <= n - whip < 6
        place = place + drift + [0.25 * fast, 0] + rng.normal(size=2) * speed / 2
        width, height = 256 * zoom, 144 * zoom
        left, top = np.abs((place + 1) % 2 - 1) * (image.width - width, image.height - height)
        frame = image.resize(SIZE, Image.Resampling.BILINEAR, (left, top, left + width, top + height))
        pixels = np.asarray(frame.filter(ImageFilter.BoxBlur((4, 0))) if fast else frame, np.float32) * gain
        frames.append(np.minimum(255, pixels * 1.7 + 60) if 0 <= n - flash < flash_length else pixels)
    if rng.random() < 0.3:  # a caption or graphic that comes and goes
        top, height, every = rng.integers(90), rng.integers(6, 24), rng.choice([1, 5, 20])
        patterns = np.kron(rng.choice([0, 255, rng.integers(256)], (length, 1, 8, 1)), np.ones((1, 1, 24, 1)))
        for n, frame in enumerate(frames):
            frame[top : top + height] = patterns[n // every] if n // every % 3 else frame[top : top + height]
    held = rng.choice([1, 2, 4], p=[0.85, 0.1, 0.05])  # footage of a lower frame rate
    return [frames[n - n % held] for n in range(length)]


def edit(half, seed, shots=30):
    """Frames; transitions as (first mixed frame, first frame of the new shot); and those with fades halved."""
    rng, frames, whole, parts, source, blend = np.random.default_rng([half, seed]), [], [], [], None, 0
    for number in range(shots):
        if source is None or len(source) == 1 or blend or rng.random() > 0.1:  # else another view of the same scene
            source = (
                takes(half)[rng.integers(len(takes(half)))] if rng.random() < 0.6 else [photos(half)[rng.integers(250)]]
            )
        kind = (
            rng.choice(["cut", "dissolve", "fade"], p=[0.55, 0.39, 0.06] if blend else [0.68, 0.26, 0.06])
            if number < shots - 1
            else None
        )
        next_blend = (
            int(rng.choice([6, 8, 12, 16, 25, 36, 50, 50]))
            if kind == "dissolve"
            else int(rng.integers(8, 20)) * (kind == "fade")
        )
        body = rng.integers(2, 6) if rng.random() < 0.15 and bool(blend) == bool(next_blend) else rng.integers(15, 80)
        new = shot(source, blend + body + next_blend, rng)
        for n in range(blend):
            share = (n + 1) / (blend + 1)
            frames[n - blend] = (1 - share) * frames[n - blend] + share * new[n]
        frames += new[blend:]
        if kind:
            whole.append((len(frames) - next_blend, len(frames)))
            parts.append(whole[-1])
        if kind == "fade":
            for n in range(next_blend):
                frames[n - next_blend] = frames[n - next_blend] * (1 - (n + 1) / next_blend)
            frames += [0 * frames[-1]] * (next_blend + rng.integers(8))
            parts.append((len(frames) - next_blend, len(frames)))
            whole[-1] = whole[-1][0], len(frames)
        blend = next_blend
    return [frame.astype(np.uint8) for frame in frames], whole, parts
