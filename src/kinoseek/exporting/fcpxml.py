"""A Final Cut Pro X project. Times are exact fractions of a second, which OTIO's adapter does not write."""

from fractions import Fraction
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from kinoseek.exporting.job import Job
from kinoseek.exporting.selects import Select, sequence_settings
from kinoseek.exporting.timecode import Counting

_HEAD = '<?xml version="1.0" encoding="UTF-8"?>\n<!DOCTYPE fcpxml>\n'
_VERSION = "1.8"  # the last with an asset's URL in `src`, where older readers look for it


def write_fcpxml(job: Job) -> list[Path]:
    size, counting = sequence_settings(job.selects)
    rate, root = counting.rate, Element("fcpxml", version=_VERSION)
    resources = _Resources(SubElement(root, "resources"))
    project = SubElement(SubElement(SubElement(root, "library"), "event", name=job.title), "project", name=job.title)
    lengths, at = [select.frames_at(rate) for select in job.selects], counting.frame(1)
    sequence = SubElement(project, "sequence", format=resources.format(*size, rate), tcFormat=_style(counting))
    sequence.attrib |= {"tcStart": _time(at, rate), "duration": _time(sum(lengths), rate)}
    spine = SubElement(sequence, "spine")
    for select, length in zip(job.selects, lengths, strict=True):
        clip = SubElement(spine, "video" if select.is_photo else "asset-clip", ref=resources.asset(select))
        own_rate = select.counting.rate
        clip.attrib |= {"name": select.name, "start": _time(select.source_in, own_rate)}
        clip.attrib |= {"offset": _time(at, rate), "duration": _time(length, rate)}
        at += length
        if select.hit.said:
            SubElement(clip, "note").text = select.hit.said
        if select.is_photo:
            continue
        clip.attrib |= {"format": resources.format_of(select), "tcFormat": _style(select.counting)}
        if own_rate != rate:  # or Final Cut would play a near rate, such as 25 among 24, frame for frame
            SubElement(clip, "conform-rate", scaleEnabled="0")
        if query := select.hit.query:
            SubElement(clip, "marker", start=_time(select.best, own_rate), duration=_time(1, own_rate), value=query)
    indent(root)
    job.draft.write_text(_HEAD + tostring(root, "unicode") + "\n", "utf-8")
    return [job.draft]


class _Resources:
    """Lists each format and each file once. The methods return its id."""

    def __init__(self, element: Element) -> None:
        self._element = element
        self._ids: dict[tuple[object, ...], str] = {}

    def format(self, width: int, height: int, rate: Fraction | None) -> str:
        timing = {"frameDuration": _time(1, rate)} if rate else {"name": "FFVideoFormatRateUndefined"}
        return self._id("format", timing | {"width": str(width), "height": str(height)})

    def format_of(self, select: Select) -> str:
        return self.format(select.source.width, select.source.height, select.source.rate)

    def asset(self, select: Select) -> str:
        source, rate = select.source, select.counting.rate
        fields = {
            "name": select.name,
            "src": source.path.as_uri(),
            "start": _time(select.origin, rate),
            "duration": _time(0 if select.is_photo else select.available, rate),
            "hasVideo": "1",
            "format": self.format_of(select),
        }
        if source.channels:
            fields |= {"hasAudio": "1", "audioSources": "1"}
            fields |= {"audioChannels": str(source.channels), "audioRate": str(source.sample_rate)}
        return self._id("asset", fields)

    def _id(self, tag: str, fields: dict[str, str]) -> str:
        if (key := (tag, *fields.items())) not in self._ids:
            self._ids[key] = f"r{len(self._ids) + 1}"
            SubElement(self._element, tag, {"id": self._ids[key]} | fields)
        return self._ids[key]


def _time(frames: int, rate: Fraction) -> str:
    """Not reduced, as Final Cut writes it."""
    return f"{frames * rate.denominator}/{rate.numerator}s" if frames else "0s"


def _style(counting: Counting) -> str:
    return "DF" if counting.drop else "NDF"
