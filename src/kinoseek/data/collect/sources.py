"""From a list of tasks, a list of ids or a table of URLs to items."""

import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any
from urllib.parse import quote

from kinoseek.core.errors import DatasetError, UsageError
from kinoseek.data.collect.items import Failed, Item, Missed
from kinoseek.data.collect.settings import Settings
from kinoseek.data.collect.tasks import check_physical, how_to
from kinoseek.data.readers.annotation import Annotation, Record
from kinoseek.data.readers.published import LAYOUTS, url_id

URL_LAYOUTS, ID_LAYOUTS = ("webvid", "cc3m", "cc12m", "urls"), ("internvid", "howto100m")
_URL_COLUMNS = ("contenturl", "content_url", "url", "image_url", "video_url")
_CAPTION_COLUMNS = ("caption", "text", "alt", "name", "title")
_ID_COLUMNS = ("youtubeid", "youtube_id", "videoid", "video_id", "id")
_QUERY_COLUMNS = ("task", "action", "query", "search_word", "title")
_VIDEO_ID = re.compile(r"[A-Za-z0-9_-]+")

Listed = tuple[Item, Missed | None]


class Source:
    def __init__(self, path: Path, layout: str | None) -> None:
        if layout not in (None, "tasks", *URL_LAYOUTS, *ID_LAYOUTS):
            raise UsageError(
                f"There is no layout {layout!r}. Choose from: tasks, {', '.join(URL_LAYOUTS + ID_LAYOUTS)}."
            )
        self._file = _opened(path)
        self.layout = layout or self._recognise()

    def items(self, recipe: str | None, settings: Settings) -> Iterator[Listed]:
        """A row that cannot be used gives an item too, with the cause."""
        file, bad_rows = self._file, list[Listed]()

        def reject(cause: str) -> None:
            bad_rows.append((Item("row", file.place, "", file.place), Failed(f"bad row: {cause}")))

        file.on_bad_row = reject
        for record in self._records():
            try:
                if self.layout == "tasks":
                    yield _search(record, file.place, recipe, settings)
                elif self.layout in ID_LAYOUTS:
                    yield _video(record, file.place, settings), None
                else:
                    yield _file(record, file.place), None
            except ValueError as error:
                reject(str(error))
            yield from bad_rows
            bad_rows.clear()
        yield from bad_rows

    def _recognise(self) -> str:
        file = self._file
        file.on_bad_row = lambda cause: None  # it is met again, and listed, when the rows are read
        for layout in LAYOUTS:
            if layout.name in URL_LAYOUTS + ID_LAYOUTS and layout.fits(file):
                return layout.name
        if file.has_columns("task", "url"):  # tasks with links to their articles
            return "tasks"
        if self._has_header(_URL_COLUMNS) or file.starts_like(r"\w+://\S+ *([\r\n]|$)"):
            return "urls"
        if _is_list(file) or self._has_header(_QUERY_COLUMNS) or file.starts_like(r"\d+\t"):
            return "tasks"
        file.place = ""
        raise file.error(
            "expected a header with `url` or `task`, a .txt file with a task on each line, "
            "or the layout of WebVid, CC3M, CC12M, InternVid or HowTo100M. If only its first row is odd, give --layout."
        )

    def _has_header(self, names: Iterable[str]) -> bool:
        return not _is_list(self._file) and self._file.has_header(_any_of(names))

    def _records(self) -> Iterator[Record]:
        file = self._file
        if self.layout in ("cc3m", "cc12m"):
            return self._cells(*("caption", "url")[:: 1 if self.layout == "cc3m" else -1])
        if self.layout == "howto100m" and isinstance(file.data, dict):
            return ({"id": video} for video in file.data)
        wanted = (
            _QUERY_COLUMNS if self.layout == "tasks" else _ID_COLUMNS if self.layout in ID_LAYOUTS else _URL_COLUMNS
        )
        if self.layout == "webvid" or file.named(r".*\.(jsonl?|ndjson|parquet)") or self._has_header(wanted):
            return file.records(_any_of(wanted))
        if self.layout == "tasks" and file.starts_like(r"\d+\t"):  # HowTo100M's task_ids.csv
            return self._cells("task_id", "task")
        return ({wanted[0]: line} for line in file.lines())

    def _cells(self, *names: str) -> Iterator[Record]:
        for line in self._file.lines():
            if len(cells := line.strip().split("\t")) == len(names):
                yield dict(zip(names, cells, strict=True))
            else:
                self._file.reject_row(f"expected {' and '.join(names)}, with one tab between them")


def read_ids(path: Path) -> set[str]:
    """From a list, a table with a column of ids, or the files of ActivityNet, YouCook2 and CrossTask."""
    file = _opened(path)
    if isinstance(file.data, dict):
        names = [*file.data.get("database", file.data)]
    elif isinstance(file.data, list) and all(isinstance(name, str) for name in file.data):
        names = file.data
    elif file.has_header(_any_of(_ID_COLUMNS)):
        names = [_text(record, _ID_COLUMNS) for record in file.records(_any_of(_ID_COLUMNS))]
    else:
        names = []
        for line in file.lines():
            linked = re.search(r"(?:[?&]v=|youtu\.be/)([\w-]+)", line)
            names.append(linked[1] if linked else line.strip())
            if not _VIDEO_ID.fullmatch(names[-1]):
                raise file.error(f"expected a video's id, or a header with `video_id`, but found {line[:100]!r}.")
    if not names:
        raise DatasetError(f"{path} lists no ids.")
    return {*names, *(name.removeprefix("v_") for name in names if len(name) == 13)}  # ActivityNet's prefix


def _file(record: Record, place: str) -> Item:
    if not (url := _text(record, _URL_COLUMNS)):
        raise ValueError("it has no URL")
    caption = _text(record, _CAPTION_COLUMNS)
    return Item("file", _text(record, _ID_COLUMNS) or url_id(url), url, place, {"caption": caption} if caption else {})


def _video(record: Record, place: str, settings: Settings) -> Item:
    if not _VIDEO_ID.fullmatch(video := _text(record, _ID_COLUMNS)):
        raise ValueError(f"{video[:100]!r} is not a video's id")
    facts = _task_facts(record, ["task_id"])
    if rank := _text(record, ["rank"]):
        if not (whole := re.fullmatch(r"([0-9]+)([.,]0*)?", rank)):
            raise ValueError(f"the rank {rank[:100]!r} is not a whole number")
        facts["playlist_index"] = int(whole[1])
    return Item("video", video, settings.video_url.replace("{id}", video), place, facts)


def _search(record: Record, place: str, recipe: str | None, settings: Settings) -> Listed:
    if not (task := _text(record, _QUERY_COLUMNS)):
        raise ValueError("it has no task")
    query = how_to(task) if recipe == "howto100m" else task
    written = quote(query, safe="") if "://" in settings.search_url else query
    url = settings.search_url.replace("{top}", str(settings.top)).replace("{query}", written)
    facts = {"query": query, "task_id": task} | _task_facts(record, ["task_id", "search_word_id", "id"])
    search = Item("search", f"{query} (top {settings.top})", url, place, facts)
    try:
        if recipe == "howto100m" and settings.physical_only:
            check_physical(task, _text(record, ["category_1", "category"]))
    except Missed as missed:
        return search, missed
    return search, None


def _task_facts(record: Record, id_columns: Iterable[str]) -> dict[str, Any]:
    categories = [text for name in ("category", "category_1", "category_2") if (text := _text(record, [name]))]
    facts = {"task_id": _text(record, id_columns), "categories": categories}
    return {name: value for name, value in facts.items() if value}


def _text(record: Record, names: Iterable[str]) -> str:
    value = next((record[name] for name in names if name in record), None)
    return "" if value is None or value != value else " ".join(str(value).split())


def _any_of(names: Iterable[str]) -> Callable[[set[str]], bool]:
    return lambda header: not header.isdisjoint(names)


def _is_list(file: Annotation) -> bool:
    """There a line such as `action` is an entry, not a header."""
    return file.path.suffix.lower() in (".txt", "")


def _opened(path: Path) -> Annotation:
    if not (path := path.expanduser().absolute()).is_file():
        raise DatasetError(f"{path} is not a file.")
    if not path.stat().st_size:
        raise DatasetError(f"{path} is empty.")
    return Annotation(path)
