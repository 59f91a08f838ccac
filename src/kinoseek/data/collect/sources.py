"""From a list of tasks, a list of ids or a table of URLs to items."""

import math
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from urllib.parse import quote

from kinoseek.core.errors import DatasetError, UsageError
from kinoseek.data.collect.items import Failed, Item, Listed, Missed, Skipped
from kinoseek.data.collect.settings import CollectSettings
from kinoseek.data.collect.tasks import check_physical, how_to
from kinoseek.data.readers.annotation import Annotation, Record
from kinoseek.data.readers.published import LAYOUTS, url_id

URL_LAYOUTS = ("webvid", "cc3m", "cc12m", "urls")
ID_LAYOUTS = ("internvid", "howto100m")
_HEADERLESS_COLUMNS = {"cc3m": ("caption", "url"), "cc12m": ("url", "caption")}
_URL_COLUMNS = ("contenturl", "content_url", "url", "image_url", "video_url")
_CAPTION_COLUMNS = ("caption", "text", "alt", "name", "title")
_ID_COLUMNS = ("youtubeid", "youtube_id", "videoid", "video_id", "id")
_QUERY_COLUMNS = ("task", "action", "query", "search_word", "title")
_VIDEO_ID = re.compile(r"[A-Za-z0-9_-]+")
_YOUTUBE_LINK = re.compile(r"(?:[?&]v=|youtu\.be/)([\w-]+)")
_ACTIVITYNET_ID_CHARACTERS = 13  # `v_` and YouTube's eleven
_MAX_COUNT_DIGITS = 9
# The label of a spreadsheet's last row, perhaps with its figures.
_TOTAL = re.compile(r"((grand |sub-? ?)?totals?|sum)([\s:,;|][\s\d:,;|.]*)?", re.IGNORECASE)


class _BadRowError(Exception):
    """A row lacks what its layout needs."""


class SourceTable:
    """The file that says what to collect."""

    def __init__(self, path: Path, layout: str | None) -> None:
        if layout not in (None, "tasks", *URL_LAYOUTS, *ID_LAYOUTS):
            raise UsageError(
                f"There is no layout {layout!r}. Choose from: tasks, {', '.join(URL_LAYOUTS + ID_LAYOUTS)}."
            )
        self._file = _opened(path)
        self.layout = layout or self._recognise()

    def items(self, recipe: str | None, settings: CollectSettings) -> Iterator[Listed]:
        """An item for each row. One that cannot be used comes with the cause."""
        file = self._file
        bad_rows: list[Listed] = []

        def reject(cause: str) -> None:
            bad_rows.append(_missed_row(file.place, Failed(f"bad row: {cause}")))

        file.on_bad_row = reject
        for record in self._records():
            try:
                yield self._listed(record, recipe, settings)
            except _BadRowError as error:
                reject(str(error))
            yield from bad_rows
            bad_rows.clear()
        yield from bad_rows

    def _listed(self, record: Record, recipe: str | None, settings: CollectSettings) -> Listed:
        place = self._file.place
        if _is_total(record, self._main_columns):
            return _missed_row(place, Skipped("total row"))
        if self.layout == "tasks":
            return _search(record, place, recipe, settings)
        if self.layout in ID_LAYOUTS:
            return Listed(_video(record, place, settings))
        return Listed(_file(record, place))

    @property
    def _main_columns(self) -> tuple[str, ...]:
        """The names of the one column that the layout cannot do without."""
        if self.layout == "tasks":
            return _QUERY_COLUMNS
        return _ID_COLUMNS if self.layout in ID_LAYOUTS else _URL_COLUMNS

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
        if self.layout in _HEADERLESS_COLUMNS:
            return self._cells(*_HEADERLESS_COLUMNS[self.layout])
        if self.layout == "howto100m" and isinstance(file.data, dict):
            return ({"id": video} for video in file.data)
        wanted = self._main_columns
        if self.layout == "webvid" or file.named(r".*\.(jsonl?|ndjson|parquet)") or self._has_header(wanted):
            return file.records(_any_of(wanted))
        if self.layout == "tasks" and file.starts_like(r"\d+\t"):  # HowTo100M's task_ids.csv
            return self._cells("task_id", "task")
        return ({wanted[0]: line} for line in file.lines())

    def _cells(self, *names: str) -> Iterator[Record]:
        for line in self._file.lines():
            cells = line.strip().split("\t")
            if len(cells) == len(names):
                yield dict(zip(names, cells, strict=True))
            else:
                self._file.reject_row(f"expected {' and '.join(names)}, with one tab between them")


def read_ids(path: Path) -> set[str]:
    """The ids in a list, a table with a column of ids, or the files of ActivityNet, YouCook2 and CrossTask."""
    file = _opened(path)
    if isinstance(file.data, dict):
        names = [*file.data.get("database", file.data)]
    elif isinstance(file.data, list) and all(isinstance(name, str) for name in file.data):
        names = file.data
    elif file.has_header(_any_of(_ID_COLUMNS)):
        records = file.records(_any_of(_ID_COLUMNS))
        names = [_text(record, _ID_COLUMNS) for record in records if not _is_total(record, _ID_COLUMNS)]
    else:
        names = [_id_on(line, file) for line in file.lines()]
    ids = {name for name in names if name and not _TOTAL.fullmatch(name)}
    if not ids:
        raise DatasetError(f"{path} lists no ids.")
    return ids | {name.removeprefix("v_") for name in ids if len(name) == _ACTIVITYNET_ID_CHARACTERS}


def _id_on(line: str, file: Annotation) -> str:
    linked = _YOUTUBE_LINK.search(line)
    name = linked[1] if linked else line.strip()
    if not _VIDEO_ID.fullmatch(name) and not _TOTAL.fullmatch(name):
        raise file.error(f"expected a video's id, or a header with `video_id`, but found {line[:100]!r}.")
    return name


def _is_total(record: Record, main_columns: Iterable[str]) -> bool:
    """Whether a row sums up the others. Its label is in the main column, or that holds a count or nothing."""
    main = _text(record, main_columns)
    if _TOTAL.fullmatch(main):
        return True
    is_count = main.isdigit() and len(main) <= _MAX_COUNT_DIGITS
    return (not main or is_count) and any(_TOTAL.fullmatch(_text(record, [name])) for name in record)


def _missed_row(place: str, miss: Missed) -> Listed:
    return Listed(Item("row", place, "", place), miss)


def _file(record: Record, place: str) -> Item:
    url = _text(record, _URL_COLUMNS)
    if not url:
        raise _BadRowError("it has no URL")
    caption = _text(record, _CAPTION_COLUMNS)
    return Item("file", _text(record, _ID_COLUMNS) or url_id(url), url, place, {"caption": caption} if caption else {})


def _video(record: Record, place: str, settings: CollectSettings) -> Item:
    video = _text(record, _ID_COLUMNS)
    if not _VIDEO_ID.fullmatch(video):
        raise _BadRowError(f"{video[:100]!r} is not a video's id")
    facts = _task_facts(record, ["task_id"])
    rank = _text(record, ["rank"])
    if rank:
        whole = re.fullmatch(r"([0-9]{1,18})([.,]0*)?", rank)
        if not whole:
            raise _BadRowError(f"the rank {rank[:100]!r} is not a whole number")
        facts["playlist_index"] = int(whole[1])
    return Item("video", video, settings.video_url.replace("{id}", video), place, facts)


def _search(record: Record, place: str, recipe: str | None, settings: CollectSettings) -> Listed:
    task = _text(record, _QUERY_COLUMNS)
    if not task:
        raise _BadRowError("it has no task")
    query = how_to(task) if recipe == "howto100m" else task
    written = quote(query, safe="", errors="replace") if "://" in settings.search_url else query
    url = settings.search_url.replace("{top}", str(settings.top)).replace("{query}", written)
    facts = {"query": query, "task_id": task, **_task_facts(record, ["task_id", "search_word_id", "id"])}
    search = Item("search", f"{query} (top {settings.top})", url, place, facts)
    try:
        if recipe == "howto100m" and settings.physical_only:
            check_physical(task, _text(record, ["category_1", "category"]))
    except Missed as missed:
        return Listed(search, missed)
    return Listed(search)


def _task_facts(record: Record, id_columns: Iterable[str]) -> dict[str, object]:
    cells = [_text(record, [name]) for name in ("category", "category_1", "category_2")]
    categories = [cell for cell in cells if cell]
    facts = {"task_id": _text(record, id_columns), "categories": categories}
    return {name: value for name, value in facts.items() if value}


def _text(record: Record, names: Iterable[str]) -> str:
    """The cell of the first column that the record has, on one line."""
    value = next((record[name] for name in names if name in record), None)
    is_missing = value is None or (isinstance(value, float) and math.isnan(value))
    return "" if is_missing else " ".join(str(value).split())


def _any_of(names: Iterable[str]) -> Callable[[set[str]], bool]:
    return lambda header: not header.isdisjoint(names)


def _is_list(file: Annotation) -> bool:
    """Whether it is a plain list, where a line such as `action` is an entry and not a header."""
    return file.path.suffix.lower() in (".txt", "")


def _opened(path: Path) -> Annotation:
    path = path.expanduser().absolute()
    if not path.is_file():
        raise DatasetError(f"{path} is not a file.")
    if not path.stat().st_size:
        raise DatasetError(f"{path} is empty.")
    return Annotation(path)
