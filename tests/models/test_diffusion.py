"""The inflated model, against diffusers' own pipelines."""

import json
import shutil

import numpy as np
import pytest
import stable_diffusions
import torch
from diffusers.models.attention import BasicTransformerBlock

from kinoseek.core.errors import ModelError
from kinoseek.models.diffusion.generator import GeneratorConfig, VideoGenerator
from kinoseek.models.diffusion.image_model import ImageModel
from kinoseek.models.diffusion.unet import SpaceTimeBlock, TextEncoding

CONFIG = GeneratorConfig(
    frames=1, frame_rate=8, image_size=16, temporal=True, frame_positions=True, sampling_steps=4, guidance=3
)


@pytest.fixture(scope="module", params=["1", "2", "XL"])
def saved(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("pipeline")
    pipeline = stable_diffusions.pipeline(request.param)
    pipeline.save_pretrained(folder)
    pipeline.set_progress_bar_config(disable=True)
    return pipeline, folder


def zero_temporal_layers(model):
    for name, parameter in model.module.named_parameters():
        if "temporal_attention.to_out" in name:
            parameter.data.zero_()
    return model


@torch.no_grad()
def test_one_frame_with_the_temporal_layers_at_zero_is_the_image_model(saved):
    pipeline, folder = saved
    model = VideoGenerator.inflated(ImageModel(folder), CONFIG)
    latents, timesteps = torch.randn(3, 4, 8, 8), torch.tensor([1, 500, 999])
    text = TextEncoding(torch.randn(3, 24, pipeline.unet.config.cross_attention_dim), torch.randn(3, 16))
    added = {"text_embeds": text.pooled, "time_ids": torch.tensor([[16, 16, 0, 0, 16, 16]] * 3)}
    expected = pipeline.unet(latents, timesteps, text.tokens, added_cond_kwargs=added).sample

    def error(model):
        return (model.module(latents[:, None], timesteps, text, 16)[:, 0] - expected).abs().max()

    assert error(model) > 1e-2
    assert error(zero_temporal_layers(model)) < 1e-4


def test_a_saved_model_of_one_frame_draws_what_the_pipeline_draws(saved, tmp_path, monkeypatch):
    monkeypatch.setattr("kinoseek.models.diffusion.generator.has_bf16", lambda device: False)
    pipeline, folder = saved
    copy = shutil.copytree(folder, tmp_path / "copy")
    zero_temporal_layers(VideoGenerator.inflated(ImageModel(copy), CONFIG)).save(tmp_path / "model", {})
    shutil.rmtree(copy)
    prompts = ["a dog", "two cats run"]
    sources = [torch.Generator().manual_seed(seed) for seed in (5, 6)]
    options = {"height": 16, "width": 16, "num_inference_steps": 4, "guidance_scale": 3, "output_type": "np"}

    drawn = VideoGenerator.load(tmp_path / "model").draw(prompts, [5, 6])

    expected = 255 * pipeline(prompts, generator=sources, **options).images
    assert expected.std() > 10
    np.testing.assert_allclose(drawn[:, 0], expected, atol=0.6)


@torch.no_grad()
def test_frames_are_encoded_as_the_pipeline_scales_them(saved):
    pipeline, folder = saved
    frames = np.random.default_rng(0).integers(256, size=(2, 16, 16, 3), dtype=np.uint8)
    expected = pipeline.vae.encode(pipeline.image_processor.preprocess(frames / np.float32(255))).latent_dist.mode()

    torch.testing.assert_close(ImageModel(folder).encode_frames(frames), expected * 0.18215)


@torch.no_grad()
def test_a_block_is_the_papers_four_layers_written_out_a_frame_at_a_time():
    image = BasicTransformerBlock(16, 2, 8, cross_attention_dim=12)
    block = SpaceTimeBlock(image, frame_positions=False)
    videos, texts = torch.randn(2, 3, 5, 16), torch.randn(2, 7, 12)

    found = block(videos.flatten(0, 1), texts, {"frames": 3}).view_as(videos)

    for video, text, own in zip(videos, texts, found, strict=True):
        normed, frames = image.norm1(video), []
        for number, frame in enumerate(video[:, None]):
            both = torch.cat([normed[max(0, number - 1)], normed[number]])[None]
            frame = frame + image.attn1(normed[None, number], both)
            frame = frame + image.attn2(image.norm2(frame), text[None])
            frames.append(frame + image.ff(image.norm3(frame)))
        by_place = torch.cat(frames).transpose(0, 1)
        expected = by_place + block.temporal_attention(block.temporal_norm(by_place))
        torch.testing.assert_close(own, expected.transpose(0, 1))


def test_half_precision_variants_load_and_other_kinds_of_model_are_refused_by_name(tmp_path):
    pipeline = stable_diffusions.pipeline("1")
    pipeline.save_pretrained(tmp_path / "half", variant="fp16")
    VideoGenerator.inflated(ImageModel(tmp_path / "half"), CONFIG).save(tmp_path / "model", {})
    assert VideoGenerator.load(tmp_path / "model").draw(["a dog"], [0]).shape == (1, 1, 16, 16, 3)

    (tmp_path / "half/unet/config.json").write_text(json.dumps({"in_channels": 9}))
    with pytest.raises(ModelError, match="inpainting"):
        ImageModel(tmp_path / "half")
    (tmp_path / "half/model_index.json").write_text(json.dumps({"_class_name": "StableDiffusion3Pipeline"}))
    with pytest.raises(ModelError, match=r"StableDiffusion3Pipeline.*1, 2 or XL"):
        ImageModel(tmp_path / "half")
    with pytest.raises(ModelError, match=r"no .*model_index\.json"):
        ImageModel(tmp_path)
