"""Recall against indexing time, for each quality and the baseline. `search.py clips --qualities` calls this."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from common import DATA, HERE, WORK, read_csv

import kinoseek
from kinoseek.core.progress import no_progress
from kinoseek.evaluation.embedding import open_embedder
from kinoseek.signals.picture.ranking import Queries, Ranker

TABLES = {"captions.csv": "1k-A queries", "captions_all.csv": "All 20 captions"}


def file_scores(work, name, texts):
    """The files' names, and (files, texts) scores."""
    if (store := work / f"{name}.npz").exists():
        files = dict(np.load(store))
        return list(files), np.array([(vectors @ texts.T).max(0) for vectors in files.values()])
    with kinoseek.Library(work / name) as library:
        paths = [file.path for file in library.status()]
        ranker = Ranker([library.records(path).tobytes() for path in paths], library.encoder)
    return [path.name for path in paths], np.hstack(
        [*map(ranker.file_scores, ranker.record_scores(Queries(texts, True)))]
    )


def plot(work, seconds):
    plt.rcParams["svg.fonttype"] = "none"
    figure, panels = plt.subplots(1, 2, figsize=(9, 3.4), sharey=True, layout="constrained")
    for panel, (table, title) in zip(panels, TABLES.items(), strict=True):
        rows = read_csv(DATA / "msrvtt_1ka" / table)
        with open_embedder(None, "search", WORK / "library", no_progress) as embedder:
            texts = embedder.texts([row["caption"] for row in rows])
        for name, time in seconds.items():
            names, scores = file_scores(work, name, texts)
            recall = 100 * np.mean(np.array(names)[scores.argmax(0)] == [Path(row["path"]).name for row in rows])
            print(f"{title}, {name}: R@1 {recall:.1f} in {time:.0f} s")
            ours = "float" not in name
            panel.plot(time, recall, "o" if ours else "s", color="#c2410c" if ours else "#555")
            panel.annotate(
                name if ours else f"baseline\n{name}", (time, recall), (0, 7), textcoords="offset points", ha="center"
            )
        panel.set(title=title, xscale="log", xlabel="Seconds to index 495 clips", xlim=(45, 1400), ylim=(43, 54))
        panel.set_xticks(ticks := [50, 100, 200, 400, 800], map(str, ticks))
        panel.spines[["top", "right"]].set_visible(False)
    panels[0].set_ylabel("R@1")
    figure.savefig(HERE.parent / "docs" / "qualities.svg", metadata={"Date": None})
