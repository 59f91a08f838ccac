"""Training speed beside a plain loop, `adapt`'s gain, and the papers' ablations at a small scale.

python benchmarks/training.py [speed] [masks] [memory] [adapt] [frozen] [howto100m] [tiny]
"""

import csv
import itertools
import json
import random
import statistics
import sys
import time

import numpy as np
import torch
from common import DATA, DEVICE, HERE, KINOSEEK, WORK, parts, read_csv, scratch, timed

import kinoseek
from kinoseek.data.readers.frames import random_frames
from kinoseek.media.opening import open_media
from kinoseek.media.sampling import read_frames
from kinoseek.models.architectures.losses import contrastive
from kinoseek.training.recipe import load_recipe
from kinoseek.training.tasks import task_for

CLIPS, PHOTOS = DATA / "msrvtt_1ka", DATA / "flickr8k" / "captions.csv"
ROWS = read_csv(CLIPS / "captions_all.csv")
SOURCES = sorted({row["source"] for row in ROWS})
random.Random(0).shuffle(SOURCES)
FOLD = {source: at % 5 for at, source in enumerate(SOURCES)}


def table(fold=0, held_back="val", source=lambda row: row["source"], rows=ROWS):
    """The clips, with a fifth of the source videos held back."""
    with open(path := scratch() / "clips.csv", "w", newline="") as file:
        out = csv.writer(file)
        out.writerow(["path", "caption", "source", "split"])
        for row in rows:
            held = FOLD[row["source"]] == fold
            out.writerow(
                [
                    CLIPS / row["path"],
                    row["caption"],
                    row["source"] if held else source(row),
                    held_back if held else "train",
                ]
            )
    return path


def trained(name, data, recipe, *arguments, **settings):
    changes = [
        word
        for key, value in ({"validations": 0, "keep": "last"} | settings).items()
        for word in ("--set", f"{key}={value}")
    ]
    run = timed(*KINOSEEK, "train", data, "--recipe", recipe, "--out", scratch(), "--json", *arguments, *changes)
    [report] = run.rows
    figures = ", ".join(
        f"{key} {report['before'][key]:.1f} -> {report['after'][key]:.1f}" for key in ("R@1", "R@10", "MedR")
    )
    print(
        f"{name}: {figures}; {report['clips_per_second']:.1f} clips/s, {run.megabytes:.0f} MB, {run.seconds:.0f} s",
        flush=True,
    )
    return report["model"]


def plain_loop(settings, rows, steps):
    """Seconds a step in float32, decoding each clip when it is needed."""
    model, rng = task_for([settings]).start_model(None, []), np.random.default_rng(0)
    module, frozen_text = model.module.to(DEVICE).train(), settings.architecture == "viclip"
    if frozen_text:
        module.mask_ratio, module.drop_path = settings.mask_ratio, settings.drop_path
        module.model.text_model.requires_grad_(False)
    optimiser = torch.optim.AdamW([p for p in module.parameters() if p.requires_grad], 1e-5)
    for _ in range(steps):
        started, batch, clips = time.perf_counter(), random.sample(rows, settings.batch_size), []
        for row in batch:
            with open_media(CLIPS / row["path"]) as media:
                times = media.frame_times()
                clips.append(
                    read_frames(
                        media, [times[n] for n in random_frames(len(times), settings.frames, rng)], model.spec.framing
                    )
                )
        videos = module.encode_video(torch.from_numpy(np.stack(clips)).to(DEVICE).permute(0, 1, 4, 2, 3) / 127.5 - 1)
        texts = module.encode_text(
            torch.from_numpy(model.tokenizer.truncated([row["caption"] for row in batch])).to(DEVICE)
        )
        optimiser.zero_grad()
        contrastive(torch.cosine_similarity(texts[:, None], videos, dim=-1), 0.05).backward()
        optimiser.step()
        videos.sum().item()  # waits for a GPU
        yield time.perf_counter() - started


def speed():
    """The median step after the first, which also sets up the optimiser."""
    rows = ROWS[:800]
    for recipe, stage in (
        ("frozen", {"frames": 4, "batch_size": 4}),
        ("viclip", {"mask_ratio": 0.9, "batch_size": 16}),
    ):
        settings, stamps = (
            {"stage": [stage | {"epochs": 1}], "validation_share": 0, "validations": 0, "keep": "last"},
            [],
        )

        def note(progress, stamps=stamps):
            stamps += [time.perf_counter()] * (progress.task == "Training")

        kinoseek.train(
            table(fold=None, rows=rows), recipe=recipe, out=scratch(), steps=5, settings=settings, on_progress=note
        )
        ours = statistics.median(np.diff(stamps))
        theirs = statistics.median(
            itertools.islice(plain_loop(load_recipe(recipe, "base", settings)[0], rows, 3), 1, None)
        )
        print(f"{recipe} {stage}: {ours:.2f} s a step, plain {theirs:.2f} s, {theirs / ours:.2f}x", flush=True)


def masks():
    for ratio in (0.9, 0.7, 0.5):
        stages = f"[{{mask_ratio={ratio}, epochs=0.5, warmup_epochs=0.05, lr=2e-5}}, {{epochs=0.04, lr=4e-6}}]"
        trained(f"viclip, mask {ratio}", table(), "viclip", stage=stages, frames=4, image_size=160, batch_size=16)


def memory():
    """The masked stage alone, on 8 clips of 8 frames."""
    for ratio in (0.9, 0.7, 0.5):
        changes = [
            f"stage=[{{mask_ratio={ratio}, epochs=1}}]",
            "batch_size=8",
            "validation_share=0.0",
            "start_share=0.0",
        ]
        arguments = ["--recipe", "viclip", "--steps", 2, *(word for change in changes for word in ("--set", change))]
        run = timed(*KINOSEEK, "train", table(fold=None, rows=ROWS[:160]), "--out", scratch(), *arguments)
        print(f"viclip, mask {ratio}: {run.megabytes:.0f} MB", flush=True)


def adapt():
    library, gains = WORK / "library", []
    for fold in range(5):
        data, out = table(fold, "test"), scratch()
        run = timed(*KINOSEEK, "train", data, "--recipe", "adapt", "--out", out, "--library", library, "--json")
        default, adapted = (
            result["text_to_video"]["R@1"] for result in kinoseek.eval(data, against=out, library=library)
        )
        gains.append(adapted - default)
        print(
            f"fold {fold}: R@1 {default:.1f} -> {adapted:.1f}, {run.rows[0]['steps']} steps, {run.seconds:.0f} s",
            flush=True,
        )
    print(f"mean gain {statistics.mean(gains):.1f}")


def frozen():
    """Each run sees about 1,500 frames."""
    small = {"image_size": 96, "lr": 1e-4, "photo_batch_size": 32}
    one, four = "{frames=1, batch_size=32, epochs=2.3}", "{frames=4, batch_size=16, epochs=0.41}"
    trained("frozen, 1 then 4 frames", table(), "frozen", stage=f"[{one}, {four}]", **small)
    trained("frozen, 4 frames from the start", table(), "frozen", "--steps", 24, stage=f"[{four}]", **small)
    photos = trained("frozen, photos (tested on photos)", PHOTOS, "frozen", "--steps", 28, stage=f"[{one}]", **small)
    trained("frozen, those photos then 4 frames", table(), "frozen", "--from", photos, stage=f"[{four}]", **small)


def howto100m():
    """Few of these clips share a source video, so for same-video negatives a category stands in for one."""
    category = {row["path"]: row["label"] for row in read_csv(CLIPS / "labels.csv")}
    trained("howto100m, one caption a clip", table(), "howto100m-finetune", "--steps", 50)
    for share in (0.5, 0.0):
        data = table(source=lambda row: category[row["path"]])
        trained(
            f"howto100m, same-video share {share}",
            data,
            "howto100m",
            "--steps",
            50,
            same_video_share=share,
            pairs_per_video=12,
            lr_decay=1.0,
        )


def tiny():
    """On generated clips that differ only in their direction of motion."""
    sys.path.append(str(HERE.parent / "tests"))
    from motion import make_motion_clips

    data, stages = make_motion_clips(scratch(), 100, seed=0), "[{frames=2, epochs=20}, {frames=4, epochs=10}]"
    for changes in [*({"expansion": how} for how in ("zeros", "nearest", "bilinear")), {"residual": "timesformer"}]:
        trained(
            f"tiny frozen {json.dumps(changes)}",
            data,
            "frozen",
            "--size",
            "tiny",
            stage=stages,
            batch_size=32,
            validation_share=0.2,
            **changes,
        )


if __name__ == "__main__":
    parts(speed, masks, memory, adapt, frozen, howto100m, tiny)
