"""Self-contained HTML reports. Templates escape everything, so captions and names stay text."""

from pathlib import Path

import jinja2

from kinoseek.core import atomic
from kinoseek.core.errors import MediaError
from kinoseek.core.types import Clip
from kinoseek.media.opening import open_media
from kinoseek.media.pictures import data_url
from kinoseek.media.sampling import clip_times, midpoints

_MARK = b'<meta name="generator" content="kinoseek">'


def is_report(path: Path) -> bool:
    """Whether we wrote this file, and so may replace it."""
    if not path.is_file():
        return False
    with open(path, "rb") as file:
        return _MARK in file.read(500)


def render(template: str, path: Path, **values: object) -> None:
    """Write a filled template to a file."""
    path.parent.mkdir(parents=True, exist_ok=True)
    atomic.write_bytes(path, text(template, **values).encode())


def text(template: str, **values: object) -> str:
    """A filled template."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__name__, ""), autoescape=True, undefined=jinja2.StrictUndefined
    )
    environment.filters.update(stills=_stills, data_url=data_url)
    return environment.get_template(template).render(values).encode(errors="replace").decode()


def _stills(clip: Clip, count: int = 3) -> list[str]:
    """Data URLs of a few frames, or none if the clip cannot be read."""
    urls = []
    try:
        with open_media(clip.path) as media:
            times = clip_times(media, clip)
            for picture in media.at(sorted({times[at] for at in midpoints(len(times), count)})):
                urls.append(data_url(picture.jpeg()))
    except (MediaError, OSError):
        pass
    return urls
