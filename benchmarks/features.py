"""Each way of finding and keeping footage, through the command, Python and the web API, in a small and a large library.

python benchmarks/features.py [HOURS...]

The libraries are made up, as `archive.py` describes. The floors are the first two rows.
"""

import itertools
import shutil
import sys
from collections.abc import Callable
from typing import NamedTuple

import urllib3
from archive import ABSENT, add_every_signal, archive
from common import HERE, KINOSEEK, median_seconds, scratch, timed

import kinoseek
from kinoseek import Filter

sys.path.append(str(HERE.parent / "tests" / "support"))
from commands import serving

QUERY = "a man is singing on a stage"
FOLDER = ABSENT / "07"
SELECT_COUNT = 100


class Feature(NamedTuple):
    name: str
    command: Callable | None  # gives the arguments
    call: Callable | None
    request: Callable | None


def features(library, web, work):
    """`web` takes a method and a route."""
    numbers = itertools.count()
    hits = library.search(QUERY, top=SELECT_COUNT)
    kinoseek.select(hits, "Cut", library=library.folder)
    project = library.projects.get("Cut").id
    library.log.tag(hits, "keep")
    screen = library.catalogue.words.of("text")
    shown = " ".join(screen.first_line(int(screen.scripts()[0][0])).text.split()[:2])
    span = {"id": hits[0].asset, "start": hits[0].start, "end": hits[0].end}

    def new(ending):
        return work / f"{next(numbers)}{ending}"

    def search(name, arguments, options, fields):
        assert library.search(**options), name
        return Feature(
            name,
            lambda: ["search", *arguments],
            lambda: library.search(**options),
            lambda: web("GET", "search", fields=fields),
        )

    def plain(name, query):
        return search(name, [query], {"query": query}, {"q": query})

    return [
        Feature("Floor: start, or one request", lambda: ["history"], None, lambda: web("GET", "searches")),
        Feature("Floor: the text encoder", None, lambda: library.encoder.embed_text([QUERY]), None),
        plain("A description", QUERY),
        plain("With an exclusion", "a man is singing without a guitar"),
        plain("With quoted words", f'a stage "{shown}"'),
        search("Words on screen", ["--text", shown], {"text": shown}, {"text": shown}),
        search(
            "By camera",
            [QUERY, "--camera", "FX3"],
            {"query": QUERY, "only": Filter(camera="FX3")},
            {"q": QUERY, "camera": "FX3"},
        ),
        search(
            "By tag",
            [QUERY, "--tag", "keep"],
            {"query": QUERY, "only": Filter(tag="keep")},
            {"q": QUERY, "tag": "keep"},
        ),
        Feature("All hits", lambda: ["search", QUERY, "--all"], lambda: library.search(QUERY, all=True), None),
        Feature(
            "Browse a folder",
            lambda: ["browse", FOLDER, "--recursive"],
            lambda: library.browse.files(FOLDER, recursive=True, limit=50),
            lambda: web("GET", "files", fields={"folder": str(FOLDER), "limit": 50}),
        ),
        Feature("Status", lambda: ["status"], library.status, lambda: web("GET", "status")),
        Feature(
            "Add a note",
            lambda: ["note", f"note {next(numbers)}", hits[0].path],
            lambda: library.log.note(hits[0], f"note {next(numbers)}"),
            lambda: web("POST", "logs", json={"spans": [span], "note": f"note {next(numbers)}"}),
        ),
        Feature(
            f"Show {SELECT_COUNT} selects",
            lambda: ["project", "show", "Cut"],
            lambda: library.projects.selects("Cut"),
            lambda: web("GET", f"projects/{project}/selects"),
        ),
        Feature(
            "Export them for Premiere",
            lambda: ["export", "--project", "Cut", "--out", new(".xml")],
            lambda: kinoseek.export(project="Cut", out=new(".xml"), library=library),
            lambda: web("POST", "exports", json={"project": project, "editor": "premiere"}),
        ),
        Feature("Prune", lambda: ["prune", "--dry-run"], lambda: library.prune(dry_run=True), None),
        Feature("Doctor", lambda: ["doctor"], None, None),
        Feature("Back up", lambda: ["backup", new("")], None, None),
    ]


def warm_milliseconds(call):
    if call is None:
        return ""
    call()
    return f"{1000 * median_seconds(call, 5):.0f} ms"


def measure(hours):
    work = scratch()
    folder = shutil.copytree(archive(hours, stills=True), work / "library")
    add_every_signal(folder)
    with kinoseek.Library(folder) as library:
        library.warm_up()  # builds the search index
        print(f"{hours} hours, {len(library.status())} files: command | Python | web", flush=True)
        with serving("--library", folder) as address:

            def web(method, route, **options):
                response = urllib3.request(method, f"{address}/api/{route}", timeout=60, **options)
                assert response.status == 200, (route, response.data)

            for name, command, call, request in features(library, web, work):
                cold = f"{timed(*KINOSEEK, *command(), '--library', folder, '--json').seconds:.2f} s" if command else ""
                print(f"| {name} | {cold} | {warm_milliseconds(call)} | {warm_milliseconds(request)} |", flush=True)
    shutil.rmtree(work)


if __name__ == "__main__":
    for hours in sys.argv[1:] or (1, 100):
        measure(int(hours))
