"""The papers' models against their starting points, and against the authors' own outputs."""

import os
import re
import struct

import numpy as np
import pytest
import torch
import transformers
from commands import SHARED
from safetensors.torch import load_file
from tiny_models import save_image_text_model

from kinoseek.core.errors import ModelError
from kinoseek.models.architectures.frozen import Frozen, FrozenConfig, SpaceTimeTransformer
from kinoseek.models.architectures.losses import contrastive, max_margin
from kinoseek.models.architectures.tables import resize_time
from kinoseek.models.checkpoints import weights as checkpoints
from kinoseek.models.checkpoints.loading import load_model
from kinoseek.models.naming import folder_of
from kinoseek.training import tiny
from kinoseek.training.recipe import load_recipe
from kinoseek.training.tasks import task_for

close = lambda found, expected: torch.testing.assert_close(found, expected, atol=1e-4, rtol=0)  # noqa: E731


def started(recipe, earlier=None, **changes):
    return task_for(load_recipe(recipe, "base", changes)).start_model(earlier, []).module.eval()


@torch.no_grad()
def test_untrained_frozen_is_its_vit_on_one_frame_and_blind_to_order_on_more():
    vit = transformers.AutoModel.from_pretrained(folder_of("google/vit-base-patch16-224")).eval()
    video, pixels = started("frozen-finetune").video, torch.randn(1, 2, 3, 224, 224)

    close(video(pixels[:, :1]), vit(pixel_values=pixels[:, 0]).last_hidden_state[:, 0])
    close(video(pixels), video(pixels.flip(1)))


@torch.no_grad()
@pytest.mark.parametrize("kind", ["default", "clip", "siglip2"])
def test_untrained_viclip_is_its_image_model_on_one_frame(kind, tmp_path):
    folder = (
        folder_of("google/siglip2-base-patch16-224") if kind == "default" else save_image_text_model(tmp_path, kind)
    )
    image_model = load_model(folder)
    pixels = torch.randn(2, 1, 3, *[image_model.spec.framing.size] * 2)

    found = torch.nn.functional.normalize(started("viclip", folder).encode_video(pixels))

    close(found, image_model.module.encode_video(pixels))


def test_masking_keeps_a_tenth_of_the_patches_and_only_in_training(tmp_path):
    model, seen = started("viclip", save_image_text_model(tmp_path, "clip")), []
    model.mask_ratio = 0.9
    model.model.vision_model.pre_layrnorm.register_forward_hook(lambda _, x, y: seen.append(y.shape[1]))

    for training in (True, False):
        model.train(training).encode_video(torch.randn(2, 8, 3, 64, 64))

    assert seen == [1 + 128 - 115, 1 + 128]


@pytest.mark.parametrize("residual", ["frozen", "timesformer"])
def test_temporal_attention_starts_silent_but_gets_a_gradient(residual):
    shape = {"width": 32, "layers": 1, "heads": 2, "hidden": 32, "image_size": 32}
    video = SpaceTimeTransformer(FrozenConfig(residual=residual, **shape))

    (video(torch.randn(2, 4, 3, 32, 32)) * torch.randn(32)).sum().backward()

    assert not video.blocks[0].time(torch.randn(1, 17, 32), 4).any()
    assert video.blocks[0].time.project.weight.grad.abs().max() > 1e-4


@pytest.mark.parametrize(
    ("how", "rows"), [("zeros", [0, 4, 0, 0]), ("nearest", [0, 0, 4, 4]), ("bilinear", [0, 1, 3, 4])]
)
def test_the_three_expansions(how, rows):
    assert resize_time(torch.tensor([[0.0], [4.0]]), 4, how).ravel().tolist() == rows


class Trainer:
    """Like the configuration objects in released checkpoints, but loading it would make a folder."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (str(self.path),)


@pytest.mark.parametrize("zipped", [True, False])
def test_a_frozen_checkpoint_loads_without_running_its_pickle(tmp_path, zipped):
    text = tiny.distilbert(30522) | {"n_heads": 1}
    model = Frozen(FrozenConfig(width=64, layers=1, heads=1, hidden=32, image_size=32, text=text)).eval()
    names = {
        r"^video\.": "video_model.",
        r"^text\.": "text_model.",
        "video_head": "vid_proj.0",
        "text_head": "txt_proj.1",
    }
    names |= {"class_token": "cls_token", "space_table": "pos_embed", "time_table": "temporal_embed"}
    names |= {r"\.embed\.": ".patch_embed.proj.", "time_norm": "norm3", "space_norm": "norm1", "mlp_norm": "norm2"}
    names |= {r"\.time\.": ".timeattn.", r"\.space\.": ".attn.", "project": "proj"}
    weights = {}
    for key, value in model.state_dict().items():
        for ours, theirs in names.items():
            key = re.sub(ours, theirs, key)
        weights[f"module.{key}"] = value.reshape(1, -1, 64) if key.endswith(("_token", "_embed")) else value
    path = tmp_path / "frozen.pth.tar"
    torch.save(
        {"state_dict": weights, "config": Trainer(tmp_path / "made")}, path, _use_new_zipfile_serialization=zipped
    )

    loaded, pixels = load_model(path), torch.randn(2, 4, 3, 32, 32)
    ids = torch.from_numpy(loaded.tokenizer.truncated(["a dog"]))

    assert not (tmp_path / "made").exists()
    assert ids[0, :5].tolist() == [101, 1037, 3899, 102, 0]
    close(loaded.module.encode_video(pixels), model.encode_video(pixels))
    close(loaded.module.encode_text(ids), model.encode_text(ids))
    del weights["module.video_model.norm.bias"]
    torch.save({"state_dict": weights | {"extra": torch.ones(1)}}, path)
    with pytest.raises(ModelError, match=r"1 missing \(video.norm.bias\); 1 unexpected \(extra\)"):
        load_model(path)


def test_a_howto100m_checkpoint_takes_its_words_from_beside_it(tmp_path):
    shapes = {"text_pooling.fc": (8, 2), "GU_text.fc": (8, 8), "GU_text.cg.fc": (8, 8), "GU_video.fc": (8, 6)}
    shapes |= {"GU_video.cg.fc": (8, 8), "GU_video.cg.batch_norm": (8,)}
    weights = {f"{name}.weight": torch.randn(shape) for name, shape in shapes.items()}
    torch.save(weights | {f"{name}.bias": torch.randn(8) for name in shapes}, tmp_path / "howto.pth")
    with pytest.raises(ModelError, match="GoogleNews"):
        load_model(tmp_path / "howto.pth")
    entries = [word + b" " + struct.pack("<2f", n, -n) + b"\n" for n, word in enumerate([b"cut", b"Cut", b"it's"], 1)]
    (tmp_path / "GoogleNews-vectors-negative300.bin").write_bytes(b"3 2\n" + b"".join(entries))

    model = load_model(tmp_path / "howto.pth")

    words = model.module.word_vectors[model.tokenizer.truncated(["Cut the, it's cut!"])[0]]
    np.testing.assert_array_equal(words[:, 0], [2, 3, 1, *[0] * 17])


def parity(name):
    folder = SHARED / "data" / "parity"
    return checkpoints.read_weights(folder / f"{name}.weights.safetensors"), load_file(
        folder / f"{name}.cases.safetensors"
    )


@pytest.mark.shared
def test_frozen_agrees_with_the_authors():
    released, cases = parity("frozen")
    config, weights = checkpoints.frozen_weights(released)
    checkpoints.load_strictly(model := torch.nn.ModuleDict({"video": SpaceTimeTransformer(config)}), weights)

    for frames in (1, 3, 4):
        close(model["video"](cases[f"pixels_{frames}"]), cases[f"feature_{frames}"])
    close(contrastive(cases["similarity"], 0.05), cases["loss"])


@pytest.mark.shared
def test_viclip_agrees_with_the_authors(tmp_path):
    released, cases = parity("viclip")
    torch.save({"model": released, "config": Trainer(tmp_path / "made")}, tmp_path / "viclip.pth")
    model = load_model(save_image_text_model(tmp_path, "clip") / "viclip.pth").module

    for frames in (1, 8):
        close(model.encode_video(cases[f"pixels_{frames}"]), cases[f"embedding_{frames}"])
    close(model.encode_text(cases["token_ids"]), cases["text_embedding"])


@pytest.mark.shared
def test_howto100m_agrees_with_the_authors():
    released, cases = parity("howto100m")
    model = checkpoints.gated_from_released(released, cases["word_vectors"].flatten(0, 1))

    similarity = model.encode_text(torch.arange(240).view(12, 20)) @ model.encode_video(cases["video_features"]).T

    close(similarity, cases["similarity"])
    close(max_margin(similarity, 0.1), cases["loss_plain"])
    close(max_margin(similarity, 0.1, 3, 0.5), cases["loss_weighted"])
