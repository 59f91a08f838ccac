"""Choose an engine by name."""

import contextlib
from typing import Literal

from kinoseek.core.errors import UsageError
from kinoseek.pipeline.engine import Engine, LocalEngine

EngineName = Literal["local", "ray"]


def open_engine(
    name: EngineName, address: str | None = None, cpu: float | None = None
) -> contextlib.AbstractContextManager[Engine]:
    """An engine, for use in a `with` block. `address` is a Ray cluster's, and `cpu` the local engine's limit."""
    if name == "local" and address is None:
        return contextlib.nullcontext(LocalEngine(cpu))
    if name != "ray":
        raise UsageError(f"The engine is `local` or `ray`, and only `ray` takes an address; got {name!r}.")
    if cpu is not None:
        raise UsageError("The CPU limit is for the local engine. A Ray cluster has its own number of CPUs.")
    from kinoseek.pipeline.cluster import RayEngine

    return contextlib.closing(RayEngine(address))
