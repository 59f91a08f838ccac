"""The player in real browsers, with videos that show their own frame number."""

import shutil

import numpy as np
import opentimelineio as otio
import pytest
import urllib3
from browsers import eventually
from commands import serving
from footage import SIZE, X264, encode, ffmpeg, film, number_on
from timecode import Timecode

import kinoseek

in_both_browsers = pytest.mark.parametrize("browser", ["chromium", "firefox"], indirect=True)

TONE = ["-f", "lavfi", "-i", "sine=440:r=48000", "-shortest"]
UNEVEN = ["-vf", "setpts='round((N+floor(N/3)+40*gt(N,60))/50/TB)'", "-fps_mode", "passthrough"]
X265 = ["-c:v", "libx265", "-preset", "ultrafast", "-x265-params", "log-level=0"]
# By name: the rate, and ffmpeg's options.
FILMS = {
    "plain.mp4": (25, [*TONE, *X264, "-c:a", "aac"]),
    "uneven.mp4": (50, [*UNEVEN, *X264]),
    "prores.mov": ("60000/1001", [*TONE, "-c:v", "prores", "-c:a", "pcm_s16le", "-timecode", "00:59:59;00"]),
    "camcorder.mts": ("30000/1001", [*TONE, *X264, "-flags", "+ildct", "-c:a", "ac3", "-f", "mpegts"]),
    "hevc.mkv": ("24000/1001", X265),
}
SUBTITLES = (
    "1\n00:00:01,000 --> 00:00:02,000\nthe cat sits\n\n2\n00:00:04,000 --> 00:00:05,200\n<b>ready</b> for launch\n"
)


@pytest.fixture(scope="module")
def site(tmp_path_factory, fake_model):
    folder = tmp_path_factory.mktemp("player") / "films"
    folder.mkdir()
    for name, (rate, options) in FILMS.items():
        encode(folder / name, film(), *options, rate=rate)
    (folder / "plain.srt").write_text(SUBTITLES)
    ffmpeg("-ss", 0.5, "-i", folder / "plain.mp4", "-c", "copy", folder / "trimmed.mp4")
    encode(folder / "long.mkv", film()[:100], *X264, rate="1/24")
    ffmpeg("-f", "lavfi", "-i", "sine=440:d=3", folder / "tone.wav")
    library = folder.with_name("library")
    kinoseek.index(folder, library=library, model=fake_model)
    with serving("--library", library) as address:
        yield Site(address, folder, library)


class Site:
    def __init__(self, address, folder, library):
        self.address = address
        self.folder = folder
        self.ids = {file.path.name: file.asset for file in kinoseek.status(library=library)}

    def play(self, tab, name, start, end):
        tab.open(f"{self.address}/?play={self.ids[name]}@{start}-{end}")
        tab.box("#strip")

    def park(self, tab, name, start, end):
        self.play(tab, name, start, end)
        tab.press("Shift+I")

    def new_project(self, tab, name):
        made = urllib3.request("POST", f"{self.address}/api/projects", json={"name": name}).json()
        tab.open(f"{self.address}/icon.svg")
        tab.run(f"localStorage.setItem('project', '{made['id']}')")
        return made["id"]

    def export(self, project, format):
        made = urllib3.request("POST", f"{self.address}/api/exports", json={"project": project, "format": format})
        return urllib3.request("GET", self.address + made.json()["url"]).data


def number_on_screen(tab):
    box = tab.box("#video")
    scale = min(box["width"] / SIZE[0], box["height"] / SIZE[1])
    size = {"width": SIZE[0] * scale, "height": SIZE[1] * scale}
    corner = {"x": box["x"] + (box["width"] - size["width"]) / 2, "y": box["y"] + (box["height"] - size["height"]) / 2}
    return number_on(tab.pixels(corner | size))


def shows_frame(tab, number, burnt_in=None):
    tab.sees("#frame-number", [f"frame {number}"])
    eventually(lambda: tab.each("#screen", "element.ariaBusy"), ["false"])
    eventually(lambda: number_on_screen(tab), number if burnt_in is None else burnt_in)


def frame_number(tab):
    return int(tab.sees("#frame-number", "frame")[0].split()[1])


def numbers_in(movie):
    pixels = ffmpeg("-i", movie, "-fps_mode", "passthrough", "-pix_fmt", "rgb24", "-f", "rawvideo", "-")
    return [number_on(frame) for frame in np.frombuffer(pixels, np.uint8).reshape(-1, SIZE[1], SIZE[0], 3)]


@in_both_browsers
@pytest.mark.parametrize("name", [*FILMS, "trimmed.mp4"])
def test_the_frames_on_screen_at_in_and_out_are_the_first_and_last_exported(tab, site, name, tmp_path):
    hidden = numbers_in(site.folder / name)[0]
    project = site.new_project(tab, str(tmp_path))
    site.park(tab, name, 1.5, 2.7)
    first = frame_number(tab) + 2
    tab.press(".", ".", ".", ",", "i")
    shows_frame(tab, first, first + hidden)
    tab.press(*["ArrowRight"] * 7, "o")
    shows_frame(tab, first + 7, first + 7 + hidden)
    tab.press("s")
    tab.sees("#toast", "Added 1 select")

    (tmp_path / "clip.mp4").write_bytes(site.export(project, "clips"))
    assert numbers_in(tmp_path / "clip.mp4") == list(range(first + hidden, first + 8 + hidden))


@in_both_browsers
@pytest.mark.parametrize("name", ["plain.mp4", "prores.mov"])
def test_playing_stops_on_the_out_frame_and_goes_on_to_the_last(tab, site, name):
    rate, start = {"plain.mp4": (25, 6.4), "prores.mov": (60000 / 1001, 2.002)}[name]
    site.play(tab, name, start, start + 20 / rate)
    shows_frame(tab, round(start * rate) + 19)
    tab.press("Space")
    shows_frame(tab, len(numbers_in(site.folder / name)) - 1)
    tab.press("Home")
    shows_frame(tab, 0)


@in_both_browsers
def test_spans_that_are_made_apart_leave_no_gap_to_pause_at(tab, site):
    site.park(tab, "camcorder.mts", 3, 4)
    frame_number(tab)
    tab.press("Home", "l")
    held = "[element.buffered.length, element.buffered.length && element.buffered.end(0) > 6.6]"
    eventually(lambda: tab.each("#video", held), [[1, True]])


def test_source_timecode_is_shown_typed_and_exported(tab, site, tmp_path):
    project = site.new_project(tab, "timecode")
    site.park(tab, "prores.mov", 0.99, 2)
    for number in (59, 60, 61):
        shows_frame(tab, number)
        assert tab.texts("#timecode") == [str(Timecode("59.94", "00:59:59;00") + number)]
        tab.press(".")
    tab.fill("#in-field", "01:00:00;10")
    tab.press("Enter")
    shows_frame(tab, 70)
    tab.press("s")
    tab.sees("#toast", "Added")

    [clip] = otio.adapters.read_from_string(site.export(project, "otio").decode(), "otio_json").video_tracks()[0]
    assert clip.source_range.start_time.to_timecode() == "01:00:00;10"


def test_j_and_l_shuttle_and_k_stops(tab, site):
    site.park(tab, "hevc.mkv", 5, 6)
    start = frame_number(tab)
    tab.press("j", "j")
    tab.sees("#frame-number", "-2")
    eventually(lambda: number_on_screen(tab), lambda number: number < start - 5)
    tab.press("k")
    shows_frame(tab, stopped := frame_number(tab))
    tab.press("k+l")
    shows_frame(tab, stopped + 1)


def test_an_edge_stops_at_the_other_snaps_to_a_cut_and_takes_the_picture_along(tab, site):
    site.park(tab, "plain.mp4", 1, 4)
    strip = tab.box("#strip")
    pixels_a_frame = strip["width"] / 200
    x, y = tab.middle("#handle-start")
    tab.drag((x, y), (x + 150 * pixels_a_frame, y), (x + 10.5 * pixels_a_frame, y))
    shows_frame(tab, 35)
    assert tab.texts("#in-field, #out-field") == ["00:00:01:10", "00:00:03:24"]

    tab.box("#snap")
    x, y = tab.middle("#handle-end")
    tab.drag((x, y), (x - 28.7 * pixels_a_frame, y))
    shows_frame(tab, 69)  # the last of the first shot
    tab.press("Shift+I", "o")
    tab.sees("#in-field, #out-field", ["00:00:01:10"] * 2)
    tab.press("ArrowDown", "x")
    tab.sees("#in-field, #out-field", ["00:00:02:20", "00:00:05:09"])


def test_a_hit_in_a_long_file_is_wide_enough_to_trim(tab, site):
    site.park(tab, "long.mkv", 1200, 1248)
    shows_frame(tab, 50)
    assert tab.box("#strip .span")["width"] > tab.box("#strip")["width"] / 3
    tab.press("Shift+Z")
    tab.sees("#view-end", ["40:00"])


def test_the_transcript_goes_to_a_word_and_marked_text_becomes_the_span(tab, site):
    site.park(tab, "plain.mp4", 0, 1)
    tab.click("#transcript .word", "ready")
    shows_frame(tab, 100)
    first, last = tab.box("#transcript .word", "the"), tab.box("#transcript .word", "launch")
    tab.drag((first["x"] + 1, first["y"] + 8), (last["right"] - 1, last["y"] + 8))
    tab.sees("#in-field, #out-field", ["00:00:01:00", "00:00:05:04"])


def test_a_span_that_failed_is_tried_again(tab, site):
    failures = []
    tab.page.route("**/stream?*", lambda route: failures.append(route.abort()), times=2)
    site.play(tab, "hevc.mkv", 1.001, 1.5)
    shows_frame(tab, 35)
    assert len(failures) == 2


def test_sound_plays_and_an_offline_file_says_so(tab, site, tmp_path):
    site.play(tab, "tone.wav", 1, 1.4)
    tab.sees("#timecode", ["00:00:01:09"])
    tab.sees("#play", ["Play"])
    shutil.move(site.folder / "hevc.mkv", tmp_path)
    try:
        site.play(tab, "hevc.mkv", 1, 2)
        tab.sees("#screen-note", "offline")
    finally:
        shutil.move(tmp_path / "hevc.mkv", site.folder)
