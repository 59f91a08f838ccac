"""An OpenTimelineIO timeline. Each clip keeps its own rate."""

from fractions import Fraction
from pathlib import Path

from opentimelineio import core, opentime, schema

from kinoseek.exporting.job import Job
from kinoseek.exporting.selects import Select, sequence_settings


def write_otio(job: Job) -> list[Path]:
    _, counting = sequence_settings(job.selects)
    video = schema.Track("V1", kind=schema.TrackKind.Video)
    audio = schema.Track("A1", kind=schema.TrackKind.Audio)
    for select in job.selects:
        video.append(clip := _clip(select, counting.rate))
        audio.append(clip.clone() if select.source.channels else schema.Gap(duration=clip.duration()))
        if not select.is_photo:
            clip.markers.append(schema.Marker(select.hit.query, _range(select.best, 0, select.counting.rate)))
    tracks = [video, audio] if any(select.source.channels for select in job.selects) else [video]
    timeline = schema.Timeline(job.title, tracks, opentime.RationalTime(counting.frame(1), float(counting.rate)))
    job.draft.write_text(core.serialize_json_to_string(timeline), "utf-8")
    return [job.draft]


def _clip(select: Select, timeline_rate: Fraction) -> schema.Clip:
    hit, rate = select.hit, select.counting.rate
    facts = {"query": hit.query, "said": hit.said, "score": hit.score, "rank": hit.rank}
    if select.is_photo:
        used = available = _range(0, select.frames_at(timeline_rate), timeline_rate)
    else:
        used, available = _range(select.source_in, select.count, rate), _range(select.origin, select.available, rate)
        facts["timecode"] = select.timecodes[0]  # OTIO itself does not record drop-frame
    return schema.Clip(select.name, schema.ExternalReference(hit.path.as_uri(), available), used, {"kinoseek": facts})


def _range(first: int, count: int, rate: Fraction) -> opentime.TimeRange:
    return opentime.TimeRange(opentime.RationalTime(first, float(rate)), opentime.RationalTime(count, float(rate)))
