import collections
import contextlib
import errno
import http.server
import io
import json
import os
import re
import shutil
import subprocess
import sys
import threading
from base64 import b64decode

import numpy as np
import pyarrow.parquet as pq
import pytest
import torch
import webdataset
from commands import run
from footage import encode, ffmpeg, number_on, numbered, pan, photo, save_photo
from PIL import Image
from servers import s3_server
from systems import ODD_LETTER
from tiny_models import save_image_text_model

import kinoseek
from kinoseek.captioning.wording import without_opening
from kinoseek.core import atomic
from kinoseek.core.errors import DatasetError, ModelError, UsageError
from kinoseek.core.types import unit
from kinoseek.data.curate import text, work
from kinoseek.media.opening import open_media
from kinoseek.models.conversation import Message
from kinoseek.models.endpoint import Endpoint, RefusalError
from kinoseek.pipeline.stage import Outcome

SUBJECTS = {
    "chelsea": "a cat",
    "rocket": "a rocket",
    "coffee": '=1+1 <img src="x"> a giraffe',
    "astronaut": "an astronaut",
}


class Captioner(http.server.BaseHTTPRequestHandler):
    """Answers with the next of `server.statuses`, else with whatever `server.reply` makes of the request."""

    def do_POST(self):
        server, request = self.server, json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        server.keys.append(self.headers["Authorization"])
        status, body = server.reply(request)
        self.send_response(server.statuses.pop(0) if server.statuses else status)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *arguments):
        pass


def picture_in(request):
    url = request["messages"][0]["content"][0]["image_url"]["url"]
    return np.asarray(Image.open(io.BytesIO(b64decode(url.split(",")[1]))))


def completion(content, finish_reason="stop"):
    return 200, {"choices": [{"message": {"content": content}, "finish_reason": finish_reason}]}


def by_colour(request):
    """Knows the test's photos by their colour, and is wrong about the coffee."""
    colour = picture_in(request).mean((0, 1))
    name = min(SUBJECTS, key=lambda name: np.abs(pan(name, 1)[0].mean((0, 1)) - colour).sum())
    return completion(f"The image shows {SUBJECTS[name]}")


def ask(endpoint, text):
    return endpoint.reply([Message("user", [text])], 100)


def refusal(message):
    return 400, {"error": {"message": message}}


@pytest.fixture
def server():
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Captioner) as started:
        started.keys, started.statuses, started.reply = [], [], by_colour
        started.settings = {
            "endpoint": f"http://127.0.0.1:{started.server_port}/v1",
            "caption_model": "m",
            "caption_frames": 1,
        }
        threading.Thread(target=started.serve_forever).start()
        yield started
        started.shutdown()


@pytest.fixture(scope="module")
def raw(tmp_path_factory):
    folder = tmp_path_factory.mktemp("raw")
    shots = {"one.mp4": pan("chelsea", 50) + pan("brick", 10) + pan("rocket", 50) + pan("coins", 40, speed=0)}
    for name, frames in (shots | {f"caf{ODD_LETTER}.mp4": pan("coffee", 50) + pan("astronaut", 50)}).items():
        encode(folder / name, [frame.astype(np.uint8) for frame in frames])
    (folder / "one.srt").write_text(
        "1\n00:00:00,200 --> 00:00:01,500\nhere is the cat\n\n2\n00:00:02,500 --> 00:00:04,000\nand now a rocket\n"
    )
    (folder / "broken.mp4").write_text("<html>")
    return folder


def rows(out, name="clips"):
    return pq.read_table(out / f"{name}.parquet").to_pylist()


def reasons(out):
    return collections.Counter(row["reason"].partition(":")[0] for row in rows(out, "dropped"))


def test_internvid_with_local_models_gives_a_dataset_that_trains(raw, tmp_path):
    done = run(
        "curate", raw, "--recipe", "internvid", "--out", tmp_path / "out", "--keep-top", 1, "--set", "caption_frames=1"
    )
    kept = rows(tmp_path / "out")

    assert (done.status, done.errors.splitlines()[-1].endswith("1 unreadable")) == (0, True)
    assert [(row["start"], row["end"]) for row in kept] == [(0, 2), (2, 4), (0, 2), (2.4, 4.4)]
    assert list(kept[2])[:4] == ["path", "start", "end", "caption"]
    assert "cat" in kept[2]["caption"] and "image" not in kept[2]["caption"]
    assert (kept[2]["narration"], "SmolVLM" in kept[2]["caption_origin"]) == ("here is the cat", True)
    assert reasons(tmp_path / "out") == {"unreadable": 1, "length": 1, "motion": 1}
    assert kinoseek.train(tmp_path / "out", recipe="viclip", size="tiny", steps=1, out=tmp_path / "model").clips == 4


def test_by_default_the_caption_is_a_sentence_that_scores_no_lower_than_the_middle_frames(tmp_path):
    wide = np.hstack([photo("chelsea"), photo("coffee")])
    encode(tmp_path / "take.mp4", [wide[:, left : left + 320] for left in np.linspace(0, 320, 150).astype(int)])

    kinoseek.curate(tmp_path / "take.mp4", recipe="internvid", out=tmp_path / "out")

    [row] = rows(tmp_path / "out")
    assert "cat" in row["caption_frames"][0] and row["caption_middle"] == row["caption_frames"][-1]
    assert len(row["caption"].split()) >= 5 and re.search("cat|coffee", row["caption"])
    (tmp_path / "middle.csv").write_text(f'path,caption\ntake.mp4,"{row["caption_middle"]}"\n')
    kinoseek.curate(tmp_path / "middle.csv", recipe="webvid", out=tmp_path / "middle")
    assert row["similarity"] >= rows(tmp_path / "middle")[0]["similarity"] - 0.002


def test_the_five_frames_are_evenly_spaced_and_merged_in_order(server, tmp_path):
    def reply(request):
        content = request["messages"][0]["content"]
        if isinstance(content, str):
            merged.extend(re.findall(r"\d+", content))
            return completion("The video shows a tabby cat")
        return completion(f"number {number_on(picture_in(request))}")

    merged = []
    frames = [numbered(frame.astype(np.uint8), n) for n, frame in enumerate(pan("chelsea", 150))]
    encode(tmp_path / "take.mp4", frames)
    server.reply = reply
    del server.settings["caption_frames"]

    kinoseek.curate(tmp_path / "take.mp4", recipe="internvid", out=tmp_path / "out", settings=server.settings)

    [row] = rows(tmp_path / "out")
    assert (row["caption"], row["caption_middle"]) == ("A tabby cat", "Number 74")
    assert (merged, row["caption_origin"]) == (["14", "44", "74", "104", "134"], "frames by m, merged by m")


@pytest.fixture
def finished(tmp_path):
    """A dataset of three photos, and a way to curate over it."""
    for name in ("chelsea", "rocket", "coffee"):
        save_photo(tmp_path / "raw" / f"{name}.png", name).with_suffix(".txt").write_text(f"a photo of {name}")

    def curate(**options):
        return kinoseek.curate(tmp_path / "raw", **{"recipe": "webvid", "out": tmp_path / "out"} | options)

    curate()
    before = {path: path.read_bytes() for path in (tmp_path / "out").iterdir()}
    yield curate
    assert {path: path.read_bytes() for path in (tmp_path / "out").iterdir()} == before


def test_a_trial_may_replace_a_trial_but_never_a_dataset(finished, tmp_path):
    report = finished(trial=1)

    assert (report.written, report.clips, report.projection["files"]) == (False, 1, 3)
    for count in (2, 1):
        assert finished(trial=count, out=tmp_path / "trial").written
        assert len(rows(tmp_path / "trial")) == count


@pytest.mark.s3
def test_in_object_storage_too_only_a_trial_gives_way_to_a_trial(finished, tmp_path):
    script = """if True:
        import kinoseek, os, pyarrow.fs as fs
        fs.S3FileSystem(endpoint_override=os.environ["AWS_ENDPOINT_URL"], allow_bucket_creation=True).create_dir("sets")
        for options in ({"trial": 2}, {"trial": 1}, {}, {"trial": 1}, {"settings": {"least_words": 99}}):
            try:
                kinoseek.curate("raw", recipe="webvid", out="s3://sets/mine", **options)
            except kinoseek.KinoseekError:
                print("refused")
            print(len(kinoseek.read_dataset("s3://sets/mine")))
    """
    (tmp_path / "s3").mkdir()
    with s3_server(tmp_path / "s3") as storage:
        arguments = {"cwd": tmp_path, "env": os.environ | storage, "capture_output": True, "text": True}
        done = subprocess.run([sys.executable, "-c", script], **arguments)

    assert done.stdout.split() == ["2", "1", "3", "3", "refused", "3"], done.stderr


def test_an_empty_or_mostly_unreadable_result_never_replaces_a_dataset(finished, tmp_path):
    with pytest.raises(DatasetError, match=r"Every clip was dropped.*under 99 words"):
        finished(settings={"least_words": 99})
    for name in ("chelsea", "rocket"):
        (tmp_path / "raw" / f"{name}.png").write_text("<html>")
    with pytest.raises(DatasetError, match=r"Most of the footage failed.*chelsea\.png"):
        finished()
    assert finished(out=tmp_path / "other").clips == finished(out=tmp_path / "other").clips == 1
    (tmp_path / "raw" / "coffee.png").write_text("<html>")
    with pytest.raises(DatasetError, match=r"failed for every clip.*3 of 3"):
        finished(out=tmp_path / "new")
    assert not (tmp_path / "new").exists()


def test_a_drive_that_goes_stops_the_run(finished, tmp_path, monkeypatch):
    def run(stage, clips, store, on_outcome, *rest, **options):
        real(stage, clips[:-1], store, on_outcome, *rest, **options)
        on_outcome(Outcome(clips[-1], error=OSError(errno.EIO, "Input/output error")), None)

    real = work.run
    monkeypatch.setattr(work, "run", run)

    with pytest.raises(DatasetError, match=r"drive or folder of .*rocket\.png has gone"):
        finished(library=tmp_path / "without a cache")


def test_a_dataset_is_put_back_if_its_successor_cannot_take_its_name(finished, monkeypatch):
    def commit(draft, target):
        if draft.is_dir():
            raise PermissionError("a file in it is open")
        real(draft, target)

    real = atomic.commit
    monkeypatch.setattr(atomic, "commit", commit)

    with pytest.raises(PermissionError):
        finished(keep_top=0.3)


@pytest.mark.parametrize("answer", [refusal("no such deployment"), completion("")], ids=["400", "empty"])
def test_an_endpoint_that_never_gives_a_caption_stops_the_run_and_nothing_is_cached(answer, raw, server, tmp_path):
    arguments = {"recipe": "internvid", "out": tmp_path / "out", "keep_top": 1.0, "settings": server.settings}
    server.reply = lambda request: answer

    with pytest.raises(DatasetError, match=r"Captioning failed for every clip.*(no such deployment|empty)"):
        kinoseek.curate(raw, **arguments)

    assert not (tmp_path / "out").exists()
    server.reply, server.statuses = by_colour, [400]
    report = kinoseek.curate(raw, **arguments)
    assert (report.clips, report.dropped["refused"]) == (3, 1)


def test_a_run_of_refusals_stops_everything_only_if_a_harmless_request_is_refused_too(server):
    endpoint = Endpoint(server.settings["endpoint"], "m")
    server.reply = lambda request: refusal("policy") if "gore" in str(request) else completion("blue")
    for _ in range(20):
        with pytest.raises(RefusalError):
            ask(endpoint, "gore")

    server.reply = lambda request: refusal("out of credit")
    with pytest.raises(ModelError, match="out of credit"):
        for _ in range(20):
            with contextlib.suppress(RefusalError):
                ask(endpoint, "a cat")


def openai_reasoning_model(request):
    if "max_tokens" in request:
        return refusal("Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.")
    if "temperature" in request:
        return refusal("Unsupported value: 'temperature' does not support 0 with this model.")
    return completion("a cat") if request["max_completion_tokens"] > 1000 else completion("", "length")


def open_reasoning_model(request):
    if request["max_tokens"] < 1000:
        return completion("<think>It has whiskers", "length")
    return completion("<think>It has whiskers.</think>\na cat")


@pytest.mark.parametrize(("reply", "requests"), [(openai_reasoning_model, 4), (open_reasoning_model, 3)])
def test_a_reasoning_model_is_asked_in_the_way_that_it_takes(reply, requests, server):
    endpoint = Endpoint(server.settings["endpoint"], "m")
    server.reply = reply

    assert [ask(endpoint, "What is it?"), ask(endpoint, "And now?"), len(server.keys)] == ["a cat", "a cat", requests]


def test_the_filter_drops_a_wrong_caption_and_another_threshold_needs_no_decoding(raw, server, tmp_path, monkeypatch):
    monkeypatch.setenv("KINOSEEK_API_KEY", "secret")
    server.statuses, out, videos = (
        [429, 503],
        tmp_path / "out",
        [path for path in raw.glob("*.mp4") if path.stem != "broken"],
    )
    kinoseek.curate(videos, recipe="internvid", out=out, keep_top=0.75, settings=server.settings)
    page = (out / "report.html").read_text()

    assert [row["caption"] for row in rows(out)] == ["An astronaut", "A cat", "A rocket"]
    assert server.keys == ["Bearer secret"] * 6  # four clips and two retries: none for the clips that rules dropped
    assert "giraffe" in page and '<img src="x"' not in page
    monkeypatch.setattr("kinoseek.media.opening.open_media", None)
    monkeypatch.delattr("kinoseek.models.encoder.Encoder.tower")
    report = kinoseek.curate(videos, recipe="internvid", out=out, settings=server.settings)
    assert (report.clips, "unreadable" in report.dropped, len(server.keys)) == (2, False, 6)


def test_a_stopped_run_leaves_the_old_dataset_and_resumes_to_the_same_rows(raw, server, tmp_path):
    arguments = {"recipe": "internvid", "out": tmp_path / "out", "keep_top": 1.0, "settings": server.settings}
    kinoseek.curate(raw, library=tmp_path / "other", **arguments)
    whole, server.statuses = rows(tmp_path / "out"), [200, 200, 401]

    with pytest.raises(ModelError, match="401"):
        kinoseek.curate(raw, **arguments)
    assert rows(tmp_path / "out") == whole
    kinoseek.curate(raw, **arguments)
    assert [list(row.values())[:7] for row in rows(tmp_path / "out")] == [list(row.values())[:7] for row in whole]
    (tmp_path / "out" / "notes.txt").touch()
    with pytest.raises(DatasetError, match=r"notes\.txt"):
        kinoseek.curate(raw, **arguments)


def test_every_form_reads_back(raw, server, tmp_path):
    out, forms = tmp_path / "out", ["clips", "shards", "layout", "interleaved"]
    kinoseek.curate(raw, recipe="internvid", out=out, keep_top=1.0, settings=server.settings, write=forms)
    kept, layout = rows(out), kinoseek.read_dataset(out / "layout" / "InternVid.jsonl", media=raw)
    samples = list(webdataset.WebDataset(str(out / "shards" / "train-00000.tar"), shardshuffle=False))
    [_, narrated], [pair] = (
        [json.loads(line) for line in (out / "interleaved" / name).read_text().splitlines()]
        for name in ("captions_and_narration.jsonl", "two_videos.jsonl")
    )

    assert [(s["txt"].decode(), s["mp4"]) for s in samples] == [
        (row["caption"], (out / row["file"]).read_bytes()) for row in kept
    ]
    assert len(ffmpeg("-i", out / kept[3]["file"], "-f", "rawvideo", "-pix_fmt", "gray", "-")) == 50 * 320 * 192
    assert layout.clips == kinoseek.read_dataset(out, media=raw).clips
    line = json.loads((out / "layout" / "InternVid.jsonl").read_text().splitlines()[0])
    assert (line["UMT_Score"], line["Aesthetic_Score"], line["similarity"]) == (None, None, kept[0]["similarity"])
    assert [item["text"] for item in narrated["items"] if "text" in item] == [
        "A cat",
        "here is the cat",
        "A rocket",
        "and now a rocket",
    ]
    assert len(set(pair["sources"])) == 2


def test_howto100m_applies_the_video_rules_and_keeps_both_texts(raw, tmp_path):
    facts = {
        "good": {"id": "a", "view_count": 100},
        "twin": {"id": "a"},
        "unseen": {"view_count": 99},
        "long": {"duration": 2001},
    }
    for name, info in (facts | {"terse": {}, "garbled": {}}).items():
        shutil.copy(raw / "one.mp4", tmp_path / f"{name}.mp4")
        (tmp_path / f"{name}.info.json").write_text(json.dumps(info))
        lines = {"terse": "1\n00:00:01,000 --> 00:00:02,000\nhi\n", "garbled": "???"}.get(
            name, (raw / "one.srt").read_text()
        )
        (tmp_path / f"{name}.en.srt").write_text(lines)

    kinoseek.curate(
        tmp_path, recipe="howto100m", out=(out := tmp_path / "out"), settings={"least_words": 8}, write=["layout"]
    )

    found = [(row["start"], row["end"], row["caption"], row["caption_no_stop_words"]) for row in rows(out)]
    assert found == [(0.2, 1.5, "here is the cat", "cat"), (2.5, 4, "and now a rocket", "rocket")]
    assert reasons(out) == dict.fromkeys(["duplicate id", "views", "length", "words", "bad subtitles"], 1) | {
        "no narration": 3
    }
    assert (
        kinoseek.read_dataset(out / "layout" / "HowTo100M_v1.csv", media=tmp_path).clips
        == kinoseek.read_dataset(out).clips
    )


def test_webvid_cleans_alt_text_and_finds_near_duplicates(tmp_path):
    texts = {
        "chelsea": "=A <b>tabby</b> cat &amp; its whiskers, 4K stock footage",
        "rocket": "IMG_0012.jpg",
        "coffee": "Una taza de café sobre la mesa",
    }
    for name, alt in (texts | {"brick": "a wall of red bricks", "coins": None}).items():
        save_photo(tmp_path / "raw" / f"{name}.png", name)
        alt and (tmp_path / "raw" / f"{name}.txt").write_text(alt)
    Image.fromarray(photo("coffee")).save(tmp_path / "copy.jpg", quality=92)
    (tmp_path / "more.csv").write_text("path,caption\ncopy.jpg,a cup of coffee\n")
    (tmp_path / "test.csv").write_text("path,caption\nraw/brick.png,bricks\n")
    arguments = {"recipe": "webvid", "out": (out := tmp_path / "out"), "write": ["layout"]}

    kinoseek.curate(
        [tmp_path / "raw", tmp_path / "more.csv"], settings={"exclude": str(tmp_path / "test.csv")}, **arguments
    )

    cat, coffee, copy = rows(out)
    assert (cat["caption"], coffee["caption_language"], cat["aesthetic_method"]) == (
        "=A tabby cat & its whiskers",
        "es",
        "prompts",
    )
    assert (cat["duplicate_of"], copy["duplicate_of"], reasons(out)) == (
        None,
        coffee["path"],
        {"alt text": 2, "duplicate": 1},
    )
    assert ',"=' not in (out / "layout" / "results.csv").read_text()
    assert kinoseek.read_dataset(out / "layout" / "results.csv").column("caption")[0] == cat["caption"]
    trial = kinoseek.curate(tmp_path / "raw", trial=2, **arguments)
    assert (trial.files, trial.projection["files"], trial.projection["bytes"] > 0) == (2, 5, True)
    with pytest.raises(UsageError, match="Did you mean `least_words`"):
        kinoseek.curate(tmp_path / "raw", settings={"least_word": 1}, **arguments)


def test_subsets_by_language_and_by_a_linear_aesthetic_head_with_another_model_for_similarity(tmp_path, encoder):
    texts = {"chelsea": "a cat looks at the camera", "rocket": "eine Rakete steht auf der Startrampe"}
    for name, alt in texts.items():
        save_photo(tmp_path / "raw" / f"{name}.png", name).with_suffix(".txt").write_text(alt)
    torch.save({"weight": torch.zeros(1, 512), "bias": torch.tensor([4.5])}, tmp_path / "head.pth")
    settings = {"language": "en", "aesthetic_head": str(tmp_path / "head.pth"), "least_aesthetic": 4}
    arguments = {"recipe": "webvid", "out": (out := tmp_path / "out")}
    with pytest.raises(UsageError, match="CLIP model"):
        kinoseek.curate(tmp_path / "raw", settings=settings, **arguments)
    clip_model = save_image_text_model(tmp_path / "clip", "clip")
    settings |= {"score_model": str(clip_model), "similarity_model": encoder.ref.name}

    kinoseek.curate(tmp_path / "raw", settings=settings, **arguments)

    [cat], [expected] = rows(out), encoder.embed_text([texts["chelsea"]])
    with open_media(tmp_path / "raw" / "chelsea.png") as media:
        picture = unit(encoder.run("video", next(media.at([0])).framed(encoder.spec.framing)[None, None]))[0]
    assert (cat["aesthetic"], cat["aesthetic_method"], reasons(out)) == (4.5, "laion", {"language": 1})
    chance = np.mean(encoder.bank @ picture)
    lead = (picture @ expected - chance) * (8 / len(texts["chelsea"].split())) ** 0.2
    assert cat["similarity"] == pytest.approx(chance + lead, abs=0.005)
    arguments["out"] = tmp_path / "empty"
    assert kinoseek.curate(tmp_path / "raw", settings=settings | {"least_aesthetic": 5}, **arguments).clips == 0


def test_text_measures_and_stock_openings():
    assert [text.language_of(caption) for caption in ("A car.", "ein Hund läuft")] == ["en", "de"]
    assert text.mtld(["a", "b", "a", "a", "c", "d", "c", "c"]) == pytest.approx((8 / 2 + 8 / 2) / 2)
    assert text.verbs(["the", "men", "are", "running", "and", "a", "dog", "eats", "food", "then", "ate"]) == {
        "run",
        "eat",
    }
    for opening in ("In this image we can see", "In this picture, there is", "The image depicts", "This is a photo of"):
        assert without_opening(f"{opening} a dog.") == "A dog."
