"""How densely a video is embedded for search, and the names of the methods that do it."""

from typing import Literal, NamedTuple

from kinoseek.core.errors import UsageError
from kinoseek.models.encoder import Encoder

Quality = Literal["fast", "balanced", "best"]
DEFAULT_QUALITY: Quality = "balanced"


class Pace(NamedTuple):
    """What a quality promises, and what it will pay."""

    gap: float  # anything on screen for this long is seen
    price: float  # an embedding is worth so many seconds of otherwise unrepresented picture


# The gaps fall just short of the promise, which whole frames can round down.
PACES: dict[str, Pace] = {"fast": Pace(4.97, 0.8), "balanced": Pace(2.47, 0.8), "best": Pace(0.97, 0.3)}


def check_quality(quality: str) -> None:
    if quality not in PACES:
        raise UsageError(f"The quality is `fast`, `balanced` or `best`, not {quality!r}.")


def method_of(quality: str, encoder: Encoder) -> str:
    return f"embed/2 {quality} {encoder.key}"


def methods_from(quality: str, encoder: Encoder) -> list[str]:
    """The methods that are at least this good."""
    return [method_of(name, encoder) for name, pace in PACES.items() if pace.gap <= PACES[quality].gap]
