"""The `collect` command."""

import contextlib
import importlib.util
import itertools
import sqlite3
from collections.abc import Collection, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING

import xxhash

from kinoseek.core.errors import DatasetError, MissingExtraError, UsageError
from kinoseek.core.progress import OnProgress, no_progress
from kinoseek.core.settings import checked
from kinoseek.core.types import PathLike, Paths, as_paths
from kinoseek.data.collect.collector import Collector, CollectReport
from kinoseek.data.collect.folder import CollectionFolder
from kinoseek.data.collect.ledger import Ledger
from kinoseek.data.collect.network import GuardedNetwork
from kinoseek.data.collect.settings import RECIPES, CollectRecipe, CollectSettings
from kinoseek.data.collect.sources import ID_LAYOUTS, URL_LAYOUTS, SourceTable, read_ids

if TYPE_CHECKING:
    from kinoseek.data.collect.videos import Videos

__all__ = ["CollectReport", "collect"]

# These change how soon an item is reached, never whether it is missed.
_PACE_SETTINGS = {
    "workers",
    "per_host",
    "gap_seconds",
    "retries",
    "backoff_seconds",
    "most_wait_seconds",
    "most_gigabytes",
}


def collect(
    source: PathLike,
    *,
    out: PathLike,
    recipe: CollectRecipe | None = None,
    layout: str | None = None,
    exclude: Paths = (),
    limit: int | None = None,
    settings: Mapping[str, object] | None = None,
    allow: Collection[str] = (),
    allow_private: bool = False,
    retry_failed: bool = False,
    dry_run: bool = False,
    on_progress: OnProgress = no_progress,
) -> CollectReport:
    """Fetch what a list of tasks, a list of ids or a table of URLs leads to. A second run does only what is left.

    `limit` reads only so many rows. `allow` names private addresses or networks that may be reached.
    A `dry_run` makes no request.
    """
    if recipe not in (None, *RECIPES):
        raise UsageError(f"There is no recipe {recipe!r}. Choose from {', '.join(RECIPES)}.")
    if limit is not None and limit < 1:
        raise UsageError(f"The limit must be 1 or more, not {limit}.")
    table = SourceTable(Path(source), layout)
    layout = table.layout
    recipe_name = _recipe_for(layout, recipe)
    rules = _rules(recipe_name, settings or {})
    excluded = {video for path in as_paths(exclude) for video in read_ids(path)}
    allow = [allow] if isinstance(allow, str) else sorted(allow)
    network = GuardedNetwork(rules, allow, allow_private)
    folder = CollectionFolder(Path(out).expanduser().resolve())
    videos = None if layout in URL_LAYOUTS else _videos(rules, excluded, network, folder)
    digest = _rules_digest(rules, allow, allow_private, excluded)
    try:
        with contextlib.ExitStack() as stack:
            stack.enter_context(folder.opened())
            ledger = stack.enter_context(contextlib.closing(Ledger(folder.ledger, folder.media, digest, retry_failed)))
            pool = stack.enter_context(ThreadPoolExecutor(rules.workers))
            stack.callback(network.stop)  # before the pool waits for its threads
            collector = Collector(rules, excluded, network, videos, folder, ledger, pool, on_progress)
            if not collector.admit(itertools.islice(table.items(recipe_name, rules), limit)):
                raise DatasetError(f"{source} lists nothing to collect.")
            del table  # frees its text
            if not dry_run:
                collector.search()
                collector.download()
            return collector.report(layout)
    except sqlite3.Error as error:
        raise DatasetError(f"{folder.ledger} cannot be used: {error}.") from error


def _recipe_for(layout: str, recipe: str | None) -> str | None:
    if layout == "tasks" and recipe is None:
        raise UsageError("For a list of tasks or actions, give --recipe howto100m or --recipe internvid.")
    if layout in URL_LAYOUTS and recipe:
        raise UsageError("A table of URLs takes no --recipe.")
    return recipe or (layout if layout in ID_LAYOUTS else None)


def _rules(recipe: str | None, changes: Mapping[str, object]) -> CollectSettings:
    defaults = RECIPES[recipe] if recipe else {}
    rules = checked(CollectSettings, {**defaults, **changes}, "the settings")
    if "{query}" not in rules.search_url or "{id}" not in rules.video_url:
        raise UsageError("`search_url` must hold {query}, and `video_url` must hold {id}.")
    return rules


def _rules_digest(rules: CollectSettings, allow: list[str], allow_private: bool, excluded: set[str]) -> str:
    """Stands for all that decides whether an item is missed. Collections store it, so its form must stay."""
    deciding = (rules.model_dump(exclude=_PACE_SETTINGS), allow, allow_private, sorted(excluded))
    return xxhash.xxh3_64_hexdigest(ascii(deciding).encode())


def _videos(
    rules: CollectSettings, excluded: Collection[str], network: GuardedNetwork, folder: CollectionFolder
) -> "Videos":
    if importlib.util.find_spec("yt_dlp") is None:
        raise MissingExtraError("Collecting by search or video id", "collect")
    from kinoseek.data.collect.videos import Videos

    return Videos(rules, excluded, network, folder.root / ".cache")
