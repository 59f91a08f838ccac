"""`load_model`: its vectors, and its torch module."""

import dataclasses
import re
import shutil
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
import transformers
from footage import photo
from PIL import Image
from tiny_models import save_image_text_model

import kinoseek
from kinoseek.core.errors import MediaError, UsageError
from kinoseek.core.types import EncoderSpec, Framing, Stream, unit
from kinoseek.embedding.arrays import ArrayEmbedder
from kinoseek.embedding.module import VideoTextModule
from kinoseek.models.adapter import Adapter
from kinoseek.models.architectures.gated import GatedConfig, GatedEmbedding
from kinoseek.models.checkpoints.model_folder import write_config
from kinoseek.models.checkpoints.torch_model import TorchModel
from kinoseek.models.naming import DEFAULT_MODEL, folder_of, resolve

WORDS = ["rocket", "cat", "coffee", "astronaut"]


@pytest.fixture(scope="module")
def model(fake_model, tmp_path_factory):
    return kinoseek.load_model(fake_model, library=tmp_path_factory.mktemp("cache"))


def best_words(model, vectors):
    np.testing.assert_allclose(np.linalg.norm(vectors, axis=1), 1, atol=1e-5)
    assert vectors.dtype == np.float32
    return [WORDS[number] for number in (vectors @ model.embed_texts(WORDS).T).argmax(1)]


def adapted(base, dim, folder):
    """A folder as `adapt` writes it, with a random map."""
    rng = np.random.default_rng(0)
    adapter = Adapter(*(rng.normal(size=shape).astype(np.float32) for shape in [(dim, dim), dim, (4, dim)]))
    folder.mkdir()
    adapter.save(folder)
    write_config(folder, {"architecture": "adapt", "base": dataclasses.asdict(resolve(base))})
    return folder, adapter


def test_the_default_model_agrees_with_transformers(footage):
    folder = folder_of(DEFAULT_MODEL)
    reference = transformers.AutoModel.from_pretrained(folder)
    path = footage / "photos" / "astronaut.jpg"
    image = Image.open(path)
    pixels = np.asarray(image.resize((224, 224), Image.Resampling.BILINEAR), np.float32) / 127.5 - 1
    ids = transformers.AutoTokenizer.from_pretrained(folder)(["an astronaut"], padding="max_length", max_length=64)
    with torch.no_grad():
        expected = reference(torch.tensor(ids["input_ids"]), torch.from_numpy(pixels).permute(2, 0, 1)[None])

    model = kinoseek.load_model()

    assert model.embed_texts("an astronaut")[0] @ expected.text_embeds[0].numpy() > 0.99
    assert model.embed_frames(image)[0] @ expected.image_embeds[0].numpy() > 0.98
    assert model.embed_files(path)[0] @ expected.image_embeds[0].numpy() > 0.98


def test_files_and_spans_give_their_rows_in_order(model, footage):
    trip = footage / "trip.mp4"
    items = [(trip, 15, 19), str(footage / "photos" / "astronaut.jpg"), (trip, 0, 5), (trip, 15, 19)]

    assert best_words(model, model.embed_files(items)) == ["coffee", "astronaut", "rocket", "coffee"]
    assert best_words(model, model.embed_files((trip, 7, 13))) == ["cat"]


def test_pictures_give_the_same_rows_in_every_form(model):
    pictures = np.stack([photo("chelsea"), photo("rocket")])
    expected = model.embed_frames(pictures)

    assert best_words(model, expected) == ["cat", "rocket"]
    for form in (list(pictures), map(Image.fromarray, pictures), torch.tensor(pictures).permute(0, 3, 1, 2)):
        np.testing.assert_allclose(model.embed_frames(form), expected, atol=1e-6)
    np.testing.assert_allclose(model.embed_frames(pictures[0]), expected[:1], atol=1e-6)
    np.testing.assert_allclose(model.embed_frames(pictures[None]), unit(expected.mean(0, keepdims=True)), atol=1e-6)


def test_a_video_model_sees_evenly_spaced_frames_in_order_and_a_photo_alone():
    def brightness_of_frames(side, views):
        return np.pad(views.mean((2, 3, 4)), [(0, 0), (0, 3 - views.shape[1])])

    spec = EncoderSpec(3, Framing(4), mean=(), std=(), frames=3)
    embedder = ArrayEmbedder(SimpleNamespace(spec=spec, mode="fast", run=brightness_of_frames))
    clip = np.arange(9, dtype=np.uint8).repeat(8 * 8 * 3).reshape(9, 8, 8, 3)

    vectors = embedder.embed([clip, clip[5], clip[::-1], clip[1:3]])

    np.testing.assert_allclose(vectors, unit(np.array([[1, 4, 7], [5, 0, 0], [7, 4, 1], [1, 2, 2]])), atol=1e-6)


def test_nothing_gives_no_rows(model):
    assert {embed([]).shape for embed in (model.embed_texts, model.embed_files, model.embed_frames)} == {(0, 256)}


@pytest.mark.parametrize(
    ("method", "given", "message"),
    [
        ("embed_texts", ["a", None], "item 1 is None"),
        ("embed_files", ["."], "is a folder"),
        ("embed_files", [("a.mp4", 5, 2)], "start < end"),
        ("embed_files", [7], "takes paths"),
        ("embed_frames", np.zeros((1, 8, 8, 3)), "not float64"),
        ("embed_frames", np.zeros((8, 8, 4), np.uint8), r"\(8, 8, 4\)"),
        ("embed_frames", ["a.jpg"], "use embed_files"),
        ("embed_frames", [[]], "no pictures"),
    ],
)
def test_bad_input_is_refused_with_its_cause(model, method, given, message):
    with pytest.raises(UsageError, match=message):
        getattr(model, method)(given)


def test_a_file_that_cannot_be_read_is_named(model, footage, tmp_path):
    with pytest.raises(MediaError, match=r"(?s)1 of 2 .*absent\.mp4"):
        model.embed_files([footage / "trip.mp4", tmp_path / "absent.mp4"])


def test_the_default_is_the_model_of_the_library(opened, fake_model):
    assert kinoseek.load_model().ref == resolve(fake_model)


def test_an_adapted_model_maps_its_texts(model, fake_model, tmp_path):
    folder, adapter = adapted(fake_model, model.dim, tmp_path / "adapted")

    expected = unit(model.embed_texts(WORDS) @ adapter.matrix + adapter.offset)
    np.testing.assert_allclose(kinoseek.load_model(folder).embed_texts(WORDS), expected, atol=1e-5)


def test_the_module_agrees_with_transformers_and_carries_an_adapter(tmp_path):
    base = save_image_text_model(tmp_path / "base", "siglip")
    folder, adapter = adapted(base, 64, tmp_path / "adapted")
    frames = torch.randint(256, (2, 1, 3, 64, 64), dtype=torch.uint8, generator=torch.Generator().manual_seed(0))
    mean, std = torch.tensor([[0.48, 0.46, 0.41], [0.27, 0.26, 0.28]]).view(2, 3, 1, 1)
    ids = transformers.AutoTokenizer.from_pretrained(base)(["a dog"], padding="max_length", max_length=40)["input_ids"]
    expected = transformers.AutoModel.from_pretrained(base)(torch.tensor(ids), (frames[:, 0] / 255 - mean) / std)

    module = kinoseek.load_model(folder).module
    videos, texts = module(frames, ["a dog"])

    torch.testing.assert_close(videos, expected.image_embeds)
    torch.testing.assert_close(module.encode_video(frames / 255), videos)
    np.testing.assert_allclose(texts.detach(), adapter(expected.text_embeds.detach().numpy()), atol=1e-5)
    with pytest.raises(UsageError, match=r"\(batch, frames, 3, 64, 64\)"):
        module.encode_video(frames[:, 0])


def test_the_module_of_a_model_of_features_takes_them_as_they_are():
    network = GatedEmbedding(GatedConfig(feature_dim=6, word_dim=2, words=3, dim=4))
    spec = EncoderSpec(4, Framing(224), mean=(), std=(), streams=(Stream(6, rate=1),))
    features = torch.arange(12.0).view(2, 6)

    module = VideoTextModule(TorchModel(network, spec, tokenizer=None))

    torch.testing.assert_close(module.encode_video(features), network.encode_video(features))


def test_the_examples_of_the_manual_run_as_written(opened, footage, tmp_path, monkeypatch, capsys):
    manual = (Path(__file__).parents[2] / "docs" / "models.md").read_text()
    vectors, fine_tuning = re.findall(r"(?ms)^```python\n(.*?)^```", manual)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("KINOSEEK_DEVICE", "cpu")
    shutil.copy(footage / "trip.mp4", tmp_path)
    Path("clips.csv").write_text("path,caption,start,end\ntrip.mp4,a rocket,0,1\ntrip.mp4,a cat,6,7\n")
    kinoseek.train("clips.csv", recipe="viclip", size="tiny", steps=0, out="my-model")

    exec(vectors, {})
    exec(fine_tuning, {})

    assert "[1 0]" in capsys.readouterr().out
    before = kinoseek.load_model("my-model").module.state_dict()
    changed = [name for name, tuned in torch.load("tuned.pt").items() if not tuned.equal(before[name])]
    assert any("vision_model" in name for name in changed) and any("text_model" in name for name in changed)
