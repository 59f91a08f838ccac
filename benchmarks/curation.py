"""Captioning, filtering and sampling, and InternVid's comparison of subsets.

python benchmarks/curation.py [captions] [quality] [filtering] [sampling] [subsets]
`quality` needs pycocoevalcap. `subsets` also takes a folder of videos and a test table, in that order.
"""

import collections
import csv
import random
import re
import sys
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from common import DATA, DEVICE, KINOSEEK, WORK, parts, read_csv, scratch, timed
from PIL import Image

import kinoseek
from kinoseek.data.curate.select import diverse_sample, top_share

CLIPS = DATA / "msrvtt_1ka"
HUMAN = collections.defaultdict(list)
for row in read_csv(CLIPS / "captions_all.csv"):
    HUMAN[CLIPS / row["path"]].append(row["caption"])
SAMPLE = list(HUMAN)[::16]


def cider(captions):
    from pycocoevalcap.cider.cider import Cider

    def plain(text):
        return " ".join(re.findall(r"\w+", text.lower()))

    references = {path: [plain(text) for text in HUMAN[path]] for path in captions}
    return 100 * Cider().compute_score(references, {path: [plain(text)] for path, text in captions.items()})[0]


def caption_all(paths, frames):
    from kinoseek.core.types import Clip
    from kinoseek.data.curate.caption_stage import Captions, CaptionStage
    from kinoseek.models.captioner import DEFAULT_CAPTION_MODEL, DEFAULT_MERGE_MODEL, CaptionMerger, FrameCaptioner
    from kinoseek.models.naming import resolve
    from kinoseek.pipeline.runner import outcomes
    from kinoseek.pipeline.store import Store

    with CaptionStage(
        FrameCaptioner(resolve(DEFAULT_CAPTION_MODEL)), CaptionMerger(resolve(DEFAULT_MERGE_MODEL)), frames
    ) as stage:
        outcomes(stage, [Clip(path) for path in list(HUMAN)[1:3]], Store(scratch()))  # loads the models
        started, done = time.perf_counter(), outcomes(stage, [Clip(path) for path in paths], Store(scratch()))
    return {outcome.clip.path: Captions.of(outcome.result.data) for outcome in done}, time.perf_counter() - started


def captions():
    """The middle frame, models already loaded. The baseline has the same prompt and limit of tokens."""
    import transformers

    from kinoseek.media.opening import open_media
    from kinoseek.models.captioner import DEFAULT_CAPTION_MODEL, FRAME_PROMPT

    found, ours = caption_all(SAMPLE, 1)
    model = transformers.AutoModelForImageTextToText.from_pretrained(DEFAULT_CAPTION_MODEL, dtype="float32").to(DEVICE)
    processor, raw = (transformers.AutoProcessor.from_pretrained(DEFAULT_CAPTION_MODEL, do_image_splitting=False), {})
    message = {"role": "user", "content": [{"type": "image"}, {"type": "text", "text": FRAME_PROMPT}]}
    prompt, started = (processor.apply_chat_template([message], add_generation_prompt=True), time.perf_counter())
    for path in SAMPLE:
        with open_media(path) as media:
            inputs = processor(
                text=prompt,
                images=[Image.fromarray(next(media.at([media.stated_duration / 2])).rgb())],
                return_tensors="pt",
            ).to(DEVICE)
        raw[path] = processor.decode(
            model.generate(**inputs, max_new_tokens=32)[0, inputs.input_ids.shape[1] :], skip_special_tokens=True
        )
    theirs = time.perf_counter() - started
    print(f"ours {ours / len(SAMPLE):.2f} s, CIDEr {cider({path: c.middle for path, c in found.items()}):.1f}")
    print(f"transformers {theirs / len(SAMPLE):.2f} s, CIDEr {cider(raw):.1f}; {theirs / ours:.2f}x", flush=True)


def quality():
    found, seconds = caption_all(SAMPLE, 5)
    for name in ("middle", "merged"):
        print(f"{name}: CIDEr {cider({path: getattr(c, name) or c.middle for path, c in found.items()}):.1f}")
    print(f"{seconds / len(SAMPLE):.1f} s a clip", flush=True)


def filtering():
    """Swap 30% of the human captions, keep the top 30%, and run again with another threshold."""
    rows, work = read_csv(CLIPS / "captions.csv"), scratch()
    swapped = random.Random(0).sample(range(len(rows)), round(0.3 * len(rows)))
    source_of = dict(zip(swapped, swapped[1:] + swapped[:1], strict=True))
    with open(work / "swapped.csv", "w", newline="") as file:
        lines = [(CLIPS / row["path"], rows[source_of.get(n, n)]["caption"]) for n, row in enumerate(rows)]
        csv.writer(file).writerows([("path", "caption"), *lines])
    curate = [
        *KINOSEEK,
        "curate",
        work / "swapped.csv",
        "--recipe",
        "webvid",
        "--out",
        work / "out",
        "--library",
        work,
        "--keep-top",
    ]
    first, kept = timed(*curate, 0.3), pq.read_table(work / "out" / "clips.parquet")["path"].to_pylist()
    wrong, again = {str(lines[n][0]) for n in swapped} & set(kept), timed(*curate, 0.5)
    print(
        f"{len(wrong)} wrong of {len(kept)} kept; first run {first.seconds:.1f} s, again {again.seconds:.1f} s",
        flush=True,
    )


def subset_of_ten_million(how):
    rng = np.random.default_rng(0)
    lengths, scores, videos = (rng.exponential(8, 10**7), rng.random(10**7), np.sort(rng.zipf(1.1, 10**7) % 300_000))
    sources = pa.array([f"{n:011}" for n in range(300_000)]).take(videos)
    if how == "ours":
        started = time.perf_counter()
        kept = np.flatnonzero((lengths >= 1) & (lengths <= 120))
        diverse_sample(sources.take(kept[top_share(scores[kept], 0.3)]), 10**6, 42)
    else:
        rows, started = (
            list(zip(sources.to_pylist(), lengths.tolist(), scores.tolist(), strict=True)),
            time.perf_counter(),
        )
        rows = sorted((row for row in rows if 1 <= row[1] <= 120), key=lambda row: -row[2])
        del rows[int(0.3 * len(rows)) :]
        counts = collections.Counter(row[0] for row in rows)
        weights = np.array([1 / counts[row[0]] for row in rows])
        np.random.choice(len(rows), 10**6, replace=False, p=weights / weights.sum())
    print(time.perf_counter() - started)


def sampling():
    ours, lists = (timed(sys.executable, __file__, f"--subset={how}") for how in ("ours", "lists"))
    print(
        f"FLT and DIV: {float(ours.output):.2f} s, {ours.megabytes:.0f} MB; "
        f"lists {float(lists.output):.1f} s, {lists.megabytes:.0f} MB"
    )


def subsets():
    """Train one model on equal random, DIV and FLT subsets of machine-captioned shots; test on people's captions."""
    given, work = [Path(argument) for argument in sys.argv[1:] if Path(argument).exists()], scratch()
    with open(test := work / "test.csv", "w", newline="") as file:
        csv.writer(file).writerows(
            [("path", "caption"), *((path, text) for path in list(HUMAN)[-100:] for text in HUMAN[path][:10])]
        )
    videos, test = given or (list(HUMAN)[:80], test)
    small = {"dim": 1024, "lr": 3e-4, "validation_share": 0.0}
    library, size = WORK / "library", None
    for name, share, how in (("FLT", 0.3, "div"), ("DIV", 1.0, "div"), ("random", 1.0, "random")):
        settings = {"sample": size, "sampling": how, "caption_frames": 1, "val_share": 0.0}
        size = kinoseek.curate(
            videos, recipe="internvid", out=work / name, keep_top=share, settings=settings, library=library
        ).clips
        model = kinoseek.train(
            work / name, recipe="howto100m-finetune", out=work / f"{name}-model", steps=40, settings=small
        )
        [result] = kinoseek.eval(test, model=model.model, protocol="paper", library=library)
        print(f"{name}: {size} clips, {result['text_to_video']}", flush=True)


if __name__ == "__main__":
    if sys.argv[-1].startswith("--subset="):
        subset_of_ten_million(sys.argv[-1].removeprefix("--subset="))
    else:
        parts(captions, quality, filtering, sampling, subsets)
