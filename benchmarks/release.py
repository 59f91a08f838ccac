"""This code beside release 0.2.0, on a made-up archive that the release wrote: migration, search, and a rescan.

python benchmarks/release.py --against OLD_SRC [migration] [archive] [rescan] [--hours 2000]

`archive` is the searches, and its halves can be named as `cold` and `warm`.
The two take turns, each in processes of its own. The libraries are kept between runs: at 2,000 hours (200,000 files)
they take 30 GB, and a quarter of an hour to make. A third of the files have transcripts, and a quarter thumbnails.
"""

import argparse
import os
import shutil
import statistics
import sys
from dataclasses import dataclass
from pathlib import Path

from common import HERE, KINOSEEK, WORK, timed, varied_queries

PARTS = ("migration", "archive", "rescan")
HALVES = ("cold", "warm")  # of `archive`
_COLD_QUERIES = 9
_WARM_ROUNDS = 2
_RESCANS = 3
_OPENING = "import sys, kinoseek; kinoseek.Library(sys.argv[1]).catalogue"
# Each query is new to the process, so no cache of text vectors can help.
_WARM_SEARCH = """
import json, sys, time, kinoseek
library = kinoseek.Library(sys.argv[1])
library.warm_up()
for query in sys.argv[2:]:
    started, cpu_started = time.perf_counter(), time.process_time()
    library.search(query)
    print(json.dumps({"seconds": time.perf_counter() - started, "cpu_seconds": time.process_time() - cpu_started}))
"""


@dataclass(frozen=True)
class Side:
    """Some code with a library of its own."""

    source: Path
    library: Path

    def run(self, *command):
        """With compiled bytecode, as an installed package has."""
        bytecode = {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(WORK / "bytecode")}
        return timed(*command, env={"PYTHONPATH": str(self.source), **bytecode})

    def kinoseek(self, *arguments):
        return self.run(*KINOSEEK, *arguments, "--library", self.library, "--json")


class Comparison:
    def __init__(self, old_source, hours):
        self._hours = hours
        self._work = WORK / "release" / str(hours)
        self._files = self._work / "files"
        self._old = Side(old_source, self._work / "old")
        self._new = Side(HERE.parent / "src", self._work / "new")
        self._every = Side(HERE.parent / "src", self._work / "every signal")

    def migration(self):
        self._write_old()
        _begin_from(self._old.library, self._new.library, os.link)  # a migration only reads the old file
        run = self._new.run(sys.executable, "-c", _OPENING, self._new.library)
        before, after = ((side.library / "library.sqlite").stat().st_size / 1e9 for side in (self._old, self._new))
        print(f"Migration of {self._hours} hours, from {before:.1f} GB to {after:.1f} GB:", end=" ")
        print(f"{run.seconds:.0f} s ({run.cpu_seconds:.0f} s of CPU), {run.megabytes:.0f} MB", flush=True)
        _mark_whole(self._new.library)

    def archive(self):
        self.cold()
        self.warm()

    def cold(self):
        """Each search is a new process. The library is in the system's cache, as it is after any recent search."""
        sides = self._sides()
        queries = varied_queries()
        spaced = queries[:: len(queries) // _COLD_QUERIES][:_COLD_QUERIES]
        for side in sides:
            self._top_files(side, spaced)
        _print_heading(f"Cold search in {self._hours} hours")
        _print_runs("cold", _in_turns(sides, spaced, lambda side, query: side.kinoseek("search", query)))

    def warm(self):
        sides = self._sides()
        queries = varied_queries()
        old_files, new_files, _ = [self._top_files(side, queries) for side in sides]  # also fills the system's cache
        _print_heading(f"Warm search in {self._hours} hours")

        def search_warm(side, _):
            return side.run(sys.executable, "-c", _WARM_SEARCH, side.library, *queries)

        warm = _in_turns(sides, range(_WARM_ROUNDS), search_warm)
        searches = [[row for run in runs for row in run.rows] for runs in warm]
        milliseconds = [[1000 * row["seconds"] for row in rows] for rows in searches]
        _print_row("warm, ms", map(statistics.median, milliseconds))
        _print_row("warm, 90th percentile, ms", (statistics.quantiles(own, n=10)[-1] for own in milliseconds))
        _print_row("warm, CPU ms", (1000 * statistics.median(row["cpu_seconds"] for row in rows) for rows in searches))
        _print_row("warm, peak MB", (max(run.megabytes for run in runs) for runs in warm))

        same_first = sum(old_files[query][0] == new_files[query][0] for query in queries)
        shared = statistics.mean(len({*old_files[query]} & {*new_files[query]}) / 10 for query in queries)
        print(f"The first file is the same for {same_first} of {len(queries)} queries, and {shared:.1%} of the top 10.")

    def rescan(self):
        """A library that was only migrated is left out: it lacks tracks, so `index` would read its files."""
        old, _, every = self._sides()
        for side in (old, every):  # the first run of each is not timed
            [report] = side.kinoseek("index", self._files).rows
            assert report["unchanged"] and not (report["embedded"] or report["failed"] or report["problems"]), report
        _print_heading(f"`index` of {report['unchanged']} unchanged files", ["every signal"])
        runs = _in_turns([old, every], range(_RESCANS), lambda side, _: side.kinoseek("index", self._files))
        _print_runs("rescan", runs)

    def _sides(self):
        if not _is_whole(self._new.library):
            self.migration()
        if not _is_whole(self._every.library):
            _begin_from(self._new.library, self._every.library, shutil.copyfile)
            self._every.run(sys.executable, HERE / "archive.py", self._every.library)
            _mark_whole(self._every.library)
        return [self._old, self._new, self._every]

    def _write_old(self):
        if not _is_whole(self._old.library):
            shutil.rmtree(self._work, ignore_errors=True)
            folders = (self._work.parent / "real", self._old.library, self._files)
            self._old.run(sys.executable, HERE / "released_archive.py", *folders, self._hours)
            _mark_whole(self._old.library)

    def _top_files(self, side, queries):
        listing = self._work / "queries.txt"
        listing.write_text("\n".join(queries), "utf-8")
        files = {query: [] for query in queries}
        for hit in side.kinoseek("search", "--queries", listing, "--per", "file", "--top", 10).rows:
            files[hit["query"]].append(hit["path"])
        return files


def _begin_from(source, folder, copy):
    """Start a library from another. The index's files never change, so links to them will do."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    copy(source / "library.sqlite", folder / "library.sqlite")
    shutil.copytree(source / "index", folder / "index", copy_function=_link, ignore=shutil.ignore_patterns("lock"))


def _link(source, target):
    os.symlink(os.path.realpath(source), target)


def _is_whole(library):
    return (library / "whole").exists()


def _mark_whole(library):
    (library / "whole").touch()


def _in_turns(sides, items, run):
    """Each side's runs. The sides take turns, so that a slow spell of the machine falls on all of them."""
    rounds = [[run(side, item) for side in sides] for item in items]
    return list(zip(*rounds, strict=True))


def _print_heading(title, others=("new", "every signal")):
    print(f"\n{title:34}{'old':>9}" + "".join(f"{name:>14}{'ratio':>7}" for name in others))


def _print_runs(name, each_side):
    _print_row(f"{name}, s", (statistics.median(run.seconds for run in runs) for runs in each_side))
    _print_row(f"{name}, CPU s", (statistics.median(run.cpu_seconds for run in runs) for runs in each_side))
    _print_row(f"{name}, peak MB", (max(run.megabytes for run in runs) for runs in each_side))


def _print_row(name, figures):
    old, *others = figures
    print(f"{name:34}{old:9.2f}" + "".join(f"{figure:14.2f}{figure / old:7.2f}" for figure in others), flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", metavar="PART", help="all, if none is given")
    parser.add_argument("--against", type=Path, required=True, help="the `src` folder of the release")
    parser.add_argument("--hours", type=int, default=2000)
    arguments = parser.parse_args()
    if not set(arguments.parts) <= {*PARTS, *HALVES}:
        parser.error(f"the parts are {', '.join(PARTS + HALVES)}")
    if not (arguments.against / "kinoseek").is_dir():
        parser.error(f"{arguments.against} holds no kinoseek")
    comparison = Comparison(arguments.against.resolve(), arguments.hours)
    for part in arguments.parts or PARTS:
        getattr(comparison, part)()


if __name__ == "__main__":
    main()
