"""Search for videos and fetch them through yt-dlp. Each rule is applied before the request that it can save."""

import logging
import re
import threading
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from yt_dlp.networking.common import Request

from kinoseek.core.errors import MediaError
from kinoseek.data.collect.files import suffix_for, whole_media
from kinoseek.data.collect.folder import Fetched
from kinoseek.data.collect.items import Failed, Item, Skipped
from kinoseek.data.collect.network import Network
from kinoseek.data.collect.settings import Settings
from kinoseek.data.collect.ytdlp import Downloader, load_plugins
from kinoseek.media import sidecars, subtitles

log = logging.getLogger(__name__)

_RESULT_FACTS = ("view_count", "duration", "live_status", "age_limit")
# The rest of yt-dlp's record is mostly signed links, which expire and can hold the user's address and cookies.
_KEPT_FACTS = (
    *("id", "title", "description", "webpage_url", "extractor", "uploader", "channel", "channel_id", "upload_date"),
    *("license", "language", "categories", "tags", "chapters", "view_count", "like_count", "age_limit", "fps"),
)


class Videos:
    def __init__(self, settings: Settings, excluded: Collection[str], network: Network, cache: Path) -> None:
        self._settings, self._excluded, self._network, self._cache = settings, excluded, network, cache
        self._threads = threading.local()
        load_plugins(settings.plugins)
        if not self._downloader().can_join:  # made now, so that a bad cookie file stops the run
            log.warning("There is no ffmpeg program to join picture and sound, so videos may come small or silent.")

    def search(self, search: Item) -> list[Item]:
        with (downloader := self._downloader()).plain_errors():
            page = downloader.extract_info(search.url, download=False)
        if "entries" not in page:
            raise Failed("search: the answer is not a list of videos")
        results = []
        for rank, entry in enumerate(page["entries"], 1):
            if entry and (url := entry.get("url")):
                facts = _chosen(entry, _RESULT_FACTS) | {"playlist_index": rank}
                results.append(Item("video", str(entry.get("id") or url), url, facts=facts))
        return results

    def fetch(self, item: Item, scratch: Path) -> Fetched:
        with (downloader := self._downloader()).plain_errors():
            page = downloader.extract_info(item.url, download=False)
            if page.get("_type", "video") != "video":
                raise Failed("not one video: the page is a list")
            if page["id"] in self._excluded:  # a search result need not show its id
                raise Skipped("excluded id")
            self._settings.check_video(page)
            self._settings.check_size(page.get("filesize") or 0)
            beside = self._subtitles(page, scratch)
            page["requested_subtitles"] = None
            downloader.params["paths"] = {"home": str(scratch)}
            downloader.process_info(page)
        path = Path(page["filepath"])
        self._settings.check_size(path.stat().st_size)
        info = whole_media(path)
        measured = {"duration": info.duration, "width": info.width, "height": info.height}
        self._settings.check_video(measured)  # the page may have said nothing
        facts = item.facts | _chosen(page, _KEPT_FACTS) | _chosen(item.facts, ["categories"]) | measured
        return Fetched(path, suffix_for(path, info, path.suffix), facts, beside)

    def _subtitles(self, page: Mapping[str, Any], scratch: Path) -> dict[str, Path]:
        """One track: written ones before automatic ones, and the plain language before its variants."""
        offered, least = page.get("requested_subtitles") or {}, self._settings.least_words
        usable = [
            language
            for language, track in offered.items()
            if f".{track['ext']}" in sidecars.SUFFIXES and re.fullmatch(r"[a-z]{2,3}(-[A-Za-z0-9]{1,20})*", language)
        ]
        if not usable:
            if least:
                raise Skipped(f"subtitles: none in {self._settings.subtitles}")
            return {}
        language = min(usable, key=lambda name: (name not in (page.get("subtitles") or {}), len(name)))
        track = offered[language]
        path = scratch / f"subtitles.{track['ext']}"
        if track.get("data") is not None:
            path.write_text(track["data"], "utf-8")
        else:
            headers = track.get("http_headers") or page.get("http_headers")
            with self._downloader().urlopen(Request(track["url"], headers=headers)) as response:
                path.write_bytes(response.read())
        try:
            words = sum(len(cue.text.split()) for cue in subtitles.read_subtitles(path))
        except MediaError as error:
            if least:
                raise Failed(f"bad subtitles: {error}") from error
            return {}
        if words < least:
            raise Skipped(f"words: under {least}")
        return {f".{language}{path.suffix}": path}

    def _downloader(self) -> Downloader:
        if not hasattr(self._threads, "downloader"):
            self._threads.downloader = Downloader(self._settings, self._network, self._cache)
        return self._threads.downloader


def _chosen(facts: Mapping[str, Any], names: Collection[str]) -> dict[str, Any]:
    return {name: facts[name] for name in names if facts.get(name) is not None}
