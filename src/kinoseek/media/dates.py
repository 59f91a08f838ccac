"""The day on which a file says that it was shot, as YYYY-MM-DD."""

import contextlib
from collections.abc import Mapping
from datetime import datetime

from PIL import ExifTags, Image

_UNSET_CLOCK_YEAR = 1970


def day_of_video(tags: Mapping[str, str]) -> str | None:
    """Apple's tag is on the camera's own clock. The usual one is in UTC, so it is moved to this machine's."""
    with contextlib.suppress(KeyError, ValueError):
        return datetime.fromisoformat(tags["com.apple.quicktime.creationdate"]).date().isoformat()
    with contextlib.suppress(KeyError, ValueError, OverflowError, OSError):
        if (made := datetime.fromisoformat(tags["creation_time"])).year > _UNSET_CLOCK_YEAR:
            return made.astimezone().date().isoformat()
    return None


def day_of_photo(exif: Image.Exif) -> str | None:
    with contextlib.suppress(Exception):  # tags are often absent, zero or broken, which must not cost the picture
        taken = exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal]
        return datetime.fromisoformat(taken[:10].replace(":", "-")).date().isoformat()
    return None
