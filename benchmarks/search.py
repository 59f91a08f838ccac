"""Indexing speed with recall, beside the open tools' recipe in bfloat16. Start-up is taken off both.

python benchmarks/search.py [short] [regular] [edited] [interview] [hevc] [--alone]

With no name it runs those five. `reels.py` describes the last four, whose first run encodes them. The following run
only by name, and time whole processes:

python benchmarks/search.py [clips] [hd] [memory] [avx2] [--alone | --float32] [--qualities]
"""

import functools
import os
import statistics
import sys
import time
from pathlib import Path

from common import DATA, HERE, KINOSEEK, ffmpeg, hd_video, read_csv, scratch, timed
from reels import KINDS, reel

import kinoseek

BASELINE = [sys.executable, HERE / "baseline_search.py"]
DTYPES = ["float32", "bfloat16"] if "--float32" in sys.argv else ["bfloat16"]
if "--alone" in sys.argv:
    DTYPES = []
QUALITIES = ["fast", "best"] if "--qualities" in sys.argv else []


@functools.cache
def one_frame():
    """A folder whose indexing is all start-up."""
    folder = scratch()
    ffmpeg("-f", "lavfi", "-i", "testsrc2", "-frames:v", 1, "-pix_fmt", "yuv420p", folder / "frame.mp4")
    return folder


@functools.cache
def our_start_up():
    """The quickest of three, so that too little is taken off rather than too much."""
    return min(timed(*KINOSEEK, "index", one_frame(), "--library", scratch()).seconds for _ in range(3))


@functools.cache
def started_baseline():
    from baseline_search import Baseline

    baseline = Baseline("bfloat16")
    baseline.index(one_frame())
    return baseline


def compare(name, folder, queries, is_right, *options):
    """`is_right` takes the number of a query and its first hit."""
    work = scratch()
    (work / "queries.txt").write_text("\n".join(queries), "utf-8")
    library = ["--library", work / "library"]

    def recall(hits):
        assert len(hits) == len(queries)
        return f"R@1 {100 * statistics.mean(is_right(number, hit) for number, hit in enumerate(hits)):.1f}"

    ours = timed(*KINOSEEK, "index", folder, *library).seconds - our_start_up()
    hits = timed(*KINOSEEK, "search", "--queries", work / "queries.txt", "--top", 1, "--json", *library, *options).rows
    print(f"{name}, {len(queries)} queries: {ours:.2f} s after {our_start_up():.2f} s, {recall(hits)}", flush=True)
    if DTYPES:
        baseline = started_baseline()
        started = time.perf_counter()
        files = baseline.index(folder)
        theirs = time.perf_counter() - started
        print(
            f"  baseline: {theirs:.1f} s, {recall(baseline.search(files, queries))}; {theirs / ours:.1f}x", flush=True
        )


def short():
    """Every seventh clip, with five captions of each."""
    folder = some_clips(7)
    rows = read_csv(DATA / "msrvtt_1ka" / "captions_all.csv")[::4]
    rows = [row for row in rows if (folder / Path(row["path"]).name).exists()]

    def is_right(number, hit):
        return Path(hit["path"]).name == Path(rows[number]["path"]).name

    compare("short", folder, [row["caption"] for row in rows], is_right, "--per", "file")


def long(kind):
    """A hit is right if its frame lies where the captioned clip or photo is on screen, in any repeat."""
    footage = reel(kind)

    def is_right(number, hit):
        _, start, end = footage.answers[number]
        return start <= (hit["time"] + 1e-3) % footage.master_seconds < end

    compare(kind, footage.path.parent, [caption for caption, *_ in footage.answers], is_right)


def index_beside_baseline(folder, work, qualities=QUALITIES):
    ours = timed(*KINOSEEK, "index", folder, "--library", work / "balanced")
    print(f"index {folder}: {ours.seconds:.1f} s, {ours.megabytes:.0f} MB", flush=True)
    seconds = {"balanced": ours.seconds}
    for quality in qualities:
        seconds[quality] = timed(*KINOSEEK, "index", folder, "--library", work / quality, "--quality", quality).seconds
        print(f"  {quality}: {seconds[quality]:.1f} s", flush=True)
    for dtype in DTYPES:
        theirs = timed(*BASELINE, "index", folder, work / f"{dtype}.npz", dtype)
        print(f"  baseline {dtype}: {theirs.seconds:.1f} s, {theirs.seconds / ours.seconds:.2f}x", flush=True)
        seconds[dtype] = theirs.seconds
    return seconds


def clips():
    work = scratch()
    rows = read_csv(DATA / "msrvtt_1ka" / "captions.csv")
    seconds = index_beside_baseline(DATA / "msrvtt_1ka" / "videos", work)
    (work / "all.txt").write_text("\n".join(row["caption"] for row in rows))
    query = "a dog runs on the beach"
    (work / "one.txt").write_text(query)
    search = [*KINOSEEK, "search", "--library", work / "balanced", "--json"]

    def recall(run):
        right = [Path(hit["path"]).name == Path(row["path"]).name for hit, row in zip(run.rows, rows, strict=True)]
        return f"R@1 {100 * statistics.mean(right):.1f}"

    def cold(*command):
        return statistics.median(timed(*command).seconds for _ in range(3))

    ours = cold(*search, query)
    print(recall(timed(*search, "--queries", work / "all.txt", "--per", "file", "--top", 1)))
    print(f"cold search: {ours:.2f} s")
    for dtype in DTYPES:
        store = work / f"{dtype}.npz"
        theirs = cold(*BASELINE, "search", work / "one.txt", store, dtype)
        found = recall(timed(*BASELINE, "search", work / "all.txt", store, dtype))
        print(f"  baseline {dtype}: {found}; cold search {theirs:.2f} s, {theirs / ours:.1f}x", flush=True)
    if QUALITIES:
        from qualities import plot

        plot(work, seconds)


def some_clips(step):
    folder = scratch()
    for clip in sorted((DATA / "msrvtt_1ka" / "videos").iterdir())[::step]:
        (folder / clip.name).symlink_to(clip)
    return folder


def hd():
    index_beside_baseline(hd_video(10).parent, scratch())


def avx2():
    """Every fifteenth clip, with the kernels of both sides capped as on most laptops."""
    os.environ.update(ONEDNN_MAX_CPU_ISA="AVX2", ATEN_CPU_CAPABILITY="avx2", MKL_ENABLE_INSTRUCTIONS="AVX2")
    timed(*KINOSEEK, "index", kinoseek.make_sample(), "--library", scratch())  # converts, and embeds the caption bank
    work = scratch()
    folder = some_clips(15)
    ours = timed(*KINOSEEK, "index", folder, "--library", work / "library").seconds
    theirs = timed(*BASELINE, "index", folder, work / "float32.npz", "float32").seconds
    precision = timed(*KINOSEEK, "doctor", "--json").rows[0]["precision"]
    print(f"AVX2, {precision}: {ours:.1f} s against {theirs:.1f} s, {theirs / ours:.1f}x", flush=True)
    [scores] = timed(*KINOSEEK, "eval", DATA / "msrvtt_1ka" / "captions.csv", "--library", work / "all", "--json").rows
    print(f"  R@1 on all clips: {scores['text_to_video']['R@1']:.1f}")


def memory():
    video = hd_video(180)
    run = timed(*KINOSEEK, "index", video, "--library", scratch())
    video.unlink()  # 11 GB
    print(f"index 3 hours of 1080p: {run.seconds:.1f} s, {run.megabytes:.0f} MB")


if __name__ == "__main__":
    usual = {"short": short} | {kind: functools.partial(long, kind) for kind in KINDS}
    every = usual | {part.__name__: part for part in (clips, hd, memory, avx2)}
    named = [every[word] for word in sys.argv[1:] if not word.startswith("--")]
    timed(*KINOSEEK, "demo")  # the one-time conversion is not what is timed
    for part in named or usual.values():
        part()
