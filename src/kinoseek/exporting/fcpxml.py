"""A Final Cut Pro X project. Times are exact fractions of a second, which OTIO's adapter does not write."""

from fractions import Fraction
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement

from kinoseek.exporting.job import ExportJob
from kinoseek.exporting.markup import drop_flag, write_xml
from kinoseek.exporting.selects import PlacedSelect

_VERSION = "1.8"  # the last with an asset's URL in `src`, where older readers look for it
_REEL_KEY = "com.apple.proapps.studio.reel"


def write_fcpxml(job: ExportJob) -> list[Path]:
    settings = job.sequence
    root = Element("fcpxml", version=_VERSION)
    resources = _Resources(SubElement(root, "resources"))
    event = SubElement(SubElement(root, "library"), "event", name=job.title)
    sequence = SubElement(SubElement(event, "project", name=job.title), "sequence")
    sequence.set("format", resources.format(settings.width, settings.height, settings.rate))
    sequence.set("tcFormat", drop_flag(settings.timebase))
    sequence.set("tcStart", _time(settings.start_frame, settings.rate))
    spine = SubElement(sequence, "spine")
    position = settings.start_frame
    for select in job.selects:
        spine.append(_clip(select, resources, position, settings.rate))
        position += select.frames_at(settings.rate)
    sequence.set("duration", _time(position - settings.start_frame, settings.rate))
    write_xml(job.draft, root)
    return [job.draft]


def _clip(select: PlacedSelect, resources: "_Resources", position: int, sequence_rate: Fraction) -> Element:
    """An `asset-clip` brings all of its file's sound tracks. The order of the children is the DTD's."""
    hit = select.hit
    origin = select.facts.first_frame
    start = _time(origin + select.first, select.rate)
    clip = Element("video" if select.is_photo else "asset-clip", ref=resources.asset(select), name=select.name)
    clip.set("start", start)
    clip.set("offset", _time(position, sequence_rate))
    clip.set("duration", _time(select.frames_at(sequence_rate), sequence_rate))
    if hit.note or hit.said:
        SubElement(clip, "note").text = " ".join(filter(None, [hit.note, hit.said]))
    if select.facts.kind == "video":
        clip.set("format", resources.format_of(select))
        clip.set("tcFormat", drop_flag(select.facts.timebase))
        if select.rate != sequence_rate:  # or Final Cut would play a near rate, such as 25 among 24, frame for frame
            SubElement(clip, "conform-rate", scaleEnabled="0")
    for marker in select.markers:
        duration = _time(max(1, marker.length), select.rate)
        SubElement(
            clip, "marker", start=_time(origin + marker.frame, select.rate), duration=duration, value=marker.text
        )
    if hit.tags:
        SubElement(clip, "keyword", start=start, duration=_time(select.count, select.rate), value=", ".join(hit.tags))
    return clip


class _Resources:
    """Lists each format and each file once. The methods return its id."""

    def __init__(self, element: Element) -> None:
        self._element = element
        self._listed: dict[tuple[object, ...], Element] = {}

    def format(self, width: int, height: int, rate: Fraction | None) -> str:
        timing = {"frameDuration": _time(1, rate)} if rate else {"name": "FFVideoFormatRateUndefined"}
        return self._once("format", timing | {"width": str(width), "height": str(height)}).attrib["id"]

    def format_of(self, select: PlacedSelect) -> str:
        return self.format(select.facts.width, select.facts.height, None if select.is_photo else select.rate)

    def asset(self, select: PlacedSelect) -> str:
        facts = select.facts
        fields = {
            "name": select.name,
            "src": select.clip.path.as_uri(),
            "start": _time(facts.first_frame, select.rate),
            "duration": _time(0 if select.is_photo else select.available, select.rate),
        }
        if select.has_picture:
            fields["hasVideo"] = "1"
            fields["format"] = self.format_of(select)
        if facts.sound_tracks:
            fields["hasAudio"] = "1"
            fields["audioSources"] = str(len(facts.sound_tracks))
            fields["audioChannels"] = str(facts.channels)
            fields["audioRate"] = str(facts.sound_tracks[0].sample_rate)
        asset = self._once("asset", fields)
        if facts.reel and asset.find("metadata") is None:
            SubElement(SubElement(asset, "metadata"), "md", key=_REEL_KEY, value=facts.reel)
        return asset.attrib["id"]

    def _once(self, tag: str, fields: dict[str, str]) -> Element:
        key = (tag, *fields.items())
        if key not in self._listed:
            self._listed[key] = SubElement(self._element, tag, {"id": f"r{len(self._listed) + 1}"} | fields)
        return self._listed[key]


def _time(frames: int | Fraction, rate: Fraction) -> str:
    """Whole frames are not reduced, as Final Cut writes them."""
    if frames.denominator != 1:
        return f"{frames / rate}s"
    return f"{frames * rate.denominator}/{rate.numerator}s" if frames else "0s"
