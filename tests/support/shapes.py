"""Clips of a coloured shape that moves, and a judge of such clips. Neither uses any of kinoseek."""

import itertools

import av
import numpy as np

CELL, CELLS, FRAMES, RATE = 4, 8, 3, 4
COLOURS = {"red": (255, 0, 0), "green": (0, 255, 0), "blue": (0, 0, 255)}
SHAPES = {
    "square": np.array([[1, 1, 1], [1, 1, 1], [1, 1, 1]]),
    "cross": np.array([[0, 1, 0], [1, 1, 1], [0, 1, 0]]),
    "ring": np.array([[1, 1, 1], [1, 0, 1], [1, 1, 1]]),
}
DIRECTIONS = {"left": (0, -1), "right": (0, 1), "up": (-1, 0), "down": (1, 0)}
ALL = list(itertools.product(COLOURS, SHAPES, DIRECTIONS))
# Each colour with each shape once, and every direction at least twice.
UNSEEN = [(*pair, [*DIRECTIONS][n % 4]) for n, pair in enumerate(itertools.product(COLOURS, SHAPES))]
SEEN = [combination for combination in ALL if combination not in UNSEEN]


def prompt(colour, shape, direction):
    return f"a {colour} {shape} moves {direction}"


def corners(direction):
    """The first places: a shape moves from the middle to the edge, in one of three lanes."""
    down, across = DIRECTIONS[direction]
    start = 3 if down + across > 0 else 2
    return [(start, lane) if down else (lane, start) for lane in (0, 2, 4)]


def clip_frames(colour, shape, direction, corner):
    frames = np.zeros((FRAMES, CELLS, CELLS, 3), np.uint8)
    for number, frame in enumerate(frames):
        top, left = corner + number * np.array(DIRECTIONS[direction])
        frame[top : top + 3, left : left + 3] = SHAPES[shape][..., None] * COLOURS[colour]
    return frames.repeat(CELL, 1).repeat(CELL, 2)


def write_clip(path, frames):
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", RATE, {"crf": "1", "preset": "ultrafast"})
        stream.height, stream.width = frames.shape[1:3]
        for frame in [*(av.VideoFrame.from_ndarray(frame, "rgb24") for frame in frames), None]:
            container.mux(stream.encode(frame))


def write_clips(folder, combinations):
    """A clip of each combination from each of its places. Returns their table."""
    folder.mkdir(parents=True, exist_ok=True)
    lines = ["path,caption"]
    for combination in combinations:
        for number, corner in enumerate(corners(combination[2])):
            name = f"{'-'.join(combination)}-{number}.mp4"
            write_clip(folder / name, clip_frames(*combination, corner))
            lines.append(f"{name},{prompt(*combination)}")
    (folder / "clips.csv").write_text("\n".join(lines))
    return folder / "clips.csv"


def read_clip(path):
    with av.open(str(path)) as container:
        return np.stack([frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)])


def judge(frames):
    """The colour, shape and direction that a clip shows; None for one that it does not clearly show.

    The colour and the shape must be the same in every frame, and a shape must be exact, with nothing beside it. The
    direction is that of the lit cells' centre from the first frame to the last, and it must never move back.
    """
    cells = frames.reshape(len(frames), CELLS, CELL, CELLS, CELL, 3).mean((2, 4))
    lit = cells.max(3) > 127
    if not lit.any((1, 2)).all():
        return None, None, None
    colours = {_colour(frame[mask].mean(0)) for frame, mask in zip(cells, lit, strict=True)}
    shapes = {_shape(mask) for mask in lit}
    moves = np.diff([np.argwhere(mask).mean(0) for mask in lit], axis=0)
    direction = max(DIRECTIONS, key=lambda name: moves.sum(0) @ DIRECTIONS[name])
    along = moves @ DIRECTIONS[direction]
    is_steady = along.min() >= 0 and along.sum() >= 1
    return _only(colours), _only(shapes), direction if is_steady else None


def _colour(mean):
    return next((name for name, rgb in COLOURS.items() if ((mean > 127) == np.array(rgb, bool)).all()), None)


def _shape(mask):
    (top, left), (bottom, right) = np.argwhere(mask).min(0), np.argwhere(mask).max(0)
    box = mask[top : bottom + 1, left : right + 1]
    return next((name for name, cells in SHAPES.items() if np.array_equal(box, cells)), None)


def _only(found):
    return next(iter(found)) if len(found) == 1 else None
