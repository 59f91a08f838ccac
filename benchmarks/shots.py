"""Shot detection beside PySceneDetect (pip install scenedetect), and the fitting of our detector's weights.

python benchmarks/shots.py [accuracy] [speed] [small]
python benchmarks/shots.py [fit_hard] [fit_gradual]
"""

import sys
from types import SimpleNamespace

import numpy as np
from common import DATA, KINOSEEK, WORK, ffmpeg, hd_video, parts, read_csv, scratch, timed
from dissolves import dissolving_edits, thumbnails_of
from edits import RATE, edit

import kinoseek
from kinoseek.media.encode import write_video
from kinoseek.media.opening import open_media
from kinoseek.signals.cuts.filmstrip import Filmstrip
from kinoseek.signals.cuts.gradual import gradual_candidates, measure_gradual
from kinoseek.signals.cuts.hard import cut_candidates
from kinoseek.signals.cuts.network import as_rows

FITTING, TESTING = 0, 1
GOOD_OVERLAP, POOR_OVERLAP = 0.68, 0.5  # with a true dissolve; spans in between teach nothing


def fit_hard():
    from networks import fit_network, save_network

    examples = []
    for seed in range(70):
        made = edit(FITTING, seed)
        strip, numbers = strip_of(thumbnails_of(made.frames), seed)
        examples.append(cut_examples(strip, numbers, made.halves))
    rows, labels = map(np.concatenate, zip(*examples, strict=True))
    save_network("cut", fit_network("cut", rows, labels, hidden=40, alpha=0.015, epochs=60))


def fit_gradual():
    from networks import save_network

    examples = []
    for seed, (thumbnails, truth) in enumerate(dissolving_edits(FITTING, shot_count=900, edit_count=110)):
        examples.append(gradual_examples(*strip_of(thumbnails, seed), truth))
    rows, labels = map(np.concatenate, zip(*examples, strict=True))
    save_network("gradual", committee(rows, labels))


def committee(rows, labels, members=4):
    """Networks that each see a share of the many false spans, as one that gives their mean log odds."""
    from networks import fit_network

    networks = []
    for member in range(members):
        is_seen = labels | (np.arange(len(labels)) % members == member)
        weights = np.where(labels[is_seen], 1 / members, 1)
        seen = rows[is_seen], labels[is_seen], weights
        networks.append(fit_network("gradual", *seen, hidden=24 + member, alpha=0.015, epochs=50))
    hidden_weights, output_weights = zip(*(network.coefs_ for network in networks), strict=True)
    hidden_biases, output_biases = zip(*(network.intercepts_ for network in networks), strict=True)
    return SimpleNamespace(
        coefs_=[np.hstack(hidden_weights), np.vstack(output_weights) / members],
        intercepts_=[np.hstack(hidden_biases), np.mean(output_biases, 0)],
    )


def strip_of(thumbnails, seed):
    """A filmstrip and its frames' numbers. Every third lacks frames, as a rough scan or a low frame rate does."""
    max_step = 4 if seed % 3 == 0 else 1
    numbers = np.cumsum(np.random.default_rng(seed).integers(1, max_step + 1, len(thumbnails))) - 1
    numbers = numbers[numbers < len(thumbnails)]
    return Filmstrip(numbers / RATE, thumbnails[numbers]), numbers


def cut_examples(strip, numbers, truth):
    """Measurements and labels. `numbers` says which frames of the edit the strip holds."""
    cuts = [first for first, last in truth if first == last]
    candidates = cut_candidates(strip)
    return as_rows(candidates.measurements), np.isin(candidates.frames, np.searchsorted(numbers, cuts))


def gradual_examples(strip, numbers, truth):
    true_first, true_last = np.array([(first - 1, last) for first, last in truth if first < last]).T
    spans = gradual_candidates(strip)
    first, last = numbers[spans].T[..., None]
    intersection = np.minimum(last, true_last) - np.maximum(first, true_first)
    union = np.maximum(last, true_last) - np.minimum(first, true_first)
    overlap = (intersection / union).max(1)
    is_clear = (overlap > GOOD_OVERLAP) | (overlap < POOR_OVERLAP)
    return as_rows(measure_gradual(strip, spans))[is_clear], overlap[is_clear] > GOOD_OVERLAP


def counts(found, truth):
    """Right, false and missed. Each transition takes one detection within 2 frames of it."""
    unmatched = list(found)
    for first, last in truth:
        near = [frame for frame in unmatched if first - 2 <= frame <= last + 2]
        if near:
            unmatched.remove(near[0])
    right = len(found) - len(unmatched)
    return np.array([right, len(unmatched), len(truth) - right])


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
        made = edit(TESTING, seed)
        path = WORK / f"edit{seed}.mp4"
        write_video(path, made.frames, RATE)
        sets["generated"][path] = made.transitions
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


PEER = """
import sys, scenedetect
manager = scenedetect.SceneManager()
manager.add_detector(scenedetect.ContentDetector())
manager.detect_scenes(scenedetect.open_video(sys.argv[1], backend=sys.argv[2]))
print(len(manager.get_scene_list(start_in_scene=True)))
"""


def compare_speed(name, video):
    """The peer shrinks its frames, as it does by default, and is timed with each of its decoders."""
    mine = timed(*KINOSEEK, "shots", video, "--json", "--library", scratch())
    print(f"{name}: {mine.seconds:.1f} s ({mine.cpu_seconds:.1f} s of processor time), {len(mine.rows)} shots")
    for backend in ("opencv", "pyav"):
        theirs = timed(sys.executable, "-c", PEER, video, backend)
        print(
            f"  PySceneDetect with {backend}: {theirs.seconds:.1f} s ({theirs.cpu_seconds:.1f} s), "
            f"{int(theirs.output)} shots; {theirs.seconds / mine.seconds:.2f}x",
            flush=True,
        )


def speed():
    compare_speed("2 minutes of 1080p", hd_video(2))


def small():
    video = scratch() / "small.mp4"
    ffmpeg("-stream_loop", 7, "-i", DATA / "cuts" / "soccer.mp4", "-c", "copy", video)
    compare_speed("4.6 minutes of 360x240", video)


if __name__ == "__main__":
    if "fit_hard" in sys.argv or "fit_gradual" in sys.argv:
        parts(fit_hard, fit_gradual)
    else:
        parts(accuracy, speed, small)
