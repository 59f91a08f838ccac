"""Projects of ten and of 1,000 selects side by side, and browsing and the log in a library of 200,000 files.

python benchmarks/projects.py [projects] [browsing] [log]

The files do not exist, but for those of the projects, which are empty. Times are the wall's, then the processor's.
"""

import random
import statistics
import time

from common import WORK, parts, scratch

import kinoseek
from kinoseek.core.types import MediaInfo
from kinoseek.library.locations import Location
from kinoseek.library.volumes import Root
from kinoseek.signals.notes.signal import NoteRetriever
from kinoseek.signals.retrieval import NO_CUTS, Query, Scope

FILES = 200_000
IN_ONE_FOLDER = 50_000
CAMERAS = ["Sony FX3", "GoPro HERO9", "Apple iPhone 15", None]


def fill(library, root, paths):
    rng = random.Random(0)
    catalogue = library.catalogue
    with catalogue.transaction():
        volume = catalogue.volumes.add(root.name, Root(str(root), root.stat().st_ino))
        for number, path in enumerate(paths):
            modified = rng.randrange(10**9, 17 * 10**8)
            day = time.strftime("%Y-%m-%d", time.gmtime(modified)) if number % 2 else None
            fingerprint = f"{rng.getrandbits(128):032x}"
            asset = catalogue.assets.add(
                fingerprint, fingerprint, MediaInfo("video", 36, 1920, 1080, day=day), modified
            )
            catalogue.assets.set_identity(asset, fingerprint, fingerprint[:16], modified)
            catalogue.assets.set_facts(asset, rng.choice(CAMERAS), None, rng.choice([25, 29.97]), None)
            version = f"{number}:{modified}000000000:{modified}000000000"
            location = Location(
                0, volume.id, path, asset, "indexed", None, version, f"{number}+0", 0, fingerprint, None
            )
            catalogue.locations.add(location)


def large_library():
    """Kept between runs, without its projects and log."""
    folder = WORK / "browsing"
    if not (folder / "whole").exists():
        (folder / "drive").mkdir(parents=True)
        paths = [f"dump/IMG_{number:06}.mp4" for number in range(IN_ONE_FOLDER)]
        paths += [f"shoots/{number % 30}/day {number % 50}/C{number:06}.mp4" for number in range(IN_ONE_FOLDER, FILES)]
        with kinoseek.Library(folder) as library:
            fill(library, folder / "drive", paths)
        (folder / "whole").touch()
    for path in [*folder.glob("work.sqlite"), *folder.glob("work-backups/*")]:
        path.unlink()
    return folder


def milliseconds(action):
    """By the wall and by the processor."""
    wall, processor = time.perf_counter(), time.thread_time()
    action()
    return 1000 * (time.perf_counter() - wall), 1000 * (time.thread_time() - processor)


def show(name, action):
    print("{:52} {:8.1f} ms {:8.1f} ms".format(name, *milliseconds(action)))


def operations(library, name, hit):
    ids = [select.id for select in library.projects.selects(name)]
    lists = library.projects
    return {
        "append": lambda: lists.append(name, hit),
        "undo": lambda: lists.undo(name),
        "trim": lambda: lists.edit(ids[5], start=random.random()),
        "move": lambda: lists.move(ids[-1], random.choice(ids[:-1])),
        "remove": lambda: lists.remove(ids[3]),
        "undo the removal": lambda: lists.undo(name),
        "show ten": lambda: lists.selects(name, len(ids) - 10, 10),
        "show all": lambda: lists.selects(name),
    }


def projects():
    """Each project is in a library of its own, with a file for each select."""
    times = {}
    for count in (10, 1000):
        folder = scratch()
        names = [f"{number}.mp4" for number in range(count)]
        for name in names:
            (folder / name).touch()
        with kinoseek.Library(folder / "library") as library:
            fill(library, folder, names)
            library.projects.append("Cut", [{"path": folder / name, "start": 1, "end": 5} for name in names])
            actions = operations(library, "Cut", folder / names[0])
            for _ in range(15):
                for name, action in actions.items():
                    times.setdefault(name, {}).setdefault(count, []).append(milliseconds(action))
    for name, by_count in times.items():
        medians = {
            count: [statistics.median(own) for own in zip(*runs, strict=True)] for count, runs in by_count.items()
        }
        cells = [
            f"{few:6.2f} and {many:6.2f} ms, {many / few:5.2f}x" for few, many in zip(*medians.values(), strict=True)
        ]
        print(f"{name:17} of 10 and of 1,000: {cells[0]}; {cells[1]}")


def browsing():
    """Each line but the later page has a newly opened library."""
    folder = large_library()
    dump = folder / "drive" / "dump"
    actions = {
        "50,000 files by date": lambda browse: browse.files(dump),
        "50,000 files by name": lambda browse: browse.files(dump, order="name"),
        "50,000 files by date, of one camera": lambda browse: browse.files(dump, only=kinoseek.Filter(camera="sony")),
        "their subfolders": lambda browse: browse.folders(dump),
        "their facets": lambda browse: browse.facets(dump),
        "the drives": lambda browse: browse.folders(),
        "the top folders, over 200,000 files": lambda browse: browse.folders(folder / "drive"),
        "200,000 files by date": lambda browse: browse.files(),
        "their facets, all": lambda browse: browse.facets(),
    }
    for name, action in actions.items():
        with kinoseek.Library(folder) as library:
            show(name, lambda: action(library.browse))
    with kinoseek.Library(folder) as library:
        library.browse.files(dump)
        show("the last page of the 50,000", lambda: library.browse.files(dump, offset=IN_ONE_FOLDER - 200))


def log():
    folder = large_library()
    with kinoseek.Library(folder) as library:
        files = library.browse.files(limit=10_000).files
        show("tag 10,000 files", lambda: library.log.tag(files, "interview"))
        with library.work.writing() as tables:
            for number in range(1, 10_001):
                tables.entries.add(number, (1, 5), "note", f"take {number} of scene {number % 100}, good light")
            tables.changes.record("Wrote notes")
        show("back up 20,000 entries", library.work.close)
        show("tag one more", lambda: library.log.tag(files[0], "best"))
        retriever = NoteRetriever(library.work)
        scope = Scope(None, lambda asset: NO_CUTS)
        for words in ("a dog", "best", "interview", "good light", "a dog in good light"):
            show(
                f"the notes' part of a search for {words!r}",
                lambda: retriever.matches(Query(words, words, words), scope, 13),
            )
    with kinoseek.Library(folder) as library:
        show("first use, which checks the file", library.projects.all)


if __name__ == "__main__":
    parts(projects, browsing, log)
