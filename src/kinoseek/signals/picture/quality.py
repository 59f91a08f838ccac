"""How densely a video is embedded for search."""

from typing import Literal, NamedTuple

from kinoseek.core.errors import UsageError
from kinoseek.models.encoder import Encoder

Quality = Literal["fast", "balanced", "best"]
DEFAULT_QUALITY: Quality = "balanced"


class Pace(NamedTuple):
    gap: float  # anything on screen for this long is seen
    price: float  # an embedding is worth so many seconds of otherwise unrepresented picture


# The gaps fall just short of the promise, which whole frames can round down.
PACES: dict[Quality, Pace] = {"fast": Pace(4.97, 0.8), "balanced": Pace(2.47, 0.8), "best": Pace(0.97, 0.3)}


def key_of(quality: str, encoder: Encoder) -> str:
    return f"embed/2 {quality} {encoder.key}"


def keys_from(quality: Quality, encoder: Encoder) -> list[str]:
    """The keys of results that are at least this good."""
    if quality not in PACES:
        raise UsageError(f"The quality is `fast`, `balanced` or `best`, not {quality!r}.")
    return [key_of(name, encoder) for name, pace in PACES.items() if pace.gap <= PACES[quality].gap]
