"""Recall against indexing time, for each quality and the baseline. `search.py clips --qualities` calls this."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from common import DATA, WORK, read_csv

import kinoseek
from kinoseek.core.progress import no_progress
from kinoseek.evaluation.embedding import open_embedder, search_scores
from kinoseek.signals.picture.browsing import records_of
from kinoseek.signals.picture.quality import PACES
from kinoseek.signals.picture.ranking import Ranker

TABLES = {"captions.csv": "1k-A queries", "captions_all.csv": "All 20 captions"}
TICKS = [50, 100, 200, 400, 800]


def baseline_firsts(store, texts):
    """The name of the best file for each text."""
    files = dict(np.load(store))
    scores = np.array([(vectors @ texts.T).max(0) for vectors in files.values()])
    return np.array(list(files))[scores.argmax(0)]


def our_firsts(folder, texts):
    with kinoseek.Library(folder) as library:
        locations = [location for location in library.catalogue.locations.all() if location.asset]
        tracks = [records_of(library.catalogue, library.encoder, own.asset).tobytes() for own in locations]
        scores = search_scores(Ranker(tracks, library.encoder), texts)
    names = np.array([Path(location.path).name for location in locations])
    return names[np.concatenate([block.argmax(1) for _, block in scores.blocks()])]


def plot(work, seconds, out=WORK / "qualities.svg"):
    """`seconds` has the time of each run in `work`, by the name of its quality or of the baseline's data type."""
    plt.rcParams["svg.fonttype"] = "none"
    figure, panels = plt.subplots(1, 2, figsize=(9, 3.4), sharey=True, layout="constrained")
    for panel, (table, title) in zip(panels, TABLES.items(), strict=True):
        rows = read_csv(DATA / "msrvtt_1ka" / table)
        with open_embedder(None, "search", WORK / "library", no_progress) as embedder:
            texts = embedder.texts([row["caption"] for row in rows])
        for name, time in seconds.items():
            is_ours = name in PACES
            firsts = our_firsts(work / name, texts) if is_ours else baseline_firsts(work / f"{name}.npz", texts)
            recall = 100 * np.mean(firsts == [Path(row["path"]).name for row in rows])
            print(f"{title}, {name}: R@1 {recall:.1f} in {time:.0f} s")
            panel.plot(time, recall, "o" if is_ours else "s", color="#c2410c" if is_ours else "#555")
            label = name if is_ours else f"baseline\n{name}"
            panel.annotate(label, (time, recall), (0, 7), textcoords="offset points", ha="center")
        panel.set(title=title, xscale="log", xlabel="Seconds to index 495 clips", xlim=(45, 1400), ylim=(43, 54))
        panel.set_xticks(TICKS, map(str, TICKS))
        panel.spines[["top", "right"]].set_visible(False)
    panels[0].set_ylabel("R@1")
    figure.savefig(out, metadata={"Date": None})
