"""An OpenTimelineIO timeline. Each clip keeps its own rate.

Written as plain JSON, as the library has no wheels for the newest Python. The tests read it back with the library.
"""

import json
from collections.abc import Sequence
from fractions import Fraction
from pathlib import Path

from kinoseek.exporting.job import ExportJob
from kinoseek.exporting.selects import PlacedSelect

Node = dict[str, object]


def write_otio(job: ExportJob) -> list[Path]:
    rate = job.sequence.rate
    tracks = [_track("V1", "Video", [_picture(select, rate) for select in job.selects])]
    for number in range(max(len(select.facts.sound_tracks) for select in job.selects)):
        tracks.append(_track(f"A{number + 1}", "Audio", [_sound(select, number, rate) for select in job.selects]))
    stack = _node("Stack.1", "tracks", children=tracks)
    timeline = _node("Timeline.1", job.title, global_start_time=_time(job.sequence.start_frame, rate), tracks=stack)
    job.draft.write_text(json.dumps(timeline, indent=2, ensure_ascii=False), "utf-8")
    return [job.draft]


def _picture(select: PlacedSelect, timeline_rate: Fraction) -> Node:
    if not select.has_picture:
        return _gap(select, timeline_rate)
    return _clip(select, timeline_rate, _markers(select), {})


def _sound(select: PlacedSelect, number: int, timeline_rate: Fraction) -> Node:
    if number >= len(select.facts.sound_tracks):
        return _gap(select, timeline_rate)
    markers = _markers(select) if number == 0 and not select.has_picture else []
    # OTIO itself cannot say which of a file's tracks a clip plays. This is how Resolve says it.
    channel_count = select.facts.sound_tracks[number].channels
    channels = [{"Source Channel ID": channel, "Source Track ID": number} for channel in range(channel_count)]
    return _clip(select, timeline_rate, markers, {"Channels": channels})


def _clip(select: PlacedSelect, timeline_rate: Fraction, markers: Sequence[Node], for_resolve: Node) -> Node:
    used = _used_range(select, timeline_rate)
    available = used if select.is_photo else _range(select.facts.first_frame, select.available, select.rate)
    media = _node("ExternalReference.1", "", target_url=select.clip.path.as_uri(), available_range=available)
    return _node(
        "Clip.2",
        select.name,
        source_range=used,
        markers=markers,
        metadata={"kinoseek": _details(select), "Resolve_OTIO": {"Link Group ID": select.hit.number, **for_resolve}},
        media_references={"DEFAULT_MEDIA": media},
        active_media_reference_key="DEFAULT_MEDIA",
    )


def _details(select: PlacedSelect) -> Node:
    hit = select.hit
    return {
        "asset": hit.asset,
        "query": hit.query,
        "said": hit.said,
        "score": hit.score,
        "confidence": hit.confidence,
        "rank": hit.rank,
        "evidence": [evidence._asdict() for evidence in hit.evidence],
        "note": hit.note,
        "tags": hit.tags,
        "rating": hit.rating,
        "reel": select.facts.reel,
        "timecode": select.timecodes and select.timecodes[0],  # OTIO itself does not record drop-frame
    }


def _markers(select: PlacedSelect) -> list[Node]:
    origin = select.facts.first_frame
    return [
        _node("Marker.2", text, color="RED", marked_range=_range(origin + frame, length, select.rate))
        for frame, length, text in select.markers
    ]


def _used_range(select: PlacedSelect, timeline_rate: Fraction) -> Node:
    if select.is_photo:
        return _range(0, select.frames_at(timeline_rate), timeline_rate)
    return _range(select.facts.first_frame + select.first, select.count, select.rate)


def _gap(select: PlacedSelect, timeline_rate: Fraction) -> Node:
    return _node("Gap.1", "", source_range=_used_range(select, timeline_rate))


def _track(name: str, kind: str, children: Sequence[Node]) -> Node:
    return _node("Track.1", name, kind=kind, children=children)


def _node(schema: str, name: str, **fields: object) -> Node:
    return {"OTIO_SCHEMA": schema, "name": name, "metadata": {}, **fields}


def _time(frame: int | Fraction, rate: Fraction) -> Node:
    return {"OTIO_SCHEMA": "RationalTime.1", "rate": float(rate), "value": float(frame)}


def _range(first: int | Fraction, count: int, rate: Fraction) -> Node:
    return {"OTIO_SCHEMA": "TimeRange.1", "start_time": _time(first, rate), "duration": _time(count, rate)}
