"""Search in libraries of 200 and 2,000 hours, beside an exact NumPy scan and FAISS; and checking 200,000 files.

python benchmarks/scale.py [tenth] [whole] [unchanged]. `whole` needs 7 GB of disk and 16 GB of memory.
"""

import pickle
import re
import statistics
import sys
import time
from pathlib import Path

import numpy as np
from archive import archive
from common import DATA, KINOSEEK, WORK, parts, read_csv, scratch, timed
from kinoseek.library.queries import embed_queries
from kinoseek.library.scope import Scope

import kinoseek
from kinoseek.media.discover import survey
from kinoseek.signals.picture.index import upkeep
from kinoseek.signals.picture.quality import key_of
from kinoseek.signals.picture.records import record_type, vectors_of

QUERIES = [row["caption"] for row in read_csv(DATA / "msrvtt_1ka" / "captions.csv")[::10]]
QUERIES += [row["caption"] for row in read_csv(DATA / "flickr8k" / "captions.csv")[::100]]
QUERIES += ["sunset", "a red door", "the word STOP", "ein Hund im Schnee", "海边的日落"]
CASES = {
    "no filter": {},
    "a hit a file": {"per": "file"},
    "1% by folder": {"within": WORK / "absent" / "07"},
    "a third by length": {"only": kinoseek.Filter(max_length=44)},
}


def median_ms(call, items):
    seconds = []
    for item in items:
        started = time.perf_counter()
        call(item)
        seconds.append(time.perf_counter() - started)
    return 1000 * statistics.median(seconds)


def places(hits):
    return {(hit.query, hit.path, hit.time) for hit in hits}


def answer(folder, exact, out):
    """Runs as a process of its own, so that its memory can be read."""
    if exact:
        upkeep.MOST_LOOSE, upkeep.FOLDER = 10**9, "none"
    found = {}
    with kinoseek.Library(folder) as library:
        for name, options in CASES.items():
            hits = places(library.search(QUERIES, **options))
            found[name] = hits, exact or median_ms(lambda query, o=options: library.search(query, **o), QUERIES)
        if not exact:
            finder, vectors = library._finder(Scope()), embed_queries(QUERIES, None, library.encoder)
            found["ranking"] = median_ms(lambda one: list(finder.described([""], [""], one, "moment", 10)), vectors)
    found["megabytes"] = int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1e3
    with open(out, "wb") as file:
        pickle.dump(found, file)


def searching(hours):
    folder, started = archive(hours), time.perf_counter()
    with kinoseek.Library(folder) as library:
        library.warm_up()
    print(f"{hours} hours: index ready in {time.perf_counter() - started:.0f} s", flush=True)
    if not (folder / "exact.pickle").exists():
        timed(sys.executable, __file__, "--answer", folder, "exact", folder / "exact.pickle")
    timed(sys.executable, __file__, "--answer", folder, "", folder / "ours.pickle")
    ours, exact = (pickle.loads((folder / f"{name}.pickle").read_bytes()) for name in ("ours", "exact"))
    for name in CASES:
        share = len(ours[name][0] & exact[name][0]) / len(exact[name][0])
        print(f"  {name}: {ours[name][1]:.1f} ms with the text encoder, {share:.1%} of the exact top 10")
    print(f"  ranking alone {ours['ranking']:.1f} ms; peak memory {ours['megabytes']:.0f} MB", flush=True)
    timed(*KINOSEEK, "search", "a cat", kinoseek.make_sample(), "--library", tiny := scratch())
    cold = [
        statistics.median(timed(*KINOSEEK, "search", q, "--library", f, "--json").seconds for q in QUERIES[:5])
        for f in (folder, tiny)
    ]
    print(f"  cold {cold[0]:.2f} s against {cold[1]:.2f} s on a tiny library", flush=True)
    if "--alone" not in sys.argv:
        peers(folder, ours["ranking"])


def peers(folder, our_ms):
    """They rank by plain cosine, and their recall is against that."""
    import faiss

    with kinoseek.Library(folder) as library:
        queries = library.encoder.embed_text(QUERIES)
        records = np.frombuffer(
            b"".join(row[0] for row in library.store.execute("SELECT data FROM results")), record_type(768)
        )
    vectors = vectors_of(records)
    del records
    scan = median_ms(lambda query: np.argpartition(vectors @ query, -10)[-10:], queries[:15])
    print(f"  NumPy scan of {len(vectors)} vectors: {scan:.0f} ms, {scan / our_ms:.1f}x", flush=True)
    truth = [set(np.argpartition(row, -10)[-10:]) for block in np.array_split(queries, 4) for row in block @ vectors.T]
    lists = round(len(vectors) ** 0.5)
    index = faiss.index_factory(768, f"IVF{lists},SQ8", faiss.METRIC_INNER_PRODUCT)
    started = time.perf_counter()
    index.train(vectors[:: len(vectors) // (50 * lists)].copy())
    index.add(vectors)
    print(f"  FAISS IVF{lists},SQ8: built in {time.perf_counter() - started:.0f} s, {len(vectors) * 776 / 1e6:.0f} MB")
    for index.nprobe in (lists // 50, lists // 20, lists // 10, lists // 5):
        share = (
            np.mean([len(best & set(row)) for best, row in zip(truth, index.search(queries, 10)[1], strict=True)]) / 10
        )
        print(
            f"    {index.nprobe} lists: {median_ms(lambda q: index.search(q[None], 10), queries):.1f} ms, {share:.1%}"
        )


def tenth():
    searching(200)


def whole():
    searching(2000)


def unchanged():
    """The files are empty, and entered in the catalogue directly; the check never opens them."""
    work = WORK / "unchanged"
    if not work.exists():
        for number in range(200_000):
            (folder := work / "files" / f"{number // 10_000}" / f"day {number // 100}").mkdir(
                parents=True, exist_ok=True
            )
            (folder / f"clip {number}.mp4").touch()
        with kinoseek.Library(work / "library") as library, library.store.transaction():
            key = key_of("balanced", library.encoder)
            for name, found in survey([work / "files"]).files.items():
                adding = (
                    "INSERT INTO files (path, version, inode, key, state, sidecar) VALUES (?, ?, '', ?, 'indexed', '')"
                )
                library.store.execute(adding, (name.encode(), found.version, key))
    listing = """import os, sys
def sizes(folder):
    for entry in os.scandir(folder):
        yield from sizes(entry.path) if entry.is_dir() else [(entry.path, entry.stat().st_size)]
dict(sizes(sys.argv[1]))"""
    commands = (
        [*KINOSEEK, "index", work / "files", "--library", work / "library", "--json"],
        [sys.executable, "-c", listing, work / "files"],
    )
    assert timed(*commands[0]).rows[0]["unchanged"] == 200_000
    ours, floor = (statistics.median(timed(*command).seconds for _ in range(5)) for command in commands)
    print(f"200,000 unchanged files: {ours:.2f} s against {floor:.2f} s to list them ({ours / floor:.1f}x)")


if __name__ == "__main__":
    answer(*sys.argv[2:]) if "--answer" in sys.argv else parts(tenth, whole, unchanged)
