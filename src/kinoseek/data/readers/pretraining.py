"""Readers for the large sets that the three papers pretrain on."""

import zlib
from collections.abc import Iterator

from kinoseek.data.readers.annotation import Annotation
from kinoseek.data.readers.finder import Finder
from kinoseek.data.readers.plain import seconds
from kinoseek.data.readers.table import ClipRow

_WEBVID_MAX_CHARACTERS = 350


def url_id(url: str) -> str:
    """The name under which Frozen in Time stores a Conceptual Captions image."""
    return str(zlib.crc32(url.encode()))


def cc3m(file: Annotation, finder: Finder) -> Iterator[ClipRow]:
    for line in file.lines():
        caption, url = line.split("\t")
        yield ClipRow(finder.by_id(url_id(url.strip())), caption, split=file.split)


def cc12m(file: Annotation, finder: Finder) -> Iterator[ClipRow]:
    for line in file.lines():
        url, caption = line.split("\t")
        yield ClipRow(finder.by_id(url_id(url.strip())), caption, split=file.split)


def webvid(file: Annotation, finder: Finder) -> Iterator[ClipRow]:
    for record in file.columns("videoid", "name"):
        if record["videoid"]:
            caption = (record["name"] or "")[:_WEBVID_MAX_CHARACTERS]
            yield ClipRow(finder.by_id(str(record["videoid"])), caption, split=file.split)


def internvid(file: Annotation, finder: Finder) -> Iterator[ClipRow]:
    """A clip's own file where there is one, else its span of the whole video."""
    for record in file.columns("youtubeid", "caption"):
        video = record["youtubeid"]
        start = record["start_timestamp"]
        end = record["end_timestamp"]
        own_file = finder.by_id(f"{video}_{start}_{end}")
        if own_file.exists():
            yield ClipRow(own_file, record["caption"], source=video)
        else:
            yield ClipRow(finder.by_id(video), record["caption"], seconds(start), seconds(end), source=video)


def howto100m(file: Annotation, finder: Finder) -> Iterator[ClipRow]:
    """One row a line. Given the list of videos, the raw captions are preferred: transformers want the stop words."""
    captions = file.data or file.beside("raw_caption.json", "caption.json", "caption.pickle").data
    videos = captions if file.data else (record["video_id"] for record in file.columns("video_id"))
    for video in videos:
        lines = captions.get(video, {"start": [], "end": [], "text": []})
        for text, start, end in zip(lines["text"], lines["start"], lines["end"], strict=True):
            if end > start:
                caption = text if isinstance(text, str) else None  # the authors' files have NaN for some
                yield ClipRow(finder.by_id(video), caption, float(start), float(end), source=video)
