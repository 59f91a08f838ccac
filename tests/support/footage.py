"""Footage with known answers, encoded by the ffmpeg program so that it owes nothing to our own code.

The film shows three photos in turn. Its bottom rows spell the frame's number in black and white blocks.
"""

import functools
import subprocess

import numpy as np
from PIL import Image, ImageOps
from skimage import data

RATE, COUNT, SIZE = 25, 200, (320, 192)
CUTS = (70, 135)
SHOTS = ("chelsea", "rocket", "coffee")
BITS = 10
X264 = ["-c:v", "libx264", "-preset", "veryfast", "-crf", "18", "-g", "50", "-sc_threshold", "0"]
X264 += ["-pix_fmt", "yuv420p"]


def ffmpeg(*args, stdin=b""):
    command = ["ffmpeg", "-v", "error", "-y", *map(str, args)]
    return subprocess.run(command, input=stdin, stdout=subprocess.PIPE, check=True).stdout


@functools.cache
def photo(name, size=SIZE):
    return np.asarray(ImageOps.fit(Image.fromarray(getattr(data, name)()).convert("RGB"), size))


def shot_of(number):
    return SHOTS[sum(number >= cut for cut in CUTS)]


def numbered(picture, number):
    frame = picture.copy()
    bits = np.array([number >> bit & 1 for bit in range(BITS)])
    frame[-len(frame) // 12 :] = 255 * bits[np.arange(frame.shape[1]) * BITS // frame.shape[1], None]
    return frame


def number_on(frame):
    height, width = frame.shape[:2]
    lit = [frame[-height // 24, int((bit + 0.5) * width / BITS)].mean() > 128 for bit in range(BITS)]
    return sum(1 << bit for bit in range(BITS) if lit[bit])


def picture_error(frame, expected):
    """Mean difference on a scale of 255, leaving out the number."""
    rows = len(frame) * 5 // 6
    return np.abs(frame[:rows].astype(int) - expected[:rows]).mean()


def film():
    return [numbered(photo(shot_of(number)), number) for number in range(COUNT)]


def encode(path, frames, *args, rate=RATE):
    height, width = frames[0].shape[:2]
    source = ["-f", "rawvideo", "-pix_fmt", "rgb24", "-s", f"{width}x{height}", "-r", rate, "-i", "-"]
    ffmpeg(*source, *(args or X264), f"file:{path}", stdin=b"".join(frame.tobytes() for frame in frames))
    return path


def slideshow(path, seconds_of, *args, rate=RATE):
    """`seconds_of` lists (photo's name or picture, seconds)."""
    pictures = [(photo(p) if isinstance(p, str) else p, seconds) for p, seconds in seconds_of]
    return encode(path, [p for p, seconds in pictures for _ in range(round(seconds * rate))], *args, rate=rate)


def save_photo(path, name):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(photo(name)).save(path)
    return path


def pan(name, count, speed=1):
    wide = np.tile(photo(name, (640, 192)), (1, 4, 1))
    return [wide[:, n * speed % 1280 :][:, :320].astype(float) for n in range(count)]
