"""The day on which a file says that it was shot, as YYYY-MM-DD."""

import contextlib
import struct
from collections.abc import Mapping
from datetime import datetime

from PIL import ExifTags, Image

_UNSET_CLOCK_YEAR = 1970
_BROKEN_TAG_ERRORS = (KeyError, ValueError, TypeError, OverflowError, OSError, SyntaxError, struct.error)


def day_of_video(tags: Mapping[str, str]) -> str | None:
    """The day in a container's tags.

    Apple's tag is on the camera's own clock. The usual one is in UTC, so it is moved to this machine's.
    """
    with contextlib.suppress(KeyError, ValueError):
        return datetime.fromisoformat(tags["com.apple.quicktime.creationdate"]).date().isoformat()
    with contextlib.suppress(KeyError, ValueError, OverflowError, OSError):
        made = datetime.fromisoformat(tags["creation_time"])
        if made.year > _UNSET_CLOCK_YEAR:
            return made.astimezone().date().isoformat()
    return None


def day_of_sound(tags: Mapping[str, str]) -> str | None:
    """The day in a sound file's tags. FFmpeg gives the origination date of a Broadcast Wave as `date`."""
    with contextlib.suppress(KeyError, ValueError):
        return _day(tags["date"])
    return day_of_video(tags)


def day_of_photo(exif: Image.Exif) -> str | None:
    with contextlib.suppress(ValueError):
        return _day(time_of_photo(exif))
    return None


def time_of_photo(exif: Image.Exif) -> str:
    """As Exif spells it, or empty. Tags are often absent or broken, which must not cost the picture."""
    with contextlib.suppress(*_BROKEN_TAG_ERRORS):
        taken = exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal]
        if isinstance(taken, str):
            return taken
    return ""


def _day(text: str) -> str:
    return datetime.fromisoformat(text[:10].replace(":", "-")).date().isoformat()
