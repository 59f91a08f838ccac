"""Search for videos and fetch them through yt-dlp. Each rule is applied before the request that it can save."""

import logging
import re
import threading
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import NamedTuple
from urllib.parse import parse_qs

from kinoseek.core.errors import MediaError
from kinoseek.data.collect.files import suffix_for, whole_media
from kinoseek.data.collect.folder import Fetched
from kinoseek.data.collect.items import Failed, Item, Missed, Skipped
from kinoseek.data.collect.network import GuardedNetwork
from kinoseek.data.collect.settings import CollectSettings
from kinoseek.data.collect.ytdlp import Downloader, Page, load_plugins
from kinoseek.media import subtitles
from kinoseek.media.endings import SUBTITLE_SUFFIXES

log = logging.getLogger(__name__)

_RESULT_FACTS = ("view_count", "duration", "live_status", "age_limit")
# The rest of yt-dlp's record is mostly signed links, which expire and can hold the user's address and cookies.
_KEPT_FACTS = (
    *("id", "title", "description", "webpage_url", "extractor", "uploader", "channel", "channel_id", "upload_date"),
    *("license", "language", "categories", "tags", "chapters", "view_count", "like_count", "age_limit", "fps"),
)
_LANGUAGE = re.compile(r"[a-z]{2,3}(-[A-Za-z0-9]{1,20})*")
_ORIGINAL = "-orig"  # yt-dlp's mark on the automatic track in the language that is spoken
_WARNING_PREFIX = re.compile(r"^(\[[^\]]*\] )?(\S+: )?")  # the extractor and the video's id
_MAX_WARNING_CHARACTERS = 300
_MAX_WARNINGS_SHOWN = 20


class _SubtitleTrack(NamedTuple):
    language: str
    is_automatic: bool
    record: Page


class Videos:
    """Searches and downloads, for any number of threads."""

    def __init__(
        self, settings: CollectSettings, excluded: Collection[str], network: GuardedNetwork, cache: Path
    ) -> None:
        self._settings = settings
        self._excluded = excluded
        self._network = network
        self._cache = cache
        self._threads = threading.local()
        self._shown_warnings: set[str] = set()
        self._warnings_lock = threading.Lock()
        load_plugins(settings.plugins)
        if not self._downloader().can_join:  # made now, so that a bad cookie file stops the run
            log.warning("There is no ffmpeg program to join picture and sound, so videos may come small or silent.")

    def search(self, search: Item) -> list[Item]:
        page, _ = self._read_page(search.url)
        if "entries" not in page:
            raise Failed("search: the answer is not a list of videos")
        results = []
        for rank, entry in enumerate(page["entries"], 1):
            if entry and entry.get("url"):
                facts = _chosen(entry, _RESULT_FACTS) | {"playlist_index": rank}
                results.append(Item("video", str(entry.get("id") or entry["url"]), entry["url"], facts=facts))
        return results

    def fetch(self, item: Item, scratch: Path) -> Fetched:
        page, warnings = self._read_page(item.url)
        if page.get("_type", "video") != "video":
            raise Failed("not one video: the page is a list")
        if page["id"] in self._excluded:  # a search result need not show its id
            raise Skipped("excluded id")
        self._settings.check_video(page)
        self._settings.check_size(page.get("filesize") or 0)
        facts = item.facts | _chosen(page, _KEPT_FACTS) | _chosen(item.facts, ["categories"])

        beside: dict[str, Path] = {}
        if self._settings.least_words:
            beside = self._fetch_subtitles(page, warnings, scratch)
        else:
            try:
                beside = self._network.retrying(lambda: self._fetch_subtitles(page, warnings, scratch))
            except Missed as missed:
                facts["no_subtitles"] = str(missed)
                if isinstance(missed, Failed):
                    self._warn_once(f"A video is kept without its subtitles: {missed}")

        path = self._downloader().save_video(page, scratch)
        self._settings.check_size(path.stat().st_size)
        info = whole_media(path)
        measured = {"duration": info.duration, "width": info.width, "height": info.height}
        self._settings.check_video(measured)  # the page may have said nothing
        return Fetched(path, suffix_for(path, info, path.suffix), facts | measured, beside)

    def _read_page(self, url: str) -> tuple[Page, list[str]]:
        """A page, and what yt-dlp warned of. A warning often holds the cause of a failure that follows."""
        downloader = self._downloader()
        try:
            page = downloader.read_page(url)
        finally:
            warnings = [_WARNING_PREFIX.sub("", text)[:_MAX_WARNING_CHARACTERS] for text in downloader.take_warnings()]
            for warning in warnings:
                self._warn_once(f"yt-dlp: {warning}")
        return page, warnings

    def _fetch_subtitles(self, page: Page, warnings: list[str], scratch: Path) -> dict[str, Path]:
        """The file of one track, by the ending that it gets. Raises `Missed` if there is none that will do."""
        track = _best_track(page)
        if track is None:
            causes = [warning for warning in warnings if re.search("subtitle|caption", warning, re.IGNORECASE)]
            raise Skipped("; ".join([f"subtitles: none in {self._settings.subtitles}", *causes]))
        record = track.record
        path = scratch / f"subtitles.{record['ext']}"
        if record.get("data") is not None:
            path.write_text(record["data"], "utf-8", errors="replace")
        else:
            headers = record.get("http_headers") or page.get("http_headers")
            path.write_bytes(self._downloader().read_bytes(record["url"], headers))
        try:
            words = sum(len(cue.text.split()) for cue in subtitles.read_subtitles(path))
        except MediaError as error:
            raise Failed(f"bad subtitles: {error}") from error
        if words < self._settings.least_words:
            raise Skipped(f"words: under {self._settings.least_words}")
        return {f".{track.language}{path.suffix}": path}

    def _warn_once(self, message: str) -> None:
        with self._warnings_lock:
            if message not in self._shown_warnings and len(self._shown_warnings) < _MAX_WARNINGS_SHOWN:
                self._shown_warnings.add(message)
                log.warning("%s", message)

    def _downloader(self) -> Downloader:
        if not hasattr(self._threads, "downloader"):
            self._threads.downloader = Downloader(self._settings, self._network, self._cache)
        return self._threads.downloader


def _best_track(page: Page) -> _SubtitleTrack | None:
    """Written tracks come before automatic ones, and the plain language before its variants."""
    written = page.get("subtitles") or {}
    offered = page.get("requested_subtitles") or {}
    tracks = [
        _SubtitleTrack(name.removesuffix(_ORIGINAL), name not in written, offered[name])
        for name in sorted(offered, key=lambda name: not name.endswith(_ORIGINAL))
        if _LANGUAGE.fullmatch(name) and _is_usable(offered[name])
    ]
    return min(tracks, key=lambda track: (track.is_automatic, len(track.language)), default=None)


def _is_usable(record: Page) -> bool:
    """YouTube offers a machine's translation into every language, with `tlang`. Those words were never said."""
    url = record.get("url") or ""
    is_translation = "tlang" in parse_qs(url.partition("?")[2])
    has_content = bool(url) or record.get("data") is not None
    return f".{record['ext']}" in SUBTITLE_SUFFIXES and has_content and not is_translation


def _chosen(facts: Mapping[str, object], names: Collection[str]) -> dict[str, object]:
    return {name: facts[name] for name in names if facts.get(name) is not None}
