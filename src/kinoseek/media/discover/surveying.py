"""Survey files and folders: walk them, then work out which files belong together."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from kinoseek.core.errors import KinoseekError
from kinoseek.core.remote import as_path
from kinoseek.media.discover.companions import Clues, attach_companions, knows_nothing
from kinoseek.media.discover.inspector import Inspector
from kinoseek.media.discover.results import Companion, Found, Known, Survey
from kinoseek.media.discover.sequences import attach_frames
from kinoseek.media.discover.walking import FolderListing, Walk
from kinoseek.media.endings import MEDIA_SUFFIXES, SOUND_SUFFIXES, SUBTITLE_SUFFIXES, THUMBNAIL_SUFFIXES, split_ending
from kinoseek.media.identity import stamp
from kinoseek.media.sidecars import OWNER_SUFFIXES, choose_sidecars, sidecar_of

_COMPANION_ONLY_SUFFIXES = THUMBNAIL_SUFFIXES | {*SUBTITLE_SUFFIXES}
_LISTED_SUFFIXES = MEDIA_SUFFIXES | SOUND_SUFFIXES | _COMPANION_ONLY_SUFFIXES


def canonical(path: Path) -> Path:
    """The absolute path under which a file or folder is known. A link to a file keeps its own name."""
    return path.resolve() if path.is_dir() else path.parent.resolve() / path.name


def survey(
    paths: Iterable[Path],
    *,
    missing_ok: bool = False,
    ignore: Sequence[str] = (),
    known: Known | None = None,
    known_companion: Known | None = None,
) -> Survey:
    """The footage at any depth in folders, and the files that are named outright, whatever they are.

    `ignore` holds patterns as in git, relative to each folder given. Telling a companion from footage can take a look
    into files. `known` and `known_companion` spare that: they say whether the caller already has a file of that path
    and version as footage of its own, or as a companion.
    """
    roots, named_files = split_paths(paths, missing_ok)
    result = Survey()
    walk = Walk(result, _LISTED_SUFFIXES, ignore)
    innermost_first = sorted(roots, key=lambda root: -len(root.parts))  # a folder is listed once, and as it was named
    folders = [folder for root in innermost_first for folder in walk.list_all(root)]
    named = {str(path): _survey_named_file(path) for path in named_files if str(path) not in result.files}
    with Inspector() as inspector:
        clues = Clues(inspector, known or knows_nothing, known_companion or knows_nothing)
        attach_companions(result, folders, clues)
        attach_frames(result, folders, clues)
    _attach_subtitles(result, folders)
    result.files.update(named)
    for path in map(str, [*roots, *named_files]):
        if result.left_out.get(path) == "ignored":
            del result.left_out[path]
    return result


def split_paths(paths: Iterable[Path], missing_ok: bool = False) -> tuple[list[Path], list[Path]]:
    """The folders and the files among some paths, in canonical form."""
    folders = []
    files = []
    for path in map(canonical, paths):
        if path.is_dir():
            folders.append(path)
        elif path.is_file():
            files.append(path)
        elif not missing_ok:
            raise KinoseekError(f"{path} is not a file or folder. If it is on a drive, plug that in.")
    return folders, files


def _attach_subtitles(result: Survey, folders: list[FolderListing]) -> None:
    """Also takes out of the footage the subtitles and thumbnails that belong to nothing, and counts them."""
    for folder in folders:
        names = folder.names_ending_in(_COMPANION_ONLY_SUFFIXES)
        spare = {name: result.files.pop(folder.prefix + name) for name in names if folder.prefix + name in result.files}
        if not spare:
            continue
        owners = [name for name in folder.names_ending_in(OWNER_SUFFIXES) if folder.prefix + name in result.files]
        chosen = choose_sidecars(as_path(folder.prefix), owners, folder.names_ending_in(SUBTITLE_SUFFIXES))
        for owner, name in chosen.items():
            companion = Companion(folder.prefix + name, "subtitles", spare[name].version)
            found = result.files[folder.prefix + owner]
            result.files[folder.prefix + owner] = found._replace(companions=(*found.companions, companion))
        result.other_endings.update(split_ending(name)[1] for name in spare.keys() - chosen.values())


def _survey_named_file(path: Path) -> Found:
    stamped = stamp(path)
    return Found(stamped.version, stamped.inode, _subtitles_of(path))


def _subtitles_of(path: Path) -> tuple[Companion, ...]:
    try:
        sidecar = sidecar_of(path)
        return (Companion(str(sidecar), "subtitles", stamp(sidecar).version),) if sidecar else ()
    except OSError:
        return ()
