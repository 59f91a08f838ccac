"""A new file is read once, a copy is never embedded, and two files that differ are never taken for one."""

import shutil

import psutil
import pytest
import xxhash
from footage import ffmpeg, save_photo

import kinoseek
from kinoseek.core.database import number_of
from kinoseek.pipeline import engine
from kinoseek.pipeline.workers.pool import POOL


@pytest.fixture
def decoded(monkeypatch):
    """The names of the files that reach a worker."""

    def noting(self, stage, clip, *args, **options):
        names.append(clip.path.name)
        return process(self, stage, clip, *args, **options)

    names, process = [], engine.LocalEngine.process
    monkeypatch.setattr(engine.LocalEngine, "process", noting)
    return names


def with_one_byte_changed(source, target, place):
    content = bytearray(source.read_bytes())
    content[int(len(content) * place)] ^= 1
    target.write_bytes(content)


def bytes_read_from_files():
    """By this process and its workers. What they send each other is read too, and was written first."""
    counters = [process.io_counters() for process in [psutil.Process(), *psutil.Process().children()]]
    return sum(own.read_chars - own.write_chars for own in counters)


@pytest.mark.skipif(not psutil.LINUX, reason="only Linux counts what is read from the page cache")
@pytest.mark.parametrize(("cores", "seconds"), [(1, 10), (1, 100), (2, 100)])
def test_a_new_video_is_read_once(cores, seconds, opened, tmp_path, monkeypatch):
    monkeypatch.setenv("KINOSEEK_CORES", str(cores))
    POOL.close()
    padded = ["-preset", "ultrafast", "-g", 10, "-x264-params", "nal-hrd=cbr", "-bufsize", "1M", "-b:v"]
    ffmpeg("-f", "lavfi", "-i", f"testsrc2=s=64x48:r=5:d={seconds}", *padded, 240e6 / seconds, tmp_path / "a.mp4")
    shutil.copy(tmp_path / "a.mp4", tmp_path / "b.mp4")
    with open(tmp_path / "b.mp4", "ab") as file:
        file.write(b"\0\0\0\x08free")
    opened.index(tmp_path / "a.mp4")  # the workers read their modules
    before = bytes_read_from_files()

    assert opened.index(tmp_path / "b.mp4").embedded == 1
    assert (bytes_read_from_files() - before) / (tmp_path / "b.mp4").stat().st_size == pytest.approx(1, abs=0.1)


def test_only_files_that_differ_are_decoded_and_their_ids_are_of_all_their_bytes(opened, tmp_path, decoded):
    folder = tmp_path / "in"
    first = save_photo(folder / "a.bmp", "coins")
    shutil.copy(first, folder / "a-copy.bmp")
    with_one_byte_changed(first, folder / "b.bmp", 0.5)  # which is sampled
    with_one_byte_changed(first, folder / "c.bmp", 0.6)  # which is not
    assert opened.index(folder) == kinoseek.IndexReport(embedded=3, reused=1)
    assert len(decoded) == 3

    decoded.clear()
    with_one_byte_changed(first, folder / "d.bmp", 0.61)
    shutil.copy(folder / "c.bmp", folder / "c-copy.bmp")
    (folder / "b.bmp").rename(folder / "b-moved.bmp")
    assert opened.index(folder) == kinoseek.IndexReport(embedded=1, reused=2, unchanged=3)

    assert decoded == ["d.bmp"]
    for file in opened.status():
        assert int(file.asset, 16) == number_of(xxhash.xxh3_128_hexdigest(file.path.read_bytes()))


def test_a_file_whose_asset_lies_nowhere_is_not_decoded_again(opened, tmp_path, decoded):
    photo = save_photo(tmp_path / "in" / "a.png", "coins")
    opened.index(photo.parent)
    [location] = opened.catalogue.locations.all()
    opened.catalogue.remove_location(location)

    assert opened.index(photo.parent).reused == 1
    assert decoded == ["a.png"]
