"""Fit the networks that estimate cuts from packets and looks: python benchmarks/fit_cuts.py"""

import pickle

import cv2
import numpy as np
from common import WORK
from networks import fit_network, save_network
from splices import FITTING, LOW_RATE, RATE, encode, splice

from kinoseek.media.opening import open_media
from kinoseek.media.scanning import FrameTable
from kinoseek.signals.cuts.estimate import measure_together
from kinoseek.signals.cuts.filmstrip import HEIGHT, WIDTH, Filmstrip
from kinoseek.signals.cuts.gaps import gap_numbers
from kinoseek.signals.cuts.hard import find_cuts
from kinoseek.signals.cuts.network import as_rows
from kinoseek.signals.cuts.sizes import measure_sizes
from kinoseek.signals.cuts.verdict import jumps, measure_jumps

EDITS, SIZE = 132, (320, 180)
FOLDER = WORK / "cuts-fitting"


def random_encoder(rate, rng):
    """Options for ffmpeg."""
    interval = rng.choice([8, 15, rate, rate, 2 * rate, 2 * rate, 48, 4 * rate, 250])
    bits = rng.choice([150, 300, 700]) * rate // RATE + 20
    quality = rng.choice(
        [f"-crf {rng.integers(16, 30)}"] * 3 + [f"-b:v {bits}k", f"-b:v {bits}k -maxrate {bits}k -bufsize {bits}k"]
    )
    x264 = f"-c:v libx264 -preset {rng.choice(['superfast', 'veryfast', 'veryfast', 'faster'])} {quality}"
    fixed = f"-g {interval} -sc_threshold 0"
    x265 = f"-c:v libx265 -preset ultrafast {quality} -x265-params log-level=none:pools=none"
    vp9 = f"-c:v libvpx-vp9 -deadline realtime -cpu-used 7 -crf {rng.integers(22, 40)} -b:v 0"
    shares = {
        x264: 4,
        f"{x264} -g {interval}": 2,
        f"{x264} {fixed}": 4,
        f"{x264} {fixed} -bf 0": 2,
        f"{x264} {fixed} -bf {rng.choice([1, 2, 3, 3, 7])} -b_strategy 0 -mbtree {rng.integers(2)}": 4,
        f"-c:v libx264 -preset ultrafast {quality} -g {interval}": 2,
        f"{x265}:scenecut=40:bframes=4:b-adapt=2": 0.7,
        f"{x265}:keyint={interval}": 1,
        f"{vp9} -g {max(interval, rate)}": 1,
        f"{vp9} -g {max(interval, rate)} -lag-in-frames 16 -auto-alt-ref 1 -b:v {bits}k": 0.7,
        f"-c:v libsvtav1 -preset 12 -g {max(interval, rate)}": 0.5,
        f"-c:v {rng.choice(['mpeg2video', 'mpeg4'])} -q:v 4 -bf {rng.choice([0, 2])} -g {rng.choice([12, 15])}": 2,
        f"-c:v mjpeg {rng.choice(['-q:v 4', '-b:v 1500k'])} -pix_fmt yuvj420p": 1.5,
        "-c:v prores_ks -profile:v 0 -qscale:v 8" if rng.random() < 0.3 else "-c:v prores -profile:v 0": 1.5,
    }
    weights = np.array(list(shares.values()))
    return str(rng.choice(list(shares), p=weights / weights.sum()))


def is_held(seed):
    return seed % 12 == 2


def example(seed):
    """An edit's thumbnails and transitions, and a table of its frames from each of two encoders."""
    stored = FOLDER / f"{seed}.pickle"
    if not stored.exists():
        rng = np.random.default_rng(seed)
        is_low_rate = seed % 4 == 0
        rate, seconds = (LOW_RATE, 90) if is_low_rate else (RATE, 24)
        edit = splice(FITTING, seed, SIZE, seconds, rate=rate, cut=seed % 8 != 1, held=is_held(seed))
        tables = []
        for _ in range(2):
            with open_media(encode(edit, FOLDER / "edit.mkv", random_encoder(rate, rng))) as video:
                list(video.looks(seconds))
                tables.append(video.frames_looked_over())
        thumbnails = [cv2.resize(frame, (WIDTH, HEIGHT), interpolation=cv2.INTER_AREA) for frame in edit.frames]
        stored.write_bytes(pickle.dumps((np.stack(thumbnails), edit.transitions, rate, tables)))
    return pickle.loads(stored.read_bytes())


def with_sources_cuts(thumbnails, transitions, rate):
    """Some takes hold cuts of their own. The clear ones are added, as the full scan labels them."""
    strip = Filmstrip(np.arange(len(thumbnails)) / rate, thumbnails)
    frames = find_cuts(strip, min_log_odds=1.0)
    is_clear = (strip.unexplained_change(frames - 1, frames) > 0.5) & (strip.colour_change(frames - 1, frames) > 0.25)
    added = [n for n in frames[is_clear].tolist() if not any(first - 1 <= n <= last + 1 for first, last in transitions)]
    return sorted(transitions + [(n, n) for n in added])


def uncompressed(table):
    every_frame = np.ones(len(table), bool)
    return FrameTable(table.times, np.full(len(table), 100_000), every_frame, every_frame)


def random_looks(table, rate, gap, rng):
    """The rows that would be looked at: keyframes where they suffice, else runs."""
    step, reach = int(np.ceil(0.3 * rate)), max(1, int(gap * rate))
    if gap == 0:  # a small video, which is decoded throughout
        return np.arange(rng.integers(step), len(table), step)
    rows, last = [], -reach // 2
    while last + reach < len(table):
        keys = np.flatnonzero(table.is_key[last + 1 if last > 0 else 0 : last + reach + 1]) + max(last + 1, 0)
        start = keys[-1] if len(keys) else max(last, 0)
        if start >= last + 0.45 * reach and len(keys):
            rows.append(start)
        else:
            rows += range(last + reach, start, -step)[::-1]
        last = rows[-1]
    return np.unique(rows)


def with_probes(rows, table, rng):
    """As if some of the gaps had been halved at a keyframe, and some of the halves again."""
    keys = np.flatnonzero(table.is_key)
    for _ in range(4):
        middles = ((rows[:-1] + rows[1:]) // 2)[(np.diff(rows) > 4) & (rng.random(len(rows) - 1) < 0.5)]
        rows = np.union1d(rows, keys[np.searchsorted(keys, middles).clip(0, len(keys) - 1)])
    return rows


def with_returns(thumbnails, transitions, rng):
    """The same edit, but after some shots it comes back to the one before, as an interview does after a cutaway."""
    thumbnails = thumbnails.copy()
    edges = [(0, 0), *transitions, (len(thumbnails), len(thumbnails))]
    for (_, start), (end, _), (first_mixed, back), (back_end, _) in zip(*(edges[n:] for n in range(4)), strict=False):
        if first_mixed == back and end > start and rng.random() < 0.6:
            earlier = np.pad(np.arange(start, end), (0, back_end - back), "reflect")[end - start :]
            thumbnails[back:back_end] = thumbnails[earlier]
    return thumbnails


def labels(transitions, rate, count):
    """For each frame, whether a cut comes before it, and whether it is the middle of a gradual transition."""
    cut, gradual = np.zeros((2, count), bool)
    for first, last in transitions:
        is_cut = first == last or rate == LOW_RATE  # at a low rate a dissolve is a frame or two
        (cut if is_cut else gradual)[(first + last) // 2] = True
    return cut, gradual


def thinned(measurements, truth, is_plain, rng, share=0.15):
    """Rows, labels and weights, with only a share of the many plain negatives."""
    is_plain = is_plain & ~truth
    kept = ~is_plain | (rng.random(len(truth)) < share)
    return as_rows(measurements)[kept], truth[kept], np.where(is_plain, 1 / share, 1)[kept]


def joined(parts):
    return [np.concatenate(column) for column in zip(*parts, strict=True)]


def main():
    FOLDER.mkdir(parents=True, exist_ok=True)
    rng = np.random.default_rng(0)
    videos, size_parts = [], []
    for seed in range(EDITS):
        thumbnails, transitions, rate, tables = example(seed)
        transitions = with_sources_cuts(thumbnails, transitions, rate)
        if is_held(seed):  # such footage is rare, and each of its jerks looks much like a cut
            tables = tables[:1] if seed % 24 == 14 else []
        elif seed % 5 == 0:
            tables.append(uncompressed(tables[0]))
        cut, gradual = labels(transitions, rate, len(thumbnails))
        for number, table in enumerate(tables):
            pictures = with_returns(thumbnails, transitions, rng) if number == 1 else thumbnails
            sizes = measure_sizes(table)
            videos.append((seed % 3, table, sizes, pictures, rate, cut, gradual))
            is_plain = (sizes["size against the largest just before"] < 0) & ~sizes["is a keyframe"]
            size_parts.append(thinned(sizes, cut, is_plain, rng))
    save_network("sizes", fit_network("sizes", *joined(size_parts), hidden=32, alpha=0.05))

    # The second networks learn from estimates of videos that the first has not seen.
    folds = [[part for part, video in zip(size_parts, videos, strict=True) if video[0] != fold] for fold in range(3)]
    size_networks = [fit_network("a fold", *joined(parts), hidden=32, alpha=0.05) for parts in folds]
    frame_parts, cut_gap_parts, gradual_gap_parts, decodable = [], [], [], []
    for fold, table, sizes, thumbnails, rate, cut, gradual in videos:
        by_sizes = size_networks[fold].predict_proba(as_rows(sizes))[:, 1]
        for gap in (0, 0.97, 2.47, 2.4, 4.97):
            rows = random_looks(table, rate, gap, rng)
            if gap == 2.4:
                rows = with_probes(rows, table, rng)
            of_frames, of_gaps = measure_together(table, sizes, by_sizes, rows, thumbnails[rows])
            frame_parts.append(thinned(of_frames, cut, by_sizes < 0.01, rng, 0.3 if gap == 0 else 0.08))
            if gap == 2.47 and rate == RATE:
                decodable.append((as_rows(of_frames), of_frames["activity"], thumbnails, cut))
            gaps = gap_numbers(rows, len(table))
            cut_gap_parts.append((as_rows(of_gaps), np.bincount(gaps, cut, len(rows) + 1) > 0))
            gradual_gap_parts.append((as_rows(of_gaps), np.bincount(gaps, gradual, len(rows) + 1) > 0))
    frame_network = fit_network("frames", *joined(frame_parts), hidden=24, alpha=0.05)
    save_network("frames", frame_network)
    for name, gap_parts in (("cut_gaps", cut_gap_parts), ("gradual_gaps", gradual_gap_parts)):
        save_network(name, fit_network(name, *joined(gap_parts), hidden=16, alpha=0.05, epochs=20))

    verdict_parts = []
    for rows, activity, thumbnails, cut in decodable:
        strip = Filmstrip(np.arange(len(cut)) / RATE, thumbnails)
        frames = jumps(strip)
        if len(frames):
            estimated = frame_network.predict_proba(rows)[:, 1]
            verdict_parts.append((as_rows(measure_jumps(strip, frames, estimated, activity)), cut[frames]))
    save_network("verdict", fit_network("verdict", *joined(verdict_parts), hidden=16, alpha=0.1, epochs=60))


if __name__ == "__main__":
    main()
