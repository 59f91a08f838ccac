"""The hits as CSV."""

from pathlib import Path

from kinoseek.core.textfile import write_csv
from kinoseek.exporting.hits import Wanted
from kinoseek.exporting.job import Job
from kinoseek.exporting.selects import Select

_COLUMNS = (
    "path",
    "start",
    "end",
    "time",
    "timecode_in",
    "timecode_out",
    "rate",
    "query",
    "rank",
    "score",
    "said",
    "url",
)


def write_table(job: Job) -> list[Path]:
    """A hit whose source cannot be read keeps its row, as it was given."""
    selects = {select.hit.number: select for select in job.selects}
    rows = [_row(hit, selects.get(hit.number)) for hit in job.hits]
    write_csv(job.draft, [_COLUMNS, *rows], "utf-8-sig")  # without the mark, Excel does not read UTF-8
    return [job.draft]


def _row(hit: Wanted, select: Select | None) -> tuple[object, ...]:
    timing: tuple[object, ...] = (hit.start, hit.end, hit.time, None, None, None)
    if select and not select.is_photo:
        times = (round(time, 3) for time in (select.clip.start, select.clip.end, hit.time))
        timing = (*times, *select.timecodes, round(float(select.counting.rate), 3))
    return str(hit.path), *timing, hit.query, hit.rank, hit.score, hit.said, hit.path.as_uri()
