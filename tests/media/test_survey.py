"""A survey accounts for all that a folder holds, without a look into any file."""

import json
import os
import shutil
import subprocess
import sys

import pytest
from footage import X264, encode, photo, save_photo
from PIL import Image, PngImagePlugin
from pyarrow import fs
from systems import make_pipe

from kinoseek.core.errors import KinoseekError
from kinoseek.core.remote import Remote, as_path
from kinoseek.media.discover import survey
from kinoseek.media.find import find_media
from kinoseek.media.identity import stamp
from kinoseek.media.opening import open_media
from kinoseek.media.sidecars import sidecar_of


def make(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(name)
    return root


def listed(root, paths):
    return sorted(os.path.relpath(path, root) for path in paths)


@pytest.mark.parametrize("lists_by_descriptor", [True, False], ids=["posix", "windows"])
def test_footage_is_found_and_all_else_is_counted(tmp_path, monkeypatch, lists_by_descriptor):
    if not lists_by_descriptor:
        monkeypatch.setattr(os, "supports_fd", set())
    footage = ["a.rmvb", "b.H264", "c.insv", "d.360", "e.dav", "f.WAV", "g.CR3", "deep/er/h.mp4"]
    make(tmp_path, *footage, "notes.PDF", "deep/more.pdf", "README", "orphan.srt", "orphan.THM", "list.m3u8")
    make_pipe(tmp_path / "pipe.mp4")

    result = survey([tmp_path])

    assert listed(tmp_path, result.files) == sorted(footage)
    assert result.other_endings == {".pdf": 2, "": 1, ".srt": 1, ".thm": 1, ".m3u8": 1}
    assert result.left_out == {str(tmp_path / "pipe.mp4"): "not a regular file"}
    assert result.files[str(tmp_path / "a.rmvb")][:2] == stamp(tmp_path / "a.rmvb")[:2]
    assert listed(tmp_path, find_media([tmp_path])) == sorted(set(footage) - {"f.WAV"})


def test_a_named_file_is_taken_whatever_it_is_and_a_missing_one_is_an_error(tmp_path):
    make(tmp_path, "take.bin", "take.srt")

    [found] = survey([tmp_path / "take.bin", tmp_path / "gone"], missing_ok=True).files.values()

    assert [(path, role) for path, role, _ in found.companions] == [(str(tmp_path / "take.srt"), "subtitles")]
    with pytest.raises(KinoseekError, match="gone is not a file or folder"):
        survey([tmp_path / "gone"])


def test_a_survey_loads_no_decoder(tmp_path):
    make(tmp_path, "a.mp4", "a.srt", "b.jpg")
    code = "import pathlib, sys; from kinoseek.media.discover import survey; survey([pathlib.Path(sys.argv[1])])"

    modules = subprocess.check_output([sys.executable, "-c", code + "; print(*sys.modules)", tmp_path], text=True)

    assert not {"av", "PIL", "numpy"} & set(modules.split())


def test_a_folder_on_another_device_is_a_mount_point(tmp_path, monkeypatch):
    make(tmp_path, "home/a.mp4", "drive/day/b.mp4")
    (tmp_path / "home/link").symlink_to(tmp_path / "drive")
    real_stat = os.stat

    def stat(path, **options):
        status = real_stat(path, **options)
        is_on_drive = str(path).startswith(str(tmp_path / "home/link"))
        return os.stat_result((*status[:2], status.st_dev + is_on_drive, *status[3:]))

    monkeypatch.setattr(os, "stat", stat)

    assert survey([tmp_path / "home"]).mount_points == {str(tmp_path / "home/link")}


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        ("trip.mp4 trip.two.mp4 trip.two.srt", {"trip.two.mp4": "trip.two.srt"}),
        ("trip.mp4 Trip.Two.MOV trip.TWO.srt", {"Trip.Two.MOV": "trip.TWO.srt"}),
        (
            "trip.mp4 trip.de.mp4 trip.de.en.srt trip.fr.srt",
            {"trip.de.mp4": "trip.de.en.srt", "trip.mp4": "trip.fr.srt"},
        ),
        ("trip.mp4 Trip.mp4 Trip.srt", {"Trip.mp4": "Trip.srt"}),
        ("trip.mp4 trip.mov trip.mov.srt", {"trip.mov": "trip.mov.srt"}),
        ("trip.mp4 trip.two.wav trip.two.srt", {"trip.two.wav": "trip.two.srt"}),
        ("trip.mp4 trip.de.jpg trip.de.srt", {"trip.mp4": "trip.de.srt"}),
        ("trip.mp4 trip.de.srt trip.en.vtt trip.en.forced.srt", {"trip.mp4": "trip.en.vtt"}),
        ("caf\u00e9.mp4 cafe\u0301.SRT", {"caf\u00e9.mp4": "cafe\u0301.SRT"}),
    ],
)
def test_subtitles_belong_to_the_file_that_they_name_most_exactly(tmp_path, names, expected):
    files = survey([make(tmp_path, *names.split())]).files

    for path, found in files.items():
        sidecar = expected.get(os.path.basename(path))
        assert [companion.path for companion in found.companions] == ([str(tmp_path / sidecar)] if sidecar else [])
        assert sidecar_of(tmp_path / path) == (sidecar and tmp_path / sidecar)


TREE = ["a.mp4", "b.mov", "#c.mp4", "raw/a.mp4", "raw/keep.mp4", "day/a.mp4", "day/raw/b.mov", "day/x/y/b.mov"]


@pytest.mark.skipif(not shutil.which("git"), reason="git is the reference")
@pytest.mark.parametrize(
    ("top", "day"),
    [
        ("*.mov", ""),
        ("raw/\n!raw/keep.mp4", ""),
        ("raw/*\n!raw/keep.mp4", ""),
        ("raw/**\n!keep.mp4", ""),
        ("/a.mp4\n# comment\n\\#c.mp4", ""),
        ("*\n!*/\n!*.mov", ""),
        ("*.mov", "!x/"),
        ("*.mov\nraw", "!b.mov\n!raw/"),
        ("day/**/b.mov", "/a.mp4"),
        ("a.mp4/\n[b-c].m?v  \r\n!\n[", "*/"),
    ],
)
def test_ignore_files_work_as_in_git(tmp_path, top, day):
    make(tmp_path, *TREE)
    (tmp_path / ".kinoseekignore").write_text(top)
    (tmp_path / "day/.kinoseekignore").write_text(day)
    subprocess.run(["git", "init", "-q", tmp_path], check=True)
    untracked = ["git", "-C", tmp_path, "ls-files", "--others", "--exclude-per-directory=.kinoseekignore"]
    expected = sorted(set(subprocess.check_output(untracked, text=True).split()) & set(TREE))

    assert listed(tmp_path, survey([tmp_path]).files) == expected
    assert listed(tmp_path, survey([tmp_path / "day"]).files) == [name for name in expected if name.startswith("day/")]


def test_given_patterns_come_last_and_what_is_named_is_taken(tmp_path):
    make(tmp_path, *TREE)
    (tmp_path / ".kinoseekignore").write_text("*.mp4\r\nraw/\r\n", "utf-16")

    result = survey([tmp_path, tmp_path / "#c.mp4", tmp_path / "day/raw"], ignore=["!/a.mp4", "x"])

    assert listed(tmp_path, result.files) == ["#c.mp4", "a.mp4", "b.mov", "day/raw/b.mov"]
    assert listed(tmp_path, result.left_out) == ["day/a.mp4", "day/x", "raw"]


def test_an_ignore_file_that_cannot_be_read_keeps_its_folder_out(tmp_path, caplog):
    make(tmp_path, "a.mp4", "private/b.mp4")
    make_pipe(tmp_path / "private/.kinoseekignore")

    result = survey([tmp_path])

    assert listed(tmp_path, result.files) == ["a.mp4"]
    assert result.left_out == {str(tmp_path / "private"): "cannot be listed"}
    assert ".kinoseekignore cannot be read" in caplog.text


def test_a_bucket_is_walked_like_a_folder(tmp_path, monkeypatch):
    make(tmp_path, "bucket/a.mp4", "bucket/day/b.mp4", "bucket/day/b.srt", "bucket/.hidden/c.mp4", "bucket/d.txt")
    monkeypatch.setattr(Remote, "store", fs.SubTreeFileSystem(str(tmp_path), fs.LocalFileSystem()))

    result = survey([as_path("s3://bucket")], ignore=["/a.mp4"])

    [(path, found)] = result.files.items()
    assert (path, found.companions[0].path) == ("s3://bucket/day/b.mp4", "s3://bucket/day/b.srt")
    assert found[:2] == stamp(as_path(path))[:2]
    assert result.other_endings == {".txt": 1}


def test_folders_that_we_wrote_are_left_out_unless_named(tmp_path):
    theirs = ["a.mp4", "set/mine.mp4", "other/clips/a.mp4"]
    make(tmp_path, *theirs, "set/clips/0.mp4", "set/clips.parquet", "model/loss.png", "library/library.sqlite")
    for name in ("set/dataset.json", "model/config.json"):
        (tmp_path / name).write_text(json.dumps({"kinoseek_format": 1}))
    (tmp_path / "other/dataset.json").write_text("{}")

    result = survey([tmp_path])

    assert listed(tmp_path, result.files) == listed(tmp_path, find_media([tmp_path])) == sorted(theirs)
    assert result.left_out == {str(tmp_path / name): "written by kinoseek" for name in ("set", "model", "library")}
    assert result.other_endings == {".json": 1}
    assert listed(tmp_path, survey([tmp_path / "set"]).files) == ["set/clips/0.mp4", "set/mine.mp4"]


def test_exports_are_recognised_by_their_comment(tmp_path):
    mark = "Exported by kinoseek"
    out = tmp_path / "out"
    out.mkdir()
    text = PngImagePlugin.PngInfo()
    text.add_text("Comment", mark)
    Image.fromarray(photo("coffee")).save(out / "sheet.png", pnginfo=text)
    Image.fromarray(photo("coffee")).save(out / "sheet.jpg", comment=mark)
    for name in ("reel.mp4", "clip.mov", "clip.mkv"):
        encode(out / name, [photo("coffee")], *X264, "-metadata", f"comment={mark}")
    footage = [
        save_photo(tmp_path / "a.jpg", "coffee"),
        encode(tmp_path / "b.mp4", [photo("coffee")], *X264, "-metadata", f"title={mark}"),
    ]

    for path in [*out.iterdir(), *footage]:
        with open_media(path) as media:
            assert media.is_our_export == (path not in footage)
    assert find_media([tmp_path]) == footage
    assert find_media([tmp_path, out / "reel.mp4"]) == [*footage, out / "reel.mp4"]
    assert sorted(find_media([out])) == sorted(out.iterdir())
