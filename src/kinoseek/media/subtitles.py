"""Read the subtitles beside a video or inside it."""

import html
import itertools
import math
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import av
import pysubs2
import webvtt
from av.container import InputContainer
from av.subtitles.stream import SubtitleStream
from av.subtitles.subtitle import AssSubtitle

from kinoseek.core.errors import KinoseekError, MediaError
from kinoseek.core.textfile import decode_text
from kinoseek.media.audio import packets_of, reading_again
from kinoseek.media.cues import Cue, Origin
from kinoseek.media.files import open_file
from kinoseek.media.packets import picture_stream
from kinoseek.media.readings import are_readings

MAX_BYTES = 50_000_000
_HEAD_BYTES = 200_000
_TAG = re.compile(r"</?(?:[ibus]|font|c|v|lang|ruby|rt)(?:[ .][^<>]*)?>|<[\d:.]+>|\{\\[^{}]*\}", re.IGNORECASE)
_INTERLEAVING_SECONDS = 2.0  # FFmpeg gives an MP4's tracks up to a second out of step
_MAX_UNCLOSED_BRACES = 10
_FLICKER_SECONDS = 0.05  # YouTube shows each finished line alone for 10 ms
_PARSING_ERRORS = (
    KinoseekError,
    pysubs2.Pysubs2Error,
    webvtt.errors.MalformedFileError,
    webvtt.errors.MalformedCaptionError,
    ValueError,
)


class _Caption(NamedTuple):
    """What is on screen for a while."""

    start: float
    end: float
    lines: list[str]


def read_subtitles(path: Path) -> list[Cue]:
    """The cues of an SRT, WebVTT or ASS file. A camera's readings give none."""
    with open_file(path) as file:
        data = file.read(_HEAD_BYTES)
        if len(data) == _HEAD_BYTES and _starts_with_readings(data):  # a long flight's fill hundreds of megabytes
            return []
        data += file.read(MAX_BYTES)
    if len(data) > MAX_BYTES:
        raise MediaError(f"{path.name} is above the limit of 50 MB for subtitles")
    try:
        text = decode_text(data, path.name)
        captions = _parse(text)
    except _PARSING_ERRORS as error:
        raise MediaError(f"{path.name} cannot be read as subtitles: {error}") from error
    if not captions and text.strip() and not _webvtt_header(text):
        raise MediaError(f"{path.name} has no subtitle cues in SRT, WebVTT or ASS form")
    return _cues(captions, "sidecar")


def holds_readings(path: Path) -> bool:
    """Whether a subtitle file starts with a camera's readings. One that cannot be read does not."""
    try:
        with open_file(path) as file:
            return _starts_with_readings(file.read(_HEAD_BYTES))
    except OSError:
        return False


def embedded_subtitles(file: BinaryIO) -> list[Cue]:
    """The text track that is English, else the first. Picture subtitles and a camera's readings do not count."""
    return chosen_track([embedded_captions(file)])


def embedded_captions(file: BinaryIO, start: float = 0.0, end: float = math.inf) -> list[list[_Caption]]:
    """Those of each text track, the preferred track first, that are stored between two of the video's keyframes."""
    with reading_again(file) as container:
        streams = sorted(filter(_holds_text, container.streams.subtitles), key=_preference)
        captions: dict[int, list[_Caption]] = {stream.index: [] for stream in streams}
        origin = (container.start_time or 0) / av.time_base
        is_whole = start == 0 and end == math.inf
        packets = (
            packets_of(container, streams) if is_whole else _stored_within(container, start + origin, end + origin)
        )
        for packet in packets if streams else ():
            if packet.stream.index in captions and packet.pts is not None and packet.time_base:
                shown = float(packet.pts * packet.time_base) - origin
                hidden = shown + float((packet.duration or 0) * packet.time_base)
                captions[packet.stream.index].append(_Caption(shown, hidden, _lines_in(packet)))
    return list(captions.values())


def chosen_track(parts: Iterable[list[list[_Caption]]]) -> list[Cue]:
    """The first track that has speech, from the `embedded_captions` of a video's parts. Those may overlap."""
    for track_parts in zip(*parts, strict=True):
        distinct = {
            (start, end, *lines): _Caption(start, end, lines) for start, end, lines in itertools.chain(*track_parts)
        }
        if cues := _cues(distinct.values(), "embedded"):
            return cues
    return []


def _stored_within(container: InputContainer, start: float, end: float) -> "Iterator[av.Packet[Any]]":
    """The packets from the keyframe at `start` until the picture is past `end`, on the file's clock."""
    picture = picture_stream(container)
    tick = float(picture.time_base or 1)
    if start > (container.start_time or 0) / av.time_base:
        container.seek(round(start / tick), stream=picture)
    for packet in container.demux():
        if packet.stream_index == picture.index and (packet.pts or 0) * tick > end + _INTERLEAVING_SECONDS:
            return
        yield packet


def _holds_text(stream: SubtitleStream) -> bool:
    return bool(stream.codec_context and stream.codec_context.codec.text_sub)


def _preference(stream: SubtitleStream) -> tuple[bool, bool]:
    is_forced = bool(stream.disposition & av.stream.Disposition.forced)
    return is_forced, stream.language != "eng"


def _lines_in(packet: "av.Packet[SubtitleStream]") -> list[str]:
    try:
        items = packet.decode()
    except av.FFmpegError:  # one damaged cue
        return []
    texts = [item.dialogue.decode(errors="replace") for item in items if isinstance(item, AssSubtitle)]
    return "\n".join(texts).splitlines()


def _starts_with_readings(head: bytes) -> bool:
    try:
        captions = _parse(head.decode(errors="replace"))
    except _PARSING_ERRORS:
        return False
    return _hold_readings([_plain(caption) for caption in captions])


def _webvtt_header(text: str) -> re.Match[str] | None:
    return re.search(r"(?im)^WEBVTT", text[:1000])


def _parse(text: str) -> list[_Caption]:
    text = text.replace("\r\n", "\n").replace("\r", "\n").replace("\0", "")
    # Long runs of blanks mean nothing, and the parsers take quadratic time over them.
    text = re.sub(r"[^\S\n]{8,}", " ", text)
    text = re.sub(r"\n(?:[^\S\n]*\n){3,}", "\n\n", text)
    header = _webvtt_header(text)
    if header:
        return _parse_webvtt("WEBVTT" + text[header.end() :])
    if re.search(r"(?im)^dialogue:", text):
        events = pysubs2.SSAFile.from_string(text, "ass")
    else:
        events = pysubs2.SSAFile.from_string(text, "srt", keep_html_tags=True)
    for event in events:
        event.text = _without_unclosed_braces(event.text)
    shown = (event for event in events if event.is_text)
    return [_Caption(event.start / 1000, event.end / 1000, event.plaintext.splitlines()) for event in shown]


def _without_unclosed_braces(text: str) -> str:
    """The parser scans the rest of the cue for each, so only a few are left."""
    closed, brace, rest = text.rpartition("}")
    return closed + brace + rest.replace("{", "", max(0, rest.count("{") - _MAX_UNCLOSED_BRACES))


def _parse_webvtt(text: str) -> list[_Caption]:
    def seconds(time: webvtt.models.Timestamp) -> float:
        return time.in_seconds() + time.milliseconds / 1000

    # YouTube's cues hold lines of one space, which the parser would take for the end of the cue.
    text = re.sub(r"(?m)^(?=.*-->)(.*\n)[ \t]+\n(?=\S)", r"\1", text)
    captions = webvtt.from_string(text).captions
    return [_Caption(seconds(cue.start_time), seconds(cue.end_time), cue.lines) for cue in captions]


def _plain(caption: _Caption) -> _Caption:
    lines = (" ".join(html.unescape(_TAG.sub("", line)).split()) for line in caption.lines)
    return _Caption(caption.start, caption.end, [line for line in lines if line])


def _hold_readings(captions: list[_Caption]) -> bool:
    return are_readings([" ".join(caption.lines) for caption in captions if caption.lines])


def _cues(raw_captions: Iterable[_Caption], origin: Origin) -> list[Cue]:
    """In order, as plain text, and each only once."""
    captions = sorted(map(_plain, raw_captions), key=lambda caption: caption.start)
    if _hold_readings(captions):
        return []
    cues = (
        Cue(round(max(start, 0), 3), round(end, 3), " ".join(lines), origin)
        for start, end, lines in _unrolled(captions)
    )
    return [cue for cue in dict.fromkeys(cues) if cue.text and cue.end > cue.start]


def _unrolled(captions: list[_Caption]) -> list[_Caption]:
    """Rolling captions show each line twice. Elsewhere, a repeated line was really said twice."""
    carried = {
        number
        for number, (before, caption) in enumerate(itertools.pairwise(captions), start=1)
        if _carries_a_line(before, caption)
    }
    is_rolling = len(carried) > len(captions) / 3 and any(len(captions[number].lines) > 1 for number in carried)
    if not is_rolling:
        return captions
    return [
        caption._replace(lines=caption.lines[1:]) if number in carried else caption
        for number, caption in enumerate(captions)
    ]


def _carries_a_line(before: _Caption, caption: _Caption) -> bool:
    if not before.lines or caption.lines[:1] != before.lines[-1:]:
        return False
    return len(caption.lines) > 1 or caption.end - caption.start < _FLICKER_SECONDS
