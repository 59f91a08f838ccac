"""What a worker is asked to do with a file, and what it can answer besides a `Result`."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from kinoseek.core.types import Clip
from kinoseek.pipeline.stage import Divisible, Part, Result, Stage

if TYPE_CHECKING:  # the main process need not load the decoder
    from kinoseek.media.seams import Section


@dataclass(frozen=True, slots=True)
class Order:
    """Run the stage on a clip, or on one section of it."""

    clip: Clip
    hashes: bool = False  # the file's identity is wanted too, from the same reading
    undivided: bool = False
    section: "Section | None" = None
    blocks: dict[int, bytes] = field(default_factory=dict)  # of the file, which have been read already
    max_blocks: int = 128  # that the worker may hold in memory
    cores: int | None = None  # for the decoder; None for all
    devices: tuple[str, ...] = ()  # that the decoder may try
    has_helpers: bool = False  # whether other workers would be idle, so that a `Division` is the better answer


class Division(NamedTuple):
    """A long video's sections, for other workers to read, and the blocks that were read to open it."""

    sections: "list[Section]"
    blocks: dict[int, bytes]


class PartResult(NamedTuple):
    """What a stage made of one section, whose exact span is `part`."""

    part: Part
    result: Result


Answer = Result | Division | PartResult


def joined(stage: Stage, done: Sequence[PartResult]) -> Result:
    """A video's result, from those of all its sections in order."""
    assert isinstance(stage, Divisible)
    infos = [result.info for _, result in done]
    damage = next((info.damage for info in reversed(infos) if info.damage), None)
    info = dataclasses.replace(infos[0], duration=max(info.duration for info in infos), damage=damage)
    return Result(info, stage.join([part for part, _ in done], [result.data for _, result in done]))
