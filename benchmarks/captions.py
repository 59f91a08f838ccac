"""The quality and the cost of captions, and the fairness of the similarity filter.

python benchmarks/captions.py [clips] [photos] [fairness] [speed] [--count=N] [--peer=SRC]

The method was chosen on the first half of MSR-VTT's source videos, and these run on the second half. `--peer` names
the `src` folder of an earlier kinoseek whose default captioner is to be measured too.
"""

import collections
import json
import random
import sys
import time
from pathlib import Path

import numpy as np
from common import DATA, WORK, parts, read_csv, scratch, timed

from kinoseek.core.types import Clip

OPTIONS = dict(argument[2:].split("=", 1) for argument in sys.argv if argument.startswith("--"))
COUNT = int(OPTIONS.get("count", 1000))
LIBRARY = WORK / "captions"  # its cache lets one part use another's captions
TIMED_CLIPS = 10


def references(table):
    texts = collections.defaultdict(list)
    for row in read_csv(table):
        texts[Clip(table.parent / row["path"])].append(row["caption"])
    return texts


def unseen_clips():
    table = DATA / "msrvtt_1ka" / "captions_all.csv"
    source_of = {Clip(table.parent / row["path"]): row["source"] for row in read_csv(table)}
    sources = sorted(set(source_of.values()))
    random.Random(0).shuffle(sources)
    rank = {source: number for number, source in enumerate(sources)}
    ordered = sorted(source_of, key=lambda clip: (rank[source_of[clip]], clip.path))
    texts = references(table)
    return dict([(clip, texts[clip]) for clip in ordered if rank[source_of[clip]] >= len(sources) // 2][:COUNT])


def ours(clips):
    from kinoseek.captioning.caption import caption_clips
    from kinoseek.captioning.settings import CaptionSettings

    return caption_clips(list(clips), CaptionSettings(), LIBRARY, lambda state: None)[0]


def in_new_process(clips, frames, source=None):
    """Captions by this kinoseek or by the one in `source`, and the seconds a clip once its models are loaded."""
    job = scratch() / "job.json"
    job.write_text(json.dumps({"paths": [str(clip.path) for clip in clips], "frames": frames}))
    run = timed(sys.executable, __file__, f"--job={job}", env={"PYTHONPATH": source} if source else None)
    [row] = run.rows
    return dict(zip(clips, row["captions"], strict=True)), row["seconds"] / len(clips), run


def do_job(paths, frames):
    from kinoseek.models import captioner
    from kinoseek.models.naming import resolve
    from kinoseek.pipeline.cache import Cache
    from kinoseek.pipeline.runner import outcomes

    if hasattr(captioner, "FrameCaptioner"):
        from kinoseek.data.curate.caption_stage import CaptionStage

        describer = captioner.FrameCaptioner(resolve(captioner.DEFAULT_CAPTION_MODEL))
        stage = CaptionStage(describer, captioner.CaptionMerger(resolve(captioner.DEFAULT_MERGE_MODEL)), frames)
    else:
        from kinoseek.captioning.settings import CaptionSettings
        from kinoseek.captioning.stage import stage_for

        stage = stage_for(CaptionSettings(caption_frames=frames))
    with stage:
        outcomes(stage, [Clip(DATA / "cuts" / "bikes.mp4")], Cache(scratch()))  # loads the models
        started = time.perf_counter()
        done = outcomes(stage, [Clip(Path(path)) for path in paths], Cache(scratch()))
        seconds = time.perf_counter() - started
    found = [json.loads(outcome.result.data) for outcome in done]
    print(json.dumps({"captions": [each["merged"] or each["middle"] for each in found], "seconds": seconds}))


def show(name, captions, texts):
    from kinoseek.evaluation.captions import caption_trials
    from kinoseek.evaluation.metrics import intervals

    trials = caption_trials(captions, texts)
    low, high = intervals(trials.figures_of, trials.groups)["CIDEr"]
    figures = ", ".join(f"{measure} {value:.1f}" for measure, value in trials.figures().items())
    print(f"{name}, {len(texts)} clips: {figures}; CIDEr from {low:.1f} to {high:.1f}", flush=True)


def compare(texts):
    found = ours(texts)
    show("ours", {clip: captions.best for clip, captions in found.items()}, texts)
    show("its middle frame alone", {clip: captions.middle for clip, captions in found.items()}, texts)
    if "peer" in OPTIONS:
        show("peer", in_new_process(texts, 5, OPTIONS["peer"])[0], texts)


def clips():
    compare(unseen_clips())


def photos():
    compare(dict(list(references(DATA / "flickr8k" / "captions.csv").items())[:COUNT]))


def fairness():
    """How far a score follows length, and how many swapped captions get into the top 30% when 30% are swapped."""
    from scipy.stats import spearmanr

    from kinoseek.captioning.similarity import similarity
    from kinoseek.captioning.wording import word_count
    from kinoseek.core.types import unit
    from kinoseek.data.curate.score_stage import ScoreStage
    from kinoseek.evaluation.embedding import open_embedder
    from kinoseek.pipeline.runner import outcomes

    texts = unseen_clips()
    found = ours(texts)
    kinds = {
        "machine": [found[clip].best for clip in texts],
        "people's": [own[0] for own in texts.values()],
        "people's shortest or longest": [(min, max)[at % 2](own, key=len) for at, own in enumerate(texts.values())],
    }
    share = round(0.3 * len(texts))
    with open_embedder(None, "search", LIBRARY, lambda state: None) as embedder, ScoreStage(embedder.encoder) as stage:
        done = outcomes(stage, list(texts), embedder.cache)
        vectors = unit(np.array([stage.unpack(outcome.result.data)[0].mean(0) for outcome in done]))
        bank = embedder.encoder.bank
        measures = {"cosine": lambda clip, text, _: clip @ text, "similarity": lambda *pair: similarity(*pair, bank)}
        for kind, captions in kinds.items():
            swapped = [*np.roll(captions[:share], share // 2), *captions[share:]]
            for name, measure in measures.items():
                scores = list(map(measure, vectors, embedder.texts(captions), captions))
                correlation = spearmanr(scores, list(map(word_count, captions))).statistic
                kept = np.argsort(list(map(measure, vectors, embedder.texts(swapped), swapped)))[-share:]
                print(
                    f"{kind}, {name}: {correlation:.2f} with length; {(kept < share).sum()} of {share} kept are wrong"
                )


def speed():
    some = list(unseen_clips())[:TIMED_CLIPS]
    for frames in map(int, OPTIONS.get("frames", "5,1").split(",")):
        for name, source in {"ours": None, **({"peer": OPTIONS["peer"]} if "peer" in OPTIONS else {})}.items():
            _, seconds, run = in_new_process(some, frames, source)
            print(
                f"{name}, {frames} frames: {seconds:.2f} s a clip; {run.seconds:.1f} s in all, {run.megabytes:.0f} MB",
                flush=True,
            )


if __name__ == "__main__":
    if "job" in OPTIONS:
        do_job(**json.loads(Path(OPTIONS["job"]).read_text()))
    else:
        parts(clips, photos, fairness, speed)
