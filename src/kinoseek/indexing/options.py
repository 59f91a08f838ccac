"""What a run of `index` is asked to do."""

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from kinoseek.core.errors import UsageError
from kinoseek.core.types import PathLike
from kinoseek.pipeline.engines import EngineName
from kinoseek.signals import all_signals
from kinoseek.signals.picture.quality import Quality


@dataclass(frozen=True, kw_only=True)
class IndexOptions:
    signals: Mapping[str, bool] = field(default_factory=dict)  # the optional ones to turn on or off, by name
    speech_model: PathLike | None = None
    quality: Quality | None = None  # by default, the one that this library was last given
    coarse_first: bool | None = None  # by default, if there is much new video
    ignore: Sequence[str] = ()  # patterns, as in .gitignore
    cpu: float | None = None  # the most to use of the machine, in percent
    engine: EngineName = "local"
    address: str | None = None  # of a Ray cluster

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> "IndexOptions":
        """A signal's name is an option too: `speech=True`. None leaves it as the library remembers it."""
        names = {signal.name for signal in all_signals()}
        for unknown in options.keys() - names - {own.name for own in dataclasses.fields(cls)}:
            raise UsageError(f"`index` has no option or signal named {unknown!r}.")
        signals = {name: bool(value) for name, value in options.items() if name in names and value is not None}
        if options.get("speech_model"):
            signals["speech"] = True
        others = {name: value for name, value in options.items() if name not in names}
        if isinstance(others.get("ignore"), str):
            others["ignore"] = [others["ignore"]]
        others.setdefault("signals", signals)
        return cls(**others)
