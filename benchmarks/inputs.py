"""Inputs unlike those that anything was tuned on. Made once, and kept."""

import functools
import shutil

import numpy as np
from common import DATA, WORK, ffmpeg, hd_video, read_csv
from PIL import Image, ImageDraw


def kept(make):
    """Turn a function that fills a folder into one that returns the folder, filled on first use."""

    @functools.wraps(make)
    def folder():
        path = WORK / make.__name__
        if not path.exists():
            draft = WORK / "draft"
            shutil.rmtree(draft, ignore_errors=True)
            draft.mkdir(parents=True)
            make(draft)
            draft.rename(path)
        return path

    return folder


def repeated(source, seconds, out):
    ffmpeg("-stream_loop", -1, "-i", source, "-t", seconds, "-c", "copy", out)
    source.unlink()


@kept
def hevc_4k(folder):
    """Two minutes at 30 frames a second, 10 bits, with a keyframe every second as phones write."""
    codec = ["-c:v", "libx265", "-preset", "ultrafast", "-b:v", "40M", "-x265-params", "keyint=30:log-level=0"]
    picture = ["-vf", "scale=3840:2160:flags=fast_bilinear", "-pix_fmt", "yuv420p10le"]
    ffmpeg("-i", hd_video(2), "-t", 5, *picture, *codec, folder / "part.mp4")
    repeated(folder / "part.mp4", 120, folder / "video.mp4")


@kept
def screen_recording(folder):
    """Three hours of 1080p30: a slide talk's first minute, repeated, with x264's usual keyframe every 250 frames."""
    [talk] = [file for file in (DATA / "hd").iterdir() if not file.name.startswith(("sam2", "big"))]
    ffmpeg("-i", talk, "-t", 60, "-an", "-r", 30, "-c:v", "libx264", "-preset", "superfast", folder / "part.mp4")
    repeated(folder / "part.mp4", 3 * 3600, folder / "video.mp4")


@kept
def tiny_clips(folder):
    """10,000 clips of one second."""
    for number, source in enumerate(sorted((DATA / "msrvtt_1ka" / "videos").iterdir())[:100]):
        split = ["-g", 3, "-sc_threshold", 0, "-f", "segment", "-segment_time", 1, "-reset_timestamps", 1]
        drift = ["-vf", "scale=160:120,hue=h=t,noise=alls=2:allf=t", "-frames:v", 300, "-preset", "ultrafast"]
        ffmpeg("-stream_loop", -1, "-i", source, "-r", 3, *drift, *split, folder / f"{number}-%03d.mp4")


@kept
def large_photos(folder):
    """60 JPEGs of 24 megapixels and about 10 MB."""
    grain = Image.fromarray(np.random.default_rng(0).integers(0, 255, (4000, 6000, 3), np.uint8))
    for source in sorted((DATA / "flickr8k" / "images").iterdir())[:60]:
        photo = Image.open(source).convert("RGB").resize((6000, 4000), Image.Resampling.BILINEAR)
        Image.blend(photo, grain, 0.08).save(folder / source.name, quality=93)


@kept
def long_transcripts(folder):
    """100 hours of subtitles, a line every 3 s, beside still videos of ten hours."""
    lines = [row["caption"] for row in read_csv(DATA / "msrvtt_1ka" / "captions_all.csv")]
    rng = np.random.default_rng(0)
    for number in range(10):
        still = Image.new("RGB", (64, 64), "navy")
        ImageDraw.Draw(still).text((20, 20), str(number))
        still.save(folder / "still.png")
        ffmpeg("-loop", 1, "-r", "1/600", "-i", folder / "still.png", "-t", 36_000, "-bf", 0, folder / f"{number}.mp4")
        clocks = [f"{t // 3600:02}:{t // 60 % 60:02}:{t % 60:02},000" for t in range(0, 36_001, 3)]
        cues = (
            f"{n + 1}\n{clocks[n]} --> {clocks[n + 1]}\n{lines[rng.integers(len(lines))]}\n\n" for n in range(12_000)
        )
        (folder / f"{number}.srt").write_text("".join(cues), "utf-8")
    (folder / "still.png").unlink()
