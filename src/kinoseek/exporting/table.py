"""The hits as CSV."""

from pathlib import Path

from kinoseek.core.textfile import write_csv
from kinoseek.exporting.hits import CheckedHit
from kinoseek.exporting.job import ExportJob
from kinoseek.exporting.selects import PlacedSelect

_COLUMNS = (
    *("path", "start", "end", "time", "timecode_in", "timecode_out", "rate", "query", "rank", "score", "said", "url"),
    *("asset", "offline", "reel", "camera", "confidence", "evidence", "rating", "tags", "note", "markers"),
)


def write_table(job: ExportJob) -> list[Path]:
    """A hit whose source is not known keeps its row, as it was given."""
    selects = {select.hit.number: select for select in job.selects}
    rows: list[list[object]] = [list(_COLUMNS)]
    for hit in job.hits:
        cells = _cells_of_hit(hit)
        if hit.number in selects:
            cells |= _cells_of_select(selects[hit.number])
        rows.append([cells.get(column) for column in _COLUMNS])
    write_csv(job.draft, rows, "utf-8-sig")  # without the mark, Excel does not read UTF-8
    return [job.draft]


def _cells_of_hit(hit: CheckedHit) -> dict[str, object]:
    return {
        "path": str(hit.path),
        "start": hit.start,
        "end": hit.end,
        "time": round(hit.time, 3),
        "query": hit.query,
        "rank": hit.rank,
        "score": hit.score,
        "said": hit.said,
        "url": hit.path.as_uri(),
        "asset": hit.asset,
        "confidence": hit.confidence,
        "evidence": "; ".join(map(str, hit.evidence)),
        "rating": hit.rating,
        "tags": ", ".join(hit.tags),
        "note": hit.note,
        "markers": "; ".join(f"{marker.start:.3f} to {marker.end:.3f}: {marker.text}" for marker in hit.markers),
    }


def _cells_of_select(select: PlacedSelect) -> dict[str, object]:
    cells: dict[str, object] = {
        "offline": "yes" if select.is_offline else "no",
        "reel": select.facts.reel,
        "camera": select.facts.camera,
    }
    if not select.is_photo:
        cells["start"] = round(select.clip.start, 3)
        cells["end"] = round(select.clip.end, 3)
    if select.timecodes:
        cells["timecode_in"], cells["timecode_out"] = select.timecodes
        cells["rate"] = round(float(select.rate), 3)
    return cells
