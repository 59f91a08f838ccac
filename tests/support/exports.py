"""Hits to export, and exported movies as the ffmpeg program reads them."""

import json
import subprocess

import numpy as np
from footage import ffmpeg, number_on


def hit(path, start, end, **more):
    return {"path": path, "start": start, "end": end, **more}


def probe(path, *options):
    return json.loads(subprocess.check_output(["ffprobe", "-v", "error", *options, "-of", "json", f"file:{path}"]))


def streams(path):
    return {stream["codec_type"]: stream for stream in probe(path, "-show_streams")["streams"]}


def frames(path):
    video = streams(path)["video"]
    options = ["-fps_mode", "passthrough", "-f", "rawvideo", "-pix_fmt", "rgb24", "-"]
    raw = ffmpeg("-noautorotate", "-i", f"file:{path}", *options)
    return np.frombuffer(raw, np.uint8).reshape(-1, video["height"], video["width"], 3)


def numbers(path):
    return [number_on(frame) for frame in frames(path)]


def beeping(every, seconds=4, rate=44100):
    """An input for ffmpeg that beeps at each multiple of `every` seconds."""
    return ["-f", "lavfi", "-i", f"aevalsrc='0.8*sin(6000*t)*lt(mod(t,{every}),0.1)':s={rate}:d={seconds}"]


def beeps(path, track=0):
    """When each beep begins."""
    samples = np.frombuffer(ffmpeg("-i", path, "-map", f"0:a:{track}", "-f", "f32le", "-ac", 1, "-ar", 8000, "-"), "f4")
    loud = np.flatnonzero(abs(samples) > 0.3)
    return list(loud[np.diff(loud, prepend=-8000) > 400] / 8000)
