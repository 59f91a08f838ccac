"""A long video gives the same tracks on any number of workers, and loses nothing at a seam."""

import itertools
import json

import numpy as np
import pysubs2
import pytest
from footage import ffmpeg, photo, slideshow
from stages import MemoryStore, PartsStage

import kinoseek
from kinoseek.core.errors import HarmfulFileError
from kinoseek.core.types import Clip
from kinoseek.media.facts import Facts
from kinoseek.media.identity import fingerprint
from kinoseek.media.opening import open_media
from kinoseek.pipeline.extractor import ExtractStage, tracks_in
from kinoseek.pipeline.lookalikes import Lookalikes
from kinoseek.pipeline.runner import run
from kinoseek.signals.cuts.extractor import CutsExtractor
from kinoseek.signals.cuts.track import read_cuts
from kinoseek.signals.picture.records import record_type, vectors_of
from kinoseek.signals.speech.subtitles import SubtitleExtractor
from kinoseek.signals.tone.extractor import ToneExtractor

RATE = 10
SIZE = (128, 80)
AXES = ["chelsea", "rocket", "coffee", "astronaut", "brick", "coins", "grass"]  # of the fake model
KEYFRAME_EVERY_2_S = [
    "-c:v",
    "libx264",
    "-preset",
    "veryfast",
    "-g",
    2 * RATE,
    "-sc_threshold",
    0,
    "-pix_fmt",
    "yuv420p",
]
# The seams fall at 46, 92 and 138 s. One shot lies across the first, a cut on the second, and one just after the third.
SHOTS = [("chelsea", 44.8), ("rocket", 2.5), ("coffee", 44.7), ("astronaut", 46.3), ("coins", 2.5), ("brick", 44.2)]


@pytest.fixture(scope="module")
def long_video(tmp_path_factory):
    shots = [(photo(name, SIZE), seconds) for name, seconds in SHOTS]
    return slideshow(tmp_path_factory.mktemp("long") / "long.mp4", shots, *KEYFRAME_EVERY_2_S, rate=RATE)


def tracks_on(cores, video, model, folder, monkeypatch):
    monkeypatch.setenv("KINOSEEK_CORES", str(cores))
    with kinoseek.Library(folder / f"{cores}-cores", model=model) as library:
        assert library.index(video).embedded == 1
        [asset] = library.catalogue.assets.all()
        tracks = {kind: library.catalogue.tracks.get(asset.id, kind) for kind in library.catalogue.tracks.kinds()}
        return asset, tracks, np.frombuffer(tracks["picture"].data, record_type(library.encoder.spec.dim))


def outcome_of(stage, path):
    done = []
    run(stage, [Clip(path)], MemoryStore(), lambda outcome, stamp: done.append(outcome), lookalikes=Lookalikes())
    return done[0]


def test_a_video_of_one_frame_a_second_is_read_whole(long_video, tmp_path):
    ffmpeg("-i", long_video, "-r", 1, "-g", 2, tmp_path / "slow.mp4")

    with open_media(tmp_path / "slow.mp4") as media:
        assert media.sections(3) == []


@pytest.mark.parametrize(
    ("ending", "options"), [("mp4", []), ("mkv", []), ("ts", []), ("mov", ["-movflags", "frag_keyframe+delay_moov"])]
)
def test_shots_and_cuts_are_found_across_seams_and_alike_on_any_number_of_cores(
    ending, options, long_video, fake_model, tmp_path, monkeypatch
):
    video = tmp_path / f"long.{ending}"
    ffmpeg("-i", long_video, "-c", "copy", *options, video)
    with open_media(video) as media:
        assert [media.keyframe_before(section.start) for section in media.sections(3)] == [0, 46, 92, 138]

    asset, tracks, records = tracks_on(1, video, fake_model, tmp_path, monkeypatch)
    shared_asset, shared_tracks, _ = tracks_on(3, video, fake_model, tmp_path, monkeypatch)

    assert (shared_asset, shared_tracks) == (asset, tracks)
    assert asset.fingerprint == fingerprint(video)
    assert asset.info.duration == Facts.from_json(tracks["facts"].data).end == 185
    seen = [AXES[axis] for axis, _ in itertools.groupby(vectors_of(records)[:, : len(AXES)].argmax(1))]
    assert seen == [name for name, _ in SHOTS]
    assert [*records["start"], 185] == [0, *records["end"]]
    assert read_cuts(tracks["cuts"].data)[:, 0] == pytest.approx(np.cumsum([seconds for _, seconds in SHOTS])[:-1])


def test_no_seam_stretches_the_time_between_two_embedded_frames(fake_model, tmp_path, monkeypatch):
    video = tmp_path / "drift.mp4"
    drift = f"testsrc2=s=128x80:r={RATE}:d=185,scroll=h=0.01"  # no frame repeats a recent one
    ffmpeg("-f", "lavfi", "-i", drift, "-preset", "veryfast", "-g", 37, video)

    _, _, records = tracks_on(2, video, fake_model, tmp_path, monkeypatch)

    assert np.diff([0, *records["time"], 185]).max() <= 2.5 + 1e-6


def test_a_matroska_file_whose_picture_starts_late_has_sections(long_video, tmp_path):
    sound = ["-f", "lavfi", "-i", "sine=d=1", "-c:a", "mp2"]
    ffmpeg("-itsoffset", 0.5, "-i", long_video, *sound, "-c:v", "copy", tmp_path / "late.mkv")

    with open_media(tmp_path / "late.mkv") as media:
        assert len(media.sections(3)) == 4


@pytest.mark.parametrize(("first_seconds", "second_from"), [(60, 0), (20, 0), (150, 10), (100, 400)])
def test_a_broadcast_stream_whose_clock_jumps_loses_nothing(first_seconds, second_from, long_video, tmp_path):
    first = ffmpeg("-i", long_video, "-t", first_seconds, "-c", "copy", "-f", "mpegts", "-")
    second = ffmpeg("-i", long_video, "-c", "copy", "-output_ts_offset", second_from, "-f", "mpegts", "-")
    (tmp_path / "joined.ts").write_bytes(first + second)
    with open_media(tmp_path / "joined.ts") as media:
        assert media.sections(3)

    with ExtractStage([CutsExtractor(2.47)]) as stage:
        result = outcome_of(stage, tmp_path / "joined.ts").result

    assert result.info.duration == pytest.approx(first_seconds + 185, abs=0.5)
    last_cuts = first_seconds + np.cumsum([seconds for _, seconds in SHOTS])[:-1]
    assert read_cuts(tracks_in(result.data)[0].data)[-5:, 0] == pytest.approx(last_cuts, abs=0.5)


def test_workers_share_the_sections_of_one_file(long_video, monkeypatch):
    monkeypatch.setenv("KINOSEEK_CORES", "2")

    parts = PartsStage.parts_in(outcome_of(PartsStage(), long_video))

    assert [start for start, _ in parts] == [0, 46, 92, 138]
    assert len({process for _, process in parts}) == 2


@pytest.mark.parametrize("cores", [1, 2])
def test_a_section_that_cannot_be_decoded_has_the_file_read_whole(cores, long_video, monkeypatch):
    monkeypatch.setenv("KINOSEEK_CORES", str(cores))

    outcome = outcome_of(PartsStage({92: "damaged"}), long_video)

    assert len(PartsStage.parts_in(outcome)) == 1
    assert outcome.fingerprint == fingerprint(long_video)


def test_a_section_that_crashes_the_decoder_fails_its_file_alone(long_video, monkeypatch):
    monkeypatch.setenv("KINOSEEK_CORES", "2")

    outcome = outcome_of(PartsStage({92: "segfault"}), long_video)

    assert isinstance(outcome.error, HarmfulFileError)
    assert outcome.fingerprint == fingerprint(long_video)


def test_a_long_video_that_is_cut_short_is_indexed_as_far_as_it_goes(long_video, fake_model, tmp_path, monkeypatch):
    video = tmp_path / "half.mp4"
    ffmpeg("-i", long_video, "-c", "copy", "-movflags", "faststart", video)
    video.write_bytes(video.read_bytes()[: video.stat().st_size * 2 // 3])
    times = ffmpeg("-i", video, "-f", "framecrc", "-").decode().splitlines()

    asset, _, records = tracks_on(2, video, fake_model, tmp_path, monkeypatch)

    assert "cut short" in asset.info.damage
    assert records["end"][-1] == pytest.approx(sum(not line.startswith("#") for line in times) / RATE, abs=0.5)


@pytest.mark.parametrize(("ending", "codec"), [("mp4", "mov_text"), ("mkv", "srt")])
def test_subtitles_inside_a_long_video_are_all_found_once(ending, codec, long_video, fake_model, tmp_path, monkeypatch):
    starts = [0.5, 44.0, 45.9, 47.2, 92.0, 137.9, 139.0, 183.0]
    lines = [
        pysubs2.SSAEvent(round(1000 * start), round(1000 * start) + 1000, text=f"line {start}") for start in starts
    ]
    subtitles = pysubs2.SSAFile()
    subtitles.extend(lines)
    subtitles.save(tmp_path / "lines.srt")
    video = tmp_path / f"subtitled.{ending}"
    ffmpeg("-i", long_video, "-i", tmp_path / "lines.srt", "-c", "copy", "-c:s", codec, video)
    monkeypatch.setenv("KINOSEEK_CORES", "2")

    with ExtractStage([ToneExtractor(2.5), SubtitleExtractor()]) as stage:
        _, track = tracks_in(outcome_of(stage, video).result.data)

    assert [cue[:3] for cue in json.loads(track.data)] == [[start, start + 1, f"line {start}"] for start in starts]
