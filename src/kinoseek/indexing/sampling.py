"""A few bytes of a file, which tell it from another of the same name, size and times without reading it."""

from kinoseek.core.errors import MediaError
from kinoseek.core.patience import within
from kinoseek.core.remote import as_path
from kinoseek.library.mounts import PATIENCE_SECONDS
from kinoseek.media.identity import sample


def sample_of(name: str) -> str | None:
    """None if the file cannot be read just now, and in object storage, where nothing is renumbered."""
    try:
        return within(PATIENCE_SECONDS, name, lambda: sample(as_path(name)))
    except (MediaError, OSError):
        return None
