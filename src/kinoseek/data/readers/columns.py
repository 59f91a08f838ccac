"""Which column of a user's table holds each field."""

import difflib
from collections.abc import Iterable, Mapping

from kinoseek.core.errors import UsageError
from kinoseek.data.readers.annotation import Annotation, Record, column_name
from kinoseek.data.readers.table import ANSWER, QUERY_ID, QUESTION

_FILE_NAMES = ("path", "file", "filename", "file_name", "filepath", "file_path", "video_path", "image_path")
_USUAL_NAMES = {  # of each field's column, in order of preference
    "path": (*_FILE_NAMES, "video", "image"),
    "caption": ("caption", "captions", "text", "sentence", "description"),
    "label": ("label", "class"),
    "start": ("start", "start_time", "start_s", "start_(s)"),
    "end": ("end", "end_time", "end_s", "end_(s)"),
    "source": ("source",),
    "split": ("split",),
    QUERY_ID: (QUERY_ID,),
    QUESTION: (QUESTION,),
    ANSWER: (ANSWER,),
}
_MAX_LISTED = 30


class Columns:
    """Finds each field's column: the one that the user named for it, else one with a usual name.

    A field that is given an empty name is read from no column.
    """

    def __init__(self, named: Mapping[str, str] | None = None) -> None:
        self._named = {column_name(field): column_name(name) for field, name in (named or {}).items()}
        for field in self._named:
            if field not in _USUAL_NAMES:
                fields = ", ".join(_USUAL_NAMES)
                raise UsageError(f"--column takes FIELD=NAME, and {field!r} is not a field. Choose from: {fields}.")
        self._seen: dict[str, None] = {}  # the columns of every record that was read, in order
        self._by_header: dict[tuple[str, ...], dict[str, str]] = {}

    def _choose(self, names: Iterable[str]) -> dict[str, str]:
        """The column of each field that has one among these."""
        present = set(names) - {""}
        unclaimed = present - set(self._named.values())
        chosen = {}
        for field, usual in _USUAL_NAMES.items():
            named = self._named.get(field)
            if named in present:
                chosen[field] = named
            elif named != "" and unclaimed.intersection(usual):
                chosen[field] = next(name for name in usual if name in unclaimed)
        return chosen

    def of(self, record: Record) -> dict[str, str]:
        """The column of each field that a record has."""
        header = tuple(record)
        if header not in self._by_header:
            self._by_header[header] = self._choose(header)
            self._seen |= dict.fromkeys(header)
        return self._by_header[header]

    def has_path(self, names: set[str]) -> bool:
        return "path" in self._choose(names)

    def has_path_and_text(self, names: set[str]) -> bool:
        fields = self._choose(names).keys()
        return "path" in fields and _has_text(set(fields))

    def is_named(self, field: str) -> bool:
        return field in self._named

    def has_named(self, names: set[str]) -> bool:
        """Whether a header has a column that the user named."""
        return any(name in names for name in self._named.values() if name)

    def check_all_found(self) -> None:
        """Refuse a name that no table had. It is probably mistyped, and another column was read in its place."""
        for field, name in self._named.items():
            if name and not self._seen:
                raise UsageError(f"--column {field}={name} is for a table of your own, and none was given.")
            if name and name not in self._seen:
                raise UsageError(_not_found(field, name, list(self._seen)))

    def advice(self, file: Annotation, needs_text: bool) -> str | None:
        """What to change so that a file can be read as a table. None if it does not look like one."""
        names = (
            file.header(lambda names: len(names) > 1 and bool(self._choose(names)))
            or file.header(self.has_path)
            or file.header(lambda names: len(names - {""}) > 1)
        )
        if not names:
            return None
        chosen = self._choose(names)
        missing = [] if "path" in chosen else ["path"]
        if needs_text and not _has_text(set(chosen)):
            missing.append("caption")
        for field in missing:
            if self._named.get(field):
                return _not_found(field, self._named[field], names)
        options = " ".join(f"--column {field}=NAME" for field in missing)
        return (
            f"it has no column named {' or '.join(missing)}, only: {_listed(names)}. "
            f"Say which to read with {options}, or change its header."
        )


def _has_text(fields: set[str]) -> bool:
    return "caption" in fields or "label" in fields or {QUESTION, ANSWER} <= fields


def _not_found(field: str, name: str, names: list[str]) -> str:
    close = difflib.get_close_matches(name, names, n=1)
    hint = f" Did you mean --column {field}={close[0]}?" if close else ""
    return f"--column {field}={name} names no column. There are: {_listed(names)}.{hint}"


def _listed(names: list[str]) -> str:
    shown = [name[:40] for name in names if name]
    return ", ".join(shown[:_MAX_LISTED]) + (" and more" if len(shown) > _MAX_LISTED else "")
