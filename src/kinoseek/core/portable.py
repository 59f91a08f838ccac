"""Objects that hold models, threads or locks, yet can be sent to a worker."""

import functools
from typing import Any, Self


class Portable:
    """Pickles as the call that made it, so it is built anew where it arrives."""

    _made_by: "functools.partial[Any]"

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        self = super().__new__(cls)
        self._made_by = functools.partial(cls, *args, **kwargs)
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return self._made_by, ()
