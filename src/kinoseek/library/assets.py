"""Assets: each piece of footage once, however many copies of it there are."""

import datetime
import re
from dataclasses import dataclass
from typing import NamedTuple, get_args

import numpy as np

from kinoseek.core.database import Database, number_of
from kinoseek.core.errors import UsageError
from kinoseek.core.types import Integers, Kind, MediaInfo

SCHEMA = [
    """CREATE TABLE assets (
        id INTEGER PRIMARY KEY, fingerprint TEXT UNIQUE, sample TEXT, kind TEXT NOT NULL, duration REAL NOT NULL,
        width INTEGER, height INTEGER, damage TEXT, day TEXT, modified INTEGER NOT NULL,
        camera TEXT, reel TEXT, rate REAL, timecode REAL
    )""",
    "CREATE INDEX assets_by_kind ON assets (kind, duration)",
    "CREATE INDEX assets_by_timecode ON assets (timecode) WHERE timecode NOT NULL",
]
MAX_RATING = 5
_DAY = "coalesce(day, date(modified, 'unixepoch', 'localtime'))"
_AMONG = "FROM json_each(?) CROSS JOIN assets ON assets.id = value"
_RATE_TOLERANCE = 0.012  # tells 29.97 from 30, and takes 23.98 for 23.976
_ID = re.compile("[0-7][0-9a-f]{15}")


@dataclass(frozen=True, slots=True)
class Asset:
    """One piece of footage. Its id survives a move, a copy, a better embedding and a rebuilt index."""

    id: int
    fingerprint: str | None  # of all its bytes; None while it has had only a coarse look
    sample: str | None  # of a few of its bytes
    info: MediaInfo


@dataclass(frozen=True)
class Filter:
    """Which files a search may return.

    A file's date is the day on which it says it was shot, else that of its last change; both ends count. Lengths are
    in seconds. Sizes are of the shorter side, as in "1080p". `camera` and `reel` may be any part of the name.
    `tag` and `min_rating` let through only the files and spans that were logged so.
    """

    kind: Kind | None = None
    since: datetime.date | None = None
    until: datetime.date | None = None
    min_length: float | None = None
    max_length: float | None = None
    camera: str | None = None
    reel: str | None = None
    min_size: int | None = None
    max_size: int | None = None
    rate: float | None = None
    tag: str | None = None
    min_rating: int | None = None

    def __post_init__(self) -> None:
        if self.kind not in (None, *get_args(Kind)):
            raise UsageError(f"The kind is one of {', '.join(get_args(Kind))}, not {self.kind!r}.")
        if self.min_rating is not None:
            check_rating(self.min_rating)


class AssetFormat(NamedTuple):
    """The values of an asset that a filter can pick from."""

    kind: Kind
    camera: str | None
    size: int | None
    rate: float | None


def check_rating(rating: object) -> None:
    if isinstance(rating, bool) or rating not in range(1, MAX_RATING + 1):
        raise UsageError(f"A rating is a whole number from 1 to {MAX_RATING}, not {rating!r}.")


def asset_name(asset_id: int) -> str:
    """An id as users see it. It is text, as JavaScript cannot hold 63 bits in a number."""
    return f"{asset_id:016x}"


def asset_id_of(name: str) -> int:
    if not _ID.fullmatch(name):
        raise UsageError(f"{name!r} is not the id of an asset, as `kinoseek search --json` gives it.")
    return int(name, 16)


class Assets:
    def __init__(self, database: Database) -> None:
        self._database = database

    def get(self, asset_id: int) -> Asset | None:
        return next(iter(self._select("WHERE id = ?", asset_id)), None)

    def with_fingerprint(self, fingerprint: str) -> Asset | None:
        return next(iter(self._select("WHERE fingerprint = ?", fingerprint)), None)

    def all(self) -> list[Asset]:
        return self._select("")

    def add(self, seed: str, fingerprint: str | None, info: MediaInfo, modified: int) -> int:
        """The id is drawn from `seed`. Where that is the fingerprint, every library gives the footage the same id."""
        asset_id = number_of(seed)
        while self.get(asset_id):
            asset_id = number_of(seed, str(asset_id))
        columns = _columns_of(info)
        self._database.insert("assets", id=asset_id, fingerprint=fingerprint, modified=modified, **columns)
        return asset_id

    def set_info(self, asset_id: int, info: MediaInfo) -> None:
        self._database.update("assets", asset_id, **_columns_of(info))

    def set_identity(self, asset_id: int, fingerprint: str | None, sample: str | None, modified: int) -> None:
        self._database.update("assets", asset_id, fingerprint=fingerprint, sample=sample, modified=modified)

    def set_sample(self, asset_id: int, sample: str | None) -> None:
        self._database.update("assets", asset_id, sample=sample)

    def set_facts(
        self, asset_id: int, camera: str | None, reel: str | None, rate: float | None, timecode: float | None
    ) -> None:
        """What the filters ask about. `timecode` is that of the first frame, in seconds after midnight."""
        self._database.update("assets", asset_id, camera=camera, reel=reel, rate=rate, timecode=timecode)

    def remove(self, asset_id: int) -> None:
        self._database.execute("DELETE FROM assets WHERE id = ?", [asset_id])

    def ids(self, *kinds: Kind) -> Integers:
        """Of every asset, or of those of some kinds."""
        condition = f"WHERE kind IN ({', '.join('?' * len(kinds))})" if kinds else ""
        return self._database.integers(f"SELECT id AS n FROM assets {condition}", kinds)

    def unidentified(self) -> Integers:
        return self._database.integers("SELECT id AS n FROM assets WHERE fingerprint IS NULL")

    def matching(self, only: Filter) -> Integers:
        """By all of a filter but its tag and rating, which the log holds."""
        rules = {
            "kind = ?": only.kind,
            f"{_DAY} >= ?": only.since and only.since.isoformat()[:10],
            f"{_DAY} <= ?": only.until and only.until.isoformat()[:10],
            "duration >= ?": only.min_length,
            "duration <= ?": only.max_length,
            "instr(lower(camera), lower(?))": only.camera,
            "instr(lower(reel), lower(?))": only.reel,
            "min(width, height) >= ?": only.min_size,
            "min(width, height) <= ?": only.max_size,
            f"abs(rate - ?) < {_RATE_TOLERANCE}": only.rate,
        }
        given = {rule: value for rule, value in rules.items() if value is not None}
        condition = " AND ".join(given) or "1"
        return self._database.integers(f"SELECT id AS n FROM assets WHERE {condition}", list(given.values()))

    def days(self, ids: Integers) -> dict[int, str]:
        """The dates that a filter goes by."""
        return dict(self._database.execute(f"SELECT assets.id, {_DAY} {_AMONG}", [_as_json(ids)]))

    def date_keys(self, ids: Integers) -> Integers:
        """For each id, a number that rises with its date, and within a day with the time of its last change."""
        key = f"(CAST(coalesce(julianday({_DAY}), 0) AS INTEGER) << 34) + max(modified, 0)"
        order = np.argsort(ids)  # in which the table is quickest to read
        listing = f"SELECT key AS a, {key} AS b {_AMONG}"
        places, found = self._database.integer_pairs(listing, [_as_json(ids[order])])
        keys = np.zeros(len(ids), np.int64)
        keys[order[places]] = found
        return keys

    def formats(self, ids: Integers) -> dict[AssetFormat, int]:
        """How many of the ids have each format."""
        columns = "kind, camera, min(width, height), round(rate, 3)"
        rows = self._database.execute(
            f"SELECT {columns}, count(*) {_AMONG} GROUP BY 1, 2, 3, 4", [_as_json(np.sort(ids))]
        )
        return {AssetFormat(*format): count for *format, count in rows}

    def running_at(self, timecode: float) -> list[int]:
        """The assets whose timecode, in seconds after midnight, may pass this one. A label can lag by a thousandth."""
        covering = "SELECT id FROM assets WHERE timecode <= ?1 + 1 AND ?1 <= timecode + 1.002 * duration + 1"
        return [asset_id for (asset_id,) in self._database.execute(covering, [timecode])]

    def total_seconds(self) -> float:
        return self._database.value("SELECT total(duration) FROM assets")

    def _select(self, condition: str, *parameters: object) -> list[Asset]:
        columns = "id, fingerprint, sample, kind, duration, width, height, damage, day"
        rows = self._database.execute(f"SELECT {columns} FROM assets {condition}", parameters)
        return [Asset(asset_id, fingerprint, sample, MediaInfo(*info)) for asset_id, fingerprint, sample, *info in rows]


def _as_json(ids: Integers) -> str:
    return str(ids.tolist())


def _columns_of(info: MediaInfo) -> dict[str, object]:
    return {name: getattr(info, name) for name in ("kind", "duration", "width", "height", "damage", "day")}
