"""The public model: texts, files and pictures in, unit vectors out."""

import contextlib
import numbers
import os
from collections.abc import Iterable
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, get_args

import numpy as np

from kinoseek.core.errors import MediaError, UsageError
from kinoseek.core.folders import library_folder
from kinoseek.core.progress import OnProgress, no_progress
from kinoseek.core.remote import as_path
from kinoseek.core.types import Clip, Floats, PathLike
from kinoseek.embedding.arrays import ArrayEmbedder, Frames
from kinoseek.embedding.clips import Embedded, embed_clips
from kinoseek.indexing.opening import open_catalogue
from kinoseek.library.catalogue import FILE_NAME
from kinoseek.models.encoder import Encoder
from kinoseek.models.naming import DEFAULT_MODEL, ModelRef, resolve

if TYPE_CHECKING:  # torch takes seconds to import
    from kinoseek.embedding.module import VideoTextModule

Protocol = Literal["search", "paper"]
FileOrSpan = PathLike | tuple[PathLike, float, float] | Clip
_MAX_LISTED = 20


def load_model(
    name: PathLike | None = None, *, protocol: Protocol = "search", library: PathLike | None = None
) -> "Model":
    """A model by its Hub name, folder or checkpoint file. The default is the library's model, else SigLIP 2.

    The `search` protocol computes as `index` does. `paper` computes in float, on the frames that the model's paper
    takes. The vectors of files are cached in the library's folder.
    """
    if protocol not in get_args(Protocol):
        raise UsageError(f"The protocol must be `search` or `paper`, not {protocol!r}.")
    ref = resolve(name) if name else _model_of(library) or resolve(DEFAULT_MODEL)
    return Model(ref, protocol, library)


def _model_of(library: PathLike | None) -> ModelRef | None:
    folder = library_folder(library)
    if not (folder / FILE_NAME).exists():
        return None
    with contextlib.closing(open_catalogue(folder)) as catalogue:
        return catalogue.settings.model


class Model:
    """What `load_model` gives. Each `embed_` method returns a float32 array with a unit row for each item.

    All rows lie in one space, so `texts @ files.T` holds their cosines. Weights are loaded on first use.
    """

    def __init__(self, ref: ModelRef, protocol: Protocol, library: PathLike | None) -> None:
        self.ref = ref
        self.protocol = protocol
        self._library = library

    def __repr__(self) -> str:
        return f"Model({self.ref.name!r}, protocol={self.protocol!r})"

    @cached_property
    def encoder(self) -> Encoder:
        return Encoder(self.ref, "exact" if self.protocol == "paper" else "fast")

    @property
    def dim(self) -> int:
        """The length of a vector."""
        return self.encoder.spec.dim

    @cached_property
    def module(self) -> "VideoTextModule":
        """The model as a float32 torch module. It is a copy: training it does not change the `embed_` methods."""
        from kinoseek.embedding.module import VideoTextModule

        return VideoTextModule.load(self.ref)

    def embed_texts(self, texts: str | Iterable[str]) -> Floats:
        """A text past the model's length is embedded in parts, which are averaged."""
        listed = [texts] if isinstance(texts, str) else list(texts)
        for number, text in enumerate(listed):
            if not isinstance(text, str):
                raise UsageError(f"embed_texts takes strings, and item {number} is {text!r:.60}.")
        return self.encoder.adapted(self.encoder.embed_text(listed, bulk=True))

    def embed_files(self, files: FileOrSpan | Iterable[FileOrSpan], *, on_progress: OnProgress = no_progress) -> Floats:
        """Each item is the path of a video or photo, or a span as `(path, start, end)` in seconds.

        Any that cannot be read are listed in a `MediaError`, after the others have been embedded and cached.
        """
        clips = _clips_of(files)
        vectors = np.empty((len(clips), self.dim), np.float32)
        problems = []

        def on_clip(number: int, embedded: Embedded | str) -> None:
            if isinstance(embedded, str):
                problems.append(f"  {clips[number]}: {embedded}")
            else:
                vectors[number] = embedded.vectors[0]

        embed_clips(self.encoder, clips, on_clip, library=self._library, on_progress=on_progress)
        if problems:
            heading = f"{len(problems)} of {len(clips)} files cannot be read. Leave them out, or use `embed`."
            raise MediaError("\n".join([heading, *problems[:_MAX_LISTED]]))
        return vectors

    def embed_frames(self, frames: Frames | Iterable[Frames]) -> Floats:
        """Each item is a picture, or a clip: several pictures in order. They may be of any size.

        A picture is a Pillow image, or RGB bytes as an array or tensor of (height, width, 3) or (3, height, width).
        So an array of four axes gives a row for each picture, and one of five a row for each clip.
        """
        return self._array_embedder.embed(frames)

    @cached_property
    def _array_embedder(self) -> ArrayEmbedder:
        return ArrayEmbedder(self.encoder)


def _clips_of(files: FileOrSpan | Iterable[FileOrSpan]) -> list[Clip]:
    if isinstance(files, str) or not isinstance(files, Iterable) or _is_span(files):
        return [_clip_of(files)]
    return [_clip_of(item) for item in files]


def _is_span(item: object) -> bool:
    return isinstance(item, tuple | list) and len(item) == 3 and isinstance(item[1], numbers.Real)


def _clip_of(item: Any) -> Clip:
    if isinstance(item, Clip):
        return item
    if isinstance(item, str | os.PathLike):
        path = as_path(item).absolute()
        if os.path.isdir(path):
            raise UsageError(f"{path} is a folder. Give embed_files the files in it, or use `embed`.")
        return Clip(path)
    if not _is_span(item):
        raise UsageError(f"embed_files takes paths and (path, start, end), and not {item!r:.100}.")
    path, start, end = item
    if start == end == 0:  # how hits and tables give a photo
        return _clip_of(path)
    if not 0 <= start < end:
        raise UsageError(f"The span of {path} must have 0 <= start < end, and has {start:g} and {end:g}.")
    return Clip(as_path(path).absolute(), float(start), float(end))
