"""The `embed` command."""

import contextlib
import logging
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import get_args

from kinoseek.core.errors import DatasetError, MediaError, NothingIndexedError, UsageError
from kinoseek.core.folders import library_folder
from kinoseek.core.progress import OnProgress, Progress, no_progress
from kinoseek.core.remote import as_path
from kinoseek.core.types import Clip, PathLike, Paths, as_paths
from kinoseek.data.readers.reading import tables_among
from kinoseek.embedding.clips import Embedded, embed_clips
from kinoseek.embedding.model import Protocol, load_model
from kinoseek.embedding.parquet import check_target, writing_vectors
from kinoseek.indexing.opening import open_catalogue
from kinoseek.library.assets import asset_name
from kinoseek.library.catalogue import FILE_NAME
from kinoseek.library.mounts import Mounts
from kinoseek.media.find import find_media
from kinoseek.models.encoder import Encoder, frame_model
from kinoseek.models.naming import resolve
from kinoseek.pipeline.engines import EngineName, open_engine
from kinoseek.searching.hits import Per
from kinoseek.signals.picture.quality import DEFAULT_QUALITY, Quality, check_quality
from kinoseek.signals.picture.records import KIND

log = logging.getLogger(__name__)

_TABLE_COLUMNS = ("caption", "label", "source", "split")  # those that a table's rows bring along
_MAX_LISTED = 20


@dataclass(frozen=True)
class EmbedReport:
    """What `embed` wrote. `unreadable` counts the files and rows that are left out."""

    out: Path
    model: str
    dim: int
    rows: int
    unreadable: int = 0


def embed(
    paths: Paths = (),
    *,
    out: PathLike,
    per: Per | None = None,
    model: PathLike | None = None,
    protocol: Protocol = "search",
    quality: Quality | None = None,
    media: PathLike | None = None,
    layout: str | None = None,
    columns: Mapping[str, str] | None = None,
    engine: EngineName = "local",
    address: str | None = None,
    library: PathLike | None = None,
    on_progress: OnProgress = no_progress,
) -> EmbedReport:
    """Write to a Parquet file the vectors of files, folders and tables of clips; or, with no path, of the library.

    `per="file"` gives a row for each file or row of a table, and `"moment"` one for each vector that `index` makes.
    The default is `"file"`, but `"moment"` for a library.
    """
    target = as_path(out).absolute()
    check_target(target)
    if per not in (None, *get_args(Per)):
        raise UsageError(f"--per takes `file` or `moment`, and not {per!r}.")
    given = as_paths(paths)
    if len(given) == 1 and _is_library(given[0]):
        library = given.pop()
    if not given:
        if protocol != "search" or quality or media or layout or columns or engine != "local" or address:
            raise UsageError("A library's vectors are written as they are stored. Only --per applies to them.")
        return _write_library(library_folder(library), target, per or "moment", model, on_progress)

    if protocol == "paper" and (per == "moment" or quality):
        raise UsageError("--protocol paper gives one vector a clip, so --per moment and --quality do not apply.")
    check_quality(quality or DEFAULT_QUALITY)
    clips, texts = _listed(given, media, layout, columns)
    encoder = load_model(model, protocol=protocol, library=library).encoder
    problems = []
    with (
        open_engine(engine, address) as opened,
        writing_vectors(target, encoder.ref, encoder.spec.dim, list(texts)) as writer,
    ):

        def on_clip(number: int, embedded: Embedded | str) -> None:
            if isinstance(embedded, str):
                problems.append(f"{clips[number]}: {embedded}")
            else:
                writer.add(clips[number].path, embedded, **{name: values[number] for name, values in texts.items()})

        embed_clips(
            encoder,
            clips,
            on_clip,
            per=per or "file",
            quality=quality or DEFAULT_QUALITY,
            library=library,
            engine=opened,
            on_progress=on_progress,
        )
        if not writer.rows:
            raise MediaError(f"None of the {len(clips)} files can be read. The first is {problems[0]}.")
    for problem in list(dict.fromkeys(problems))[:_MAX_LISTED]:
        log.warning("Skipped %s", problem)
    return EmbedReport(target, encoder.ref.name, encoder.spec.dim, writer.rows, len(problems))


def _is_library(path: Path) -> bool:
    return (path / FILE_NAME).is_file()


def _listed(
    paths: list[Path], media: PathLike | None, layout: str | None, columns: Mapping[str, str] | None
) -> tuple[list[Clip], dict[str, list[str | None]]]:
    """The clips, in the order given, and their values in each further column that any table has."""
    dataset_of = tables_among(paths, media, layout, columns)
    clips: list[Clip] = []
    texts: dict[str, list[str | None]] = {
        name: [] for name in _TABLE_COLUMNS if any(data.has(name) for data in dataset_of.values())
    }
    for path in paths:
        data = dataset_of.get(path)
        if data is not None:
            own = [data.clips[number] for number in data.clip_of_row]
        elif _is_library(path):
            raise UsageError(f"{path} is a library. Give it alone.")
        else:
            own = [Clip(file) for file in sorted(find_media([path]))]
        clips += own
        for name, values in texts.items():
            values += [None] * len(own) if data is None else data.column(name)
    if not clips:
        raise DatasetError(f"There are no videos or photos in {', '.join(map(str, paths))}.")
    return clips, texts


def _write_library(folder: Path, out: Path, per: Per, model: PathLike | None, on_progress: OnProgress) -> EmbedReport:
    """No file is read, so footage that is offline is included."""
    nothing = NothingIndexedError(f"The library at {folder} has no vectors. Index something, or give `embed` a PATH.")
    if not _is_library(folder):
        raise nothing
    with contextlib.closing(open_catalogue(folder)) as catalogue:
        own = catalogue.settings.model
        if own is None:
            raise nothing
        if model:
            catalogue.settings.check_model(frame_model(resolve(model)))
        dim = Encoder(own).spec.dim
        locations = catalogue.locations.all()
        mounts = Mounts(catalogue)
        with writing_vectors(out, own, dim, ["asset"]) as writer:
            for number, location in enumerate(locations):
                on_progress(Progress("Writing vectors", number, len(locations), number / len(locations)))
                asset = catalogue.assets.get(location.asset) if location.asset else None
                track = catalogue.tracks.get(asset.id, KIND) if asset else None
                if not (asset and track and track.data and location.volume in mounts.volumes):
                    continue
                moments = Embedded.of_track(track.data, dim)
                path = mounts.of(location.volume).absolute(location.source or location.path)
                embedded = moments if per == "moment" else moments.pooled(0.0, asset.info.duration)
                writer.add(path, embedded, asset=asset_name(asset.id))
            if not writer.rows:
                raise nothing
    return EmbedReport(out, own.name, dim, writer.rows)
