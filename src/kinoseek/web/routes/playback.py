"""What the player is told of a file."""

from pydantic import BaseModel, Field

from kinoseek.core.types import Kind
from kinoseek.library.mounts import Mounts
from kinoseek.media.facts import Facts
from kinoseek.signals.facts.track import facts_of
from kinoseek.web.jobs import FileInspection
from kinoseek.web.state import State

PREVIEW_SECONDS = 4


class Counter(BaseModel):
    """How frames are given timecode: frame n, at the nominal rate, has label `first_label + n * labels_per_frame`."""

    start: float = Field(description="The time of the first picture.")
    rate: float
    first_label: float = Field(description="Counted from midnight.")
    labels_per_frame: float
    labels_per_second: int
    drop: bool

    @classmethod
    def of(cls, facts: Facts) -> "Counter":
        timecode = facts.start_timecode
        return cls(
            start=facts.start,
            rate=float(facts.frame_rate),
            first_label=float(timecode.frame),
            labels_per_frame=float(facts.labels_per_frame),
            labels_per_second=timecode.timebase.labels_per_second,
            drop=timecode.timebase.drop,
        )


class Playback(BaseModel):
    id: str
    path: str
    copies: list[str]
    kind: Kind
    duration: float
    offline: bool
    direct: bool = Field(description="Whether the file itself plays in a browser. If not, use its stream.")
    stream_type: str = Field(description="The MIME type of its stream.")
    preview_seconds: int
    counter: Counter
    details: dict[str, str] = Field(description="Facts to show, by their names.")


def describe_playback(server: State, file: str, inspection: FileInspection | None) -> Playback:
    """Without an `inspection` the file is offline, and is described as the library last saw it."""
    catalogue = server.library.catalogue
    asset = server.asset(file)
    facts = inspection.facts if inspection else facts_of(catalogue, asset)
    places = Mounts(catalogue).places(catalogue.locations.of_asset(asset.id))
    places.sort(key=lambda place: not place.is_present)
    paths = [str(place.path) for place in places]
    # Not validated, as a file name need not be valid text.
    return Playback.model_construct(
        id=file,
        path=paths[0] if paths else "",
        copies=paths[1:],
        kind=asset.info.kind,
        duration=asset.info.duration,
        offline=inspection is None,
        direct=bool(inspection and inspection.browser_type),
        stream_type=inspection.stream_type if inspection else "",
        preview_seconds=PREVIEW_SECONDS,
        counter=Counter.of(facts),
        details=_details(facts, asset.info.day, asset.info.damage),
    )


def _details(facts: Facts, day: str | None, damage: str | None) -> dict[str, str]:
    picture = [
        f"{facts.width} \N{MULTIPLICATION SIGN} {facts.height}" if facts.width else None,
        f"{round(float(facts.rate), 3):g} fps" if facts.rate else None,
        facts.codec,
    ]
    channels = "1 channel" if facts.channels == 1 else f"{facts.channels} channels"
    details = {
        "Format": ", ".join(filter(None, picture)),
        "Sound": channels if facts.channels else None,
        "Shot": day,
        "Camera": facts.camera,
        "Reel": facts.reel,
        "Damage": damage,
    }
    return {name: value for name, value in details.items() if value}
