"""The recipe `text-to-video`, and `generate`. benchmarks/generation.py has the proof that needs a longer run."""

import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
import shapes
import stable_diffusions
import torch
from commands import run
from footage import save_photo
from hypothesis import given, settings
from hypothesis import strategies as st
from safetensors.torch import load_file

import kinoseek
from kinoseek.core.errors import ModelError, UsageError
from kinoseek.models.diffusion.image_model import ImageModel
from kinoseek.models.diffusion.unet import TextEncoding
from kinoseek.pipeline.frame_runs import run_of_frames
from kinoseek.training.processes import Processes
from kinoseek.training.recipe import load_recipe
from kinoseek.training.tasks import task_for
from kinoseek.training.tasks.text_to_video import NoisedClip
from kinoseek.training.tiny_diffusion import tiny_diffusion


@pytest.fixture(autouse=True)
def on_the_processor(monkeypatch):
    monkeypatch.setenv("KINOSEEK_DEVICE", "cpu")


@pytest.fixture(scope="module")
def clips(tmp_path_factory):
    return shapes.write_clips(tmp_path_factory.mktemp("shapes"), shapes.SEEN)


@pytest.fixture(scope="module")
def trained(clips, tmp_path_factory):
    small = {"frames": 2, "image_size": 16, "sampling_steps": 5, "validations": 1}
    return tiny(clips, tmp_path_factory.mktemp("trained") / "model", steps=400, settings=small)


def tiny(data, out, **arguments):
    return kinoseek.train(data, recipe="text-to-video", size="tiny", out=out, **arguments)


def weights(folder):
    return load_file(folder / "model.safetensors")


def test_the_judge_names_what_was_made_and_nothing_else():
    for combination in shapes.ALL:
        assert shapes.judge(shapes.clip_frames(*combination, shapes.corners(combination[2])[1])) == combination
    clip = shapes.clip_frames("red", "ring", "right", (2, 3))
    assert shapes.judge(clip[[0, 2, 1]]) == shapes.judge(clip[[0, 0, 0]]) == ("red", "ring", None)
    clip[1, :4, :4] = 255, 0, 0
    assert shapes.judge(clip)[1] is None


def test_a_short_run_draws_the_colour_that_an_unseen_prompt_names(trained, tmp_path):
    for seed, (colour, shape, direction) in enumerate(shapes.UNSEEN):
        prompt = shapes.prompt(colour, shape, direction)
        video = kinoseek.generate(prompt, model=trained.model, out=tmp_path / f"{seed}.mp4", seed=seed)

        assert [*shapes.COLOURS][shapes.read_clip(video.path).mean((0, 1, 2)).argmax()] == colour
    assert trained.after["loss"] < trained.before["loss"] / 4


def test_the_same_seed_gives_the_same_file_from_the_command_and_from_python(trained, tmp_path):
    arguments = ["a red ring moves up", "--model", trained.model, "--frames", 6, "--seed", 3, "--json"]
    [row] = run("generate", *arguments, "--out", tmp_path / "new" / "a.mp4").rows
    same, other = (
        kinoseek.generate("a red ring moves up", model=trained.model, out=tmp_path / f"{n}.mp4", seed=n, frames=6).path
        for n in (3, 4)
    )

    assert (tmp_path / "new" / "a.mp4").read_bytes() == same.read_bytes() != other.read_bytes()
    assert shapes.read_clip(same).shape == (row["frames"], row["size"], row["size"], 3) == (6, 16, 16, 3)


def test_what_cannot_be_drawn_is_refused_by_name_and_leaves_no_file(trained, fake_model, tmp_path):
    (tmp_path / "mine.mp4").write_bytes(b"mine")
    for changes, message in [
        ({"out": tmp_path / "mine.mp4"}, "never written over"),
        ({"out": tmp_path / "a.gif"}, r"\.mp4"),
        ({"prompt": " "}, "empty"),
        ({"frames": 10**6}, "`frames` must be from 1 to 256"),
        ({"guidance": float("nan")}, "`guidance`"),
        ({"seed": -1}, "seed"),
        ({"model": fake_model}, "not a text-to-video model"),
    ]:
        with pytest.raises(kinoseek.KinoseekError, match=message):
            kinoseek.generate(**{"prompt": "a", "model": trained.model, "out": tmp_path / "a.mp4"} | changes)

    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == {"mine.mp4": b"mine"}


def test_without_diffusers_the_extra_is_named(tmp_path):
    program = "import sys; sys.modules['diffusers'] = None; from kinoseek.cli import main; main()"
    arguments = ["generate", "a dog", "--model", tmp_path, "--out", tmp_path / "a.mp4"]

    done = subprocess.run([sys.executable, "-c", program, *arguments], capture_output=True, text=True)

    assert (done.returncode, "generate extra" in done.stderr, "Traceback" in done.stderr) == (1, True, False)


def test_a_stable_diffusion_folder_is_tuned_in_its_attention_and_encoded_once(clips, tmp_path, monkeypatch):
    stable_diffusions.pipeline("1").save_pretrained(tmp_path / "image")
    photo = save_photo(tmp_path / "photo.jpg", "coins")
    lines = [f"{path},a shape" for path in [photo, *sorted(clips.parent.glob("*.mp4"))[:3]]]
    (tmp_path / "clips.csv").write_text("\n".join(["path,caption", *lines]))
    changes = {"trained": "attention", "image_size": 16, "frames": 2, "cached_frames": 3, "validation_share": 0.0}
    arguments = {"settings": changes | {"precision": "bf16"}, "library": tmp_path / "library"}
    start = tiny(tmp_path / "clips.csv", tmp_path / "start", start=tmp_path / "image", steps=0, **arguments)
    for method in ("encode_frames", "encode_texts"):
        monkeypatch.setattr(ImageModel, method, lambda *_: pytest.fail("it was encoded again"))

    tuned = tiny(tmp_path / "clips.csv", tmp_path / "tuned", start=start.model, steps=2, **arguments)

    assert (tuned.clips, tuned.unreadable) == (3, 1)
    after = weights(tuned.model)
    for name, before in weights(start.model).items():
        is_tuned = "temporal" in name or name.endswith(("attn1.to_q.weight", "attn2.to_q.weight"))
        assert after[name].equal(before) != is_tuned, name
    with pytest.raises(UsageError, match="another `temporal`"):
        tiny(clips, tmp_path / "other", start=start.model, settings={"temporal": False})


@pytest.mark.parametrize("prediction", ["epsilon", "v_prediction", "sample", "flow"])
def test_the_loss_is_on_what_the_scheduler_says_that_the_model_predicts(prediction, tmp_path):
    folder = shutil.copytree(tiny_diffusion(["a"]), tmp_path / "image")
    schedule = {"beta_start": 0.001, "beta_end": 0.001, "prediction_type": prediction}
    (folder / "scheduler" / "scheduler_config.json").write_text(json.dumps(schedule))
    task = task_for(load_recipe("text-to-video", "tiny", {}))
    model = task.start_model(folder, [])
    if prediction == "flow":
        with pytest.raises(ModelError, match="prediction type flow"):
            task.learner(model, 0, Processes.join())
        return
    latents, noise = torch.randn(2, 4, 3, 8, 8)
    text = TextEncoding(torch.randn(12, 32), torch.zeros(0))
    kept, added = 0.999 ** (251 / 2), (1 - 0.999**251) ** 0.5
    noisy = kept * latents + added * noise
    predicted = model.module(noisy[None], torch.tensor([250]), TextEncoding(*(part[None] for part in text)), 32)
    target = {"epsilon": noise, "v_prediction": kept * noise - added * latents, "sample": latents}[prediction]

    loss = task.learner(model, 0, Processes.join()).backward([NoisedClip(latents, noise, 0.25, text)], [0])

    assert loss == pytest.approx((predicted - target).square().mean().item(), rel=1e-4)


def test_a_stopped_run_resumes_to_the_very_same_weights(clips, tmp_path, monkeypatch):
    monkeypatch.setattr("kinoseek.training.loop._CHECKPOINT_COST", np.inf)
    steps_taken = []

    def stop_once(progress):
        steps_taken.extend([progress.done] if progress.task == "Training" else [])
        if steps_taken == [1, 2, 3]:
            steps_taken.append("stop")
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        tiny(clips, tmp_path / "stopped", steps=4, on_progress=stop_once)
    kinoseek.generate("a red ring", model=next(tmp_path.glob("stopped/checkpoint-*")), out=tmp_path / "early.mp4")
    tiny(clips, tmp_path / "stopped", steps=4, on_progress=stop_once)
    tiny(clips, tmp_path / "whole", steps=4)

    assert steps_taken == [1, 2, 3, "stop", 3, 4]
    torch.testing.assert_close(weights(tmp_path / "stopped"), weights(tmp_path / "whole"), atol=0, rtol=0)


@settings(derandomize=True, deadline=None)
@given(st.integers(1, 400), st.sampled_from([4, 23.976, 25, 60]), st.sampled_from([None, 4, 8]), st.integers(1, 16))
def test_a_run_of_frames_is_in_order_and_at_its_rate_where_the_clip_allows(length, own_rate, rate, fewest):
    times = [round(3 + number / own_rate, 3) for number in range(length)]
    gap = 1 / min(rate or own_rate, own_rate)

    found = run_of_frames(times, rate, fewest, 2 * fewest)

    assert fewest <= len(found) <= 2 * fewest and found == sorted(found) and set(found) <= set(times)
    if times[-1] - times[0] > gap * (fewest - 1):
        np.testing.assert_allclose(np.array(found) - found[0], gap * np.arange(len(found)), atol=0.6 / own_rate)
    elif fewest > 1:
        assert (found[0], found[-1]) == (times[0], times[-1])
