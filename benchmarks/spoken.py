"""Finding what is said by its meaning: how well, how surely, how quickly, and at what cost to descriptions.

python benchmarks/spoken.py [fit] [scale] [cold] [descriptions]

`paraphrases.csv` has model-written paraphrases of real lines. `fit` hides those lines among up to 10,000 others from
Debian's `fortunes` package.
"""

import collections
import random
import re
import shutil
import statistics
import time
from pathlib import Path

import numpy as np
from common import DATA, HERE, KINOSEEK, WORK, parts, read_csv, scratch, timed

import kinoseek
from kinoseek.core.types import unit
from kinoseek.indexing.opening import open_catalogue
from kinoseek.media.cues import Cue
from kinoseek.media.subtitle_writing import write_subtitles
from kinoseek.media.subtitles import read_subtitles
from kinoseek.models.speech.sentences import SentenceModel
from kinoseek.signals.retrieval import Query, Scope
from kinoseek.signals.speech.meaning.confidence import Circumstances
from kinoseek.signals.speech.meaning.index import update_index
from kinoseek.signals.speech.meaning.passages import DIM, Passage, pack_passages, passages_of
from kinoseek.signals.speech.meaning.retriever import MeaningRetriever
from kinoseek.signals.speech.tracks import PASSAGES

CLIPS = DATA / "msrvtt_1ka"
CAPTIONS = {Path(row["path"]).name: row["caption"] for row in read_csv(CLIPS / "captions.csv")}
PARAPHRASES = read_csv(HERE / "paraphrases.csv")
TALK = DATA / "subtitles" / "youtube_auto_review.en.vtt"
SIZES = (10, 30, 100, 300, 1000, 3000, 10_000)
SHORT_QUERIES = """
a dog, sunset, beach, red car, a cat sleeping, people dancing, mountains in snow, drone shot of a city,
close-up of hands, a woman smiling, rain, fireworks, crowd at a concert, a child on a bicycle, coffee,
bridge at night, forest, a boat on a lake, empty street, interview, a man cooking, birds flying, wedding,
football match, traffic, flowers, a horse, black and white, airplane taking off, kitchen, slow motion waves,
office, a baby crying, train station, food on a plate, clouds timelapse, someone running, a rocket, old building,
hands typing, a cup of coffee, astronaut, brick wall, grass, coins, a cat, two people talking, a birthday cake,
church, man in a suit
"""


def real_passages():
    """Each with the name of its source."""
    sources = {row["source"] for row in PARAPHRASES if "/" in row["source"]}
    scripts = {source: read_subtitles(DATA / source) for source in sorted(sources)}
    for row in read_csv(DATA / "speech" / "transcripts.csv"):
        lines = np.array_split(row["text"].split(), 1 + len(row["text"]) // 84)
        cues = [Cue(3 * number, 3 * number + 3, " ".join(words), "speech") for number, words in enumerate(lines)]
        scripts[Path(row["path"]).stem] = cues
    return [(source, passage) for source, cues in scripts.items() for passage in passages_of(cues)]


def chatter_vectors(model):
    cached = WORK / "chatter.npy"
    if not cached.exists():
        files = [file for file in Path("/usr/share/games/fortunes").iterdir() if file.is_file() and not file.suffix]
        text = " ".join(" % ".join(file.read_text(errors="ignore") for file in files).split())
        sentences = {sentence.strip() for sentence in re.split(r"(?<=[.!?])\s+|%", text)}
        plain = sorted(sentence for sentence in sentences if re.fullmatch(r"[A-Za-z ,.'!?]{26,109}", sentence))
        WORK.mkdir(exist_ok=True)
        np.save(cached, model.embed(random.Random(0).sample(plain, SIZES[-1])))
    return np.load(cached)


def answers(row, source, passage):
    return source == row["source"] and passage.start < float(row["end"]) and passage.end > float(row["start"]) + 1


Trial = collections.namedtuple("Trial", "number kind size similarity circumstances is_right")


def trials():
    """The nearest passage for each query, in random libraries of each size."""
    model = SentenceModel(bulk=True)
    real = real_passages()
    vectors = np.vstack([model.embed([passage.text for _, passage in real]), chatter_vectors(model)])
    short = [query.strip() for query in SHORT_QUERIES.split(",")]
    queries = [row["query"] for row in PARAPHRASES] + list(CAPTIONS.values()) + short
    rng = np.random.default_rng(0)
    for number, (query, vector) in enumerate(zip(queries, model.embed(queries), strict=True)):
        similarities = vectors @ vector
        likeness = model.caption_likeness(vector)
        targets = []
        kinds = ["visual"] * (5 if query in short else 1)
        if number < len(PARAPHRASES):
            targets = [place for place, pair in enumerate(real) if answers(PARAPHRASES[number], *pair)]
            kinds = ["present"] * 8 + ["absent"] * 4
        for size in SIZES:
            for kind in kinds:
                drawn = rng.choice(len(real) if size < len(real) else len(vectors), size, replace=False)
                pool = (np.union1d if kind == "present" else np.setdiff1d)(drawn, targets).astype(int)
                best = pool[similarities[pool].argmax()]
                circumstances = Circumstances.of(size, query, likeness)
                yield Trial(number, kind, size, similarities[best], circumstances, best in targets)


def fit():
    """Fit on every other run of ten queries. The report is on the rest, with the weights that are in the package."""
    from sklearn.linear_model import LogisticRegression

    every = list(trials())
    fitting = [trial for trial in every if trial.number // 10 % 2 == 0]
    held_out = [trial for trial in every if trial.number // 10 % 2 == 1]
    features = [[trial.similarity, *trial.circumstances] for trial in fitting]
    fitted = LogisticRegression(C=1e4, max_iter=1000).fit(features, [trial.is_right for trial in fitting])
    print("weights", fitted.coef_[0].round(2), "intercept", fitted.intercept_.round(2))

    confidence = np.array([trial.circumstances.confidences(np.array([trial.similarity]))[0] for trial in held_out])
    right, kinds, sizes = (np.array([getattr(t, name) for t in held_out]) for name in ("is_right", "kind", "size"))
    print("passages | paraphrase first | of those, not weak | absent, not weak | visual, not weak | visual over 0.7")
    for size in SIZES[::2]:
        present, absent, visual = ((sizes == size) & (kinds == kind) for kind in ("present", "absent", "visual"))
        sure = confidence >= 0.5
        shares = [right[present], sure[present & right], sure[absent], sure[visual], confidence[visual] > 0.7]
        print(f"{size:8} |", " | ".join(f"{share.mean():.0%}" for share in shares))
    for low, high in ((0, 0.1), (0.1, 0.3), (0.3, 0.5), (0.5, 0.7), (0.7, 1)):
        within = (low <= confidence) & (confidence < high)
        print(f"confidence {low} to {high}: right {right[within].mean():.0%} of {within.sum()}")


def scale(hours=2000):
    """The retriever alone. Each hour has as many passages as real talk; their vectors are mixes of real ones."""
    model = SentenceModel(bulk=True)
    talk = read_subtitles(TALK)
    texts = [passage.text for passage in passages_of(talk)]
    an_hour = round(len(texts) * 3600 / talk[-1].end)
    real = model.embed([passage.text for _, passage in real_passages()])
    queries = [row["query"] for row in PARAPHRASES]
    rng = np.random.default_rng(0)
    noise = unit(rng.standard_normal((100_000, len(real)), np.float32) @ (real - real.mean(0)))
    # One passage for each query has a similarity of 0.9 with it.
    planted = model.embed(queries)
    aside = rng.standard_normal(planted.shape, np.float32)
    planted = 0.9 * planted + 0.436 * unit(aside - planted * (aside * planted).sum(1, keepdims=True))
    folder = scratch()
    catalogue = open_catalogue(folder)
    passages = [Passage(2.5 * n, 2.5 * n + 2, texts[n % len(texts)]) for n in range(an_hour)]
    with catalogue.transaction():
        for hour in range(hours):
            vectors = 0.6 * real[rng.integers(len(real), size=an_hour)] + noise[rng.integers(len(noise), size=an_hour)]
            if hour < len(planted):
                vectors[0] = planted[hour]
            catalogue.tracks.put(hour + 1, PASSAGES, "made up", pack_passages(0, passages, vectors.reshape(-1, DIM)))
    update_index(catalogue)
    retriever = MeaningRetriever(catalogue)
    scope = Scope(None, lambda asset: None)
    retriever.warm_up(scope)
    seconds = []
    found = 0
    for number, query in enumerate(queries):
        started = time.perf_counter()
        matches = retriever.matches(Query(query, query, query), scope, 13)
        seconds.append(time.perf_counter() - started)
        found += any(match.asset == number + 1 for match in matches)
    catalogue.close()
    size = sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())
    print(f"{hours} hours, {hours * an_hour} passages, {size / hours / 1e6:.2f} MB an hour")
    print(f"a new query: median {statistics.median(seconds) * 1e3:.1f} ms, worst {max(seconds) * 1e3:.1f} ms")
    print(f"planted passages found: {found} of {len(queries)}")
    shutil.rmtree(folder)


def cold():
    """A whole search process, in two libraries that differ only in a subtitle file."""
    libraries = {}
    for name in ("without", "with"):
        folder = scratch()
        shutil.copy(DATA / "cuts" / "bikes.mp4", folder / "a.mp4")
        if name == "with":
            shutil.copy(TALK, folder / "a.vtt")
        libraries[name] = scratch()
        timed(*KINOSEEK, "index", folder, "--library", libraries[name])
    seconds = collections.defaultdict(list)
    for _ in range(5):
        for name, library in libraries.items():
            seconds[name].append(timed(*KINOSEEK, "search", "a faster laptop", "--json", "--library", library).seconds)
    without, with_speech = (statistics.median(seconds[name]) for name in libraries)
    print(f"cold search: {without:.2f} s without speech, {with_speech:.2f} s with, {with_speech / without:.2f} times")


def descriptions():
    """The 495 clips have no sound, so each case gives them made-up subtitles."""
    folder = WORK / "spoken-clips"
    if not folder.exists():
        shutil.copytree(CLIPS / "videos", folder, copy_function=shutil.copyfile)

    def recall(lines, queries):
        for file in folder.glob("*.srt"):
            file.unlink()
        for name, line in lines.items():
            write_subtitles([Cue(0, 3, line, "sidecar")], (folder / name).with_suffix(".srt"))
        with kinoseek.Library(WORK / "spoken-library") as library:
            library.index(folder)
            hits = library.search(list(queries.values()), per="file", top=1)
        firsts = {hit.query: hit.path.name for hit in hits}
        return 100 * sum(firsts.get(query) == name for name, query in queries.items()) / len(queries)

    others = collections.defaultdict(list)
    for row in read_csv(CLIPS / "captions_all.csv"):
        name = Path(row["path"]).name
        if row["caption"] != CAPTIONS[name]:
            others[name].append(row["caption"])
    rng = random.Random(0)
    names = list(CAPTIONS)
    unrelated = dict(zip(names, (passage.text for _, passage in real_passages()), strict=False))
    narrated = {name: rng.choice(others[name]) for name in names[::2]}
    misleading = {name: rng.choice(others[rng.choice(names)]) for name in names[::2]}
    print(f"descriptions, no subtitles: R@1 {recall({}, CAPTIONS):.1f}")
    print(f"  real but unrelated lines on {len(unrelated)} clips: {recall(unrelated, CAPTIONS):.1f}")
    print(f"  half the clips narrate another of their own captions: {recall(narrated, CAPTIONS):.1f}")
    print(f"  half the clips narrate a caption of another clip: {recall(misleading, CAPTIONS):.1f}")


if __name__ == "__main__":
    parts(fit, scale, cold, descriptions)
