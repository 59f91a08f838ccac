"""Indexing speed, recall, cold search and memory, beside the baseline.

python benchmarks/search.py [clips] [fifth] [hd] [memory] [avx2] [--alone | --bfloat16] [--qualities]
"""

import os
import statistics
import sys
from pathlib import Path

from common import DATA, HERE, KINOSEEK, hd_video, parts, read_csv, scratch, timed

import kinoseek

BASELINE = [sys.executable, HERE / "baseline_search.py"]
DTYPES = ["bfloat16"] if "--bfloat16" in sys.argv else ["float32", "bfloat16"]
if "--alone" in sys.argv:
    DTYPES = []
QUALITIES = ["fast", "best"] if "--qualities" in sys.argv else []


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


def fifth():
    index_beside_baseline(some_clips(5), scratch())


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
    timed(*KINOSEEK, "demo")  # the one-time conversion is not what is timed
    parts(clips, fifth, hd, memory, avx2)
