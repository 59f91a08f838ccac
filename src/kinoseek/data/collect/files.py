"""Fetch a URL that is itself a video or a photo."""

import re
import shutil
from pathlib import Path, PurePosixPath
from urllib.parse import urlsplit

from PIL import Image

from kinoseek.core.errors import MediaError
from kinoseek.core.types import MediaInfo
from kinoseek.data.collect.folder import Fetched
from kinoseek.data.collect.items import Failed, Item, Skipped
from kinoseek.data.collect.network import GuardedNetwork, status_failure
from kinoseek.media.endings import PHOTO_SUFFIXES, VIDEO_SUFFIXES
from kinoseek.media.opening import open_media

_OPT_OUT = re.compile(r"\bno(image)?ai\b", re.IGNORECASE)


def fetch_file(item: Item, scratch: Path, network: GuardedNetwork) -> Fetched:
    path = scratch / "download"
    with network.open(item.url) as reply, open(path, "wb") as file:
        if reply.status != 200:
            raise status_failure(reply.status)
        if _OPT_OUT.search(reply.headers.get("X-Robots-Tag", "")):
            raise Skipped("opted out: the host forbids use for AI")
        shutil.copyfileobj(reply, file)
    info = whole_media(path)
    facts: dict[str, object] = {"url": item.url, "width": info.width, "height": info.height, "duration": info.duration}
    claimed_suffix = PurePosixPath(urlsplit(reply.url).path).suffix
    return Fetched(path, suffix_for(path, info, claimed_suffix), facts | item.facts)


def whole_media(path: Path) -> MediaInfo:
    """Check a download by its content: error pages come with status 200, and a body can just stop."""
    try:
        with open_media(path) as media:
            next(media.at([0.0])).rgb(8)
            media.frame_times()
            info = media.info
    except MediaError as error:
        raise Failed(f"not media: {error}") from error
    if info.damage:
        raise Failed(f"damaged: {info.damage}")
    return info


def suffix_for(path: Path, info: MediaInfo, claimed: str) -> str:
    """An ending that `curate` will list. Its decoders go by content, so a video's need not be exact."""
    if info.kind == "photo":
        with Image.open(path) as image:
            suffix = f".{image.format}".lower().replace("jpeg2000", "jp2")
        return suffix if suffix in PHOTO_SUFFIXES - {".jpeg"} else ".jpg"
    return claimed.lower() if claimed.lower() in VIDEO_SUFFIXES | {".gif"} else ".mp4"
