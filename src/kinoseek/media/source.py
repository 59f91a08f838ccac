"""Read a file's facts from its headers and tags."""

import itertools
import re
import statistics
from collections.abc import Mapping
from fractions import Fraction
from pathlib import Path

import av
from av.container import InputContainer

from kinoseek.media import boxes
from kinoseek.media.audio import sound_streams
from kinoseek.media.cameras import camera_of_exif, camera_of_tags, printable
from kinoseek.media.facts import STILLS_CODEC, Facts, SoundTrack, StartTimecode, TimecodeTrack
from kinoseek.media.opening import Media, open_media
from kinoseek.media.packets import picture_stream
from kinoseek.media.photo import Photo
from kinoseek.media.sequence import FrameSequence
from kinoseek.media.sound import Sound
from kinoseek.media.timecode import Timebase, can_drop, nominal_rate, parse_timecode, standard_rate
from kinoseek.media.video import Video

_SAMPLED_FRAMES = 100
_REEL_TAGS = ("reel_name", "com.apple.proapps.reel", "com.arri.camera.reelname", "reel")
# Field recorders write lines such as `sSPEED=029.970-DF` and `zTAPE=240511` into a Broadcast Wave's description.
_BWF_SPEED = re.compile(r"^\w?SPEED=(\d{1,3}\.\d{1,3})-?(D?)", re.MULTILINE)
_BWF_TAPE = re.compile(r"^\w?TAPE=(.*)", re.MULTILINE)
_SAMPLE_COUNT = re.compile(r"[0-9]{1,20}")


def read_file_facts(path: Path) -> Facts:
    """Open a file for its facts alone."""
    with open_media(path) as media:
        return read_whole_facts(media)


def read_whole_facts(media: Media) -> Facts:
    """The facts of media that has just been opened. Its last packets are read, as only they tell the true end."""
    if isinstance(media, Video):
        media.checked_duration()
    return read_facts(media)


def read_facts(media: Media) -> Facts:
    """The facts of open media. The end and the damage are complete once it has been read to its end."""
    if isinstance(media, Photo):
        info = media.info
        return Facts(info.width or 0, info.height or 0, kind="photo", camera=camera_of_exif(media.exif))
    if isinstance(media, Video):
        return _video_facts(media)
    return _sound_facts(media)


def _video_facts(video: Video) -> Facts:
    info = video.info
    width, height = video.displayed_size()
    container = video.container
    stream = picture_stream(container)
    tags = _tags(container, stream)
    rate = nominal_rate(video.rate, stream.average_rate, lambda: _typical_rate(container, stream))
    sony_xml = boxes.sony_xml(video.file) if tags.get("major_brand") == "XAVC" else ""
    return Facts(
        width=width,
        height=height,
        rate=rate,
        start=_first_picture_time(container, stream),
        end=info.duration,
        codec=STILLS_CODEC if isinstance(video, FrameSequence) else stream.codec_context.codec.canonical_name,
        camera=camera_of_tags(tags, sony_xml),
        reel=_reel(tags),
        timecode=_video_timecode(video, tags.get("timecode", ""), rate),
        sound_tracks=_sound_tracks(container),
        damage=info.damage,
    )


def _sound_facts(sound: Sound) -> Facts:
    container = sound.container
    stream = sound_streams(container)[0]
    tags = _tags(container, stream)
    return Facts(
        kind="sound",
        end=sound.info.duration,
        codec=stream.codec_context.codec.canonical_name,
        camera=camera_of_tags(tags),
        reel=_reel(tags),
        timecode=_bwf_timecode(tags, stream.rate),
        sound_tracks=_sound_tracks(container),
        damage=sound.info.damage,
    )


def _tags(container: InputContainer, main: av.stream.Stream) -> dict[str, str]:
    """All tags in lower case. The main track's come before the data tracks', and those before the file's."""
    tags: dict[str, str] = {}
    places = [stream.metadata for stream in (main, *container.streams.data)]
    for place in [*places, container.metadata]:
        for key, value in place.items():
            tags.setdefault(key.lower(), value)
    if container.metadata.get("encoder"):  # a track's is only the name of its codec
        tags["encoder"] = container.metadata["encoder"]
    return tags


def _typical_rate(container: InputContainer, stream: av.VideoStream) -> Fraction | None:
    """The rate of the median gap between the first frames. Only QuickTime's index lists every frame."""
    if not container.format.name.startswith("mov") or not stream.time_base:
        return None
    times = [entry.timestamp for entry in itertools.islice(stream.index_entries, _SAMPLED_FRAMES)]
    gaps = [later - earlier for earlier, later in itertools.pairwise(times) if later > earlier]
    return 1 / (statistics.median_low(gaps) * stream.time_base) if gaps else None


def _first_picture_time(container: InputContainer, stream: av.VideoStream) -> float:
    if container.format.name == "avi" or stream.start_time is None or not stream.time_base:
        return 0.0
    origin = Fraction(container.start_time or 0, av.time_base)
    return max(0.0, round(float(stream.start_time * stream.time_base - origin), 6))


def _sound_tracks(container: InputContainer) -> tuple[SoundTrack, ...]:
    return tuple(SoundTrack(stream.channels, stream.rate) for stream in sound_streams(container))


def _reel(tags: Mapping[str, str]) -> str | None:
    names = [tags[tag] for tag in _REEL_TAGS if tag in tags]
    if "time_reference" in tags:
        names += _BWF_TAPE.findall(tags.get("comment", ""))
    return next(filter(None, map(printable, names)), None)


def _video_timecode(video: Video, label: str, rate: Fraction) -> StartTimecode | None:
    """FFmpeg spells a timecode track's label at that track's rate, which only the track's own header gives."""
    track: TimecodeTrack = "tag"
    if label and video.container.format.name.startswith("mov"):
        formats = boxes.data_formats(video.file)
        if b"tmcd" in formats:
            track = "tmcd"
            rate = standard_rate(formats[b"tmcd"] or rate)
        elif b"rtmd" in formats:
            track = "rtmd"
    parsed = parse_timecode(label, rate)
    if parsed is None:
        return None
    timebase, frame = parsed
    return StartTimecode(timebase, Fraction(frame), track)


def _bwf_timecode(tags: Mapping[str, str], sample_rate: int) -> StartTimecode | None:
    """A Broadcast Wave counts samples since midnight (EBU Tech 3285)."""
    samples = tags.get("time_reference", "")
    if not _SAMPLE_COUNT.fullmatch(samples) or not sample_rate:
        return None
    timebase = Facts(kind="sound").start_timecode.timebase
    speed = _BWF_SPEED.search(tags.get("comment", ""))
    if speed and Fraction(speed[1]) >= 1:
        rate = standard_rate(Fraction(speed[1]))
        timebase = Timebase(rate, drop=bool(speed[2]) and can_drop(rate))
    return StartTimecode(timebase, Fraction(int(samples), sample_rate) * timebase.rate, "bwf")
