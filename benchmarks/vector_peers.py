"""Our vector index beside FAISS and USearch, on made-up footage with real captions as queries.

    pip install faiss-cpu usearch
    python benchmarks/vector_peers.py [HOURS]

The first run makes the vectors and keeps them. All rank by plain cosine. Ours also pools each passage, so it is judged
against its own exact scan, and the peers against theirs. Each takes its fastest setting that reaches the recall.
Opening is timed in a new process, from the import to the first answer, with the file dropped from the system's cache.
"""

import functools
import itertools
import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import made_up
import numpy as np
import psutil
from common import DATA, WORK, read_csv, scratch

import kinoseek
from kinoseek.signals.picture import records as picture
from kinoseek.signals.picture.ranking import QueryVectors, Ranker

TOP = 10
QUERIES = 100
MIN_RECALL = 0.97


class Footage:
    """Records, their tracks' bounds, and queries."""

    def __init__(self, hours):
        self.folder = WORK / f"vector-peers-{hours}"
        if not (self.folder / "queries.npy").exists():
            self._make(hours)
        self.queries = np.load(self.folder / "queries.npy")
        self.records = np.load(self.folder / "records.npy", mmap_mode="r")
        self.encoder = SimpleNamespace(
            spec=SimpleNamespace(dim=self.queries.shape[1]),
            bank=np.load(self.folder / "bank.npy"),
            bank_id=int(self.records[0]["bank"]),
        )

    @functools.cached_property
    def vectors(self):
        return picture.vectors_of(self.records)

    @functools.cached_property
    def ranker(self):
        tracks = np.split(self.records, np.load(self.folder / "counts.npy").cumsum()[:-1])
        return Ranker([track.tobytes() for track in tracks], self.encoder)

    def _make(self, hours):
        from archive import real_library

        from kinoseek.signals.picture.browsing import records_of

        with kinoseek.Library(WORK / "real") if (WORK / "real").exists() else real_library() as real:
            encoder = real.encoder
            assets = real.catalogue.assets.all()
            clips = [picture.vectors_of(records_of(real.catalogue, encoder, asset.id)) for asset in assets]
        counts, vectors = map(np.concatenate, zip(*made_up.batches(clips, hours), strict=True))
        records = np.zeros(len(vectors), picture.record_type(encoder.spec.dim))
        picture.set_vectors(records, vectors, encoder.bank, encoder.bank_id, bulk=True)
        captions = [row["caption"] for row in read_csv(DATA / "msrvtt_1ka" / "captions.csv")[:QUERIES]]
        self.folder.mkdir(exist_ok=True)
        arrays = {"records": records, "counts": counts, "bank": encoder.bank, "queries": encoder.embed_text(captions)}
        for name, array in arrays.items():
            np.save(self.folder / f"{name}.npy", array)


class Ours:
    """A setting is the number of codes scanned, and of candidates scored exactly."""

    settings = tuple(itertools.product((7_500, 15_000, 30_000, 60_000, 120_000), (20, 50, 100)))

    def prepare(self):
        import sklearn.cluster  # noqa: F401

    def build(self, footage, path):
        from kinoseek.signals import segment_files
        from kinoseek.signals.picture.index import clustering

        tracks = list(range(len(footage.ranker.bounds) - 1))
        segment_files.save(path.parent, clustering.clustered(tracks, footage.ranker, footage.encoder.bank))

    def exact(self, footage):
        return np.hstack(list(footage.ranker.record_scores(QueryVectors(footage.queries, from_text=False))))

    def open(self, footage, path):
        from kinoseek.signals import segment_files
        from kinoseek.signals.picture.index import segment, view

        self._module = view
        self._segment = segment.Segment(segment_files.paths_in(path.parent)[0])
        tracks = self._segment.arrays.tracks
        self._view = view.View([self._segment], {}, tracks, tracks, footage.encoder)

    def search(self, query, setting):
        self._module._MIN_SCANNED, count = setting
        found = self._view.best(QueryVectors(query[None], from_text=False), count)
        return (self._segment.arrays.bounds[found.tracks] + found.numbers)[:TOP]


class Peer:
    def exact(self, footage):
        return footage.vectors @ footage.queries.T


class Faiss(Peer):
    """A setting is the number of clusters probed, and how many times `TOP` are scored again."""

    def __init__(self, coding):
        self._coding = coding
        factors = (4, 10, 30, 100) if "Refine" in coding else (1,)
        self.settings = tuple(itertools.product((16, 32, 48, 64, 96, 128, 192, 256, 384), factors))

    def prepare(self):
        import faiss  # noqa: F401

    def build(self, footage, path):
        import faiss

        count, dim = footage.vectors.shape
        clusters = count // 256  # trained as ours are: on 40 vectors each, for ten rounds
        index = faiss.index_factory(dim, f"IVF{clusters},{self._coding}", faiss.METRIC_INNER_PRODUCT)
        index.train(footage.vectors[np.random.default_rng(0).permutation(count)[: 40 * clusters]])
        index.add(footage.vectors)
        faiss.write_index(index, str(path))

    def open(self, footage, path):
        import faiss

        faiss.omp_set_num_threads(1)  # more only slow a single query
        self._index = faiss.read_index(str(path), faiss.IO_FLAG_MMAP_IFC)
        self._clusters = faiss.extract_index_ivf(self._index)

    def search(self, query, setting):
        self._clusters.nprobe, factor = setting
        if "Refine" in self._coding:
            self._index.k_factor = factor
        return self._index.search(query[None], TOP)[1][0]


class Usearch(Peer):
    """A graph of 8-bit vectors. A setting is the breadth of the search; 0 scans every vector."""

    settings = ((64,), (128,), (256,), (512,), (1024,), (2048,), (4096,), (0,))

    def prepare(self):
        import usearch.index  # noqa: F401

    def build(self, footage, path):
        from usearch.index import Index

        index = Index(ndim=footage.queries.shape[1], metric="cos", dtype="i8", expansion_add=64)
        index.add(np.arange(len(footage.records)), np.ascontiguousarray(footage.records["vector"]))
        index.save(path)

    def open(self, footage, path):
        from usearch.index import Index

        self._index = Index.restore(path, view=True)

    def search(self, query, setting):
        [breadth] = setting
        self._index.expansion_search = breadth or TOP
        # Its own cast would use a tenth of the range. Even so, the best must be scored again with the exact query.
        codes = np.rint(query * 127 / np.abs(query).max()).astype(np.int8)
        keys = self._index.search(codes, 4 * TOP, exact=not breadth).keys
        vectors = np.array(self._index.get(keys, dtype="i8"), np.float32)
        return keys[np.argsort(-(vectors @ query) / np.linalg.norm(vectors, axis=1))[:TOP]]


INDEXES = {
    "kinoseek": Ours,
    "FAISS IVF, SQ8": functools.partial(Faiss, "SQ8"),
    "FAISS IVF, PQ384x4fs, refined by SQ8": functools.partial(Faiss, "PQ384x4fsr,Refine(SQ8)"),
    "USearch HNSW, i8": Usearch,
}


def tried(index, footage, truth, setting):
    """Recall, and the median milliseconds of a query."""
    recalls = []
    seconds = []
    for query, best in zip(footage.queries, truth, strict=True):
        started = time.perf_counter()
        found = index.search(query, setting)
        seconds.append(time.perf_counter() - started)
        recalls.append(np.isin(best, found.astype(np.int64)).mean())
    return SimpleNamespace(setting=setting, recall=np.mean(recalls), milliseconds=1000 * np.median(seconds))


def fastest(index, footage, truth):
    """The fastest setting that reaches the recall, else the most accurate. Settings rise in their first value."""
    trials = []
    for _, group in itertools.groupby(index.settings, key=lambda setting: setting[0]):
        own = []
        for setting in group:
            if not own or own[-1].recall < MIN_RECALL:
                own.append(tried(index, footage, truth, setting))
        trials += own
        good = [trial.milliseconds for trial in trials if trial.recall >= MIN_RECALL]
        if good and min(good) <= own[0].milliseconds:  # later ones can only be slower
            break
    return min(trials, key=lambda trial: (-min(trial.recall, MIN_RECALL), trial.milliseconds))


def evict(folder):
    for path in folder.iterdir():
        with path.open("rb") as file:
            os.fsync(file.fileno())
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def open_cold(hours, name, path, setting):
    """In a process of its own. Memory is what the index adds to it over all the queries, mapped pages included."""
    footage = Footage(hours)
    index = INDEXES[name]()
    before = psutil.Process().memory_info().rss
    started = time.perf_counter()
    index.open(footage, Path(path))
    index.search(footage.queries[0], setting)
    seconds = time.perf_counter() - started
    for query in footage.queries:
        index.search(query, setting)
    print(json.dumps([seconds, psutil.Process().memory_info().rss - before]))


def measure(hours, footage, name):
    index = INDEXES[name]()
    folder = scratch()
    path = folder / "index"
    truth = np.argpartition(-index.exact(footage), TOP, axis=0)[:TOP].T
    index.prepare()
    started = time.perf_counter()
    index.build(footage, path)
    building = time.perf_counter() - started
    size = sum(file.stat().st_size for file in folder.iterdir())

    index.open(footage, path)
    trials = {name: fastest(index, footage, truth)}
    if isinstance(index, Ours):
        trials["kinoseek, as a search asks it"] = tried(index, footage, truth, (60_000, 400))
    del index  # a mapped file stays in the cache
    for label, trial in trials.items():
        evict(folder)
        job = json.dumps([hours, name, str(path), trial.setting])
        opening, memory = json.loads(subprocess.check_output([sys.executable, __file__, "--cold", job]))
        print(
            f"{label:38}{building:8.1f}{1000 * opening:9.0f}{trial.milliseconds:9.2f}{trial.recall:8.3f}"
            f"{size / 1e6:9.0f}{memory / 1e6:11.0f}  {trial.setting}",
            flush=True,
        )
    shutil.rmtree(folder)


def main(hours):
    footage = Footage(hours)
    print(f"{hours} hours: {len(footage.records)} vectors of {footage.queries.shape[1]} dimensions")
    print(f"{'':38}{'build s':>8}{'cold ms':>9}{'warm ms':>9}{'recall':>8}{'disk MB':>9}{'memory MB':>11}  setting")
    for name in INDEXES:
        measure(hours, footage, name)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--cold"]:
        open_cold(*json.loads(sys.argv[2]))
    else:
        main(int(sys.argv[1]) if sys.argv[1:] else 100)
