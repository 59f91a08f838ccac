"""Which videos are wanted, and how they are fetched. The keys are described in docs/collecting.md."""

from collections.abc import Mapping
from typing import Annotated, Literal

from pydantic import BaseModel, Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from kinoseek.core.settings import STRICT
from kinoseek.data.collect.items import Skipped

CollectRecipe = Literal["howto100m", "internvid"]


class CollectSettings(BaseModel):
    """The rules of a run. Their order is part of the digest that a collection stores."""

    model_config = STRICT

    top: PositiveInt = 200
    physical_only: bool = True
    least_views: NonNegativeInt = 0
    least_seconds: NonNegativeFloat = 0.0
    most_seconds: PositiveFloat | None = None
    least_height: NonNegativeInt = 0
    height: PositiveInt = 720
    least_words: NonNegativeInt = 0
    subtitles: Annotated[str, Field(pattern=r"^[a-z]{2,3}(-[A-Za-z0-9]+)*$")] = "en"
    age_restricted: bool = False
    search_url: str = "ytsearch{top}:{query}"
    video_url: str = "https://www.youtube.com/watch?v={id}"
    cookies: str | None = None
    plugins: str | None = None
    most_megabytes: PositiveFloat = 2000.0
    most_gigabytes: PositiveFloat | None = None
    workers: PositiveInt = 32
    per_host: PositiveInt = 4
    gap_seconds: NonNegativeFloat = 0.05
    retries: NonNegativeInt = 3
    backoff_seconds: NonNegativeFloat = 1.0
    most_wait_seconds: NonNegativeFloat = 300.0
    timeout_seconds: PositiveFloat = 20.0
    most_transfer_seconds: PositiveFloat = 3600.0
    proxy: str | None = None

    def check_size(self, size: int) -> None:
        if size > self.most_megabytes * 1e6:
            raise Skipped(f"size: over {self.most_megabytes:g} MB")

    def check_video(self, facts: Mapping[str, object]) -> None:
        """Raise `Skipped` if a rule is broken. One with no data passes, so this serves results and pages alike."""
        known = {name: value for name, value in facts.items() if isinstance(value, int | float)}
        if known.get("playlist_index", 0) > self.top:
            raise Skipped(f"rank: beyond {self.top}")
        if known.get("view_count", self.least_views) < self.least_views:
            raise Skipped(f"views: under {self.least_views}")
        if known.get("duration", self.least_seconds) < self.least_seconds:
            raise Skipped(f"length: under {self.least_seconds:g} s")
        if self.most_seconds and known.get("duration", 0) > self.most_seconds:
            raise Skipped(f"length: over {self.most_seconds:g} s")
        sides = [known[side] for side in ("width", "height") if known.get(side)]
        if sides and min(sides) < self.least_height:
            raise Skipped(f"resolution: under {self.least_height}p")
        if known.get("age_limit", 0) >= 18 and not self.age_restricted:
            raise Skipped("age: for adults only")
        if facts.get("live_status") in ("is_live", "is_upcoming"):
            raise Skipped("live: it has no end yet")


RECIPES: dict[str, dict[str, float]] = {
    "howto100m": {"least_views": 100, "most_seconds": 2000.0, "least_words": 100, "gap_seconds": 0.5},
    "internvid": {"least_seconds": 10.0, "most_seconds": 1800.0, "least_height": 360, "gap_seconds": 0.5},
}
