"""Our preprocessing and fast runtimes against transformers' own results."""

import numpy as np
import pytest
import torch
import transformers
from footage import photo
from PIL import Image
from tiny_models import save_image_text_model

import kinoseek
from kinoseek.core.errors import ModelError
from kinoseek.core.types import unit
from kinoseek.media.opening import open_media
from kinoseek.models.checkpoints.loading import load_model
from kinoseek.models.checkpoints.torch_model import VideoTower
from kinoseek.models.naming import files_of
from kinoseek.models.probes import agrees, probe_videos
from kinoseek.models.runtimes import convert, quantise
from kinoseek.models.runtimes.cpu import CpuTower, Precision
from kinoseek.models.runtimes.gpu import TorchTower
from kinoseek.models.runtimes.traced import Traced

TEXTS = ["a dog runs", "two men chat across a table", "Ünïcode 猫, with   spaces & Q&A!"]


def compare_with_transformers(encoder, folder, tmp_path, size):
    model, paths = transformers.AutoModel.from_pretrained(folder).eval(), []
    for name in ("retina", "clock", "horse"):  # none of them is a probe
        paths.append(tmp_path / f"{name}.png")
        Image.fromarray(photo(name, size)).save(paths[-1])
    processor = transformers.models.auto.image_processing_auto.AutoImageProcessor.from_pretrained(folder)
    ids = transformers.AutoTokenizer.from_pretrained(folder)(
        [" ".join(text.lower().split()) for text in TEXTS],
        padding="max_length",
        max_length=model.config.text_config.max_position_embeddings,
        return_tensors="pt",
    ).input_ids
    with torch.no_grad():
        expected = model(input_ids=ids, **processor([Image.open(path) for path in paths], return_tensors="pt"))

    frames = []
    for path in paths:
        with open_media(path) as media:
            frames.append([next(media.at([0])).framed(encoder.spec.framing)])
    np.testing.assert_array_equal(encoder.tokenizer.rows(TEXTS)[0], ids)
    assert (unit(encoder.tower("video", bulk=False)(np.array(frames))) * expected.image_embeds.numpy()).sum(
        1
    ).min() > 0.99
    assert (encoder.embed_text(TEXTS) * expected.text_embeds.numpy()).sum(1).min() > 0.99


def test_the_default_model_agrees_with_transformers(encoder, tmp_path):
    compare_with_transformers(encoder, files_of(encoder.ref), tmp_path, (480, 300))


@pytest.mark.parametrize(("kind", "size"), [("clip", (200, 120)), ("siglip2", (128, 128))])
def test_other_architectures_agree_with_transformers_and_stay_with_their_library(kind, size, tmp_path, footage):
    folder = save_image_text_model(tmp_path / "model", kind)
    with kinoseek.Library(model=folder) as library:
        library.index(footage / "photos")
        compare_with_transformers(library.encoder, folder, tmp_path, size)

    assert kinoseek.search(like=footage / "photos" / "bricks.png")[0].path.name == "bricks.png"


def traced_tower(folder):
    model = load_model(save_image_text_model(folder, "clip"))
    probes = probe_videos(model.spec)
    return Traced(VideoTower(model.module, model.spec), [probes]), probes


def test_a_precision_that_disagrees_with_float_is_passed_over(tmp_path, monkeypatch):
    tower, probes = traced_tower(tmp_path)
    sound = quantise.quantise_by_token
    monkeypatch.setattr(
        quantise, "quantise_by_token", lambda graph, samples, bits, *rest: sound(graph, samples, 2, *rest)
    )
    choices = [Precision("int8 by token", "f32"), Precision("float", "f32")]

    assert convert.convert_tower(tower.graph, [probes], tmp_path / "a.xml", choices) == choices[1]


def test_int8_as_convolutions_agrees_with_float_on_a_batch_of_any_size(tmp_path, monkeypatch):
    tower, probes = traced_tower(tmp_path)
    monkeypatch.setattr(quantise, "lacks_int8_products", lambda: True)
    path = tmp_path / "a.xml"

    chosen = convert.convert_tower(tower.graph, [probes], path, [Precision("int8 by token", "f32")], tower)

    assert path.read_text().count('type="Convolution"') > 1  # one makes the patches
    assert agrees(CpuTower(path, chosen, bulk=True, batch_size=4)(probes[:5]), tower(probes[:5]))


def test_an_accent_gives_the_same_vector_however_it_was_typed(encoder):
    composed, combining = (encoder.embed_text([text]) for text in ("caf\u00e9", "cafe\u0301"))

    np.testing.assert_array_equal(composed, combining)


def test_vectors_that_merely_share_a_direction_do_not_agree():
    expected, other = 10 + np.random.default_rng(0).normal(size=(2, 8, 64)) / 10

    assert (unit(expected) * unit(other)).sum(1).min() > 0.999
    assert not agrees(other, expected)
    assert not agrees(expected * np.nan, expected)


def test_rounding_is_forgiven_where_every_probe_gives_one_vector():
    expected = np.ones((8, 64))

    assert agrees(expected + 1e-6 * np.eye(8, 64), expected)
    assert not agrees(expected + 0.1 * np.eye(8, 64), expected)


def test_the_torch_runtime_steps_down_when_half_precision_overflows(tmp_path):
    model = load_model(save_image_text_model(tmp_path, "clip"))
    probes = probe_videos(model.spec)
    assert TorchTower(VideoTower(model.module, model.spec), "cpu", probes, 4).precision == "cpu float16"

    model.module.model.visual_projection.weight.data *= 1e6
    assert TorchTower(VideoTower(model.module, model.spec), "cpu", probes, 4).precision == "cpu bfloat16"


def test_a_model_of_another_kind_is_refused_with_the_cause(tmp_path):
    (tmp_path / "config.json").write_text('{"model_type": "bert"}')

    with pytest.raises(ModelError, match="of type bert"):
        load_model(tmp_path)
