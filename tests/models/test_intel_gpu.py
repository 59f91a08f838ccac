"""The choice of an Intel GPU, and the ways back to the processor. OpenVINO's CPU device stands in for the GPU."""

import dataclasses
import json
import shutil
import subprocess
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from tiny_siglip import save_plain_siglip

from kinoseek.models import encoder as encoder_module
from kinoseek.models.encoder import Encoder
from kinoseek.models.naming import resolve
from kinoseek.models.probes import agrees, probe_videos
from kinoseek.models.runtimes import intel_gpu, intel_trial
from kinoseek.models.runtimes.convert import convert


@pytest.fixture(scope="module")
def converted(tmp_path_factory):
    source, out = tmp_path_factory.mktemp("source"), tmp_path_factory.mktemp("converted")
    save_plain_siglip(source, 56)
    convert(source, out, "fast")
    return resolve(source), out


@pytest.fixture
def new_encoder(converted, tmp_path, monkeypatch):
    """Makes encoders that share a converted model, on a machine that says it has an Intel GPU."""
    folder = shutil.copytree(converted[1], tmp_path / "converted")
    monkeypatch.setattr(encoder_module, "best_gpu", lambda: None)
    for module in (encoder_module, intel_gpu):
        monkeypatch.setattr(module, "intel_gpu", lambda: "Intel(R) Graphics")
    return lambda: Encoder(converted[0], folder=folder)


def stand_in(monkeypatch, gpu_seconds):
    """Run the trial in this process, with a processor that takes a second a frame. Returns the trials made."""
    trials = []

    def run(command, **options):
        *folders, device = command[-4:]
        trials.append(intel_trial.trial(*map(Path, folders), device))
        (Path(folders[2]) / "precision.json").write_text(json.dumps(trials[-1], default=dataclasses.asdict))

    monkeypatch.setattr(intel_gpu, "DEVICE", "CPU")
    monkeypatch.setattr(intel_gpu, "subprocess", SimpleNamespace(run=run, TimeoutExpired=subprocess.TimeoutExpired))
    monkeypatch.setattr(intel_trial, "seconds_a_frame", lambda tower, _: gpu_seconds if "GPU" in tower.precision else 1)
    return trials


@pytest.mark.parametrize(("gpu_seconds", "is_used"), [(0.5, True), (2, False)])
def test_the_gpu_is_tried_once_and_used_only_if_it_keeps_up(new_encoder, monkeypatch, gpu_seconds, is_used):
    trials = stand_in(monkeypatch, gpu_seconds)
    first, second = new_encoder(), new_encoder()
    frames = probe_videos(first.spec)

    assert agrees(first.run("video", frames), first.run("video", frames, bulk=False))
    assert [encoder.precision.startswith("Intel GPU") for encoder in (first, second)] == [is_used] * 2
    assert len(trials) == 1


def test_the_run_that_converts_the_model_does_not_wait_for_a_trial_too(new_encoder, monkeypatch):
    trials = stand_in(monkeypatch, 0.5)
    encoder = new_encoder()
    monkeypatch.setattr(intel_gpu, "just_converted", {encoder.folder})

    assert "GPU" not in encoder.precision
    assert not trials


def test_a_gpu_that_disagrees_with_float_fails_its_trial(new_encoder, monkeypatch):
    trials = stand_in(monkeypatch, 0.5)
    monkeypatch.setattr(intel_trial, "load_tower", lambda *arguments: lambda frames: np.ones((len(frames), 64)))

    assert "GPU" not in new_encoder().precision
    assert trials == [None]


def test_a_gpu_that_has_come_to_disagree_since_its_trial_is_not_used(new_encoder, monkeypatch):
    stand_in(monkeypatch, 0.5)
    assert "GPU" in new_encoder().precision
    monkeypatch.setattr(intel_gpu, "load_tower", lambda *arguments: lambda frames: np.ones((len(frames), 64)))

    assert "GPU" not in new_encoder().precision


def test_a_real_trial_on_a_device_that_cannot_run_leaves_the_processor_quietly(new_encoder, monkeypatch, caplog):
    monkeypatch.setattr(intel_gpu, "DEVICE", "GPU.99")
    encoder = new_encoder()

    assert encoder.precision == encoder.tower("video", bulk=False).precision
    assert [*encoder.folder.glob("gpu-*/expected.npy")]  # the trial did run
    assert not [record for record in caplog.records if record.levelname in ("WARNING", "ERROR")]


class Stub:
    streams = 2

    def __init__(self, precision, *answers):
        self.precision = precision
        self._answers = iter(answers)

    def __call__(self, batch):
        answer = next(self._answers)
        if isinstance(answer, Exception):
            raise answer
        return np.array([answer])


@pytest.mark.parametrize("fault", [RuntimeError("CL_OUT_OF_RESOURCES"), np.nan])
def test_the_processor_takes_over_when_the_gpu_fails_during_a_run(fault):
    tower = intel_gpu.IntelGpuTower(Stub("gpu", 1, fault), lambda: Stub("processor", 2, 3))

    assert [(tower(None)[0], tower.precision) for _ in range(3)] == [(1, "gpu"), (2, "processor"), (3, "processor")]


@pytest.mark.parametrize(
    ("gpu", "chosen", "expected"),
    [("Intel(R) Arc", "", "Intel(R) Arc"), ("Intel(R) Arc", "cpu", None), ("GeForce", "", None), (None, "", None)],
)
def test_only_intels_gpu_is_found_and_only_if_no_device_was_chosen(monkeypatch, gpu, chosen, expected):
    def get_property(device, name):
        if device == "GPU" and gpu is None:
            raise RuntimeError("Device with GPU name is not registered")
        return gpu if device == "GPU" else "Intel(R) Core(TM)"

    monkeypatch.setenv("KINOSEEK_DEVICE", chosen)
    monkeypatch.setattr(intel_gpu, "core", lambda: SimpleNamespace(get_property=get_property))

    assert intel_gpu.intel_gpu.__wrapped__() == expected
