"""Fit the picture's confidence, and check it on files and queries that it was not fitted to.

    python benchmarks/confidence.py fit     prints the weights for signals/picture/confidence.py
    python benchmarks/confidence.py check   prints how often `weak` is wrong, and draws docs/confidence.svg

Files and queries are each split in two halves, one for either job. Each half is searched in libraries of several sizes.
"""

import random
import re
import tomllib
from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from common import DATA, HERE, WORK, parts, read_csv

import kinoseek
from kinoseek.library.assets import asset_id_of
from kinoseek.searching.query import parse_caption
from kinoseek.signals.picture.confidence import Features, Yardstick
from kinoseek.signals.picture.index.upkeep import VectorIndex
from kinoseek.signals.picture.queries import embed_queries, texts_by
from kinoseek.signals.retrieval import NO_CUTS, Scope

CLIPS = DATA / "msrvtt_1ka"
PHOTOS = DATA / "flickr8k"
SUBJECTS = tomllib.loads((HERE / "subjects.toml").read_text())
CAPTIONS_A_LIBRARY = 60

RIGHT_SUBJECT = "right first hits of short queries"
RIGHT_CAPTION = "right first hits of captions"
ABSENT = "absent subjects"
UNMENTIONED = "everyday subjects that no caption of the library mentions"  # some of these are in fact there
UNSEEN = "words that name nothing to be seen"
SHARES = {RIGHT_SUBJECT: 0.35, RIGHT_CAPTION: 0.15, ABSENT: 0.3, UNMENTIONED: 0.1, UNSEEN: 0.1}


@dataclass(frozen=True)
class Trial:
    query: str
    group: str
    library: int
    right_files: frozenset[Path] = frozenset()

    def counts(self, first_hit):
        """A wrong first hit of a subject that is there is left out, as captions do not mention all that is seen."""
        return not self.right_files or first_hit in self.right_files


def captions_by_file():
    captions = defaultdict(list)
    for table in (CLIPS / "captions.csv", CLIPS / "captions_all.csv", PHOTOS / "captions.csv"):
        for row in read_csv(table):
            captions[table.parent / row["path"]].append(row["caption"].replace('"', ""))  # quotes would require words
    return captions


def libraries(half):
    """Lists of files, each with its trials."""
    captions = captions_by_file()
    generator = random.Random(half)
    files = sorted(captions)[half::2]
    clips = [file for file in files if CLIPS in file.parents]
    photos = [file for file in files if PHOTOS in file.parents]
    samples = [generator.sample(kind, size) for kind in (clips, photos) for size in (15, 60)]
    for library, chosen in enumerate([files, clips, photos, *samples]):
        described = generator.sample(chosen, min(len(chosen), CAPTIONS_A_LIBRARY))
        trials = [Trial(captions[file][0], RIGHT_CAPTION, library, frozenset([file])) for file in described]
        trials += [Trial(query, ABSENT, library) for query in SUBJECTS["absent"][half::2]]
        trials += [Trial(query, UNSEEN, library) for query in SUBJECTS["unseen"][half::2]]
        for words, *queries in SUBJECTS["present"][half::2]:
            mention = re.compile(rf"\b({words})\b", re.IGNORECASE)
            right_files = frozenset(file for file in chosen if any(map(mention.search, captions[file])))
            group = RIGHT_SUBJECT if right_files else UNMENTIONED
            trials += [Trial(query, group, library, right_files) for query in queries]
        yield chosen, trials


def opened():
    library = kinoseek.Library(WORK / "library")
    library.index([CLIPS / "videos", PHOTOS / "images"])
    return library


def weights_of(trials):
    """Each group counts for its share, however many trials it has; and in each library, half the weight is real."""
    counts = Counter(trial.group for trial in trials)
    weights = np.array([SHARES[trial.group] / counts[trial.group] for trial in trials])
    sides = np.array([2 * trial.library + bool(trial.right_files) for trial in trials])
    weights /= np.bincount(sides, weights)[sides]
    return weights / weights.mean()


def fit():
    from sklearn.linear_model import LogisticRegression

    counted = []
    rows = []
    with opened() as library:
        asset_of = {file.path: asset_id_of(file.asset) for file in library.status()}
        file_of = {asset: path for path, asset in asset_of.items()}
        index = VectorIndex(library.catalogue, library.encoder)
        for files, trials in libraries(half=0):
            view = index.view(Scope(np.unique([asset_of[file] for file in files]), lambda asset: NO_CUTS))
            yardstick = Yardstick(library.encoder, view.sample())
            queries = [parse_caption(trial.query) for trial in trials]
            all_embedded = embed_queries(queries, texts_by(library.encoder))
            for trial, query, embedded in zip(trials, queries, all_embedded, strict=True):
                tracks, _, scores = view.best(embedded.vectors, 400)
                if trial.counts(file_of[view.asset_of(tracks[0])]):
                    counted.append(trial)
                    rows.append(yardstick.features(query, embedded.description, scores[0], len(view)))
    is_real = [bool(trial.right_files) for trial in counted]
    model = LogisticRegression(C=100, fit_intercept=False, max_iter=5000).fit(rows, is_real, weights_of(counted))
    print(f"From {len(rows)} first hits: {Features(*model.coef_[0].round(2).tolist())}")


def check():
    counted = []
    confidences = []
    with opened() as library:
        for files, trials in libraries(half=1):
            hits = library.search([trial.query for trial in trials], within=files, top=1)
            first_hit = {hit.query: hit for hit in hits}
            for trial in trials:
                if trial.counts(first_hit[trial.query].path):
                    counted.append(trial)
                    confidences.append(first_hit[trial.query].confidence)
    confidences = np.array(confidences)
    is_real = np.array([bool(trial.right_files) for trial in counted])
    is_wrong = (confidences >= 0.5) != is_real
    groups = np.array([trial.group for trial in counted])
    for group in SHARES:
        print(f"{group}: `weak` is wrong for {is_wrong[groups == group].mean():.1%} of {(groups == group).sum()}")
    total = is_wrong[is_real].mean() + is_wrong[groups == ABSENT].mean()
    print(f"right first hits flagged, plus absent subjects not flagged: {total:.1%}")
    draw(confidences, is_real, weights_of(counted))


def draw(confidences, is_real, weights):
    import matplotlib.pyplot as plt

    bins = np.digitize(confidences, [0.1, 0.3, 0.5, 0.7, 0.9])
    members = [bins == number for number in np.unique(bins)]
    stated = [np.average(confidences[member], weights=weights[member]) for member in members]
    real = [np.average(is_real[member], weights=weights[member]) for member in members]
    error = np.average(np.abs(np.subtract(stated, real)), weights=[weights[member].sum() for member in members])
    print(f"expected calibration error: {error:.3f}")

    plt.rcParams["svg.fonttype"] = "none"
    figure, axes = plt.subplots(figsize=(4.2, 4), layout="constrained")
    axes.plot([0, 1], [0, 1], color="grey", linestyle=":")
    axes.plot(stated, real, marker="o")
    for member, point in zip(members, zip(stated, real, strict=True), strict=True):
        axes.annotate(str(member.sum()), point, xytext=(5, -11), textcoords="offset points", fontsize=8)
    axes.set(xlabel="Confidence of the first hit", ylabel="Share that are real matches")
    figure.savefig(HERE.parent / "docs" / "confidence.svg", metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    parts(fit, check)
