"""No stated length is trusted, and a file that is cut short says so."""

import errno
import io
import struct

import pytest
from footage import X264, ffmpeg
from systems import make_pipe

from kinoseek.media.files import open_file
from kinoseek.media.opening import open_media
from kinoseek.media.video import Video

PICTURE = ["-f", "lavfi", "-i", "testsrc2=s=96x64:r=25:d=6"]
TONE = ["-f", "lavfi", "-i", "anoisesrc=d=6:r=48000:seed=1"]
SILENT_ABOUT_A_CUT = {
    "a.wmv": [*PICTURE, *TONE, "-c:v", "wmv2"],
    "a.ogv": [*PICTURE, *TONE, "-c:v", "libtheora"],
    "a.ts": [*PICTURE, *TONE, *X264],
    "a.m2ts": [*PICTURE, *X264],
    "a.mpg": [*PICTURE, *TONE],
    "a.vob": [*PICTURE, *TONE],
    "a.gif": PICTURE,
    "a.rm": [*PICTURE, "-c:v", "rv20"],
    **{f"a.{ending}": TONE for ending in ("wav", "flac", "mp3", "aiff", "opus", "wma", "mka")},
}


def read_whole(path):
    with open_media(path) as media:
        assert media.checked_duration() == pytest.approx(media.info.duration, abs=0.001)
        return media.info


def with_stated_seconds(content, seconds):
    """Matroska keeps its duration in milliseconds, as a double after this id and size."""
    content = bytearray(content)
    struct.pack_into(">d", content, content.index(b"\x44\x89\x88") + 3, 1000 * seconds)
    return bytes(content)


@pytest.mark.parametrize("name", SILENT_ABOUT_A_CUT)
def test_a_file_that_is_cut_short_says_so_and_a_whole_one_does_not(tmp_path, name):
    path = tmp_path / name
    ffmpeg(*SILENT_ABOUT_A_CUT[name], path)
    whole = read_whole(path)
    assert whole.damage is None
    assert whole.duration == pytest.approx(6, abs=0.1)

    content = path.read_bytes()
    path.write_bytes(content[: len(content) * 6 // 10 | 1])
    part = read_whole(path)
    assert part.damage
    assert 1 < part.duration < 5


@pytest.mark.parametrize("name", ["a.gif", "a.ts", "a.ogv", "a.mpg"])
def test_padding_after_the_end_is_no_damage(tmp_path, name):
    path = tmp_path / name
    ffmpeg(*SILENT_ABOUT_A_CUT[name], path)
    path.write_bytes(path.read_bytes() + bytes(1001))

    assert read_whole(path).damage is None


@pytest.mark.parametrize("source", [[*PICTURE, *X264], TONE], ids=["video", "sound"])
@pytest.mark.parametrize(("seconds", "is_partial"), [(3.6e9, True), (9e12, True), (3600, True), (0.5, False)])
def test_the_checked_duration_is_true_whatever_the_header_says(tmp_path, source, seconds, is_partial):
    path = tmp_path / "liar.mkv"
    ffmpeg(*source, path)
    path.write_bytes(with_stated_seconds(path.read_bytes(), seconds))

    info = read_whole(path)

    assert info.duration == pytest.approx(6, abs=0.1)
    assert bool(info.damage) == is_partial


def test_a_frame_that_claims_to_last_for_years_does_not(tmp_path):
    path = tmp_path / "a.mov"
    ffmpeg(*PICTURE, "-frames:v", 1, *X264, "-video_track_timescale", 25, "-use_editlist", 0, path)
    content = bytearray(path.read_bytes())
    struct.pack_into(">I", content, content.index(b"stts") + 16, 2**31 - 1)
    struct.pack_into(">I", content, content.index(b"mdhd") + 20, 2**31 - 1)
    path.write_bytes(content)

    assert read_whole(path).duration < 1


class Drive(io.BytesIO):
    bytes_read = 0
    is_unplugged = False

    def read(self, size=-1):
        if self.is_unplugged:
            raise OSError(errno.EIO, "unplugged")
        data = super().read(size)
        self.bytes_read += len(data)
        return data


@pytest.fixture(scope="module")
def bulky(tmp_path_factory):
    path = tmp_path_factory.mktemp("bulky") / "a.mov"
    ffmpeg("-f", "lavfi", "-i", "testsrc2=s=96x64:r=25:d=60", "-c:v", "rawvideo", "-pix_fmt", "uyvy422", path)
    return path.read_bytes()


def test_checking_the_duration_reads_only_the_end(bulky):
    drive = Drive(bulky)

    assert Video(drive).checked_duration() == 60
    assert drive.bytes_read < len(bulky) / 5


def test_a_failing_drive_is_not_damage(bulky):
    drive = Drive(bulky)
    video = Video(drive)
    drive.is_unplugged = True

    with pytest.raises(OSError, match="unplugged"):
        video.frame_times()


@pytest.mark.parametrize("name", ["v.mp4", "v.srt", "v.jpg", "v.cr2", "shard.tar"])
def test_anything_but_a_regular_file_is_refused_without_waiting(tmp_path, name):
    make_pipe(tmp_path / name)
    (tmp_path / f"folder-{name}").mkdir()

    for path in (tmp_path / name, tmp_path / f"folder-{name}"):
        with pytest.raises(OSError, match="not a regular file"):
            open_file(path)
        with pytest.raises(OSError, match="not a regular file"), open_media(path):
            pass
