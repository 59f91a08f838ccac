"""The record of the clips that a model was trained or selected on, so that no test scores them unawares.

A clip is known by its file's content and its span, which finds it wherever the file has moved. It is also known by
its length and two tiny pictures, which find it once it has been cut out or encoded again.
"""

import os
import zipfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
import xxhash
from numpy.typing import NDArray

from kinoseek.core import atomic
from kinoseek.core.errors import ModelError
from kinoseek.core.progress import OnProgress
from kinoseek.core.types import Clip, Framing
from kinoseek.media.opening import Media
from kinoseek.media.sampling import clip_times, midpoints, read_frames
from kinoseek.models.checkpoints.model_folder import read_config
from kinoseek.pipeline.runner import outcomes
from kinoseek.pipeline.stage import Results, Tick

FILE_NAME = "trained_on.npz"
_PICTURES = 2
_CELLS = 4  # along each side of a picture
_PIXELS_A_CELL = 8
_SKETCH = np.dtype([("seconds", "<f4"), ("cells", "u1", _PICTURES * _CELLS * _CELLS * 3)])
_ENTRY = np.dtype([("file", "<u8"), ("start", "<f4"), ("end", "<f4"), ("sketch", _SKETCH)])

_MAX_HARMLESS_OVERLAP = 0.1  # seconds; neighbouring spans are often rounded into each other
_MAX_LENGTH_DIFFERENCE = 0.15  # seconds
_MAX_BRIGHTNESS_SHIFT = 4.0  # levels of 255; encoding again shifts a whole picture by one or two
# How far a copy's cells may lie from the original's besides that: in levels, and as a share of their contrast.
_MAX_ERROR = 4.0
_MAX_RELATIVE_ERROR = 0.08
_MIN_CONTRAST = 2.0  # blank pictures say nothing

Entries = NDArray[np.void]
# `incomplete`: the model goes back to one without a record. `missing`: `train` wrote it before it kept records.
Coverage = Literal["complete", "incomplete", "missing", "not trained by kinoseek"]


class SketchStage:
    """Gives a clip's length, and the mean colours of a small grid on two of its frames."""

    key = "sketch/1"
    in_flight = 0

    def __call__(self, media: Media, clip: Clip, tick: Tick) -> Callable[[], bytes]:
        times = clip_times(media, clip)
        chosen = [times[at] for at in midpoints(len(times), _PICTURES)]
        frames = read_frames(media, chosen, Framing(_CELLS * _PIXELS_A_CELL))
        cells = frames.reshape(_PICTURES, _CELLS, _PIXELS_A_CELL, _CELLS, _PIXELS_A_CELL, 3).mean((2, 4))
        return np.array((times[-1] - times[0], cells.round().ravel()), _SKETCH).tobytes


def entries_by_content(clips: Sequence[Clip], cache: Results, on_progress: OnProgress) -> Entries:
    """One entry a clip. That of a clip which cannot be read has only its name."""
    entries = entries_by_name(clips)
    for entry, outcome in zip(entries, outcomes(SketchStage(), clips, cache, on_progress), strict=True):
        if outcome.result and outcome.fingerprint:
            entry["file"] = xxhash.xxh3_64_intdigest(outcome.fingerprint.encode())
            entry["sketch"] = np.frombuffer(outcome.result.data, _SKETCH)[0]
    return entries


def entries_by_name(clips: Sequence[Clip]) -> Entries:
    """For a model that reads ready-made features, which it finds by the video's name. The videos need not exist."""
    entries = np.zeros(len(clips), _ENTRY)
    entries["file"] = [xxhash.xxh3_64_intdigest(os.fsencode(f"name {clip.path.stem}")) for clip in clips]
    entries["start"] = [clip.start for clip in clips]
    entries["end"] = [clip.end for clip in clips]
    return entries


@dataclass(frozen=True)
class TrainingRecord:
    """The clips that one model, and the models that it was started from, have seen."""

    entries: Entries
    coverage: Coverage

    @classmethod
    def of_model(cls, model: Path | None) -> "TrainingRecord":
        """The record in a model's folder. Any other model gives an empty one."""
        if model is None or read_config(model) is None:
            return cls(np.zeros(0, _ENTRY), "not trained by kinoseek")
        if not (model / FILE_NAME).exists():
            return cls(np.zeros(0, _ENTRY), "missing")
        try:
            with np.load(model / FILE_NAME) as stored:
                return cls(stored["entries"].astype(_ENTRY), "complete" if stored["complete"] else "incomplete")
        except (ValueError, KeyError, EOFError, TypeError, zipfile.BadZipFile) as error:
            raise ModelError(f"{model / FILE_NAME}, which lists what the model was trained on, is damaged.") from error

    def extended(self, entries: Entries) -> "TrainingRecord":
        """The record of a model that starts from this one, and also sees these."""
        joined = np.concatenate([self.entries, entries])
        distinct = np.unique(joined.view(f"V{_ENTRY.itemsize}")).view(_ENTRY)
        return TrainingRecord(distinct, "incomplete" if self.coverage in ("missing", "incomplete") else "complete")

    def save(self, folder: Path) -> None:
        with atomic.writing(folder / FILE_NAME) as draft, open(draft, "wb") as file:
            np.savez_compressed(file, entries=self.entries, complete=self.coverage == "complete")

    def has_seen(self, by_content: Entries, by_name: Entries) -> NDArray[np.bool_]:
        """For each clip, given both of its entries, whether the model saw any part of it or a copy of it."""
        return self._overlaps(by_content) | self._overlaps(by_name) | self._has_copies(by_content)

    def _overlaps(self, clips: Entries) -> NDArray[np.bool_]:
        known = self.entries[np.argsort(self.entries["file"])]
        firsts = np.searchsorted(known["file"], clips["file"], "left")
        lasts = np.searchsorted(known["file"], clips["file"], "right")
        found = np.zeros(len(clips), bool)
        for number, clip in enumerate(clips):
            spans = known[firsts[number] : lasts[number]]
            shared = np.minimum(spans["end"], clip["end"]) - np.maximum(spans["start"], clip["start"])
            shorter = np.minimum(spans["end"] - spans["start"], clip["end"] - clip["start"])
            found[number] = np.any(shared > np.minimum(_MAX_HARMLESS_OVERLAP, shorter / 2))
        return found

    def _has_copies(self, clips: Entries) -> NDArray[np.bool_]:
        # A copy is about as bright, so only a narrow run of the sorted entries need be compared.
        brightness = self.entries["sketch"]["cells"].mean(1)
        known = self.entries[np.argsort(brightness)]
        brightness.sort()
        found = np.zeros(len(clips), bool)
        for number, clip in enumerate(clips):
            cells = clip["sketch"]["cells"].astype(np.float32)
            contrast = float(cells.std())
            if contrast < _MIN_CONTRAST:
                continue
            max_error = min(_MAX_ERROR, _MAX_RELATIVE_ERROR * contrast)
            first, last = np.searchsorted(brightness, cells.mean() + np.array([-1, 1]) * _MAX_BRIGHTNESS_SHIFT)
            near = known[first:last]
            as_long = np.abs(near["sketch"]["seconds"] - clip["sketch"]["seconds"]) <= _MAX_LENGTH_DIFFERENCE
            # Within one file, the spans decide: every part of a locked-off take looks alike.
            others = near["sketch"]["cells"][as_long & (near["file"] != clip["file"])]
            found[number] = np.any((others - cells).std(1) <= max_error)
        return found
