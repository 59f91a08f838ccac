"""Keep the work file's references in step with the catalogue."""

import logging

import numpy as np

from kinoseek.core.types import Integers
from kinoseek.library.catalogue import Catalogue
from kinoseek.library.work.file import WorkFile
from kinoseek.library.work.following import Follower

log = logging.getLogger(__name__)


def relink(work: WorkFile, catalogue: Catalogue) -> Integers:
    """Returns the assets that selects and log entries then refer to."""
    if not work.exists:
        return np.empty(0, np.int64)
    follower = Follower(catalogue)
    with work.reading() as tables:
        links = tables.references.links()
    stale = follower.stale_rows(*links)
    with work.reading() as tables:
        old = {row: tables.references.get(row) for row in stale}
    new = {row: follower.updated(reference) for row, reference in old.items()}
    changed = [row for row in stale if new[row] != old[row]]
    with work.writing() if changed else work.reading() as tables:
        for row in changed:
            tables.references.set(row, new[row])
        in_use = np.union1d(tables.selects.assets(), tables.entries.assets())
    lost = [new[row] for row in changed if old[row].location and not new[row].location]
    for reference, is_in_use in zip(lost, np.isin([own.asset for own in lost], in_use), strict=True):
        if is_in_use and follower.locations_at(reference.path):
            log.warning("%s has changed. Its selects and notes are kept for the footage that it held.", reference.path)
    return in_use
