"""An OpenTimelineIO timeline. Each clip keeps its own rate.

Written as plain JSON, as the library has no wheels for the newest Python. The tests read it back with the library.
"""

import json
from fractions import Fraction
from pathlib import Path
from typing import Any

from kinoseek.exporting.job import Job
from kinoseek.exporting.selects import Select, sequence_settings

Node = dict[str, Any]


def write_otio(job: Job) -> list[Path]:
    _, counting = sequence_settings(job.selects)
    clips = [_clip(select, counting.rate) for select in job.selects]
    sounds = [
        clip | {"markers": []} if select.source.channels else _node("Gap.1", "", source_range=clip["source_range"])
        for select, clip in zip(job.selects, clips, strict=True)
    ]
    tracks = [_node("Track.1", "V1", kind="Video", children=clips)]
    if any(select.source.channels for select in job.selects):
        tracks.append(_node("Track.1", "A1", kind="Audio", children=sounds))
    stack, start = _node("Stack.1", "tracks", children=tracks), _time(counting.frame(1), counting.rate)
    timeline = _node("Timeline.1", job.title, global_start_time=start, tracks=stack)
    job.draft.write_text(json.dumps(timeline, indent=2, ensure_ascii=False), "utf-8")
    return [job.draft]


def _clip(select: Select, timeline_rate: Fraction) -> Node:
    hit, rate, markers = select.hit, select.counting.rate, []
    facts = {"query": hit.query, "said": hit.said, "score": hit.score, "rank": hit.rank}
    if select.is_photo:
        used = available = _range(0, select.frames_at(timeline_rate), timeline_rate)
    else:
        used, available = _range(select.source_in, select.count, rate), _range(select.origin, select.available, rate)
        facts["timecode"] = select.timecodes[0]  # OTIO itself does not record drop-frame
        markers.append(_node("Marker.2", hit.query, color="RED", marked_range=_range(select.best, 0, rate)))
    media = {"DEFAULT_MEDIA": _node("ExternalReference.1", "", target_url=hit.path.as_uri(), available_range=available)}
    clip = _node("Clip.2", select.name, source_range=used, markers=markers, metadata={"kinoseek": facts})
    return clip | {"media_references": media, "active_media_reference_key": "DEFAULT_MEDIA"}


def _node(schema: str, name: str, **fields: Any) -> Node:
    return {"OTIO_SCHEMA": schema, "name": name, "metadata": {}, **fields}


def _time(frame: int, rate: Fraction) -> Node:
    return {"OTIO_SCHEMA": "RationalTime.1", "rate": float(rate), "value": float(frame)}


def _range(first: int, count: int, rate: Fraction) -> Node:
    return {"OTIO_SCHEMA": "TimeRange.1", "start_time": _time(first, rate), "duration": _time(count, rate)}
