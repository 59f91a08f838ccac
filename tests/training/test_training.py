"""The training loop, on tiny models."""

import collections
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import gradient_worker
import numpy as np
import pytest
import torch
from commands import command, run
from footage import save_photo
from motion import make_motion_clips
from safetensors.torch import load_file
from servers import free_ports

import kinoseek
from kinoseek.core.errors import DatasetError, ModelError, TrainingError, UsageError
from kinoseek.core.types import Clip
from kinoseek.data.readers.frames import random_frames
from kinoseek.data.readers.table import ClipRow, Dataset
from kinoseek.evaluation.seen import TrainingRecord
from kinoseek.models.architectures.losses import contrastive
from kinoseek.training.batch import TrainingBatch
from kinoseek.training.examples import TrainingExample, merge_short_lines, split_examples
from kinoseek.training.order import Order
from kinoseek.training.processes import Processes
from kinoseek.training.recipe import load_recipe, recipe_names
from kinoseek.training.tasks import task_for


@pytest.fixture(autouse=True)
def on_the_processor(monkeypatch):
    monkeypatch.setenv("KINOSEEK_DEVICE", "cpu")


@pytest.fixture(scope="module")
def moving(tmp_path_factory):
    return make_motion_clips(tmp_path_factory.mktemp("moving"), 100, seed=0)


@pytest.fixture(scope="module")
def unseen(tmp_path_factory):
    return make_motion_clips(tmp_path_factory.mktemp("unseen"), 20, seed=1)


def tiny(data, recipe, out, **arguments):
    return kinoseek.train(data, recipe=recipe, size="tiny", out=out, **arguments)


def weights(folder):
    return load_file(folder / "model.safetensors")


def launch(*arguments):
    """As on two machines: `accelerate launch` once for each."""
    [port] = free_ports(1)
    launcher = [
        sys.executable,
        "-m",
        "accelerate.commands.launch",
        "--multi_gpu",
        "--num_machines=2",
        "--num_processes=2",
    ]
    launcher += ["--main_process_ip=127.0.0.1", f"--main_process_port={port}"]
    local = {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo", "KINOSEEK_DEVICE": "cpu"}
    commands = ([*launcher, f"--machine_rank={rank}", *map(str, arguments)] for rank in range(2))
    machines = [subprocess.Popen(command, env=os.environ | local) for command in commands]
    assert [machine.wait() for machine in machines] == [0, 0]


@pytest.mark.parametrize("recipe", ["frozen", "viclip"])
def test_direction_of_motion_is_learned_and_can_be_searched(recipe, moving, unseen, tmp_path):
    model = tiny(moving, recipe, tmp_path / "model").model

    [result] = kinoseek.eval(unseen, model=model, task="classification", prompts="plain")
    hits = kinoseek.search("a square moves left", unseen.parent, model=model, top=5)
    [labelled] = kinoseek.classify(
        unseen.parent / "1-up.mp4", ["a square moves down", "a square moves up"], model=model
    )

    assert (result["classification"]["top1"] > 90, result.settings["trained_on"]) == (True, 0)
    assert all(hit.path.name.endswith("left.mp4") for hit in hits)
    assert labelled.label == "a square moves up"
    assert len(kinoseek.search(like=save_photo(tmp_path / "a.jpg", "coins"), top=1)) == 1
    assert (model / "loss.png").stat().st_size and list((model / "logs").glob("events.out.tfevents*"))


def test_mean_pooling_cannot_tell_a_clip_from_its_reverse(unseen):
    half = sorted(unseen.parent.glob("*[tT].mp4"))  # left and right
    found = kinoseek.classify(half, ["a square moves left", "a square moves right"])

    assert 0.3 <= np.mean([row.label.split()[-1] in row.path.name for row in found]) <= 0.7


def test_howto100m_learns_from_two_streams_and_its_folder_travels(footage, tmp_path):
    shots = {"rocket": (0, 6), "cat": (6, 14), "coffee": (14, 20)}
    lines = [
        f"{footage}/trip.mp4,a {name},{start + n},{start + n + 1},{n}"
        for name, (start, _) in shots.items()
        for n in range(4)
    ]
    (table := tmp_path / "lines.csv").write_text("\n".join(["path,caption,start,end,source", *lines]))
    settings = {"backbone_3d": "tiny", "least_seconds": 0, "validation_share": 0, "positive_share": 0.9}
    model = tiny(table, "howto100m", tmp_path / "model", steps=150, settings=settings).model.rename(tmp_path / "moved")

    for name, (start, end) in shots.items():
        assert start <= kinoseek.search(f"a {name}", footage / "trip.mp4", model=model)[0].time < end
    assert kinoseek.index(footage, model=model).failed == 0


def test_howto100m_trains_and_is_evaluated_on_ready_made_features(moving, tmp_path):
    (tmp_path / "2d").mkdir()
    rng = np.random.default_rng(0)
    for path in moving.parent.glob("*.mp4"):
        signal = np.eye(4)[["left", "right", "up", "down"].index(path.stem.split("-")[1])]
        np.save(tmp_path / "2d" / f"{path.stem}.npy", (signal + 0.2 * rng.random((2, 4))).astype(np.float16))

    report = tiny(moving, "howto100m", tmp_path / "model", steps=60, settings={"features_2d": str(tmp_path / "2d")})

    [result] = kinoseek.eval(moving, model=report.model, task="classification", protocol="paper")
    assert (result.settings["left_out"], result.settings["clips"]) == (report.clips, report.held_back)
    assert report.before["R@1"] < report.after["R@1"] == result["classification"]["top1"] == 100


def test_a_curriculum_grows_the_table_and_another_run_goes_on_from_it(unseen, footage, tmp_path):
    (recipe := tmp_path / "mine.toml").write_text(kinoseek.recipe("frozen").partition("stage = [{")[0])
    photos = [f"{path},a photo of {path.stem}" for path in footage.glob("photos*/*")]
    (tmp_path / "photos.csv").write_text("\n".join(["path,caption", *photos, "gone.jpg,nothing"]))
    train = ["train", unseen, tmp_path / "photos.csv", "--recipe", recipe, "--size", "tiny", "--steps", 8, "--json"]

    [report] = run(*train, "--out", tmp_path / "first", "--set", "expansion=nearest", "--set", "cached_frames=0").rows
    second = tiny(unseen, "frozen-finetune", tmp_path / "second", start=tmp_path / "first", steps=0)

    first = weights(tmp_path / "first")
    assert (report["steps"], report["unreadable"], len(first["video.time_table"])) == (8, 1, 8)
    assert weights(second.model)["video.time_table"].equal(first["video.time_table"][:4])


def test_viclip_keeps_its_text_tower_and_averages_with_its_start(unseen, tmp_path):
    start = tiny(unseen, "viclip", tmp_path / "start", steps=0).model
    plain, averaged = (
        weights(
            tiny(
                unseen,
                "viclip",
                tmp_path / str(n),
                start=start,
                steps=4,
                settings={"train_text": False, "start_share": n},
            ).model
        )
        for n in (0.0, 0.5)
    )

    for name, first in weights(start).items():
        assert plain[name].equal(first) == (".text_" in name or "logit" in name), name
        torch.testing.assert_close(averaged[name], plain[name] if "model." not in name else (plain[name] + first) / 2)


def test_action_recognition_trains_on_labels(moving, tmp_path):
    report = tiny(moving, "viclip-actions", tmp_path / "model", steps=200)

    assert report.before["top1"] < 60 < 90 < report.after["top1"]


def test_cached_gradients_equal_plain_backpropagation():
    task = task_for(load_recipe("viclip", "tiny", {"precision": "float32", "mask_ratio": 0.0, "chunk_size": 1}))
    model = task.start_model(None, gradient_worker.TEXTS)
    videos = torch.randint(256, (8, 4, 48, 48, 3), dtype=torch.uint8)
    learner, module = task.learner(model, 0, Processes.join()), model.module
    pixels = ((videos / 255 - torch.tensor(model.spec.mean)) / torch.tensor(model.spec.std)).permute(0, 1, 4, 2, 3)
    texts = module.encode_text(torch.from_numpy(model.tokenizer.truncated(gradient_worker.TEXTS)))
    loss = (
        contrastive(torch.cosine_similarity(texts[:, None], module.encode_video(pixels), dim=-1), module.temperature)
        / 2
    )
    expected = torch.autograd.grad(loss, list(learner.parameters.values()))

    assert learner.backward(TrainingBatch(videos, gradient_worker.TEXTS), [0]) == pytest.approx(loss.item())
    torch.testing.assert_close(tuple(p.grad for p in learner.parameters.values()), expected, atol=1e-4, rtol=1e-3)


def test_two_processes_give_the_gradients_of_one_large_batch(tmp_path):
    launch(gradient_worker.__file__, tmp_path)

    expected = {recipe: gradient_worker.gradients(recipe) for recipe in gradient_worker.CASES}
    for rank in range(2):
        torch.testing.assert_close(torch.load(tmp_path / f"{rank}.pt"), expected, atol=1e-4, rtol=1e-3)


def test_two_processes_write_one_model(unseen, tmp_path):
    launch(
        "-m", "kinoseek", "train", unseen, "--recipe", "viclip", "--size", "tiny", "--steps", 4, "--out", tmp_path / "m"
    )

    assert tiny(unseen, "viclip", tmp_path / "m", steps=4).steps == 4  # known as this run's result


def test_a_killed_run_resumes_to_the_very_same_weights(unseen, tmp_path):
    arguments = ["train", unseen, "--recipe", "viclip", "--size", "tiny", "--steps", 40, "--set", "keep=best", "--out"]
    child = subprocess.Popen(command(*arguments, tmp_path / "killed"))
    while not list(tmp_path.glob("killed/checkpoint-*")):
        assert child.poll() is None
        time.sleep(0.01)
    child.kill()
    child.wait()
    with pytest.raises(TrainingError, match="other data or settings"):
        tiny(unseen, "viclip", tmp_path / "killed", steps=41)

    assert "Resuming" in run(*arguments, tmp_path / "killed").errors
    tiny(unseen, "viclip", tmp_path / "whole", steps=40, settings={"keep": "best"})
    torch.testing.assert_close(weights(tmp_path / "killed"), weights(tmp_path / "whole"), atol=0, rtol=0)


def test_a_loss_that_is_not_finite_stops_the_run_and_keeps_a_good_checkpoint(unseen, tmp_path):
    stages = [{"epochs": 40}, {"epochs": 5, "lr": 1e30, "warmup_epochs": 0}]

    with pytest.raises(TrainingError, match=r"not finite at step 4\d.*checkpoint-"):
        tiny(unseen, "viclip", tmp_path / "model", settings={"stage": stages})

    [checkpoint] = (tmp_path / "model").glob("checkpoint-*")
    assert len(TrainingRecord.of_model(checkpoint).entries) == 36
    assert all(value.abs().max() < 100 for value in weights(checkpoint).values())


def test_a_folder_that_is_not_ours_is_never_written_to(unseen):
    with pytest.raises(TrainingError, match="not empty"):
        tiny(unseen, "viclip", unseen.parent, steps=1)


def test_an_option_that_cannot_be_obeyed_is_refused_by_name(unseen, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(UsageError, match="not s3://bucket/model"):
        tiny(unseen, "viclip", Path("s3://bucket/model"), steps=1)
    with pytest.raises(UsageError, match=r"`dim`.*--from"):
        tiny(unseen, "frozen", "model", start="earlier", settings={"dim": 8})
    monkeypatch.setenv("KINOSEEK_DEVICE", "cuda:99")
    with pytest.raises(ModelError, match="cuda:99"):
        tiny(unseen, "viclip", "model", steps=1)
    monkeypatch.setenv("WORLD_SIZE", "2")
    with pytest.raises(UsageError, match="cuda:99 names one device"):
        tiny(unseen, "viclip", "model", steps=1)

    assert list(tmp_path.iterdir()) == []


def test_the_model_goes_to_the_device_that_was_named(monkeypatch):
    monkeypatch.setenv("KINOSEEK_DEVICE", "meta")  # the one other device that every machine has
    monkeypatch.setattr("kinoseek.training.processes.usable_device", torch.device)
    monkeypatch.setattr("kinoseek.training.processes.Accelerator", lambda cpu: None)
    task = task_for(load_recipe("viclip", "tiny", {}))

    learner = task.learner(task.start_model(None, ["a"]), 0, Processes.join())

    assert {parameter.device.type for parameter in learner.parameters.values()} == {"meta"}


def test_adapt_learns_a_private_vocabulary_without_new_indexing(tmp_path):
    nicknames, lines = ({"chelsea": "zorp", "rocket": "blick", "coffee": "quux", "astronaut": "wug"}, ["path,caption"])
    for name, nickname in nicknames.items():
        content = save_photo(tmp_path / "media" / f"{name}0.png", name).read_bytes()
        for n in range(10):
            (tmp_path / "media" / f"{name}{n}.png").write_bytes(content + bytes(n))
            lines += [f"media/{name}{n}.png,{words} {nickname}" for words in ("a", "the", "our")]
    (tmp_path / "clips.csv").write_text("\n".join(lines))
    kinoseek.index(tmp_path / "media")

    report = kinoseek.train(tmp_path / "clips.csv", recipe="adapt", out=tmp_path / "model")

    assert not report.unchanged and report.after["MeanR"] < report.before["MeanR"]
    assert kinoseek.index(tmp_path / "media", model=report.model).unchanged == 40
    [result] = kinoseek.eval(tmp_path / "clips.csv", model=report.model)
    assert (result.settings["trained_on"], "text_to_video" in result.figures) == (40, False)
    for name, nickname in nicknames.items():
        assert kinoseek.search(nickname, model=report.model)[0].path.name.startswith(name)


def test_adapt_writes_the_unchanged_model_where_nothing_helps(indexed, footage, tmp_path):
    shutil.copytree(indexed.folder, tmp_path / "library")
    captions = {"trip.mp4": "a cat", "photos/astronaut.jpg": "an astronaut", "photos/bricks.png": "bricks"}
    lines = [f"{footage / name},{caption}" for name, caption in (captions | {"photos2/coins.jpg": "coins"}).items()]
    (tmp_path / "clips.csv").write_text("\n".join(["path,caption", *lines]))

    done = run("train", tmp_path / "clips.csv", "--recipe", "adapt", "--out", tmp_path / "model")

    assert (done.status, "unchanged" in done.errors) == (0, True)
    assert kinoseek.search("a dog", model=tmp_path / "model") == indexed.search("a dog")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('based_on = "frozen"\nbatchsize = 3', "unknown key `batchsize`. Did you mean `batch_size`"),
        ('based_on = "viclip"\n[[stage]]\nmask_ration = 0.5', "Did you mean `mask_ratio`"),
        ('based_on = "viclip"\nlr = "fast"', "`lr`: input should be a valid number"),
        ('based_on = "frozn"', "Did you mean `frozen`"),
        ("lr = ", "not valid TOML"),
        ('based_on = "viclip-finetune"\nepochs = 1\nbatch_size = 2\nstage = [{}, { image_size = 96 }]', "`image_size`"),
    ],
)
def test_a_faulty_recipe_is_explained(tmp_path, text, message):
    (tmp_path / "mine.toml").write_text(text)

    with pytest.raises(UsageError, match=message):
        load_recipe(tmp_path / "mine.toml", "base", {})


@pytest.mark.parametrize("size", ["tiny", "base", "large"])
def test_every_recipe_is_valid_in_every_size(size):
    assert all(load_recipe(name, size, {}) for name in recipe_names() if name != "adapt")


def test_validation_shares_no_source_with_training_and_never_sees_the_test_split():
    rows = [
        ClipRow(Path(f"{n}.mp4"), "x", source=str(n // 3), split="test" if n >= 90 else "train") for n in range(120)
    ]
    data = Dataset.from_rows(rows, Path("t"))

    whole, half = (split_examples([data], None, 0.2, fraction, 0) for fraction in (1, 0.5))

    training, validation = ({e.source for e in side} for side in (whole.training, whole.validation))
    assert (len(training), len(validation), len(half.training)) == (24, 6, 36)
    assert training | validation == {b"%d" % n for n in range(30)}
    assert set(half.training) < set(whole.training) and half.validation == whole.validation
    with pytest.raises(DatasetError, match="no training split"):
        split_examples([data.select("test", ())], None, 0.2, 1, 0)


def test_datasets_take_turns_and_every_item_is_visited():
    order = Order([("abcdef", 3), ("UVWXYZ01", 2)], None, [0])
    batches = ["".join(order.batch(step)) for step in range(8)]

    assert order.epoch_steps == 4
    assert collections.Counter("".join(batches[::2])) == dict.fromkeys("abcdef", 2)
    assert sorted("".join(batches[1::2])) == sorted("UVWXYZ01")


def test_random_frames_reach_every_frame_of_their_segment():
    rng = np.random.default_rng(0)
    drawn = np.array([random_frames(7, 3, rng) for _ in range(200)])

    assert [sorted(set(column)) for column in drawn.T] == [[0, 1], [2, 3], [4, 5, 6]]


def test_short_lines_take_the_neighbour_that_adds_less_and_keep_their_order():
    spans = {"a": (0, 4), "b": (4, 7), "c": (7, 9), "d": (9, 20)}
    lines = [TrainingExample(Clip(Path("v"), *span), (text,), None, b"v", 0) for text, span in spans.items()]

    assert [line.captions[0] for line in merge_short_lines(lines, 5)] == ["a b", "b c", "b c", "d"]
