"""The filters of `curate`, its warnings, and the forms in which it writes clips."""

import json
import shutil
import subprocess
import tarfile

import cv2
import numpy as np
import pyarrow.parquet as pq
import pytest
from commands import SHARED, run
from footage import X264, encode, ffmpeg, number_on, numbered, pan, photo, save_photo
from PIL import Image

import kinoseek
from kinoseek.core.errors import UsageError
from kinoseek.data.curate import recipes
from kinoseek.models.naming import DEFAULT_MODEL

WORDS = "a cat in a room"


def rows(out, name="clips"):
    return pq.read_table(out / f"{name}.parquet").to_pylist()


def by_name(out, name="clips"):
    return {row["path"].rpartition("/")[2].partition(".")[0]: row for row in rows(out, name)}


def film(path, frames, *args, **options):
    """A video that each recipe can use: it has alt text, and a line of narration."""
    path.parent.mkdir(exist_ok=True)
    encode(path, [np.asarray(frame).astype(np.uint8) for frame in frames], *args, **options)
    path.with_suffix(".txt").write_text(WORDS)
    path.with_suffix(".srt").write_text(f"1\n00:00:00,000 --> 00:00:09,000\n{WORDS}\n")
    return path


def probe(path):
    command = ["ffprobe", "-v", "error", "-select_streams", "v", "-show_streams", "-of", "json", path]
    return json.loads(subprocess.check_output(command))["streams"][0]


@pytest.fixture
def curate(fake_model, tmp_path, monkeypatch):
    def caption(some, rules, work):
        for row in some:
            row.caption = WORDS

    def curate(paths, recipe="webvid", write=(), scorers=(), **settings):
        settings = {"score_model": str(fake_model), "least_words": 1, "keep_top": 1.0} | settings
        out = tmp_path / "out"
        shutil.rmtree(out, ignore_errors=True)
        curate.report = kinoseek.curate(paths, recipe=recipe, out=out, settings=settings, write=write, scorers=scorers)
        return out

    monkeypatch.setattr(recipes, "caption", caption)
    return curate


@pytest.fixture(scope="module")
def flawed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("flawed")
    sharp = pan("astronaut", 30)
    film(folder / "good.mp4", sharp)
    film(folder / "small.mp4", [frame[::2, ::2] for frame in sharp])
    film(folder / "slow.mp4", sharp[:12], rate=10)
    film(folder / "blurred.mp4", [cv2.GaussianBlur(frame, (0, 0), 5) for frame in sharp])
    film(folder / "dark.mp4", [frame / 8 for frame in sharp])
    film(folder / "barred.mp4", [np.pad(frame[24:-24], ((24, 24), (0, 0), (0, 0))) for frame in sharp])
    film(folder / "frozen.mp4", sharp[:1] * 30)
    film(folder / "loud.mp4", sharp, "-f", "lavfi", "-i", "sine=d=1.2", *X264)
    return folder


@pytest.mark.parametrize("recipe", ["internvid", "howto100m", "webvid"])
def test_each_filter_drops_its_own_flaw_with_any_recipe(recipe, flawed, curate):
    limits = {"least_height": 100, "least_fps": 20, "has_sound": False, "least_motion": 0.02, "least_seconds": 1}
    out = curate(flawed, recipe, most_blur=0.6, most_darkness=0.5, most_bars=0.1, **limits)

    dropped = by_name(out, "dropped")
    assert {name: row["reason"].partition(":")[0] for name, row in dropped.items()} == {
        "small": "size",
        "slow": "rate",
        "loud": "sound",
        "frozen": "motion",
        "blurred": "blur",
        "dark": "darkness",
        "barred": "bars",
    }
    [good] = rows(out)
    assert [good[name] for name in ("width", "height", "fps", "has_sound", "bars")] == [320, 192, 25, False, 0]
    assert good["brightness"] == pytest.approx(np.mean(pan("astronaut", 30) @ np.array([0.299, 0.587, 0.114])), abs=3)
    assert dropped["barred"]["bars"] == pytest.approx(48 / 192, abs=0.01)


def test_a_watermark_is_told_from_text_that_moves_and_from_none(curate, tmp_path):
    def lettered(left):
        frames = [np.ascontiguousarray(frame, np.uint8) for frame in pan("coffee", 30)]
        style = cv2.FONT_HERSHEY_SIMPLEX, 0.8, (255, 255, 255), 2
        return [cv2.putText(frame, "STOCK", (left(n), 175), *style) for n, frame in enumerate(frames)]

    film(tmp_path / "raw" / "clean.mp4", pan("coffee", 30))
    film(tmp_path / "raw" / "marked.mp4", lettered(lambda n: 200))
    film(tmp_path / "raw" / "ticker.mp4", lettered(lambda n: 7 * n))

    assert list(by_name(curate(tmp_path / "raw", most_watermark=0))) == ["clean", "ticker"]
    out = curate(tmp_path / "raw", most_text_area=0.01)
    assert [row["text_area"] for row in rows(out)] == [0]
    assert all(0.02 < row["text_area"] < 0.08 for row in rows(out, "dropped"))


@pytest.fixture
def photos(tmp_path):
    for name, caption in {"chelsea": "cat", "coffee": "rocket", "rocket": "rocket"}.items():
        save_photo(tmp_path / "raw" / f"{name}.png", name).with_suffix(".txt").write_text(caption)
    return tmp_path / "raw"


def test_a_similarity_threshold_is_absolute_and_the_vectors_are_the_models(photos, curate):
    out = curate(photos, least_similarity=0.5, write=["vectors"])

    assert by_name(out, "dropped")["coffee"]["reason"] == "similarity: under 0.5"
    vectors = np.array([row["vector"] for row in rows(out)])
    np.testing.assert_allclose(vectors[:, :2], np.eye(2), atol=0.05)  # the fake model gives each photo an axis
    np.testing.assert_allclose(np.linalg.norm(vectors, axis=1), 1, atol=1e-5)


def test_a_users_function_gives_a_column_that_filters_and_ranks(photos, curate, tmp_path):
    (tmp_path / "two.csv").write_text("path,caption\nraw/coffee.png,a cup\nraw/coffee.png,a cup of it\n")
    sources = [photos, tmp_path / "two.csv"]

    def red(frames):
        return frames[..., 0].mean()

    scorers = {"red": red, "letters": lambda frames, row: len(row["caption"])}
    out = curate(sources, scorers=scorers, least_red=100.0, rank_by="letters", keep_top=0.6)

    [long, longer] = rows(out)
    assert (long["letters"], longer["letters"], long["red"]) == (6, 11, pytest.approx(photo("coffee")[..., 0].mean()))
    assert by_name(out, "dropped")["rocket"]["reason"] == "red: under 100"
    with pytest.raises(UsageError, match=r"scorer `red` failed on .*\.png: ZeroDivisionError"):
        curate(photos, scorers={"red": lambda frames: 1 / 0})


def test_the_command_takes_a_scorer_from_a_file_and_notices_an_edit(photos, fake_model, tmp_path):
    arguments = ["curate", photos, "--recipe", "webvid", "--out", tmp_path / "out", "--set", "least_words=1"]
    arguments += ["--set", f"score_model={fake_model}", "--scorer", f"{tmp_path / 'mine.py'}:wide"]
    for factor in (1, 2):
        (tmp_path / "mine.py").write_text(f"FACTOR = {factor}\ndef wide(frames):\n    return FACTOR * frames.shape[2]")

        assert run(*arguments).status == 0
        assert {row["wide"] for row in rows(tmp_path / "out")} == {factor * photo("coffee").shape[1]}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"write": ["shard"]}, "Did you mean `shards`"),
        ({"write": "parquet"}, "not 'parquet'. The Parquet tables .* always written"),
        ({"clip_side": 100}, "only with --write clips or shards"),
        ({"least_fps": 30, "most_fps": 20}, "`least_fps` .* is above `most_fps`"),
        ({"rank_by": "faces"}, "takes similarity, clip_score, aesthetic, and not 'faces'"),
        ({"scorers": [lambda frames: 1]}, "Give the scorer a name"),
        ({"scorers": {"blur": len}}, "column `blur` already"),
        ({"scorers": ["nowhere.py:faces"]}, "FileNotFoundError"),
    ],
)
def test_a_wrong_option_says_what_to_change(options, message, curate, tmp_path):
    with pytest.raises(UsageError, match=message):
        curate(tmp_path / "raw", **options)


def test_copies_are_duplicates_but_other_moments_and_views_of_the_scene_are_not(curate, tmp_path):
    def scene(path_of_ball, view=lambda frame: frame):
        frames = [np.array(photo("astronaut")) for _ in range(50)]
        return [view(cv2.circle(frame, path_of_ball(n), 25, (255, 255, 0), -1)) for n, frame in enumerate(frames)]

    def from_the_side(frame):
        height, width = frame.shape[:2]
        corners = np.float32([[0, 0], [width, 0], [width, height], [0, height]])
        seen = corners + np.float32([[0, 0], [0, 50], [0, -50], [0, 0]])
        return cv2.warpPerspective(frame, cv2.getPerspectiveTransform(seen, corners), (width, height))

    raw = tmp_path / "raw"
    original = film(raw / "a.mp4", scene(lambda n: (60 + 4 * n, 70)))
    film(raw / "another_take.mp4", scene(lambda n: (160, 150 - 2 * n)))
    film(raw / "another_view.mp4", scene(lambda n: (60 + 4 * n, 70), from_the_side))
    copies = {
        "coarse": ["-vf", "scale=160:-2", "-crf", 35],
        "cropped": ["-vf", "crop=iw*0.8:ih*0.8"],
        "cut": ["-ss", 0.7],
    }
    for name, change in copies.items():
        ffmpeg("-i", original, *change, raw / f"{name}.mp4")
        (raw / f"{name}.txt").write_text(WORDS)

    out = curate(raw, drop_duplicates=True, score_model=DEFAULT_MODEL)

    assert list(by_name(out)) == ["a", "another_take", "another_view"]
    assert {row["duplicate_of"] for row in rows(out, "dropped")} == {f"{original} (0-2 s)"}


@pytest.mark.shared
def test_no_camera_angle_of_a_match_is_a_duplicate_and_every_second_has_a_row(tmp_path, monkeypatch):
    monkeypatch.setattr(recipes, "caption", lambda some, rules, work: [setattr(row, "caption", WORDS) for row in some])
    video = SHARED / "data" / "cuts" / "soccer.mp4"

    kinoseek.curate(video, recipe="internvid", out=tmp_path / "out", keep_top=1.0, settings={"drop_duplicates": True})

    both = sorted(rows(tmp_path / "out") + rows(tmp_path / "out", "dropped"), key=lambda row: row["start"])
    assert not any(row["duplicate_of"] for row in both)
    assert [row["start"] for row in both] == pytest.approx([0, *(row["end"] for row in both[:-1])], abs=1e-3)
    assert both[-1]["end"] == pytest.approx(float(probe(video)["duration"]), abs=1e-3)


def test_the_seconds_of_a_dissolve_have_a_row(curate, tmp_path):
    first, second = pan("chelsea", 65), pan("rocket", 65)
    mixed = [(1 - n / 16) * a + n / 16 * b for n, (a, b) in enumerate(zip(first[50:], second, strict=False), 1)]

    out = curate(film(tmp_path / "raw" / "a.mp4", first[:50] + mixed + second[15:]), "internvid")

    [before, after], [between] = rows(out), rows(out, "dropped")
    assert (before["start"], before["end"], between["end"], after["end"]) == (0, between["start"], after["start"], 4.6)
    assert between["reason"].startswith("transition") and between["start"] < 2.3 < between["end"]


def test_lines_over_one_still_picture_are_warned_of_and_all_count_as_still(curate, tmp_path):
    # So few bits that the picture flickers at each keyframe.
    video = film(tmp_path / "raw" / "a.mp4", [photo("coffee")] * 200, "-crf", 30, "-g", 50, "-pix_fmt", "yuv420p")
    spans = [(f"{n},000", f"{n},{900 if n % 3 else 300}") for n in range(8)]
    video.with_suffix(".srt").write_text("".join(f"1\n00:00:0{a} --> 00:00:0{b}\ncup {a}\n\n" for a, b in spans))

    out = curate(video, "howto100m")

    stills, repeats, validation = curate.report.warnings
    assert "8 of the 8 clips are still" in stills and "7 of the 8 clips repeat" in repeats
    assert "no validation rows" in validation
    assert all(stills[:30] in (out / name).read_text() for name in ("report.html", "README.md", "dataset.json"))
    assert rows(curate(video, "howto100m", least_motion=0.02)) == []


def test_a_varied_set_with_validation_rows_gets_no_warning(curate, tmp_path):
    for name in ("chelsea", "rocket"):
        film(tmp_path / "raw" / f"{name}.mp4", pan(name, 30))

    curate(tmp_path / "raw", val_share=0.5)

    assert curate.report.warnings == []


def test_shards_take_a_size_a_picture_size_and_a_rate(curate, tmp_path):
    for name in ("chelsea", "coffee", "rocket"):
        film(tmp_path / "raw" / f"{name}.mp4", [numbered(f.astype(np.uint8), n) for n, f in enumerate(pan(name, 50))])

    out = curate(tmp_path / "raw", write="shards", shard_clips=2, clip_side=96, clip_fps=5)

    assert [row["file"].split("/")[1] for row in rows(out)] == [*["train-00000.tar"] * 2, "train-00001.tar"]
    with tarfile.open(out / "shards" / "train-00001.tar") as tar:
        (tmp_path / "clip.mp4").write_bytes(tar.extractfile("000000002.mp4").read())
    stream = probe(tmp_path / "clip.mp4")
    assert (stream["width"], stream["height"], stream["avg_frame_rate"]) == (160, 96, "5/1")
    pixels = np.frombuffer(ffmpeg("-i", tmp_path / "clip.mp4", "-f", "rawvideo", "-pix_fmt", "rgb24", "-"), np.uint8)
    assert [number_on(frame) for frame in pixels.reshape(-1, 96, 160, 3)] == list(range(0, 50, 5))
    limit = (out / "shards" / "train-00000.tar").stat().st_size - 1
    out = curate(tmp_path / "raw", write="shards", shard_megabytes=limit / 1e6, clip_side=96, clip_fps=5)
    assert len(list(out.glob("shards/*"))) > 1 and max(tar.stat().st_size for tar in out.glob("shards/*")) <= limit


def test_a_large_photo_is_shrunk_too(photos, curate):
    out = curate(photos, write=["clips"], clip_side=48)

    assert {min(Image.open(out / row["file"]).size) for row in rows(out)} == {48}


@pytest.mark.parametrize("form", ["clips", "shards"])
def test_a_dataset_with_its_own_clips_is_read_from_them_after_a_move(form, curate, tmp_path):
    film(tmp_path / "raw" / "a.mp4", pan("chelsea", 40) + pan("rocket", 30))
    moved = curate(tmp_path / "raw", "internvid", write=[form]).rename(tmp_path / "moved")
    shutil.rmtree(tmp_path / "raw")

    data = kinoseek.read_dataset(moved)

    assert [(clip.path, clip.start) for clip in data.clips] == [(moved / row["file"], 0) for row in rows(moved)]
    assert len(data.clips) == 2 and len(set(data.column("source"))) == 1
    assert kinoseek.train(moved, recipe="viclip", size="tiny", steps=1, out=tmp_path / "model").clips == 2
