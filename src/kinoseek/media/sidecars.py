"""Which subtitle file belongs to which video or sound file."""

import functools
import re
import time
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from kinoseek.media.endings import MOVIE_SUFFIXES, SOUND_SUFFIXES, STILL_SUFFIXES, SUBTITLE_SUFFIXES, split_ending

OWNER_SUFFIXES = MOVIE_SUFFIXES | SOUND_SUFFIXES | {".gif"}
_LANGUAGE_TAG = re.compile(r"[a-z]{2,3}([-_][a-z0-9]+)*|english|forced|default")
_TRUSTED_SECONDS = 10  # object storage has no time of change for a folder


class _Rank(NamedTuple):
    """How good a subtitle file is for its owner. The lowest wins."""

    is_forced: bool
    names_a_language: bool
    is_not_english: bool
    format_order: int
    name: str


def choose_sidecars(folder: Path, owners: Iterable[str], subtitles: Iterable[str]) -> dict[str, str]:
    """The subtitle file of each owner that has one, among the names of one folder.

    `name.srt`, `name.en.vtt`, `name.mp4.srt` and the like count. No language, then English, is preferred. A subtitle
    file belongs only to the owners that it names most exactly, so `trip.two.srt` is not for `trip.mp4` if there is a
    `trip.two.mp4`. A camera's readings give way to any other.
    """
    by_exact_name: defaultdict[str, list[str]] = defaultdict(list)
    by_folded_name: defaultdict[str, list[str]] = defaultdict(list)
    for owner in owners:
        for name in (owner, split_ending(owner)[0]):
            by_exact_name[name].append(owner)
            by_folded_name[fold(name)].append(owner)

    ranks: defaultdict[str, list[_Rank]] = defaultdict(list)
    for subtitle in subtitles:
        for name, rank in _possible_owners(subtitle):
            named = by_exact_name.get(name) or by_folded_name.get(fold(name), [])
            for owner in named:
                ranks[owner].append(rank)
            if named:
                break
    return {owner: _best(folder, candidates) for owner, candidates in ranks.items()}


def sidecar_of(path: Path) -> Path | None:
    """The subtitle file of one video or sound file, whatever its ending."""
    ending = split_ending(path.name)[1]
    if ending in STILL_SUFFIXES - OWNER_SUFFIXES:
        return None
    version = path.parent.stat().st_mtime_ns or time.monotonic() // _TRUSTED_SECONDS
    unusual_owner = None if ending in OWNER_SUFFIXES else path.name
    name = _sidecars_in(path.parent, version, unusual_owner).get(path.name)
    return path.with_name(name) if name else None


def fold(name: str) -> str:
    """A name as a drive that ignores letter case and the form of accents sees it."""
    return unicodedata.normalize("NFC", name).casefold()


def _best(folder: Path, candidates: list[_Rank]) -> str:
    best, *others = sorted(candidates)
    if others and not best.names_a_language:  # a drone names its readings as the video
        from kinoseek.media.subtitles import holds_readings  # few folders need its parsers

        if holds_readings(folder / best.name):
            return others[0].name
    return best.name


def _possible_owners(subtitle: str) -> Iterator[tuple[str, _Rank]]:
    """Each name that the subtitle file may be for, longest first."""
    name, ending = split_ending(subtitle)
    tags: list[str] = []
    while name:
        is_english = any(tag.startswith("en") for tag in tags)
        yield name, _Rank("forced" in tags, bool(tags), not is_english, SUBTITLE_SUFFIXES.index(ending), subtitle)
        name, _, tag = name.rpartition(".")
        if not _LANGUAGE_TAG.fullmatch(tag.lower()):
            return
        tags.append(tag.lower())


@functools.lru_cache(maxsize=16)
def _sidecars_in(folder: Path, version: float, unusual_owner: str | None) -> dict[str, str]:
    endings = {path.name: split_ending(path.name)[1] for path in folder.iterdir()}
    owners = [name for name, ending in endings.items() if ending in OWNER_SUFFIXES or name == unusual_owner]
    return choose_sidecars(folder, owners, [name for name, ending in endings.items() if ending in SUBTITLE_SUFFIXES])
