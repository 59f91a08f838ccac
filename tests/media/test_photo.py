import numpy as np
import pillow_heif
import pytest
from footage import SIZE, photo, picture_error
from PIL import Image

from kinoseek.core.errors import MediaError
from kinoseek.media.opening import open_media

CAT = photo("chelsea")
T = Image.Transpose
STORED_AS = {1: None, 2: T.FLIP_LEFT_RIGHT, 3: T.ROTATE_180, 5: T.TRANSPOSE, 6: T.ROTATE_90, 8: T.ROTATE_270}


def read(path):
    with open_media(path) as media:
        [look] = media.looks(2.5)
        assert (media.info.kind, media.info.width, media.info.height) == ("photo", *SIZE)
        return look.rgb()


@pytest.mark.parametrize("orientation", STORED_AS)
@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp", "heic", "avif"])
def test_a_turned_photo_is_upright(tmp_path, suffix, orientation):
    pillow_heif.register_heif_opener()
    image, exif, turn = Image.fromarray(CAT), Image.Exif(), STORED_AS[orientation]
    exif[0x0112] = orientation
    (image if turn is None else image.transpose(turn)).save(tmp_path / f"a.{suffix}", exif=exif.tobytes())

    assert picture_error(read(tmp_path / f"a.{suffix}"), CAT) < 5


@pytest.mark.parametrize(("mode", "format_"), [("CMYK", "JPEG"), ("RGB", "WEBP"), ("RGB", "GIF"), ("RGB", "BMP")])
def test_content_decides_the_format_not_the_name(tmp_path, mode, format_):
    Image.fromarray(CAT).convert(mode).save(tmp_path / "a%d.jpg", format_)

    assert picture_error(read(tmp_path / "a%d.jpg"), CAT) < 5


def test_sixteen_bit_grey_keeps_its_shades(tmp_path):
    Image.fromarray(CAT[..., 1].astype(np.uint16) * 257).save(tmp_path / "a.png")

    assert picture_error(read(tmp_path / "a.png"), CAT[..., 1:2]) < 1


def test_clear_areas_are_white(tmp_path):
    Image.new("RGBA", SIZE, (0, 0, 0, 0)).save(tmp_path / "a.png")

    assert (read(tmp_path / "a.png") == 255).all()


def test_a_half_copied_photo_is_an_error(tmp_path):
    Image.fromarray(CAT).save(path := tmp_path / "a.jpg")
    path.write_bytes(path.read_bytes()[:4000])

    with pytest.raises(MediaError, match="truncated"):
        read(path)
