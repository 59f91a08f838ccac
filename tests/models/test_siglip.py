"""The graphs that are built straight from SigLIP's weights, against transformers."""

import json
import shutil
import subprocess
import sys

import numpy as np
import openvino as ov
import openvino.opset14 as op
import pytest
import safetensors.torch
import torch
from tiny_siglip import save_plain_siglip

from kinoseek.core.errors import ModelError
from kinoseek.core.types import unit
from kinoseek.models.checkpoints.pretrained import load_tokenizer
from kinoseek.models.encoder import shipped_bank
from kinoseek.models.naming import DEFAULT_MODEL, folder_of
from kinoseek.models.probes import agrees, caption_bank
from kinoseek.models.runtimes.convert import convert
from kinoseek.models.runtimes.cpu import FLOAT32, CpuTower
from kinoseek.models.runtimes.layers import read_weights
from kinoseek.models.runtimes.quantise import polynomial_gelu
from kinoseek.models.runtimes.siglip import Siglip, is_plain_siglip

SIZE = 60  # not a whole number of patches


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    folder = tmp_path_factory.mktemp("siglip")
    return folder, save_plain_siglip(folder, SIZE)


def in_float(graph, batch):
    return CpuTower(graph, FLOAT32, bulk=False, batch_size=1)(batch)


def test_both_graphs_give_the_vectors_of_transformers(small):
    folder, model = small
    built = Siglip(folder)
    frames = np.random.default_rng(0).integers(256, size=(3, 1, SIZE, SIZE, 3), dtype=np.uint8)
    pixels = torch.tensor((frames[:, 0] / 255 - built.spec.mean) / built.spec.std).float().permute(0, 3, 1, 2)
    ids = built.tokenizer.truncated(caption_bank()[:3])
    with torch.no_grad():
        expected = model(input_ids=torch.from_numpy(ids), pixel_values=pixels)

    np.testing.assert_allclose(in_float(built.video_graph(), frames), expected.image_embeds, atol=1e-4)
    np.testing.assert_allclose(unit(in_float(built.text_graph(), ids)), expected.text_embeds, atol=1e-4)


def test_the_default_model_is_built_with_the_tokenizer_of_transformers():
    folder = folder_of(DEFAULT_MODEL)

    assert is_plain_siglip(folder)
    assert Siglip(folder).tokenizer.rules == load_tokenizer(folder, 64).rules


def test_converting_it_imports_neither_torch_nor_transformers(small, tmp_path):
    script = """
import pathlib, sys
from kinoseek.models.runtimes.convert import convert
convert(*map(pathlib.Path, sys.argv[1:]), "fast")
assert not {"torch", "transformers"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script, small[0], tmp_path], check=True)

    assert json.loads((tmp_path / "encoder.json").read_text())["spec"]["framing"]["size"] == SIZE


@pytest.mark.parametrize("damage", ["cut short", "a weight is missing"])
def test_damaged_weights_are_refused_with_the_cause(small, tmp_path, damage):
    folder = shutil.copytree(small[0], tmp_path / "model")
    file = folder / "model.safetensors"
    if damage == "cut short":
        file.write_bytes(file.read_bytes()[:100_000])
    else:
        weights = safetensors.torch.load(file.read_bytes())
        del weights["vision_model.head.probe"]
        safetensors.torch.save_file(weights, file)

    with pytest.raises(ModelError, match="cannot be loaded" if damage == "cut short" else r"lacks 'head\.probe'"):
        convert(folder, tmp_path, "fast")


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
def test_weights_of_each_type_are_read_as_torch_reads_them(tmp_path, dtype):
    weights = {"odd": torch.ones(3, dtype=torch.uint8), "matrix": torch.randn(5, 7).to(dtype)}
    safetensors.torch.save_file(weights, tmp_path / "model.safetensors")

    np.testing.assert_array_equal(read_weights(tmp_path)["matrix"], weights["matrix"].float())


def test_the_polynomial_follows_gelu_however_large_the_value():
    values = np.r_[np.linspace(-8, 8, 4001), -1e4, -60, 60, 1e4].astype(np.float32)[None]
    given = op.parameter(values.shape, np.float32)
    graph = ov.Model([op.result(polynomial_gelu(given.output(0)))], [given])

    expected = torch.nn.functional.gelu(torch.from_numpy(values))
    np.testing.assert_allclose(in_float(graph, values), expected, atol=0.0015, rtol=0)


def test_the_shipped_bank_is_the_default_models_own(encoder):
    assert shipped_bank(encoder.ref).exists(), "run benchmarks/first_run.py write_bank"
    assert len(encoder.general_bank) == len(caption_bank())
    assert agrees(encoder.embed_text(caption_bank()[::40]), encoder.general_bank[::40])
