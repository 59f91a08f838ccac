"""Shot detection beside PySceneDetect (pip install scenedetect), and the fitting of our detector's weights.

python benchmarks/shots.py [accuracy] [speed]
python benchmarks/shots.py fit
"""

import json
import sys
from pathlib import Path

import numpy as np
from common import DATA, KINOSEEK, WORK, hd_video, parts, read_csv, scratch, timed
from edits import RATE, edit
from PIL import Image

import kinoseek
from kinoseek.media.encode import write_video
from kinoseek.media.opening import open_media
from kinoseek.signals.cuts import transitions

TUNING, TESTING = 0, 1


def fit():
    from sklearn.neural_network import MLPClassifier

    examples = {"cut": [], "gradual": []}
    for seed in range(70):
        frames, _, truth = edit(TUNING, seed)
        size = transitions.WIDTH, transitions.HEIGHT
        pixels = np.stack([Image.fromarray(frame).resize(size, Image.Resampling.BOX) for frame in frames])
        cuts, spans = (np.array([span for span in truth if (span[0] == span[1]) == is_cut]) for is_cut in (True, False))
        # Every third edit lacks frames, as a rough scan or a low frame rate does.
        numbers = np.cumsum(np.random.default_rng(seed).integers(1, 5 if seed % 3 == 0 else 2, len(frames))) - 1
        numbers = numbers[numbers < len(frames)]
        thumbnails = transitions.Thumbnails(numbers / RATE, pixels[numbers])
        found, measured, _ = thumbnails.cut_candidates()
        examples["cut"].append((measured, np.isin(found, np.searchsorted(numbers, cuts[:, 0]))))
        found, measured = thumbnails.gradual_candidates()
        first, last = numbers[found].T[..., None]
        shared = np.minimum(last, spans[:, 1]) - np.maximum(first, spans[:, 0] - 1)
        overlap = (shared / (np.maximum(last, spans[:, 1]) - np.minimum(first, spans[:, 0] - 1))).max(1)
        clear = (overlap > 0.68) | (overlap < 0.5)
        examples["gradual"].append((measured[clear], overlap[clear] > 0.68))
    networks = {}
    for name, parts_ in examples.items():
        x, y = map(np.concatenate, zip(*parts_, strict=True))
        mean, deviation = x.mean(0), x.std(0)
        net = MLPClassifier(
            (40,), alpha=0.015, batch_size=512, learning_rate_init=0.004, max_iter=60, random_state=0
        ).fit((x - mean) / deviation, y)
        first = net.coefs_[0] / deviation[:, None]
        layers = [(first, net.intercepts_[0] - mean @ first), (net.coefs_[1], net.intercepts_[1])]
        networks[name] = [[part.astype(float).round(4).tolist() for part in layer] for layer in layers]
        print(name, len(y), "candidates,", y.sum(), "true, loss", round(net.loss_, 4))
    Path(transitions.__file__).with_suffix(".json").write_text(json.dumps(networks) + "\n")


def counts(found, truth):
    """Right, false and missed. Each transition takes one detection within 2 frames of it."""
    left, right = list(found), 0
    for first, last in truth:
        if near := [frame for frame in left if first - 2 <= frame <= last + 2]:
            left.remove(near[0])
            right += 1
    return np.array([right, len(left), len(truth) - right])


def ours(path, detector):
    with open_media(path) as video:
        starts = [shot.start - 1e-4 for shot in kinoseek.shots(path, detector=detector, library=scratch())[1:]]
        return np.searchsorted(video.frame_times(), starts)


def accuracy():
    import scenedetect

    def theirs(detector):
        return lambda path: [start.frame_num for start, _ in scenedetect.detect(str(path), detector())[1:]]

    detectors = {"ours": lambda path: ours(path, "default"), "ours, content": lambda path: ours(path, "content")}
    detectors |= {"content": theirs(scenedetect.ContentDetector), "adaptive": theirs(scenedetect.AdaptiveDetector)}
    sets = {"generated": {}, "labelled": {}}
    for seed in range(6):
        frames, sets["generated"][WORK / f"edit{seed}.mp4"], _ = edit(TESTING, seed)
        write_video(WORK / f"edit{seed}.mp4", frames, RATE)
    for row in read_csv(DATA / "cuts" / "cuts.csv"):
        sets["labelled"].setdefault(DATA / "cuts" / row["path"], []).append(
            (int(row["first_frame"]), int(row["last_frame"]))
        )
    for set_name, videos in sets.items():
        for name, detect in detectors.items():
            right, false, missed = sum(counts(detect(path), truth) for path, truth in videos.items())
            print(
                f"{set_name}, {name}: F1 {2 * right / (2 * right + false + missed):.3f} "
                f"({right} right, {false} false, {missed} missed)"
            )


def speed():
    video = hd_video(2)
    mine = timed(*KINOSEEK, "shots", video, "--json", "--library", scratch())
    theirs = timed(
        sys.executable, "-c", f"from scenedetect import *; print(len(detect({str(video)!r}, ContentDetector())))"
    )
    print(
        f"2 minutes of 1080p: {mine.seconds:.1f} s, {len(mine.rows)} shots; "
        f"PySceneDetect {theirs.seconds:.1f} s, {int(theirs.output)} shots"
    )
    print(f"{theirs.seconds / mine.seconds:.2f}x")


if __name__ == "__main__":
    fit() if "fit" in sys.argv else parts(accuracy, speed)
