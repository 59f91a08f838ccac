import numpy as np
import pillow_heif
import pytest
from footage import SIZE, encode, photo, picture_error
from PIL import Image, ImageCms
from pngs import chunk
from raw_photos import save_dng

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


def test_tags_after_the_pixels_of_a_png_count(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(CAT).transpose(T.ROTATE_90).save(path := tmp_path / "a.png")
    content = path.read_bytes()
    path.write_bytes(content[:-12] + chunk(b"eXIf", exif.tobytes()[6:]) + content[-12:])

    assert picture_error(read(path), CAT) < 1


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp", "heic", "avif"])
def test_a_colour_profile_is_honoured(tmp_path, suffix):
    """The profile is sRGB with its red and blue primaries exchanged, and so are the pixels' channels."""
    pillow_heif.register_heif_opener()
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    exchanged = srgb.replace(b"rXYZ", b"????").replace(b"bXYZ", b"rXYZ").replace(b"????", b"bXYZ")
    Image.fromarray(CAT[..., ::-1]).save(tmp_path / f"a.{suffix}", icc_profile=exchanged)

    assert picture_error(read(tmp_path / f"a.{suffix}"), CAT) < 5


def test_a_broken_profile_does_not_cost_the_picture(tmp_path):
    Image.fromarray(CAT).save(tmp_path / "a.png", icc_profile=b"nonsense" * 40)

    assert picture_error(read(tmp_path / "a.png"), CAT) == 0


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.dpx", ["-pix_fmt", "gbrp10le"]),
        ("a.tga", []),
        ("a.exr", ["-vf", "format=gbrpf32le,zscale=tin=iec61966-2-1:t=linear:pin=709:p=709"]),
    ],
)
def test_the_frames_of_scanners_and_renderers(tmp_path, name, options):
    assert picture_error(read(encode(tmp_path / name, [CAT], *options, "-update", 1)), CAT) < 2


def test_a_bug_of_ours_is_not_blamed_on_the_photo(tmp_path, monkeypatch):
    Image.fromarray(CAT).save(tmp_path / "a.png")
    monkeypatch.setattr("kinoseek.media.photo.by_pillow.flatten", None)

    with pytest.raises(TypeError):
        read(tmp_path / "a.png")


@pytest.mark.parametrize("orientation", [1, 3, 6, 8])
@pytest.mark.parametrize("has_preview", [True, False])
def test_camera_raw_shows_its_preview_or_else_is_developed(tmp_path, orientation, has_preview):
    def stored(picture):
        turn = STORED_AS[orientation]
        return picture if turn is None else np.asarray(Image.fromarray(picture).transpose(turn))

    preview = photo("coffee", (640, 384)) if has_preview else photo("coffee", (160, 96))
    path = save_dng(tmp_path / "a.dng", stored(CAT), orientation, stored(preview))

    with open_media(path) as media:
        assert (media.info.kind, media.info.width, media.info.height) == ("photo", 640, 384)
        assert media.exif[0x0110] == "Model"
        shown = next(media.at([0])).render(*SIZE, "bicubic")
    expected = photo("coffee") if has_preview else CAT
    assert np.corrcoef(shown.ravel(), expected.ravel())[0, 1] > 0.97
