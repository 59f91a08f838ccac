"""Broadcast streams restart their clock wherever they were joined. Only one known not to can be sought in."""

import av
from av.container import InputContainer

_MAX_STEP_BACK_SECONDS = 0.5
_MAX_STEP_SECONDS = 10.0
_steady: dict[tuple[int | None, ...], bool] = {}


def clock_may_jump(container: InputContainer) -> bool:
    return av.format.Flags.ts_discont in av.format.Flags(container.format.flags)


def is_clock_jump(step: float) -> bool:
    return not -_MAX_STEP_BACK_SECONDS < step < _MAX_STEP_SECONDS


def is_steady(container: InputContainer) -> bool | None:
    """Whether the clock never jumps. None until the file has been read to its end."""
    return _steady.get(_identity(container)) if clock_may_jump(container) else True


def note_steady(container: InputContainer, steady: bool) -> None:
    if clock_may_jump(container):
        _steady[_identity(container)] = steady


def _identity(container: InputContainer) -> tuple[int | None, ...]:
    return container.size, container.start_time, container.duration
