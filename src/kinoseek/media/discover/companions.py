"""Settle the claims of files to be companions."""

from collections import defaultdict
from collections.abc import Container
from dataclasses import dataclass
from typing import get_args

from kinoseek.media.discover.inspector import Inspector
from kinoseek.media.discover.layouts import Claim, Layouts
from kinoseek.media.discover.results import Companion, Found, Known, Role, Survey
from kinoseek.media.discover.walking import FolderListing
from kinoseek.media.endings import RAW_VIDEO_SUFFIXES, split_ending

_MAX_ORIGINALS_TRIED = 32  # for one claim


def knows_nothing(path: str, version: str) -> bool:
    return False


@dataclass(frozen=True, slots=True)
class Clues:
    """The ways to learn whether files belong together: a look into them, and what the caller knows already."""

    inspector: Inspector
    is_footage: Known = knows_nothing
    is_companion: Known = knows_nothing


def attach_companions(
    survey: Survey, folders: list[FolderListing], clues: Clues, roles: Container[Role] = get_args(Role)
) -> None:
    """Take the companions out of the survey's footage, and list each with its original."""
    layouts = Layouts(folders, survey.files)
    gathered: defaultdict[str, list[Companion]] = defaultdict(list)
    for claims in (layouts.claims(), layouts.render_claims()):
        for claim in claims:
            if not claim.originals or claim.role not in roles:
                continue
            owner = _find_owner(claim, survey.files, clues)
            if owner:
                found = survey.files.pop(claim.path)
                gathered[owner] += [Companion(claim.path, claim.role, found.version), *gathered.pop(claim.path, [])]
    for owner, companions in gathered.items():
        found = survey.files[owner]
        survey.files[owner] = found._replace(companions=tuple(companions), proxy=_best_proxy(owner, found, companions))


def _find_owner(claim: Claim, files: dict[str, Found], clues: Clues) -> str | None:
    originals = [path for path in claim.originals[:_MAX_ORIGINALS_TRIED] if path in files and path != claim.path]
    if claim.path not in files or not originals:
        return None
    if claim.question is None:
        return originals[0]

    version = files[claim.path].version
    if all(_is_known(path, files[path].version, clues) for path in originals):
        if clues.is_footage(claim.path, version):
            return None
        has_one_choice = len(originals) == 1 or claim.role == "render"
        if has_one_choice and clues.is_companion(claim.path, version):
            return originals[0]

    if claim.role == "render":
        return originals[0] if clues.inspector.ask(claim.question, claim.path, *originals) else None
    return next((path for path in originals if clues.inspector.ask(claim.question, path, claim.path)), None)


def _is_known(path: str, version: str, clues: Clues) -> bool:
    return clues.is_footage(path, version) or clues.is_companion(path, version)


def _best_proxy(path: str, original: Found, companions: list[Companion]) -> str | None:
    """The smallest, unless the original is smaller still and can be read."""
    sizes = {companion.path: companion.size for companion in companions if companion.role == "proxy"}
    if not sizes:
        return None
    smallest = min(sizes, key=sizes.__getitem__)
    return smallest if sizes[smallest] < original.size or split_ending(path)[1] in RAW_VIDEO_SUFFIXES else None
