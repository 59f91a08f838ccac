"""List the files with pictures under some paths, for the commands that take each file by itself."""

import logging
from collections.abc import Iterable, Iterator
from pathlib import Path

from kinoseek.core.remote import Remote, as_path
from kinoseek.media.discover import Survey
from kinoseek.media.discover.companions import Clues, attach_companions
from kinoseek.media.discover.inspector import Inspector
from kinoseek.media.discover.own_output import is_export
from kinoseek.media.discover.surveying import split_paths
from kinoseek.media.discover.walking import Walk
from kinoseek.media.endings import MEDIA_SUFFIXES, RAW_VIDEO_SUFFIXES, split_ending

log = logging.getLogger(__name__)


def find_media(paths: Iterable[Path]) -> list[Path]:
    """Files named outright, and files with pictures at any depth in folders, each once.

    From folders, the proxies, thumbnails and renders of other files are left out, and so is our own output.
    """
    files: list[Path] = []
    for path in paths:
        folders, named_files = split_paths([path])
        files += _footage_in(folders[0]) if folders else named_files
    return list(dict.fromkeys(files))


def walk(root: Path, suffixes: frozenset[str] = MEDIA_SUFFIXES) -> Iterator[Path]:
    """Every file below a folder that has one of the endings, unless it is ignored or in a folder that we wrote."""
    listed = Survey()
    Walk(listed, suffixes).list_all(root)
    return map(as_path, listed.files)


def _footage_in(root: Path) -> list[Path]:
    listed = Survey()
    folders = Walk(listed, MEDIA_SUFFIXES).list_all(root)
    with Inspector() as inspector:
        attach_companions(listed, folders, Clues(inspector), roles=("proxy", "thumbnail", "render"))
    files = []
    for name, found in listed.files.items():
        is_unreadable = split_ending(name)[1] in RAW_VIDEO_SUFFIXES
        files.append(as_path(found.proxy if found.proxy and is_unreadable else name))

    # In a bucket, looking into each file would take two requests.
    footage = files if isinstance(root, Remote) else [path for path in files if not is_export(path)]
    own_folders = [name for name, reason in listed.left_out.items() if reason == "written by kinoseek"]
    if not footage:  # a folder of nothing but exports was named for them
        footage = files
    own_count = len(own_folders) + len(files) - len(footage)
    if own_count:
        log.info("Files and folders in %s that kinoseek wrote, and that are left out: %d.", root, own_count)
    return footage
