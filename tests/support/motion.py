"""Clips that differ only in the direction of motion: each is another played backwards."""

import numpy as np

from kinoseek.media.encode import write_video

SIDE, FRAMES, RATE = 64, 8, 4


def make_motion_clips(folder, pairs, seed):
    """Writes the clips and returns their table."""
    folder.mkdir(parents=True, exist_ok=True)
    rng, lines = np.random.default_rng(seed), ["path,caption,label,source"]
    for pair in range(pairs):
        frames = np.full((FRAMES, SIDE, SIDE, 3), rng.integers(0, 70, 3), np.uint8)
        size, colour = rng.integers(10, 16), rng.integers(150, 256, 3)
        across, first = rng.integers(6, SIDE - size - 6), rng.integers(2, 14)
        for number, frame in enumerate(frames):
            frame[across : across + size, first + 5 * number : first + 5 * number + size] = colour
        if pair % 2:
            frames = frames.transpose(0, 2, 1, 3)
        for way, shown in zip(("down", "up") if pair % 2 else ("right", "left"), (frames, frames[::-1]), strict=True):
            write_video(folder / f"{pair}-{way}.mp4", map(np.ascontiguousarray, shown), RATE)
            lines.append(f"{pair}-{way}.mp4,a square moves {way},a square moves {way},{seed}-{pair}")
    (folder / "clips.csv").write_text("\n".join(lines))
    return folder / "clips.csv"
