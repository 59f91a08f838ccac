"""Which files make a model the same model, and which are fetched."""

import fnmatch
import json
import os
import shutil

import pytest
import xxhash

from kinoseek.core.errors import ModelError
from kinoseek.models.naming import ModelRef, files_of, hub_folder, is_same_model, resolve


@pytest.fixture
def model(tmp_path, monkeypatch):
    monkeypatch.setenv("KINOSEEK_CACHE", str(tmp_path / "cache"))
    folder = tmp_path / "model"
    folder.mkdir()
    for name in ("config.json", "model.safetensors", "tokenizer.json", "vocab.txt"):
        (folder / name).write_text(f'"{name}"')
    return folder


def as_version_0_2_0_stored_it(folder):
    patterns = ("*.json", "*.model", "*.txt", "model*.safetensors", "pytorch_model*.bin")
    files = sorted(file for pattern in patterns for file in folder.glob(pattern))
    digests = "".join(xxhash.xxh3_128_hexdigest(file.read_bytes()) for file in files)
    return ModelRef(str(folder), xxhash.xxh3_128_hexdigest(digests.encode()))


def test_files_saved_beside_a_model_leave_its_revision_alone(model):
    stored = as_version_0_2_0_stored_it(model)
    for name in ("results.json", "notes.txt", "model_backup.safetensors"):
        (model / name).write_text("mine")

    assert resolve(model) == stored
    assert files_of(stored) == model


@pytest.mark.parametrize("name", ["config.json", "model.safetensors", "vocab.txt"])
def test_a_change_to_a_models_own_file_makes_it_another_model(model, name):
    (model / "results.json").write_text("{}")
    stored = [resolve(model), as_version_0_2_0_stored_it(model)]
    assert is_same_model(*stored)

    (model / name).write_text("changed")

    for ref in stored:
        assert not is_same_model(ref, resolve(model))
        with pytest.raises(ModelError, match="has changed"):
            files_of(ref)


def test_a_revision_that_counted_stray_files_is_recognised_after_more_came_and_the_folder_moved(model, tmp_path):
    for name in ("a.txt", "results.json"):
        (model / name).write_text(name)
    stored = as_version_0_2_0_stored_it(model)
    for name in ("b.txt", "later.json"):
        (model / name).write_text(name)
        os.utime(model / name, (0, 0))
    moved = shutil.move(model, tmp_path / "moved")

    assert stored.revision != resolve(moved).revision
    assert is_same_model(stored, resolve(moved))
    (moved / "results.json").unlink()
    assert is_same_model(stored, resolve(moved))


WHISPER_LARGE = ["model.safetensors", "pytorch_model.bin", *(f"model.fp32-0000{n}-of-00002.safetensors" for n in "12")]
SHARDS = [f"model-0000{n}-of-00002.safetensors" for n in "12"]


@pytest.mark.parametrize(
    ("offered", "expected"),
    [
        (WHISPER_LARGE, ["model.safetensors"]),
        ([*SHARDS, "model.fp16.safetensors", "model.safetensors.index.json"], SHARDS),
        (["model.fp16.safetensors", "pytorch_model.bin", "pytorch_model.fp32.bin"], ["pytorch_model.bin"]),
    ],
)
def test_one_copy_of_the_weights_is_fetched(offered, expected, tmp_path, monkeypatch):
    def snapshot_download(name, revision, allow_patterns):
        for pattern in allow_patterns:
            for file in fnmatch.filter(["config.json", *offered], pattern):
                (tmp_path / file).write_text(json.dumps({"weight_map": dict(zip("ab", SHARDS, strict=True))}))
        return tmp_path

    monkeypatch.setattr("huggingface_hub.snapshot_download", snapshot_download)

    assert sorted(file.name for file in hub_folder("some/model").iterdir() if file.suffix != ".json") == expected
