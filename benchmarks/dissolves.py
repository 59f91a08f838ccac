"""Edits that are rich in dissolves, as thumbnails. Their fitting half holds none of the footage with labelled cuts.

Broadcasts dissolve briefly between two cameras on one scene, and films follow moving people for seconds on end. So
both are common here.
"""

import cv2
import edits
import numpy as np
import splices
from PIL import Image

from kinoseek.signals.cuts.filmstrip import HEIGHT, WIDTH

SHOT_FRAMES = 150
SHOTS_A_SCENE = 3
BLEND_FRAMES = (5, 6, 7, 8, 10, 12, 16, 25, 25, 36, 50, 70)


def thumbnails_of(frames):
    return np.stack([cv2.resize(frame, (WIDTH, HEIGHT), interpolation=cv2.INTER_AREA) for frame in frames])


def with_figures(frames, half, rng):
    """Large figures cross the picture, or come nearer, before a background that may be dark or out of focus."""
    gain, blur = rng.choice([1, 0.5, 0.2]), int(rng.choice([1, 9]))
    frames = [cv2.convertScaleAbs(cv2.blur(frame, (blur, blur)), alpha=gain) for frame in frames]
    width, height = edits.SIZE
    for _ in range(rng.integers(1, 4)):
        figure = np.asarray(splices.pick(edits.photos(half), rng).reduce(4).convert("RGBA")).copy()
        figure[..., :3] = (figure[..., :3] + rng.integers(256, size=3)) // 2
        figure[..., 3] = cv2.ellipse(np.zeros((64, 64), np.uint8), ((32, 32), (36, 62), 0), 1, -1)
        scales = np.geomspace(*rng.uniform(0.5, 3.5, 2), len(frames))
        sway = cv2.blur(rng.normal(0, rng.uniform(0, 25), (len(frames), 2)), (1, 11))
        centres = np.linspace(*rng.uniform([-0.5, 0.4], [1.5, 0.9], (2, 2)), len(frames)) * (width, height) + sway
        for frame, scale, (x, y) in zip(frames, scales, centres, strict=True):
            view = np.array([[scale, 0, x - 32 * scale], [0, scale, y - 32 * scale]])
            placed = cv2.warpAffine(figure, view, edits.SIZE)
            cv2.copyTo(cv2.cvtColor(placed, cv2.COLOR_RGBA2RGB), cv2.extractChannel(placed, 3), frame)
    return frames


def scene(half, rng):
    """Shots of one place, or from one video."""
    kind = rng.choice(["takes", "web", "street", "photo"], p=[0.3, 0.35, 0.15, 0.2])
    steps = [0.5, 1, 1, 2, 3]
    if kind == "takes":
        sources = [splices.pick(splices.full_rate_takes(half), rng)]
    elif kind == "web":  # real motion of every sort, but at three frames a second
        sources = splices.pick(splices.low_rate_scenes(half), rng)
        steps = [0.25, 0.33, 0.5, 1]
    elif kind == "street":
        sources = [[splices.pick(splices.street_photos(half), rng)]]
    else:
        sources = [[np.asarray(splices.pick(edits.photos(half), rng))]]
    shots = []
    for _ in range(SHOTS_A_SCENE):
        source = splices.pick(sources, rng)
        if kind != "web" and rng.random() < 0.35:  # these have whip pans, graphics and held frames
            images = [Image.fromarray(cv2.resize(frame, (256, 144), interpolation=cv2.INTER_AREA)) for frame in source]
            frames = [frame.astype(np.uint8) for frame in edits.shot(images, SHOT_FRAMES, rng)]
        else:
            frames = splices.shot(source, SHOT_FRAMES, edits.SIZE, rng, step=rng.choice(steps))
        if rng.random() < 0.35:
            frames = with_figures(frames, half, rng)
        shots.append(thumbnails_of(frames))
    return shots


def dissolving_edits(half, shot_count, edit_count):
    """Each edit's thumbnails, and its transitions. A fade out and its fade in are two."""
    rng = np.random.default_rng(half)
    scenes = [scene(half, rng) for _ in range(shot_count // SHOTS_A_SCENE)]
    return [_edit(scenes, rng) for _ in range(edit_count)]


def _edit(scenes, rng, shots=30):
    frames, transitions = [], []
    place = scenes[0]
    next_blend = 0
    for number in range(shots):
        place = place if rng.random() < 0.35 else splices.pick(scenes, rng)
        new = place[number % SHOTS_A_SCENE][:: rng.choice([1, -1])].astype(np.float32)
        blend, next_blend = next_blend, int(rng.choice(BLEND_FRAMES)) if rng.random() < 0.6 else 0
        if 8 <= blend <= 36 and rng.random() < 0.15:
            black = np.zeros((2 * blend + rng.integers(8), *new.shape[1:]), np.float32)
            _join(frames, transitions, black, blend, rng)
        clean = rng.integers(2, 8) if rng.random() < 0.1 else rng.integers(15, 110)
        _join(frames, transitions, new[: blend + clean + next_blend], blend, rng)
    return _graded(np.stack(frames), rng), transitions[1:]


def _join(frames, transitions, new, blend, rng):
    shares = np.arange(1, blend + 1) / (blend + 1)
    if rng.random() < 0.25:  # some mixers ease in and out
        shares = (shares + (1 - np.cos(np.pi * shares)) / 2) / 2
    for n, share in enumerate(shares.tolist()):
        frames[n - blend] = (1 - share) * frames[n - blend] + share * new[n]
    transitions.append((len(frames) - blend, len(frames)))
    frames.extend(new[blend:])


def _graded(frames, rng):
    """What a whole film may have: dim light, no colour or one, black bars, a logo, noise."""
    look = rng.choice(["plain", "dim", "grey", "bars", "logo", "one colour"], p=[0.3, 0.1, 0.1, 0.15, 0.15, 0.2])
    if look == "dim":
        frames *= 0.45
    elif look == "grey":
        frames[:] = frames.mean(3, keepdims=True)
    elif look == "one colour":  # as of a pitch or a studio
        frames += rng.uniform(0.3, 0.6) * (rng.uniform(30, 190, 3) - frames)
    elif look == "bars":
        frames[:, :3] = frames[:, -3:] = 0
    elif look == "logo":
        frames[:, 1:4, 3:15] = rng.integers(256, size=(3, 12, 3))
    frames += rng.uniform(0, 1) * rng.standard_normal(frames.shape[:3], np.float32)[..., None]
    return frames.round().clip(0, 255).astype(np.uint8)
