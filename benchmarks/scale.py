"""Search in libraries of 200 and 2,000 hours, beside an exact NumPy scan and FAISS.

python benchmarks/scale.py [tenth] [whole] [--alone] [--small]

`whole` needs 7 GB of disk and 16 GB of memory. `--alone` leaves out NumPy and FAISS. `--small` is a hundredth the size.
"""

import math
import pickle
import statistics
import sys
from pathlib import Path

import numpy as np
from archive import ABSENT, archive
from common import KINOSEEK, parts, scratch, seconds_of, timed, varied_queries

import kinoseek
from kinoseek.signals.picture.browsing import records_of
from kinoseek.signals.picture.index import upkeep
from kinoseek.signals.picture.ranking import QueryVectors
from kinoseek.signals.picture.records import vectors_of
from kinoseek.signals.retrieval import Scope

SHRINK = 100 if "--small" in sys.argv else 1
QUERIES = varied_queries()
CASES = {
    "no filter": {},
    "a hit a file": {"per": "file"},
    "1% by folder": {"within": ABSENT / "07"},
    "a third by length": {"only": kinoseek.Filter(max_length=44)},
}
TOP = 10
CANDIDATES = 400  # that a search for the top ten asks the index for


def median_ms(call, items):
    return 1000 * statistics.median(seconds_of(call, item) for item in items)


def places_found(library):
    """For each case, where its hits are."""
    hits = {name: library.search(QUERIES, top=TOP, **options) for name, options in CASES.items()}
    return {name: {(hit.query, hit.path, hit.time) for hit in own} for name, own in hits.items()}


def answer_exactly(library):
    upkeep.MAX_LOOSE = math.inf
    upkeep.INDEX_FOLDER = "no index"
    return places_found(library)


def answer_by_index(library):
    places = places_found(library)
    milliseconds = {
        name: median_ms(lambda query: library.search(query, **options), QUERIES) for name, options in CASES.items()
    }
    view = upkeep.VectorIndex(library.catalogue, library.encoder).view(Scope(None, library.searcher.cuts))
    vectors = QueryVectors(library.encoder.embed_text(QUERIES), from_text=True)
    return places, milliseconds, median_ms(lambda query: view.best(query, CANDIDATES), vectors)


def in_own_process(answer, folder):
    """What a function returns for a library, and the peak memory that it took."""
    out = scratch() / "answer.pickle"
    run = timed(sys.executable, __file__, "--answer", answer.__name__, folder, out)
    return pickle.loads(out.read_bytes()), run.megabytes


def cold_seconds(folder):
    runs = [timed(*KINOSEEK, "search", query, "--library", folder, "--json") for query in QUERIES[:5]]
    return statistics.median(run.seconds for run in runs)


def searching(hours):
    folder = archive(hours)
    with kinoseek.Library(folder) as library:
        print(f"{hours} hours: index ready in {seconds_of(library.warm_up):.0f} s", flush=True)
    exact, _ = in_own_process(answer_exactly, folder)
    (places, milliseconds, ranking_ms), megabytes = in_own_process(answer_by_index, folder)
    for name in CASES:
        share = len(places[name] & exact[name]) / len(exact[name])
        print(f"  {name}: {milliseconds[name]:.1f} ms with the text encoder, {share:.1%} of the exact top {TOP}")
    print(f"  the index alone {ranking_ms:.1f} ms; peak memory {megabytes:.0f} MB", flush=True)
    tiny = scratch()
    timed(*KINOSEEK, "index", kinoseek.make_sample(), "--library", tiny)
    print(f"  cold {cold_seconds(folder):.2f} s against {cold_seconds(tiny):.2f} s on a tiny library", flush=True)
    if "--alone" not in sys.argv:
        peers(folder, ranking_ms)


def peers(folder, our_ms):
    """They rank by plain cosine, and their recall is against that."""
    with kinoseek.Library(folder) as library:
        queries = library.encoder.embed_text(QUERIES)
        assets = library.catalogue.assets.ids().tolist()
        vectors = vectors_of(np.concatenate([records_of(library.catalogue, library.encoder, own) for own in assets]))
    scan_ms = median_ms(lambda query: np.argpartition(vectors @ query, -TOP)[-TOP:], queries[:15])
    print(f"  NumPy scan of {len(vectors)} vectors: {scan_ms:.0f} ms, {scan_ms / our_ms:.1f}x", flush=True)
    scores = (row for block in np.array_split(queries, 4) for row in block @ vectors.T)
    with_faiss(vectors, queries, truth=[set(np.argpartition(row, -TOP)[-TOP:]) for row in scores])


def with_faiss(vectors, queries, truth):
    import faiss

    lists = round(len(vectors) ** 0.5)
    index = faiss.index_factory(vectors.shape[1], f"IVF{lists},SQ8", faiss.METRIC_INNER_PRODUCT)
    training = vectors[:: max(1, len(vectors) // (50 * lists))].copy()
    seconds = seconds_of(index.train, training) + seconds_of(index.add, vectors)
    megabytes = len(vectors) * (index.code_size + 8) / 1e6  # each code has an id
    print(f"  FAISS IVF{lists},SQ8: built in {seconds:.0f} s, {megabytes:.0f} MB")
    for divisor in (50, 20, 10, 5):
        index.nprobe = max(1, lists // divisor)
        _, found = index.search(queries, TOP)
        share = np.mean([len(best & set(row)) / TOP for best, row in zip(truth, found, strict=True)])
        milliseconds = median_ms(lambda query: index.search(query[None], TOP), queries)
        print(f"    {index.nprobe} lists: {milliseconds:.1f} ms, {share:.1%}")


def tenth():
    searching(200 // SHRINK)


def whole():
    searching(2000 // SHRINK)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--answer"]:
        function_name, library_folder, answer_path = sys.argv[2:]
        with kinoseek.Library(library_folder) as opened:
            Path(answer_path).write_bytes(pickle.dumps(globals()[function_name](opened)))
    else:
        parts(tenth, whole)
