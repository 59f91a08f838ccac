"""Objects that hold models, threads or locks, yet can be sent to a worker."""

import functools
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, ClassVar, Concatenate, ParamSpec, Protocol, Self, TypeVar

Owner = TypeVar("Owner", bound="Portable")
Arguments = ParamSpec("Arguments")
Answer = TypeVar("Answer")

RESIDENT_METHODS: dict[str, Callable[..., Any]] = {}  # by full name, which is how a worker asks for one


class Relay(Protocol):
    """Leads from the copies in a worker back to their originals in the main process."""

    def call(self, owner: "Portable", method: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Future[Any]: ...

    def submit(self, feeder: "Portable", model: object, item: Any) -> Future[Any]: ...


class Portable:
    """An object that pickles as the call that made it, so it is built anew where it arrives.

    Its constructor must therefore be quick, and leave the loading of models to first use.
    """

    current_relay: ClassVar[Relay | None] = None  # set in a worker only
    made_by: "functools.partial[Any]"
    relay: Relay | None

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        self = super().__new__(cls)
        self.made_by = functools.partial(cls, *args, **kwargs)
        self.relay = Portable.current_relay
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return self.made_by, ()


def resident(
    method: Callable[Concatenate[Owner, Arguments], Answer],
) -> Callable[Concatenate[Owner, Arguments], Answer]:
    """Make a method of a `Portable` run in the main process, so that all workers share one copy of its model.

    Its arguments and its answer must pickle. Several threads may be in it at once.
    """
    name = f"{method.__module__}.{method.__qualname__}"
    RESIDENT_METHODS[name] = method

    @functools.wraps(method)
    def call(self: Owner, /, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Answer:
        if self.relay is None:
            return method(self, *args, **kwargs)
        return self.relay.call(self, name, args, kwargs).result()

    return call
