"""A Final Cut 7 XML sequence, which is what Premiere reads.

Premiere and Resolve count a clip's In and Out in the sequence's frames, whatever rate the clip states. So every clip
states the sequence's rate, and only its file has its own.
"""

import itertools
import math
from collections.abc import Sequence
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple
from xml.etree.ElementTree import Element, SubElement

from kinoseek.exporting.job import ExportJob
from kinoseek.exporting.markup import drop_flag, write_xml
from kinoseek.exporting.selects import PlacedSelect
from kinoseek.exporting.sequence import SequenceSettings
from kinoseek.media.facts import Facts, StartTimecode

_VERSION = "4"  # as Premiere writes
_SAMPLE_RATE = 48_000
_SAMPLE_BITS = 16
_NTSC = Fraction(1000, 1001)
_POINT_MARKER = -1


class _Track:
    def __init__(self, parent: Element, number: int) -> None:
        self.element = SubElement(parent, "track")
        self.media_type = parent.tag
        self.number = number


class _ClipItem(NamedTuple):
    element: Element
    track: _Track
    position: int  # on its track, from 1
    is_stereo: bool


def write_xmeml(job: ExportJob) -> list[Path]:
    root = Element("xmeml", version=_VERSION)
    sequence = SubElement(root, "sequence", id="sequence-1")
    _add(sequence, name=job.title)
    duration = SubElement(sequence, "duration")
    _add_rate(sequence, job.sequence.rate)
    _add_timecode(sequence, StartTimecode(job.sequence.timebase, Fraction(job.sequence.start_frame)))
    channel_count = max(select.facts.channels for select in job.selects)
    # Resolve fits each clip to the frame by itself. Premiere would crop a large one, and leave a small one small.
    tracks = _Tracks(SubElement(sequence, "media"), job.sequence, channel_count, scales=job.editor != "resolve")
    for select in job.selects:
        tracks.append(select)
    duration.text = str(tracks.length)
    write_xml(job.draft, root)
    return [job.draft]


class _Tracks:
    """One track of pictures, and one for each sound channel."""

    def __init__(self, media: Element, settings: SequenceSettings, channel_count: int, *, scales: bool) -> None:
        self._settings = settings
        self._scales = scales
        video = SubElement(media, "video")
        _add_picture_format(SubElement(video, "format"), settings.width, settings.height, settings.rate)
        self._picture_track = _Track(video, 1)
        audio = SubElement(media, "audio")
        _add_sound_format(SubElement(audio, "format"), _SAMPLE_RATE)
        self._sound_tracks = [_Track(audio, number) for number in range(1, channel_count + 1)]
        self._file_ids: dict[Path, str] = {}
        self._item_numbers = itertools.count(1)
        self.length = 0

    def append(self, select: PlacedSelect) -> None:
        items = []
        if select.has_picture:
            items.append(self._add_item(self._picture_track, select, is_stereo=False))
            if self._scales:
                _add_scale(items[0].element, select.facts, self._settings)
        stereo_flags = [track.channels == 2 for track in select.facts.sound_tracks for _ in range(track.channels)]
        for track, is_stereo in zip(self._sound_tracks, stereo_flags, strict=False):
            item = self._add_item(track, select, is_stereo)
            _add(SubElement(item.element, "sourcetrack"), mediatype="audio", trackindex=track.number)
            items.append(item)
        _link(items)
        self._add_logging(items[0].element, select)
        self.length += len(self._frames(select))

    def _frames(self, select: PlacedSelect) -> range:
        """The sequence's frames that begin within the select, counted from the start of its file."""
        first = self._frame_from(select.first, select)
        return range(first, max(first + 1, self._frame_from(select.first + select.count, select)))

    def _frame_from(self, source_frame: int, select: PlacedSelect) -> int:
        return math.ceil(source_frame * self._settings.rate / select.rate)

    def _add_item(self, track: _Track, select: PlacedSelect, is_stereo: bool) -> _ClipItem:
        frames = self._frames(select)
        item = SubElement(track.element, "clipitem", id=f"clipitem-{next(self._item_numbers)}")
        _add(item, name=select.name, enabled="TRUE")
        _add(item, duration=max(frames.stop, self._frame_from(select.available, select)))
        _add_rate(item, self._settings.rate)
        _add(item, start=self.length, end=self.length + len(frames))
        _add_range(item, frames.start, frames.stop)
        self._add_file(item, select)
        return _ClipItem(item, track, len(track.element), is_stereo)

    def _add_file(self, item: Element, select: PlacedSelect) -> None:
        """A file is described where it first appears, and named by its id after that."""
        path = select.clip.path
        is_new = path not in self._file_ids
        file = SubElement(item, "file", id=self._file_ids.setdefault(path, f"file-{len(self._file_ids) + 1}"))
        if is_new:
            _describe_file(file, select, self._settings.rate)

    def _add_logging(self, item: Element, select: PlacedSelect) -> None:
        frames = self._frames(select)
        for marker in select.markers:
            first = min(self._frame_from(marker.frame, select), frames[-1])
            after = max(first + 1, self._frame_from(marker.frame + marker.length, select))
            element = SubElement(item, "marker")
            _add(element, name=marker.text, comment="")
            _add_range(element, first, after if marker.length else _POINT_MARKER)
        if select.hit.said or select.hit.logged:
            _add(SubElement(item, "logginginfo"), description=select.hit.said, lognote=select.hit.logged)


def _describe_file(file: Element, select: PlacedSelect, sequence_rate: Fraction) -> None:
    facts = select.facts
    rate = facts.rate if facts.rate and _can_state(facts.rate) else sequence_rate
    _add(file, name=select.name, pathurl=select.clip.path.as_uri().replace("file:///", "file://localhost/", 1))
    _add_rate(file, rate)
    _add(file, duration=math.ceil(select.available * rate / select.rate))
    timecode = facts.timecode
    if timecode is None or not _can_state(timecode.timebase.rate):
        timecode = Facts(rate=rate).start_timecode
    timecode_element = _add_timecode(file, timecode)
    if facts.reel:
        _add(SubElement(timecode_element, "reel"), name=facts.reel)
    media = SubElement(file, "media")
    if select.has_picture:
        _add_picture_format(SubElement(media, "video"), facts.width, facts.height, rate)
    channel_numbers = itertools.count(1)
    for track in facts.sound_tracks:
        audio = SubElement(media, "audio")
        _add_sound_format(audio, track.sample_rate)
        _add(audio, channelcount=track.channels)
        for number in itertools.islice(channel_numbers, track.channels):
            _add(SubElement(audio, "audiochannel"), sourcechannel=number)


def _link(items: Sequence[_ClipItem]) -> None:
    """Make a clip's picture and sound move together. Each item lists them all, itself included."""
    if len(items) == 1:
        return
    for item, other in itertools.product(items, items):
        link = SubElement(item.element, "link")
        _add(link, linkclipref=other.element.get("id"), mediatype=other.track.media_type)
        _add(link, trackindex=other.track.number, clipindex=other.position)
        if other.is_stereo:
            _add(link, groupindex=1)


def _add_scale(item: Element, facts: Facts, settings: SequenceSettings) -> None:
    percent = round(100 * min(settings.width / max(1, facts.width), settings.height / max(1, facts.height)), 2)
    if percent == 100:
        return
    effect = SubElement(SubElement(item, "filter"), "effect")
    _add(effect, name="Basic Motion", effectid="basic", effectcategory="motion", effecttype="motion", mediatype="video")
    _add(SubElement(effect, "parameter"), parameterid="scale", name="Scale", valuemin=0, valuemax=1000, value=percent)


def _add_picture_format(parent: Element, width: int, height: int, rate: Fraction) -> None:
    characteristics = SubElement(parent, "samplecharacteristics")
    _add_rate(characteristics, rate)
    _add(characteristics, width=width, height=height, pixelaspectratio="square")


def _add_sound_format(parent: Element, sample_rate: int) -> None:
    _add(SubElement(parent, "samplecharacteristics"), depth=_SAMPLE_BITS, samplerate=sample_rate)


def _add_timecode(parent: Element, timecode: StartTimecode) -> Element:
    element = SubElement(parent, "timecode")
    _add_rate(element, timecode.timebase.rate)
    _add(element, string=timecode, frame=math.floor(timecode.frame), displayformat=drop_flag(timecode.timebase))
    return element


def _can_state(rate: Fraction) -> bool:
    """The format knows only whole rates, and those slowed for NTSC."""
    return rate in (round(rate), round(rate) * _NTSC)


def _add_rate(parent: Element, rate: Fraction) -> None:
    _add(SubElement(parent, "rate"), timebase=round(rate), ntsc="FALSE" if rate == round(rate) else "TRUE")


def _add_range(parent: Element, first: int, after: int) -> None:
    _add(parent, **{"in": first, "out": after})


def _add(parent: Element, /, **children: object) -> None:
    for tag, value in children.items():
        SubElement(parent, tag).text = str(value)
