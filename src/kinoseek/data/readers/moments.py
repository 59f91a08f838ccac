"""Readers for the benchmarks that ask where in a video a sentence or a step is."""

from collections.abc import Iterator

from kinoseek.data.readers.annotation import Annotation
from kinoseek.data.readers.finder import Finder
from kinoseek.data.readers.plain import seconds
from kinoseek.data.readers.table import QUERY_ID, ClipRow, Steps

_CROSSTASK_LINES = 5  # to a task: id, title, URL, step count, steps


def charades_sta(file: Annotation, finder: Finder) -> Iterator[ClipRow]:
    for line in file.lines():
        moment, mark, sentence = line.partition("##")
        if len(moment.split()) != 3 or not mark:
            raise ValueError(f"expected `ID START END##sentence`, but found {line[:100]!r}")
        video, start, end = moment.split()
        yield ClipRow(finder.by_id(video), sentence, seconds(start), seconds(end), split=file.split)


def qvhighlights(file: Annotation, finder: Finder) -> Iterator[ClipRow]:
    """One row for each right span of a query. A `vid` names a clip's own file, as `YOUTUBEID_START_END`."""
    for record in file.columns("qid", "query", "vid"):
        path = finder.by_id(record["vid"])
        source = record["vid"].rsplit("_", 2)[0]
        extra = {QUERY_ID: record["qid"]}
        for start, end in record["relevant_windows"]:
            yield ClipRow(
                path, record["query"], seconds(start), seconds(end), source=source, split=file.split, extra=extra
            )


def crosstask_steps(file: Annotation) -> Steps:
    lines = [line.strip() for line in file.lines()]
    tasks = lines[::_CROSSTASK_LINES]
    step_lists = lines[_CROSSTASK_LINES - 1 :: _CROSSTASK_LINES]
    return {task: steps.split(",") for task, steps in zip(tasks, step_lists, strict=True)}


def crosstask(file: Annotation, finder: Finder) -> Iterator[ClipRow]:
    steps = crosstask_steps(file)
    held_out = {tuple(line.split(",")[:2]) for line in file.beside("videos_val.csv").lines()}
    for path in sorted(file.path.parent.glob("annotations/*.csv")):
        task, _, video = path.stem.partition("_")
        if task not in steps:
            continue
        split = "val" if (task, video) in held_out else "test"
        for line in Annotation(path).lines():
            number, start, end = line.split(",")
            step = int(number) - 1
            yield ClipRow(
                finder.by_id(video), steps[task][step], float(start), float(end), task, split=split, step=step
            )
