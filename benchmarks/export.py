"""Clips and a reel from 1080p footage, beside the ffmpeg program with the same encoder settings.

python benchmarks/export.py [clips] [copies] [reel] [--quick]
"""

import json
import shutil
import subprocess
import sys
import time

from common import KINOSEEK, WORK, ffmpeg, hd_video, parts, scratch

from kinoseek.media.encode import SOUND_RATE, X264_OPTIONS

COUNT, SECONDS = (2, 0.5) if "--quick" in sys.argv else (10, 5)
STARTS = [0.5 + 11 * number for number in range(COUNT)]  # none on a keyframe
ENCODER = [word for name, value in X264_OPTIONS.items() for word in (f"-{name}", value)]
ENCODER = ["-c:v", "libx264", *ENCODER, "-c:a", "aac", "-ar", SOUND_RATE, "-ac", 2]


def source():
    """With sound, and tagged as a camera would."""
    if not (path := WORK / "hd_with_sound.mp4").exists():
        tags = "h264_metadata=matrix_coefficients=1:colour_primaries=1:transfer_characteristics=1"
        inputs = ["-i", hd_video(2), "-f", "lavfi", "-i", f"anoisesrc=d=120:r={SOUND_RATE}:a=0.1"]
        ffmpeg(*inputs, "-c:v", "copy", "-bsf:v", tags, "-ac", 2, draft := WORK / "draft_with_sound.mp4")
        draft.rename(path)
    return path


def span(start):
    return ["-ss", start, "-t", SECONDS, "-i", source()]


def compare(name, with_ffmpeg, *options):
    hits = "\n".join(json.dumps({"path": str(source()), "start": start, "end": start + SECONDS}) for start in STARTS)

    def with_kinoseek(folder):
        subprocess.run([*KINOSEEK, "export", "--out", folder / name, *options], input=hits, text=True, check=True)

    for label, export in (("kinoseek", with_kinoseek), ("ffmpeg", with_ffmpeg)):
        folder, started = scratch(), time.perf_counter()
        export(folder)
        seconds = time.perf_counter() - started
        megabytes = sum(file.stat().st_size for file in folder.rglob("*.mp4")) / 1e6
        print(f"{name}, {COUNT} hits of {SECONDS} s, {label}: {seconds:.1f} s, {megabytes:.1f} MB")
        shutil.rmtree(folder)


def clips():
    compare("clips", lambda folder: [ffmpeg(*span(start), *ENCODER, folder / f"{start}.mp4") for start in STARTS])


def copies():
    def with_ffmpeg(folder):
        for start in STARTS:
            ffmpeg(*span(start), "-c", "copy", folder / f"{start}.mp4")

    compare("copies", with_ffmpeg, "--copy")


def reel():
    inputs = [word for start in STARTS for word in span(start)]
    graph = "".join(f"[{n}:v][{n}:a]" for n in range(COUNT)) + f"concat=n={COUNT}:v=1:a=1"
    compare("reel.mp4", lambda folder: ffmpeg(*inputs, "-filter_complex", graph, *ENCODER, folder / "reel.mp4"))


if __name__ == "__main__":
    parts(clips, copies, reel)
