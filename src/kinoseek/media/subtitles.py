"""Subtitles beside a video or inside it."""

import html
import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import BinaryIO

import av
import pysubs2
import webvtt
from av.subtitles.subtitle import AssSubtitle

from kinoseek.core.errors import KinoseekError, MediaError
from kinoseek.core.textfile import read_text
from kinoseek.media.packets import open_container

MAX_BYTES = 50_000_000
_TAG = re.compile(r"</?(?:[ibus]|font|c|v|lang|ruby|rt)(?:[ .][^<>]*)?>|<[\d:.]+>|\{\\[^{}]*\}", re.IGNORECASE)
_FLICKER_SECONDS = 0.05  # YouTube shows each finished line alone for 10 ms

Lines = tuple[float, float, list[str]]


@dataclass(frozen=True, slots=True)
class Cue:
    start: float
    end: float
    text: str
    origin: str  # "sidecar", "embedded" or "speech"


def pack_cues(cues: Iterable[Cue]) -> bytes:
    return json.dumps([astuple(cue) for cue in cues]).encode()


def unpack_cues(data: bytes) -> list[Cue]:
    return [Cue(*cue) for cue in json.loads(data)]


def read_subtitles(path: Path) -> list[Cue]:
    if path.stat().st_size > MAX_BYTES:
        raise MediaError(f"{path.name} is above the limit of 50 MB for subtitles")
    try:
        text = read_text(path).replace("\r\n", "\n").replace("\r", "\n")
        if header := re.search(r"(?im)^WEBVTT", text[:1000]):
            lines = list(_webvtt("WEBVTT" + text[header.end() :]))
        elif re.search(r"(?im)^dialogue:", text):
            lines = list(_events(pysubs2.SSAFile.from_string(text, "ass")))
        else:
            lines = list(_events(pysubs2.SSAFile.from_string(text, "srt", keep_html_tags=True)))
    except (
        KinoseekError,
        pysubs2.Pysubs2Error,
        webvtt.errors.MalformedFileError,
        webvtt.errors.MalformedCaptionError,
        ValueError,
    ) as error:
        raise MediaError(f"{path.name} cannot be read as subtitles: {error}") from error
    if not lines and text.strip() and not header:
        raise MediaError(f"{path.name} has no subtitle cues in SRT, WebVTT or ASS form")
    return _cues(lines, "sidecar")


def embedded_subtitles(file: BinaryIO) -> list[Cue]:
    """The text track that is English, else the first. Picture subtitles are not read."""
    with open_container(file) as container:
        streams = [s for s in container.streams.subtitles if s.codec_context and s.codec_context.codec.text_sub]
        if not streams:
            return []
        stream = min(streams, key=lambda s: (bool(s.disposition & av.stream.Disposition.forced), s.language != "eng"))
        origin, lines = (container.start_time or 0) / av.time_base, []
        for packet in container.demux(stream):
            if packet.pts is not None and packet.time_base:
                start = float(packet.pts * packet.time_base) - origin
                end = start + float((packet.duration or 0) * packet.time_base)
                texts = [
                    item.dialogue.decode(errors="replace")
                    for item in stream.decode(packet)
                    if isinstance(item, AssSubtitle)
                ]
                lines.append((start, end, "\n".join(texts).splitlines()))
    return _cues(lines, "embedded")


def _webvtt(text: str) -> Iterator[Lines]:
    # YouTube's cues hold lines of one space, which the parser would take for the end of the cue.
    text = re.sub(r"(?m)(-->.*\n)[ \t]+\n(?=\S)", r"\1", text)
    for caption in webvtt.from_string(text).captions:
        start, end = (t.in_seconds() + t.milliseconds / 1000 for t in (caption.start_time, caption.end_time))
        yield start, end, caption.lines


def _events(file: pysubs2.SSAFile) -> Iterator[Lines]:
    return ((event.start / 1000, event.end / 1000, event.plaintext.splitlines()) for event in file if event.is_text)


def _cues(timed: Iterable[Lines], origin: str) -> list[Cue]:
    """In order, as plain text, and without the repeats of rolling captions."""
    tidy = [
        (start, end, [words for line in lines if (words := " ".join(html.unescape(_TAG.sub("", line)).split()))])
        for start, end, lines in sorted(timed, key=lambda item: item[0])
    ]
    carried = [
        bool(lines and before and lines[0] == before[-1] and (len(lines) > 1 or end - start < _FLICKER_SECONDS))
        for (start, end, lines), (*_, before) in zip(tidy, [(0, 0, []), *tidy], strict=False)
    ]
    # Elsewhere a repeated line was really said twice.
    rolling = sum(carried) > len(tidy) / 3 and any(
        again and len(item[2]) > 1 for again, item in zip(carried, tidy, strict=True)
    )
    cues = [
        Cue(round(max(start, 0), 3), round(end, 3), " ".join(lines[int(rolling and again) :]), origin)
        for (start, end, lines), again in zip(tidy, carried, strict=True)
    ]
    return [cue for cue in dict.fromkeys(cues) if cue.text and cue.end > cue.start]
