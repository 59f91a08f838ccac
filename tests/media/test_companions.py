"""Proxies, thumbnails, renders and twins go with their original, and real footage is never hidden."""

import os
import shutil
import signal

import numpy as np
import pytest
from footage import X264, encode, ffmpeg, pan, photo, picture_error
from PIL import Image
from raw_photos import save_dng
from systems import posix_only

from kinoseek.core.errors import NoPictureError
from kinoseek.media.discover import inspector, survey
from kinoseek.media.find import find_media
from kinoseek.media.opening import open_media

# Each case maps a path to its content, then to its role and the end of its original's path if it is a companion.
CASES = {
    "sony": {
        "PRIVATE/M4ROOT/CLIP/C0001.MP4": "clip",
        "PRIVATE/M4ROOT/SUB/C0001S03.MP4": "small proxy C0001.MP4",
        "PRIVATE/M4ROOT/THMBNL/C0001T01.JPG": "still thumbnail C0001.MP4",
        "PRIVATE/M4ROOT/SUB/C0002S03.MP4": "other",
        "PRIVATE/M4ROOT/THMBNL/C0003T01.JPG": "still",
        "second card/M4ROOT/SUB/C0001S03.MP4": "other",
    },
    "xdcam": {"XDROOT/Clip/A1.MXF": "clip", "XDROOT/Sub/A1S03.MP4": "small proxy A1.MXF"},
    "p2": {
        "CONTENTS/VIDEO/0001AB.MXF": "clip",
        "CONTENTS/PROXY/0001AB.MP4": "small proxy 0001AB.MXF",
        "CONTENTS/ICON/0001AB.BMP": "still thumbnail 0001AB.MXF",
    },
    "canon": {
        "MVI_0001.MOV": "clip",
        "MVI_0001.THM": "still thumbnail MVI_0001.MOV",
        "CRM/A001C001_CANON.CRM": "closed",
        "DCIM/A001C001_CANON_P.MP4": "small proxy CANON.CRM",
    },
    "avchd": {"BDMV/STREAM/00000.MTS": "clip", "BDMV/STREAM/00001.MTS": "other"},
    "gopro": {
        "GX010001.MP4": "clip",
        "GL010001.LRV": "small proxy GX010001.MP4",
        "GX010001.THM": "still thumbnail GX010001.MP4",
        "GS010002.360": "clip",
        "GL010002.LRV": "other proxy GS010002.360",
        "GL010003.LRV": "small",
    },
    "dji": {"DJI_1.MP4": "clip", "DJI_1.LRF": "small proxy DJI_1.MP4", "DJI_2.MP4": "clip", "DJI_2.LRF": "long"},
    "insta360": {
        "VID_20240101_120000_00_001.insv": "clip",
        "VID_20240101_120000_10_001.insv": "other",
        "LRV_20240101_120000_11_001.insv": "small proxy _00_001.insv",
    },
    "raw video": {
        "A001.RDC/A001_C001_001.R3D": "closed",
        "A001.RDC/A001_C001.mov": "small proxy .R3D",
        "B001.braw": "closed",
        "Proxy/B001.mp4": "small proxy B001.braw",
    },
    "final cut": {
        "Film.fcpbundle/Day/Original Media/A001.mov": "clip",
        "Film.fcpbundle/Day/Transcoded Media/Proxy Media/A001.mov": "small proxy Original Media/A001.mov",
        "Film.fcpbundle/Day/Transcoded Media/High Quality Media/A001.mov": "clip proxy Original Media/A001.mov",
        "Film.fcpbundle/Day/Render Files/HQ/0F/Frame 0 - 71.mov": "small render Original Media/A001.mov",
        "Film.fcpbundle/Day/Render Files/HQ/1F/Frame 0 - 71.mov": "other",
        "Lost.fcpbundle/Day/Render Files/HQ/0F/Frame 0 - 71.mov": "small",
        "Render Files/final.mov": "clip",
    },
    "imovie": {
        "A.imovielibrary/Day/Original Media/a.mov": "clip",
        "A.imovielibrary/Cut/Render Files/x/1.mov": "small render a.mov",
    },
    "premiere": {
        "Footage/B1.mov": "clip",
        "Footage/Proxies/B1_Proxy.mov": "small proxy B1.mov",
        "Footage/B2.mov": "clip",
        "Footage/Proxies/B2_Proxy.mov": "other",
        "Adobe Premiere Pro Video Previews/Cut.PRV/Rendered - 1f.mpeg": "small render B1.mov",
    },
    "resolve": {
        "day 1/D1.mov": "clip",
        "day 1/Proxy/D1.mov": "small proxy day 1/D1.mov",
        "day 2/D1.mov": "other",
        "CacheClip/3f/1.mov": "small render day 1/D1.mov",
    },
    "avid": {
        "rushes/E001.mov": "clip",
        "Avid MediaFiles/MXF/1/E001V01.5F3A_5F3A9C.mxf": "small proxy E001.mov",
        "Avid MediaFiles/MXF/1/TapeV01.6F3A.mxf": "other",
    },
    "photos": {
        "P.photoslibrary/originals/A/AB-12.jpeg": "still",
        "P.photoslibrary/originals/A/AB-12_3.mov": "clip live AB-12.jpeg",
        "P.photoslibrary/resources/derivatives/A/AB-12_1_105_c.jpeg": "still thumbnail AB-12.jpeg",
        "P.photoslibrary/resources/renders/A/AB-12_1_201_a.jpeg": "still render AB-12.jpeg",
        "P.photoslibrary/resources/derivatives/C/CD-34_1_105_c.jpeg": "still",
    },
    "lightroom": {"2024/a.jpg": "still", "Catalog Previews.lrdata/0/0A/0A1.jpg": "still render a.jpg"},
    "phone": {
        "IMG_1.JPG": "still",
        "IMG_1.MOV": "clip live IMG_1.JPG",
        "img_2.heic": "square",
        "IMG_2.MOV": "clip live img_2.heic",
        "IMG_3.JPG": "still",
        "IMG_3.MOV": "long",
        "IMG_4.JPG": "still",
        "IMG_4.MOV": "other",
    },
    "raw photos": {
        "DSC_1.JPG": "still",
        "DSC_1.DNG": "negative raw DSC_1.JPG",
        "DSC_2.JPG": "cat",
        "DSC_2.DNG": "negative",
        "DSC_3.JPG": "still",
        "DSC_3.CR3": "closed raw DSC_3.JPG",
    },
    "broken original": {"F1.mp4": "closed", "Proxy/F1.mp4": "small"},
}


@pytest.fixture(scope="module")
def contents(tmp_path_factory):
    import pillow_heif

    folder = tmp_path_factory.mktemp("contents")
    frames = [frame.astype(np.uint8) for frame in pan("coffee", 20, speed=2)]
    quick = [*X264, "-preset", "ultrafast", "-f", "mp4"]
    encode(folder / "clip", frames, "-s", "640x384", *quick, rate=10)
    encode(folder / "small", frames, "-s", "400x240", "-vf", "eq=gamma=1.4", *quick, "-crf", 30, rate=10)
    encode(folder / "long", frames, "-s", "400x240", *quick, rate=2)
    encode(folder / "other", [photo("rocket")] * 20, *quick, rate=10)
    Image.fromarray(frames[10]).save(folder / "still", "JPEG")
    Image.fromarray(photo("chelsea")).save(folder / "cat", "JPEG")
    pillow_heif.from_pillow(Image.fromarray(frames[10][:, 64:256])).save(folder / "square")
    save_dng(folder / "negative", frames[10])
    (folder / "closed").write_bytes(b"in a format of the maker's own" * 99)
    return folder


@pytest.fixture(scope="module")
def drive(contents, tmp_path_factory):
    root = tmp_path_factory.mktemp("drive")
    for case, files in CASES.items():
        for name, description in files.items():
            (root / case / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(contents / description.split()[0], root / case / name)
    return root


@pytest.fixture(scope="module")
def surveyed(drive):
    return survey([drive]).files


def knowledge_of(files):
    """What a library knows after indexing them."""
    footage = {(path, found.version) for path, found in files.items()}
    companions = {(path, version) for found in files.values() for path, _, version in found.companions}
    return {"known": lambda *file: file in footage, "known_companion": lambda *file: file in companions}


@pytest.mark.parametrize("case", CASES)
def test_each_file_is_footage_or_goes_with_its_original(drive, surveyed, case):
    owners = {companion.path: (companion.role, path) for path in surveyed for companion in surveyed[path].companions}

    for name, description in CASES[case].items():
        path = str(drive / case / name)
        _, *expected = description.split(maxsplit=2)
        assert (path in surveyed) == (not expected), name
        if expected:
            role, owner = owners[path]
            assert role == expected[0], name
            assert owner.startswith(str(drive / case)) and owner.endswith(expected[1]), name


def test_pictures_come_from_the_lightest_proxy(drive, surveyed):
    bundle = drive / "final cut/Film.fcpbundle/Day"

    assert surveyed[str(bundle / "Original Media/A001.mov")].proxy == str(
        bundle / "Transcoded Media/Proxy Media/A001.mov"
    )
    assert surveyed[str(drive / "raw video/B001.braw")].proxy == str(drive / "raw video/Proxy/B001.mp4")


def test_what_is_known_is_not_looked_into_again(drive, surveyed, monkeypatch):
    monkeypatch.setattr(inspector.Inspector, "ask", None)

    assert survey([drive], **knowledge_of(surveyed)).files == surveyed


def test_a_file_that_comes_later_is_judged_by_its_content(contents, tmp_path):
    for name, content in {"a.JPG": "still", "b.MOV": "clip"}.items():
        shutil.copy(contents / content, tmp_path / name)
    knowledge = knowledge_of(survey([tmp_path]).files)
    for name, content in {"a.MOV": "long", "b.JPG": "still"}.items():
        shutil.copy(contents / content, tmp_path / name)

    assert sorted(map(os.path.basename, survey([tmp_path], **knowledge).files)) == ["a.JPG", "a.MOV", "b.JPG"]


def test_a_cameras_own_tags_pair_files_whatever_they_show(contents, tmp_path):
    exif = Image.Exif()
    exif.get_ifd(0x8769).update({0x9003: "2024:05:11 10:00:00", 0x927C: b"Apple iOS\0 5B1E-77"})
    Image.fromarray(photo("chelsea")).save(tmp_path / "a.jpg", exif=exif)
    raw = save_dng(tmp_path / "a.dng", photo("coffee", (64, 48)))
    raw.write_bytes(raw.read_bytes() + b"2024:05:11 10:00:00")
    tag = ["-movflags", "use_metadata_tags", "-metadata", "com.apple.quicktime.content.identifier=5B1E-77"]
    ffmpeg("-i", contents / "other", "-c", "copy", *tag, tmp_path / "a.mov")

    [found] = survey([tmp_path]).files.values()

    assert sorted(companion.role for companion in found.companions) == ["live", "raw"]


def test_curation_takes_each_clip_once_and_in_a_form_that_it_can_read(drive):
    files = find_media([drive / "raw video", drive / "xdcam"])

    assert sorted(path.name for path in files) == ["A001_C001.mov", "A1.MXF", "B001.mp4"]


@posix_only
@pytest.mark.parametrize("fault", ["SIGSEGV", "SIGSTOP"], ids=["crashes", "hangs"])
def test_a_decoder_that_crashes_or_hangs_costs_one_answer(drive, monkeypatch, fault):
    pair = str(drive / "phone/IMG_1.JPG"), str(drive / "phone/IMG_1.MOV")
    with inspector.Inspector() as asked:
        assert asked.ask("is_live_movie", *pair)
        asked._process.send_signal(signal.Signals[fault])
        with monkeypatch.context() as impatient:
            impatient.setattr(inspector, "_PATIENCE_SECONDS", 0.3)
            assert not asked.ask("is_live_movie", *pair)
        assert asked.ask("is_live_movie", *pair)
        with pytest.raises(RuntimeError, match="TypeError"):
            asked.ask("is_live_movie", pair[0])


def shown(path, proxy):
    with open_media(path, proxy) as media:
        return next(media.looks(2.5)).render(320, 192, "bicubic"), media.info


def test_a_proxy_gives_the_pictures_and_the_original_all_else(contents, tmp_path):
    original = tmp_path / "original.mp4"
    ffmpeg("-i", contents / "clip", "-f", "lavfi", "-i", "sine=d=2", "-c:v", "copy", original)
    proxy = encode(tmp_path / "proxy.mp4", [photo("rocket")] * 20, "-s", "400x240", *X264, rate=10)

    picture, info = shown(original, proxy)

    assert picture_error(picture, photo("rocket")) < 5
    assert (info.width, info.height, info.duration) == (640, 384, 2)
    with open_media(original, proxy) as media:
        assert media.container.streams.audio
        assert media.file.name == str(original)


@pytest.mark.parametrize("unfit", ["long", "other", "closed", "still", "missing"])
def test_a_proxy_of_another_length_or_too_small_or_unreadable_is_not_used(contents, unfit):
    np.testing.assert_array_equal(shown(contents / "clip", contents / unfit)[0], shown(contents / "clip", None)[0])


def test_a_proxy_stands_in_for_raw_video(drive):
    original = drive / "raw video/B001.braw"

    assert shown(original, drive / "raw video/Proxy/B001.mp4")[1].width == 400
    with pytest.raises(NoPictureError, match="proxy"):
        shown(original, None)
