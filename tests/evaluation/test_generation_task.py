"""`eval --task generation`, against torchmetrics and transformers."""

import hashlib

import numpy as np
import pytest
import shapes
import torch
import transformers
from PIL import Image
from tiny_models import TOWER, save_image_text_model
from torchmetrics.image.fid import FrechetInceptionDistance
from torchmetrics.image.inception import InceptionScore
from typer.testing import CliRunner

import kinoseek
from kinoseek.cli import app
from kinoseek.core.errors import ModelError, UsageError
from kinoseek.evaluation.generation import networks
from kinoseek.evaluation.generation.distances import Moments, frechet_distance, inception_score
from kinoseek.models.diffusion.generator import VideoGenerator

QUICK = {"steps": 2, "videos_per_class": 3}


class Unchanged(torch.nn.Identity):
    """Hands torchmetrics ready-made features."""

    def __init__(self, width=None):
        super().__init__()
        self.num_features = width


class StandInInception(torch.nn.Module):
    def forward(self, frames: torch.Tensor, return_features: bool = False, no_output_bias: bool = False):
        colours = frames.float().mean((2, 3))
        return colours if return_features else (colours / 5).softmax(1)


class StandInI3d(torch.nn.Module):
    def forward(self, videos: torch.Tensor, rescale: bool, resize: bool, return_features: bool):
        return videos.mean((2, 3, 4))


def reference_distance(real, drawn):
    metric = FrechetInceptionDistance(Unchanged(real.shape[1]))
    metric.update(torch.as_tensor(real), real=True)
    metric.update(torch.as_tensor(drawn), real=False)
    return metric.compute().item()


@pytest.fixture(autouse=True)
def on_the_processor(monkeypatch):
    monkeypatch.setenv("KINOSEEK_DEVICE", "cpu")


@pytest.fixture(scope="module")
def clip_model(tmp_path_factory):
    return str(save_image_text_model(tmp_path_factory.mktemp("clip"), "clip"))


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("generators")
    clips = shapes.write_clips(folder / "clips", shapes.SEEN[::9])
    arguments = {"recipe": "text-to-video", "size": "tiny", "settings": {"validation_share": 0.0}}
    return [kinoseek.train(clips, out=folder / str(steps), steps=steps, **arguments).model for steps in (1, 6)]


@pytest.fixture(scope="module")
def classes(tmp_path_factory):
    """A folder for each of two classes, whose clips are of 9 frames."""
    folder = tmp_path_factory.mktemp("classes")
    rng = np.random.default_rng(0)
    for name in ("RedRing", "blue_cross"):
        (folder / name).mkdir()
        for number in range(3):
            greys = rng.integers(30, 220, (9, 1, 1, 1)) + rng.integers(-20, 20, 3)
            shapes.write_clip(folder / name / f"{number}.mp4", np.tile(greys, (1, 32, 32, 1)).astype(np.uint8))
    return folder


@pytest.mark.parametrize(("rows", "width"), [(3000, 24), (20, 64)])
def test_the_frechet_distance_is_that_of_torchmetrics(rows, width):
    rng = np.random.default_rng(0)
    sides = [shift + rng.normal(size=(rows + shift, width)) @ rng.normal(size=(width, width)) for shift in (0, 2)]
    moments = Moments(), Moments()
    for own, side in zip(moments, sides, strict=True):
        for part in np.array_split(side, 7):
            own.add(part)

    assert frechet_distance(*moments) == pytest.approx(reference_distance(*sides), rel=1e-5)
    assert frechet_distance(moments[0], moments[0]) == pytest.approx(0, abs=1e-3)


def test_the_inception_score_is_that_of_torchmetrics(monkeypatch):
    monkeypatch.setattr(torch, "randperm", torch.arange)
    logits = 3 * torch.randn(500, 30, generator=torch.Generator().manual_seed(0))
    metric = InceptionScore(Unchanged())
    metric.update(logits)

    assert inception_score(logits.softmax(1).numpy()) == pytest.approx(metric.compute()[0].item(), rel=1e-5)
    assert inception_score(np.tile(np.eye(7), (10, 1))) == pytest.approx(7)


def test_text_similarity_is_the_mean_cosine_by_transformers_and_needs_no_videos(models, clip_model, tmp_path):
    (tmp_path / "test.csv").write_text("path,caption\na.mp4,a dog\na.mp4,a dog\nb.mp4,a red car\n")
    settings = QUICK | {"clip_model": clip_model, "seed": 7}

    [result] = kinoseek.eval(tmp_path / "test.csv", model=models[0], task="generation", settings=settings)

    prompts = ["a dog", "a red car"]
    videos = VideoGenerator.load(models[0]).sampling(None, 2, None).draw(prompts, [7, 8])
    frames = [Image.fromarray(frame).resize((64, 64), Image.Resampling.BICUBIC) for frame in np.concatenate(videos)]
    pixels = (torch.tensor(np.stack(frames)) / 255 - torch.tensor([0.48, 0.46, 0.41])) / torch.tensor(
        [0.27, 0.26, 0.28]
    )
    texts = transformers.AutoTokenizer.from_pretrained(clip_model)(prompts, padding=True, return_tensors="pt")
    output = transformers.AutoModel.from_pretrained(clip_model)(texts.input_ids, pixels.permute(0, 3, 1, 2))
    cosines = (output.image_embeds * output.text_embeds.repeat_interleave(shapes.FRAMES, 0)).sum(1)
    assert result["generation"] == {"text_similarity": pytest.approx(cosines.mean().item(), abs=1e-5)}


@pytest.mark.filterwarnings("ignore:.*torch.jit")
def test_only_the_papers_networks_give_the_papers_names(models, clip_model, classes, tmp_path, monkeypatch):
    files = {"image": tmp_path / "inception-2015-12-05.pt", "video": tmp_path / "i3d_torchscript.pt"}
    torch.jit.script(StandInInception()).save(files["image"])
    torch.jit.script(StandInI3d()).save(files["video"])
    settings = QUICK | {"clip_model": clip_model, "frames": 9} | {f"{k}_network": str(v) for k, v in files.items()}
    with pytest.raises(ModelError, match="checksum differs"):
        kinoseek.eval(classes, model=models[0], task="generation", settings=settings)
    monkeypatch.setattr(networks, "PAPER_CLIP", clip_model)
    for kind, file in files.items():
        monkeypatch.setitem(networks.PAPER_FILES, kind, (file.name, hashlib.sha256(file.read_bytes()).hexdigest()))

    [result] = kinoseek.eval(classes, model=models[0], task="generation", settings=settings)

    generator = VideoGenerator.load(models[0]).sampling(9, 2, None)
    drawn = generator.draw(3 * ["blue cross"] + 3 * ["red ring"], range(6)).mean((2, 3))
    real = np.stack([shapes.read_clip(path) for path in classes.glob("*/*.mp4")]).mean((2, 3))
    figures = result["generation"]
    assert (list(figures), result.settings["videos"]) == (["CLIPSIM", "FID", "IS", "FVD"], 6)
    assert figures["FID"] == pytest.approx(reference_distance(real.reshape(-1, 3), drawn.reshape(-1, 3)), rel=0.02)
    assert figures["FVD"] == pytest.approx(reference_distance(real.mean(1), drawn.mean(1)), rel=0.02)


def test_other_networks_give_other_names_and_two_models_are_compared(
    models, clip_model, classes, tmp_path, monkeypatch
):
    sizes = TOWER | {"image_size": 32, "patch_size": 16}
    transformers.ViTForImageClassification(transformers.ViTConfig(**sizes)).save_pretrained(tmp_path / "image")
    transformers.TimesformerModel(transformers.TimesformerConfig(**sizes)).save_pretrained(tmp_path / "video")
    settings = QUICK | {"clip_model": clip_model}
    for kind in ("image", "video"):
        (tmp_path / kind / "preprocessor_config.json").write_text('{"image_mean": [0,0,0], "image_std": [1,1,1]}')
        settings[f"{kind}_network"] = str(tmp_path / kind)

    first, second = kinoseek.eval(classes, model=models[0], against=models[1], task="generation", settings=settings)

    assert list(first["generation"]) == ["text_similarity", "frame_distance", "class_score", "video_distance"]
    gain = second["generation"]["text_similarity"] - first["generation"]["text_similarity"]
    assert second.comparison["generation"]["difference"] == pytest.approx(gain) != 0
    monkeypatch.setattr(VideoGenerator, "draw", lambda *_: pytest.fail("a video was drawn again"))
    arguments = [classes, "--task", "generation", "--model", models[0], "--against", models[1]]
    arguments += [f"--set={key}={value}" for key, value in settings.items()]
    printed = CliRunner().invoke(app, ["eval", *map(str, arguments)], catch_exceptions=False).output
    assert f"{first['generation']['frame_distance']:.4f}" in printed and f"{gain:+.4f}" in printed
    with pytest.raises(ModelError, match="takes a plain video model"):
        wrong = settings | {"video_network": settings["image_network"]}
        kinoseek.eval(classes, model=models[0], task="generation", settings=wrong)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"model": None}, "needs --model"),
        ({"settings": {"clip": "x"}}, "unknown key `clip`"),
        ({"report": "misses.html"}, "generation has none"),
        ({"task": "classification", "settings": {"seed": 1}}, "only to captions and generation"),
    ],
)
def test_options_that_do_not_apply_are_refused(models, classes, arguments, message):
    with pytest.raises(UsageError, match=message):
        kinoseek.eval(classes, **{"model": models[0], "task": "generation"} | arguments)
