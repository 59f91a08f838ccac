"""Filtering, and InternVid's comparison of subsets.

python benchmarks/curation.py [filtering] [flaws] [subsets]
`subsets` also takes a folder of videos and a test table, in that order.
"""

import collections
import json
import random
import subprocess
import sys
from pathlib import Path

import pyarrow.parquet as pq
from common import DATA, KINOSEEK, WORK, parts, read_csv, scratch, timed, write_csv

import kinoseek
from kinoseek.core.types import Clip
from kinoseek.data.curate.measures import QualityStage, TextStage
from kinoseek.pipeline.engine import process

CLIPS = DATA / "msrvtt_1ka"
HUMAN = collections.defaultdict(list)  # each clip's captions
for row in read_csv(CLIPS / "captions_all.csv"):
    HUMAN[CLIPS / row["path"]].append(row["caption"])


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
    parts(filtering, flaws, subsets)
