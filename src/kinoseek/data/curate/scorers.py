"""The user's own scorers: plain functions of a clip, each of which gives a column."""

import collections
import contextlib
import functools
import inspect
import json
import math
import sys
import types
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cloudpickle
import numpy as np
import xxhash

from kinoseek.core.errors import UsageError
from kinoseek.core.types import Clip
from kinoseek.data.curate.measures import sampled_pictures
from kinoseek.data.curate.rows import CLIPS_SCHEMA, Candidate, alive, as_table
from kinoseek.data.curate.work import Work
from kinoseek.data.readers.table import PATH_BYTES, SCHEMA
from kinoseek.media.opening import Media
from kinoseek.pipeline.stage import Tick

ScoreFunction = Callable[..., float | None]
Scorers = Iterable[ScoreFunction | str] | Mapping[str, ScoreFunction | str]

_TAKEN_NAMES = {*CLIPS_SCHEMA.names, *SCHEMA.names, PATH_BYTES, "class", "file", "vector", "reason"}
_TAKEN_NAMES |= {"id", "place", "sketch", "draw", "source_order"}  # in the tables that a run works on
_MAX_SIDE = 1920


@dataclass(frozen=True)
class Scorer:
    """A function in a form that can be sent to another machine."""

    name: str
    pickled: bytes
    digest: str  # changes with the function's code

    def __call__(self, frames: np.ndarray, row: dict[str, Any]) -> float | None:
        try:
            function = _unpickled(self.pickled)
            value = function(frames, row) if _takes_row(function) else function(frames)
            number = math.nan if value is None else float(value)
        except Exception as error:  # the function's fault, which must not be blamed on the file
            raise UsageError(f"The scorer `{self.name}` failed on {row['path']}: {error!r}") from error
        return number if math.isfinite(number) else None


def packed_scorers(given: Scorers | ScoreFunction | str) -> list[Scorer]:
    """Scorers from functions or from `FILE.py:FUNCTION`, named by their keys or else as the functions are."""
    if isinstance(given, Mapping):
        named = list(given.items())
    else:
        several = [given] if isinstance(given, str) or callable(given) else given
        named = [(_name_of(scorer), scorer) for scorer in several]
    names = [name for name, _ in named]
    for name in names:
        if not (name.isascii() and name.isidentifier() and name == name.lower()):
            raise UsageError(f"{name!r} cannot name a column. Give the scorer a name in lower case, such as `faces`.")
        if name in _TAKEN_NAMES or names.count(name) > 1:
            raise UsageError(f"There is a column `{name}` already. Give the scorer another name.")
    return [_packed(name, scorer) for name, scorer in named]


def apply_scorers(rows: Sequence[Candidate], scorers: Sequence[Scorer], work: Work) -> None:
    """Fill in each live row's `own_scores`."""
    rows = alive(rows)
    if not rows or not scorers:
        return
    cells_of_clip = collections.defaultdict(list)
    for row, cells in zip(rows, as_table(rows).to_pylist(), strict=True):
        cells_of_clip[row.clip].append(cells)
    stage = _ScorerStage(scorers, dict(cells_of_clip))
    taken: collections.Counter[Clip] = collections.Counter()
    for row, result in work.results("Running your scorers", stage, rows, by_content=False).items():
        row.own_scores = json.loads(result.data)[taken[row.clip]]
        taken[row.clip] += 1


class _ScorerStage:
    """Gives, as JSON, the scores of each row of a clip. A clip with several captions has several rows."""

    in_flight = 0

    def __init__(self, scorers: Sequence[Scorer], cells_of_clip: Mapping[Clip, list[dict[str, Any]]]) -> None:
        self._scorers = scorers
        self._cells_of_clip = cells_of_clip
        inputs = [[(scorer.name, scorer.digest) for scorer in scorers], *cells_of_clip.values()]
        self.key = f"scorers/1 {xxhash.xxh3_128_hexdigest(json.dumps(inputs).encode())}"

    def __call__(self, media: Media, clip: Clip, tick: Tick) -> Callable[[], bytes]:
        frames = np.stack([picture.rgb(_MAX_SIDE) for picture in sampled_pictures(media, clip, tick)])
        scores = [
            {scorer.name: scorer(frames.copy(), dict(cells)) for scorer in self._scorers}
            for cells in self._cells_of_clip[clip]
        ]
        return json.dumps(scores).encode


class _Script:
    """Unpickles as a function of a Python file, so that a cluster's nodes need no copy of the file."""

    def __init__(self, source: bytes, path: str, name: str) -> None:
        self._arguments = (source, path, name)

    def __reduce__(self) -> tuple[Any, ...]:
        return _function_in, self._arguments


def _function_in(source: bytes, path: str, name: str) -> object:
    module = types.ModuleType(f"kinoseek_scorer_{xxhash.xxh3_64_hexdigest(source)}")
    module.__file__ = path
    if module.__name__ not in sys.modules:  # several functions of one file share its models
        sys.modules[module.__name__] = module
        if str(Path(path).parent) not in sys.path:  # as for any script, the modules beside it can be imported
            sys.path.append(str(Path(path).parent))
        try:
            exec(compile(source, path, "exec"), vars(module))
        except BaseException:
            del sys.modules[module.__name__]
            raise
    return getattr(sys.modules[module.__name__], name)


def _name_of(scorer: ScoreFunction | str) -> str:
    return scorer.rpartition(":")[2] if isinstance(scorer, str) else getattr(scorer, "__name__", repr(scorer))


def _packed(name: str, scorer: ScoreFunction | str) -> Scorer:
    source = b""
    try:
        if isinstance(scorer, str):
            file, _, function_name = scorer.rpartition(":")
            if not file:
                raise ValueError("write it as FILE.py:FUNCTION")
            path = Path(file).expanduser().absolute()
            pickled = cloudpickle.dumps(_Script(path.read_bytes(), str(path), function_name))
        else:
            pickled = cloudpickle.dumps(scorer)  # a function of a module is pickled as its name, without its code
            with contextlib.suppress(OSError, TypeError):
                source = Path(inspect.getfile(_definition_of(scorer))).read_bytes()
        if not callable(_unpickled(pickled)):
            raise TypeError("it is not a function")
    except Exception as error:
        raise UsageError(f"The scorer `{name}` cannot be used: {type(error).__name__}: {error}") from error
    return Scorer(name, pickled, xxhash.xxh3_128_hexdigest(pickled + source))


def _definition_of(scorer: Any) -> Any:
    """The function or class that holds a callable's code."""
    inner = inspect.unwrap(scorer.func if isinstance(scorer, functools.partial) else scorer)
    return inner if inspect.isroutine(inner) else type(inner)


@functools.lru_cache(maxsize=64)
def _unpickled(pickled: bytes) -> Any:
    return cloudpickle.loads(pickled)


def _takes_row(function: ScoreFunction) -> bool:
    """Whether it has a second parameter that must be given, or one that is named `row`."""
    try:
        signature = inspect.signature(function)
        signature.bind(None)
    except TypeError:
        return True
    except ValueError:  # a built-in without a signature
        return False
    return "row" in signature.parameters
