"""A huge photo is never copied whole, and looks the same as if it had been."""

import subprocess
import sys

import numpy as np
import pytest
from footage import encode, photo, picture_error
from PIL import Image
from pngs import save_clear_png

from kinoseek.core.errors import MediaError
from kinoseek.media.opening import open_media
from kinoseek.media.photo import by_pillow, shrinking

CAT = photo("chelsea")
HALF_CLEAR = np.dstack([CAT, np.broadcast_to(np.linspace(0, 255, CAT.shape[1]).astype(np.uint8), CAT.shape[:2])])
PEAK_AFTER_A_LOOK = """
import pathlib, sys
from kinoseek.media.opening import open_media
with open_media(pathlib.Path(sys.argv[1])) as media:
    print(next(media.looks(1)).rgb(224).min())
print(pathlib.Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])
"""


def shown(path, longest):
    with open_media(path) as media:
        return next(media.looks(1)).rgb(longest)


def count_as_large(monkeypatch):
    monkeypatch.setattr(by_pillow, "LARGE_PIXELS", 1000)
    monkeypatch.setattr(shrinking, "_STRIP_PIXELS", 5000)


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak of memory from /proc")
def test_a_clear_png_at_the_limit_takes_little_memory(tmp_path):
    path = save_clear_png(tmp_path / "a.png", 13300)

    done = subprocess.run([sys.executable, "-c", PEAK_AFTER_A_LOOK, path], capture_output=True, check=True)

    darkest, peak_kilobytes = map(int, done.stdout.split())
    assert darkest == 255
    assert peak_kilobytes < 400_000  # its pixels alone are 707 MB


@pytest.mark.parametrize("layout", ["rgb24", "rgba", "ya8", "rgb48be", "rgba64be", "ya16be", "gray16be", "pal8"])
def test_a_png_read_in_strips_is_exact(tmp_path, monkeypatch, layout):
    """Noise fills the low bytes, and the encoder picks among all the filters, which refer to the row above."""
    alpha = "format=rgba64le,geq=r='r(X,Y)+random(0)*99':g='g(X,Y)':b='b(X,Y)':a='X*200'"
    path = encode(tmp_path / "a.png", [CAT], "-vf", alpha, "-pix_fmt", layout, "-pred", "mixed", "-update", 1)
    expected = shown(path, None)
    count_as_large(monkeypatch)

    np.testing.assert_array_equal(shown(path, None), expected)


@pytest.mark.parametrize("name", ["a.png", "a.tif", "a.webp"])
def test_shrinking_by_strips_gives_the_same_picture(tmp_path, monkeypatch, name):
    Image.fromarray(HALF_CLEAR).save(tmp_path / name, lossless=True)
    expected = shown(tmp_path / name, 20)
    count_as_large(monkeypatch)

    assert picture_error(shown(tmp_path / name, 20), expected) < 1.5


def test_a_half_copied_large_png_is_an_error(tmp_path, monkeypatch):
    path = tmp_path / "a.png"
    Image.fromarray(CAT).save(path)
    path.write_bytes(path.read_bytes()[:40_000])
    count_as_large(monkeypatch)

    with pytest.raises(MediaError, match="truncated"):
        shown(path, 20)
