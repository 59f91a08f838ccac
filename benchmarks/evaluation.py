"""The speed of `eval` beside a plain loop, its memory at scale, and the published figures.

python benchmarks/evaluation.py [speed] [ranking] [figures]
"""

import sys

from common import DATA, HERE, KINOSEEK, WORK, parts, read_csv, scratch, timed, write_csv

RANKING = """
import numpy as np
from kinoseek.evaluation.metrics import Scores, intervals, retrieval_figures, retrieval_ranks
from kinoseek.core.types import unit
rng = np.random.default_rng(0)
texts, clips = (unit(rng.standard_normal((100_000, 768), np.float32)) for _ in range(2))
for ranks in retrieval_ranks(Scores.of_vectors(texts, clips), np.arange(100_000)):
    intervals(lambda which: retrieval_figures(ranks[which]), np.arange(100_000))
"""


def rounded(figures):
    return {name: round(value, 1) for name, value in figures.items()}


def speed():
    """On every fifth clip, as the baseline takes a quarter of an hour for all."""
    work = scratch()
    folder = DATA / "msrvtt_1ka"
    rows = [(row["path"], row["caption"]) for row in read_csv(folder / "captions.csv")[::5]]
    table = write_csv(work / "fifth.csv", ("path", "caption"), rows)
    paper = [*KINOSEEK, "eval", "--protocol", "paper", "--json"]
    timed(*paper, DATA / "msvd" / "captions.csv", "--library", scratch())  # converts the model, once
    ours, again = (timed(*paper, table, "--media", folder, "--library", work) for _ in range(2))
    theirs = timed(sys.executable, HERE / "baseline_eval.py", table, folder)
    print(f"ours {ours.seconds:.1f} s, again {again.seconds:.1f} s", rounded(ours.rows[0]["text_to_video"]))
    print(f"plain {theirs.seconds:.1f} s, {theirs.seconds / ours.seconds:.2f}x", rounded(theirs.rows[0]))


def ranking():
    run = timed(sys.executable, "-c", RANKING)
    print(f"100,000 x 100,000, both ways: {run.seconds:.0f} s, {run.megabytes:.0f} MB")


def figures():
    for table in ("msrvtt_1ka/captions.csv", "flickr8k/captions.csv", "arid/labels.csv"):
        for protocol in ("search", "paper"):
            options = ["--protocol", protocol, "--json", "--library", WORK / "library"]
            run = timed(*KINOSEEK, "eval", DATA / table, *options)
            [row] = run.rows
            for section, bounds in row["intervals"].items():
                low, high = next(iter(bounds.values()))  # of the first figure
                measured = f"{rounded(row[section])} ({low:.1f}-{high:.1f})"
                print(f"{table} {protocol} {section} {measured} {run.seconds:.0f} s", flush=True)


if __name__ == "__main__":
    parts(speed, ranking, figures)
