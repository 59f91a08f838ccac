"""Readers for the benchmarks of action recognition."""

from collections.abc import Iterator

from kinoseek.data.readers.annotation import Annotation
from kinoseek.data.readers.finder import Finder
from kinoseek.data.readers.plain import seconds
from kinoseek.data.readers.table import ClipRow

_HMDB51_SPLITS = {"1": "train", "2": "test"}  # 0 marks a clip that the split does not use


def kinetics(file: Annotation, finder: Finder) -> Iterator[ClipRow]:
    for record in file.columns("label", "youtube_id"):
        video = record["youtube_id"]
        start = int(seconds(record["time_start"]))
        end = int(seconds(record["time_end"]))
        path = finder.by_id(f"{video}_{start:06}_{end:06}")
        yield ClipRow(path, label=record["label"], source=video, split=record.get("split"))


def ucf101(file: Annotation, finder: Finder) -> Iterator[ClipRow]:
    for line in file.lines():
        label, name = line.split()[0].split("/")
        group = name.rpartition("_c")[0]
        yield ClipRow(finder.by_id(name, name.removesuffix(".avi")), label=label, source=group, split=file.split)


def is_hmdb51(file: Annotation) -> bool:
    return file.named(r".*_test_split\d\.txt") or file.has_columns("video_id", "label", "split1")


def hmdb51(file: Annotation, finder: Finder) -> Iterator[ClipRow]:
    """The authors' lists, one a class, for the split that the given one is of; or MIL-NCE's table, split 1."""
    for name, label, use in _hmdb51_entries(file):
        if use in _HMDB51_SPLITS:
            path = finder.by_id(name, name.removesuffix(".avi"))
            yield ClipRow(path, label=label.removesuffix("_test"), split=_HMDB51_SPLITS[use])


def _hmdb51_entries(file: Annotation) -> Iterator[tuple[str, str, str]]:
    if file.has_columns("split1"):
        for record in file.columns("split1"):
            yield record["video_id"], record["label"], record["split1"]
        return
    ending = f"_split{file.path.stem[-1]}"
    for path in sorted(file.path.parent.glob(f"*_test{ending}.txt")):
        for line in Annotation(path).lines():
            name, use, *_ = line.split()
            yield name, path.stem.removesuffix(ending), use
