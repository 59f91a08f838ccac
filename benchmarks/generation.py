"""Text-to-video: what a tiny model learns, a step's speed beside a plain loop, and the paper's comparison, tiny.

python benchmarks/generation.py [learning] [ablation] [speed] [aesthetic]
"""

import statistics
import sys
import time

import diffusers
import numpy as np
import torch
import transformers
from common import DATA, DEVICE, HERE, KINOSEEK, parts, read_csv, scratch, timed, write_csv

import kinoseek
from kinoseek.core.types import Clip, Framing
from kinoseek.media.opening import open_media
from kinoseek.media.sampling import clip_times, read_frames
from kinoseek.models.diffusion.unet import TextEncoding, VideoUNet

sys.path.insert(0, str(HERE.parent / "tests" / "support"))
import shapes
import stable_diffusions

CLIPS = DATA / "msrvtt_1ka"
VIDEOS_A_PROMPT = 6


def _learned(steps, **settings):
    """Train on moving shapes, then draw the combinations that were left out, and judge the files."""
    folder = scratch()
    clips = shapes.write_clips(folder / "clips", shapes.SEEN)
    report = kinoseek.train(
        clips,
        recipe="text-to-video",
        size="tiny",
        out=folder / "model",
        steps=steps,
        settings=settings | {"validation_share": 0.0},
    )
    right = []
    for seed, wanted in enumerate(shapes.UNSEEN * VIDEOS_A_PROMPT, 1000):
        video = kinoseek.generate(shapes.prompt(*wanted), model=report.model, out=folder / f"{seed}.mp4", seed=seed)
        right.append(np.equal(shapes.judge(shapes.read_clip(video.path)), wanted))
    colour, shape, direction = np.mean(right, axis=0)
    print(
        f"{settings}, {steps} steps, {report.clips} clips, {len(right)} videos of unseen prompts: colour "
        f"{colour:.0%}, shape {shape:.0%}, direction {direction:.0%}, all three {np.all(right, axis=1).mean():.0%}"
    )


def learning():
    _learned(3000)


def ablation():
    """Direction is learned before the finer shapes are, so shorter runs show what it depends on."""
    for settings in ({}, {"frame_positions": False}, {"temporal": False}):
        _learned(1200, **settings)


def _half_width_stable_diffusion(folder):
    """Random weights, in Stable Diffusion 1.5's layers with each half as wide."""
    small = stable_diffusions.pipeline("1")
    small.tokenizer.model_max_length = 77
    text = {"hidden_size": 384, "intermediate_size": 1536, "num_attention_heads": 6, "vocab_size": len(small.tokenizer)}
    small.register_modules(
        text_encoder=transformers.CLIPTextModel(transformers.CLIPTextConfig(**text)),
        unet=diffusers.UNet2DConditionModel(block_out_channels=(160, 320, 640, 640), cross_attention_dim=384),
        vae=diffusers.AutoencoderKL(
            block_out_channels=(64, 128, 256, 256),
            down_block_types=("DownEncoderBlock2D",) * 4,
            up_block_types=("UpDecoderBlock2D",) * 4,
            layers_per_block=2,
        ),
    )
    small.save_pretrained(folder)
    return small.to(DEVICE)


def _plain_step(pipeline, rows, frames, size):
    """A step in float32 that decodes and encodes its clips and captions. It trains the same U-Net weights."""
    model = VideoUNet(pipeline.unet, temporal=True, frame_positions=True).to(DEVICE)
    for name, parameter in model.named_parameters():
        parameter.requires_grad = "temporal" in name or ".to_q." in name
    optimiser = torch.optim.AdamW([parameter for parameter in model.parameters() if parameter.requires_grad], 3e-5)
    schedule = diffusers.DDPMScheduler.from_config(pipeline.scheduler.config)

    def step():
        videos = []
        for path, _ in rows:
            with open_media(path) as media:
                videos.append(read_frames(media, clip_times(media, Clip(path))[:frames], Framing(size, crop=1.0)))
        pixels = torch.tensor(np.concatenate(videos), device=DEVICE).permute(0, 3, 1, 2) / 127.5 - 1
        with torch.no_grad():
            latents = pipeline.vae.encode(pixels).latent_dist.sample() * pipeline.vae.config.scaling_factor
            tokens, _ = pipeline.encode_prompt([caption for _, caption in rows], DEVICE, 1, False)
        latents = latents.unflatten(0, (len(rows), frames))
        noise = torch.randn_like(latents)
        timesteps = torch.randint(1000, (len(rows),), device=DEVICE)
        text = TextEncoding(tokens, tokens[:, 0, :0])
        loss = torch.nn.functional.mse_loss(
            model(schedule.add_noise(latents, noise, timesteps), timesteps, text, size), noise
        )
        loss.backward()
        optimiser.step()
        optimiser.zero_grad()
        return loss.item()

    return step


def speed(frames=8, size=128, steps=4):
    """A plain step runs after each of ours, so both meet the same load. On a CPU the clock is processor time."""
    folder = scratch()
    clock = time.process_time if DEVICE == "cpu" else time.perf_counter
    rows = [(CLIPS / row["path"], row["caption"]) for row in read_csv(CLIPS / "captions.csv")[:2]]
    table = write_csv(folder / "clips.csv", ["path", "caption"], rows)
    plain_step = _plain_step(_half_width_stable_diffusion(folder / "image"), rows, frames, size)
    starts, ends = [], []

    def after_our_step(progress):
        if progress.task == "Training":
            starts.append(clock())
            plain_step()
            ends.append(clock())

    settings = {"frames": frames, "image_size": size, "batch_size": 2, "validation_share": 0.0}
    options = {"start": folder / "image", "steps": steps, "settings": settings, "library": folder / "cache"}
    kinoseek.train(table, recipe="text-to-video", out=folder / "model", on_progress=after_our_step, **options)
    plain = statistics.median(np.subtract(ends, starts)[1:])
    ours = statistics.median(np.subtract(starts[1:], ends[:-1]))
    print(
        f"2 clips of {frames} frames at {size} pixels: plain {plain:.2f} s, ours {ours:.2f} s, {plain / ours:.1f} times"
    )


def aesthetic():
    """The commands of docs/generation.md, on a few clips. The figures show that the path runs, and nothing more."""
    folder = scratch()
    rows = [(CLIPS / row["path"], row["caption"]) for row in read_csv(CLIPS / "captions.csv")]
    base = write_csv(folder / "base.csv", ["path", "caption"], rows[:8])
    test = write_csv(folder / "test.csv", ["path", "caption"], rows[-3:])
    raw = write_csv(folder / "raw.csv", ["path", "caption"], rows[8:16])
    # The recipe `webvid` keeps the table's captions, which spares running the captioner.
    curate = ["curate", raw, "--recipe", "webvid", "--keep-top", 1, "--set", "least_aesthetic=4", "--json"]
    print(timed(*KINOSEEK, *curate, "--out", folder / "aesthetic").output)
    train = ["--recipe", "text-to-video", "--size", "tiny", "--steps", 10, "--json", "--out"]
    print(timed(*KINOSEEK, "train", base, *train, folder / "without").output)
    print(timed(*KINOSEEK, "train", base, folder / "aesthetic", *train, folder / "with").output)
    judges = ["--set", "clip_model=google/siglip2-base-patch16-224"]
    models = ["--model", folder / "without", "--against", folder / "with"]
    print(timed(*KINOSEEK, "eval", test, "--task", "generation", *models, *judges).output)


if __name__ == "__main__":
    parts(learning, ablation, speed, aesthetic)
