"""Captioning and filtering, and InternVid's comparison of subsets.

python benchmarks/curation.py [captions] [quality] [filtering] [flaws] [subsets]
`quality` needs pycocoevalcap. `subsets` also takes a folder of videos and a test table, in that order.
"""

import collections
import json
import random
import re
import subprocess
import sys
import time
from pathlib import Path

import pyarrow.parquet as pq
from common import DATA, DEVICE, KINOSEEK, WORK, parts, read_csv, scratch, timed, write_csv
from PIL import Image

import kinoseek
from kinoseek.core.types import Clip
from kinoseek.data.curate.measures import QualityStage, TextStage
from kinoseek.pipeline.engine import process

CLIPS = DATA / "msrvtt_1ka"
HUMAN = collections.defaultdict(list)  # each clip's captions
for row in read_csv(CLIPS / "captions_all.csv"):
    HUMAN[CLIPS / row["path"]].append(row["caption"])
SAMPLE = list(HUMAN)[::16]


def cider(captions):
    from pycocoevalcap.cider.cider import Cider

    def plain(text):
        return " ".join(re.findall(r"\w+", text.lower()))

    references = {path: [plain(text) for text in HUMAN[path]] for path in captions}
    candidates = {path: [plain(text)] for path, text in captions.items()}
    return 100 * Cider().compute_score(references, candidates)[0]


def caption_all(paths, frames):
    """Each clip's captions, and the seconds that all took."""
    from kinoseek.data.curate.caption_stage import Captions, CaptionStage
    from kinoseek.models.captioner import DEFAULT_CAPTION_MODEL, DEFAULT_MERGE_MODEL, CaptionMerger, FrameCaptioner
    from kinoseek.models.naming import resolve
    from kinoseek.pipeline.cache import Cache
    from kinoseek.pipeline.runner import outcomes

    captioner = FrameCaptioner(resolve(DEFAULT_CAPTION_MODEL))
    merger = CaptionMerger(resolve(DEFAULT_MERGE_MODEL))
    with CaptionStage(captioner, merger, frames) as stage:
        outcomes(stage, [Clip(path) for path in list(HUMAN)[1:3]], Cache(scratch()))  # loads the models
        started = time.perf_counter()
        done = outcomes(stage, [Clip(path) for path in paths], Cache(scratch()))
    seconds = time.perf_counter() - started
    return {outcome.clip.path: Captions.of(outcome.result.data) for outcome in done}, seconds


def caption_with_transformers(paths):
    """The baseline has the same prompt and limit of tokens."""
    import transformers

    from kinoseek.media.opening import open_media
    from kinoseek.models.captioner import DEFAULT_CAPTION_MODEL, FRAME_PROMPT

    model = transformers.AutoModelForImageTextToText.from_pretrained(DEFAULT_CAPTION_MODEL, dtype="float32").to(DEVICE)
    processor = transformers.AutoProcessor.from_pretrained(DEFAULT_CAPTION_MODEL, do_image_splitting=False)
    message = {"role": "user", "content": [{"type": "image"}, {"type": "text", "text": FRAME_PROMPT}]}
    prompt = processor.apply_chat_template([message], add_generation_prompt=True)
    found = {}
    started = time.perf_counter()
    for path in paths:
        with open_media(path) as media:
            middle = Image.fromarray(next(media.at([media.stated_duration / 2])).rgb())
        inputs = processor(text=prompt, images=[middle], return_tensors="pt").to(DEVICE)
        tokens = model.generate(**inputs, max_new_tokens=32)[0, inputs.input_ids.shape[1] :]
        found[path] = processor.decode(tokens, skip_special_tokens=True)
    return found, time.perf_counter() - started


def captions():
    """The middle frame, with the models already loaded."""
    ours, our_seconds = caption_all(SAMPLE, 1)
    theirs, their_seconds = caption_with_transformers(SAMPLE)
    middles = {path: own.middle for path, own in ours.items()}
    print(f"ours {our_seconds / len(SAMPLE):.2f} s, CIDEr {cider(middles):.1f}")
    ratio = their_seconds / our_seconds
    print(f"transformers {their_seconds / len(SAMPLE):.2f} s, CIDEr {cider(theirs):.1f}; {ratio:.2f}x", flush=True)


def quality():
    found, seconds = caption_all(SAMPLE, 5)
    print(f"middle: CIDEr {cider({path: own.middle for path, own in found.items()}):.1f}")
    print(f"merged: CIDEr {cider({path: own.merged or own.middle for path, own in found.items()}):.1f}")
    print(f"{seconds / len(SAMPLE):.1f} s a clip", flush=True)


def filtering():
    """Swap 30% of the human captions, keep the top 30%, and run again with another threshold."""
    rows = read_csv(CLIPS / "captions.csv")
    work = scratch()
    swapped = random.Random(0).sample(range(len(rows)), round(0.3 * len(rows)))
    source_of = dict(zip(swapped, swapped[1:] + swapped[:1], strict=True))
    lines = [(CLIPS / row["path"], rows[source_of.get(at, at)]["caption"]) for at, row in enumerate(rows)]
    table = write_csv(work / "swapped.csv", ("path", "caption"), lines)
    curate = [*KINOSEEK, "curate", table, "--recipe", "webvid", "--out", work / "out", "--library", work]
    first = timed(*curate, "--keep-top", 0.3)
    kept = pq.read_table(work / "out" / "clips.parquet")["path"].to_pylist()
    wrong = {lines[at][0].name for at in swapped} & {Path(path).name for path in kept}
    again = timed(*curate, "--keep-top", 0.5)
    print(f"{len(wrong)} wrong of {len(kept)} kept; first run {first.seconds:.1f} s, again {again.seconds:.1f} s")


def flaws():
    """How many real clips each filter drops at the suggested limit: as they are, and with its flaw put in by ffmpeg."""
    work = scratch()
    mark = "drawtext=text=STOCKFILM:fontsize=h/14:fontcolor=white@0.6:x=w/2:y=h*0.7"
    changes = {"blur": "gblur=sigma=4", "darkness": "lutrgb=val/6:val/6:val/6", "bars": "pad=iw:ih+48:0:24"}
    changes |= {"watermark": mark}
    limits = {"blur": 0.6, "darkness": 0.5, "bars": 0.1, "watermark": 0}
    clips = list(HUMAN)[5::25]
    for name, change in changes.items():
        stage = TextStage() if name == "watermark" else QualityStage()
        dropped = collections.Counter()
        for clip in clips:
            ffmpeg = ["ffmpeg", "-v", "error", "-y", "-i", clip, "-t", "4", "-vf", change, "-preset", "ultrafast"]
            subprocess.run([*ffmpeg, work / "flawed.mp4"], check=True)
            for kind, path in (("as they are", clip), ("flawed", work / "flawed.mp4")):
                dropped[kind] += json.loads(process(stage, Clip(path, 0, 4))().data)[name] > limits[name]
        print(f"{name} over {limits[name]}, of {len(clips)}: {dict(dropped)}", flush=True)


def subsets():
    """Train one model on equal random, DIV and FLT subsets of machine-captioned shots; test on people's captions."""
    work = scratch()
    given = [Path(argument) for argument in sys.argv[1:] if Path(argument).exists()]
    test_rows = [(path, text) for path in list(HUMAN)[-100:] for text in HUMAN[path][:10]]
    videos, test = given or (list(HUMAN)[:80], write_csv(work / "test.csv", ("path", "caption"), test_rows))
    small = {"dim": 1024, "lr": 3e-4, "validation_share": 0.0}
    library = WORK / "library"
    size = None  # the first subset sets it for the others
    for name, share, how in (("FLT", 0.3, "div"), ("DIV", 1.0, "div"), ("random", 1.0, "random")):
        dataset = work / name
        settings = {"sample": size, "sampling": how, "caption_frames": 1, "val_share": 0.0}
        curated = kinoseek.curate(
            videos, recipe="internvid", out=dataset, keep_top=share, settings=settings, library=library
        )
        size = curated.clips
        out = work / f"{name}-model"
        trained = kinoseek.train(dataset, recipe="howto100m-finetune", out=out, steps=40, settings=small)
        [result] = kinoseek.eval(test, model=trained.model, protocol="paper", library=library)
        print(f"{name}: {size} clips, {result['text_to_video']}", flush=True)


if __name__ == "__main__":
    parts(captions, quality, filtering, flaws, subsets)
