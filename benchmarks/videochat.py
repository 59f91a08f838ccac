"""Whether a tiny bridge learns which way a thing moves, beside one that sees a single frame.

python benchmarks/videochat.py
"""

import sys

import numpy as np
from common import HERE, scratch

import kinoseek

sys.path.append(str(HERE.parent / "tests" / "support"))
from fake import fake_model
from motion import make_motion_clips

QUESTION = "Which way does the square move?"


def direction():
    """Tiny bridges, trained on captions alone, are asked about 40 unseen clips. Chance is 25%, or 50% of one axis."""
    folder = scratch()
    table = make_motion_clips(folder / "seen", 100, seed=10)
    clips = sorted(make_motion_clips(folder / "unseen", 20, seed=11).parent.glob("*.mp4"))
    kinoseek.index(clips, library=folder / "library", model=fake_model())
    for frames in (4, 1):
        model = folder / f"model{frames}"
        kinoseek.train(table, recipe="videochat", size="tiny", out=model, settings={"frames": frames})
        answers = [kinoseek.ask(QUESTION, within=clip, model=model, library=folder / "library") for clip in clips]
        right = [clip.stem.partition("-")[2] in own.answer.split() for clip, own in zip(clips, answers, strict=True)]
        print(f"{frames} frames: {np.mean(right):.0%} right")


if __name__ == "__main__":
    direction()
