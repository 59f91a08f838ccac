"""What each reader of photos gives, and the handling of faults that they share."""

import contextlib
import errno
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from PIL import Image

from kinoseek.core.errors import MediaError
from kinoseek.core.types import Size

MAX_PHOTO_PIXELS = 178_956_970  # Pillow's own limit
LARGE_PIXELS = 30_000_000  # from here on, each copy of the whole picture counts


@dataclass(frozen=True, slots=True)
class Still:
    """A photo as it is stored: not yet upright, and in its own colours."""

    size: Size
    decode: Callable[[Size], Image.Image]  # gives RGB, L or CMYK; it may shrink, as far as suits the size wanted
    orientation: int = 1  # as in Exif
    exif: Image.Exif = field(default_factory=Image.Exif)
    day: str | None = None
    profile: bytes | None = None  # ICC
    comment: str = ""


@contextlib.contextmanager
def parsing() -> Iterator[None]:
    """Blame the file for what a library raises, which on damaged content may be an error of any type.

    Put nothing in the block but a library's call on the file's bytes, or a bug of ours would be blamed on the file.
    """
    try:
        yield
    except MemoryError:
        raise
    except Exception as error:
        # A damaged offset makes a seek fail with EINVAL. Any other error number comes from the drive.
        if isinstance(error, OSError) and error.errno not in (None, errno.EINVAL):
            raise
        raise MediaError(f"the photo cannot be read: {error}") from error
