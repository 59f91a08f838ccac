"""Write a clip without re-encoding it.

Packets are copied from the keyframe before the clip. An edit list then hides what lies outside it, so a player shows
exactly its frames.
"""

import contextlib
import heapq
import io
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

import av
from av.container import InputContainer, OutputContainer
from av.stream import Stream

from kinoseek.core.errors import MediaError
from kinoseek.core.patience import Check
from kinoseek.core.types import Clip
from kinoseek.media import boxes
from kinoseek.media.audio import seek_before, sound_streams
from kinoseek.media.cancelling import open_checked_file
from kinoseek.media.clock import is_steady
from kinoseek.media.facts import EXPORT_MARK, STILLS_CODEC, Facts
from kinoseek.media.packets import TIME_TOLERANCE, Slot, Timeline, open_container

_MOVIE_TICKS = 240_000  # a second, in edit lists; every usual frame rate and 48 kHz divide it
_PRIMING_SECONDS = 0.1  # of sound before the clip, which a decoder needs in order to begin cleanly
_MAX_REORDERED_FRAMES = 17


class NotCopyableError(MediaError):
    """A video's packets cannot be put into a file that has an edit list."""


class _Placed(NamedTuple):
    time: float  # of decoding, from the clip's start
    packet: "av.Packet[Stream]"


@dataclass(frozen=True)
class _Streams:
    """The streams of a copy, and the containers that they are read from."""

    timeline: Timeline
    sound_container: InputContainer
    rate: Fraction

    @property
    def sound(self) -> list[av.AudioStream]:
        return sound_streams(self.sound_container)


def copy_clip(clip: Clip, facts: Facts, stem: Path, check: Check) -> Path:
    """Copy a video's span with all its sound tracks to `stem`.mov or .mp4, and return the file."""
    if facts.codec == STILLS_CODEC:
        raise NotCopyableError("it is a run of numbered stills")
    with contextlib.ExitStack() as opened:
        timeline = Timeline(opened.enter_context(open_checked_file(clip.path, check)))
        opened.callback(lambda: timeline.container.close())  # a seek may put another container in its place
        sound_file = opened.enter_context(open_checked_file(clip.path, check))
        streams = _Streams(timeline, opened.enter_context(open_container(sound_file)), facts.frame_rate)
        slots = _slots_from_keyframe(timeline, clip)
        format_name = _fitting_format(streams, clip.path)
        path = stem.with_name(f"{stem.name}.{format_name}")
        with open(path, "xb") as file, _new_copy(file, format_name) as copy:
            _tag(copy, facts, clip)
            picture, *sound = _add_streams(copy, streams)
            packets = [_picture_packets(slots, timeline, picture, clip), _sound_packets(streams, sound, clip)]
            try:
                for placed in heapq.merge(*packets, key=lambda placed: placed.time):
                    check()
                    copy.mux(placed.packet)
            except av.FFmpegError as error:
                raise NotCopyableError(f"its packets cannot be copied: {error.strerror}") from error
    with open(path, "r+b") as movie:
        boxes.end_playback_at(movie, round((clip.end - clip.start) * _MOVIE_TICKS))
    return path


def _new_copy(file: io.BufferedIOBase, format_name: str) -> OutputContainer:
    return av.open(file, "w", format=format_name, container_options={"movie_timescale": str(_MOVIE_TICKS)})


def _slots_from_keyframe(timeline: Timeline, clip: Clip) -> Iterator[Slot]:
    """The frames in decoding order, from the last keyframe that is shown no later than the clip's start."""
    slots = timeline.slots(clip.start)
    lead_in: list[Slot] = []
    for slot in slots:
        if slot.key and slot.time <= clip.start + TIME_TOLERANCE:
            lead_in.clear()
        lead_in.append(slot)
        if slot.time > clip.start:
            break
    if is_steady(timeline.container) is False:
        raise NotCopyableError("its clock restarts")
    if not lead_in:
        raise MediaError("no frame lies in this span")
    if not timeline.has_times and timeline.stream.codec_context.has_b_frames:
        raise NotCopyableError("it does not say in which order its frames are shown")
    lead_in += itertools.islice(slots, _MAX_REORDERED_FRAMES)
    _begin_with_frame_on_screen(lead_in, clip)
    return itertools.chain(lead_in, slots)


def _begin_with_frame_on_screen(slots: Sequence[Slot], clip: Clip) -> None:
    """Move the frame that is on screen at the clip's start to that moment. Some players hide one that began earlier."""
    earlier = [slot for slot in slots if slot.time <= clip.start + TIME_TOLERANCE]
    on_screen = max(earlier, key=lambda slot: slot.time, default=None)
    if on_screen is not None:
        on_screen.time = clip.start


def _fitting_format(streams: _Streams, source: Path) -> str:
    """The source's own format if it takes all the codecs, else the other. Only trying tells."""
    for format_name in ("mp4", "mov") if source.suffix.lower() == ".mp4" else ("mov", "mp4"):
        with contextlib.suppress(ValueError, av.FFmpegError), _new_copy(io.BytesIO(), format_name) as trial:
            _add_streams(trial, streams)
            trial.start_encoding()
            return format_name
    codecs = [stream.codec_context.codec.canonical_name for stream in (streams.timeline.stream, *streams.sound)]
    raise NotCopyableError(f"neither MOV nor MP4 holds {' with '.join(dict.fromkeys(codecs))}")


def _add_streams(copy: OutputContainer, streams: _Streams) -> list[Stream]:
    source = streams.timeline.stream
    picture = copy.add_stream_from_template(source, opaque=True)
    picture.codec_context.framerate = streams.rate  # which the timecode track takes
    if source.sample_aspect_ratio:
        picture.codec_context.sample_aspect_ratio = source.sample_aspect_ratio
    if source.codec_tag == "hvc1" or (source.name == "prores" and source.codec_tag.startswith("ap")):
        picture.codec_tag = source.codec_tag  # Apple's players go by these
    added: list[Stream] = [picture]
    for stream in streams.sound:
        added.append(copy.add_stream_from_template(stream))
        if stream.language:
            added[-1].metadata["language"] = stream.language
    return added


def _tag(copy: OutputContainer, facts: Facts, clip: Clip) -> None:
    copy.metadata["comment"] = EXPORT_MARK
    if facts.timecode is not None:
        frame = round(facts.first_frame + (clip.start - facts.start) * facts.frame_rate)
        copy.metadata["timecode"] = facts.timebase.label(frame)


def _picture_packets(slots: Iterator[Slot], timeline: Timeline, stream: Stream, clip: Clip) -> Iterator[_Placed]:
    """Up to the first packet that is decoded after the clip's end: no frame before that end can depend on it."""
    tick = timeline.tick
    start = round(clip.start / tick)
    for slot, decoded in _with_decoding_times(slots, timeline):
        if decoded >= clip.end - TIME_TOLERANCE:
            return
        packet = slot.packet
        packet.dts = round(decoded / tick) - start
        packet.pts = round(slot.time / tick) - start
        packet.duration = max(1, round((slot.until - slot.time) / tick))
        packet.stream = stream
        yield _Placed(decoded - clip.start, packet)


def _with_decoding_times(slots: Iterator[Slot], timeline: Timeline) -> Iterator[tuple[Slot, float]]:
    """Times of decoding are those of showing, sorted, and delayed by the number of frames that a decoder holds back.

    The file's own will not do: Matroska has none, and an iPhone's lie after the frames are shown.
    """
    head = list(itertools.islice(slots, _MAX_REORDERED_FRAMES))
    overtaken = max(sum(earlier.time > slot.time for earlier in head[:number]) for number, slot in enumerate(head))
    delay = max(overtaken, timeline.stream.codec_context.reorder_depth)
    earliest = min(slot.time for slot in head)
    pending = [earliest - float(frames / timeline.rate) for frames in range(delay, 0, -1)]
    for slot in itertools.chain(head, slots):
        yield slot, heapq.heappushpop(pending, slot.time)


def _sound_packets(streams: _Streams, copies: Sequence[Stream], clip: Clip) -> Iterator[_Placed]:
    container = streams.sound_container
    unfinished = {source.index: copy for source, copy in zip(streams.sound, copies, strict=True)}
    if not unfinished:
        return
    start = streams.timeline.origin + clip.start
    seek_before(container, clip.start)
    for packet in container.demux(list(unfinished)):
        if packet.pts is None or not packet.size or packet.stream.index not in unfinished:
            continue
        time = float(packet.pts * packet.time_base) - start
        if time >= clip.end - clip.start:
            del unfinished[packet.stream.index]
            if not unfinished:
                return
        elif time + (packet.duration or 0) * packet.time_base > -_PRIMING_SECONDS:
            packet.pts = packet.dts = round(time / packet.time_base)
            packet.stream = unfinished[packet.stream.index]
            yield _Placed(time, packet)
