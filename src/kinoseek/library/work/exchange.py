"""A project as a JSON file, which another library can read."""

import json
from collections.abc import Mapping
from typing import Any, NamedTuple, get_args

from kinoseek.core.database import number_of
from kinoseek.core.errors import UsageError
from kinoseek.core.textfile import decode_text
from kinoseek.core.types import Kind
from kinoseek.library.work.changes import MAX_ID
from kinoseek.library.work.references import NOWHERE, Reference
from kinoseek.library.work.texts import checked_name, checked_note

_FORMAT = "kinoseek project"
_VERSION = 1


class PortableSelect(NamedTuple):
    """A select with all that is known of its footage."""

    reference: Reference
    start: float
    end: float
    time: float
    query: str
    note: str


class PortableProject(NamedTuple):
    name: str
    note: str
    selects: list[PortableSelect]


def to_json(project: PortableProject) -> bytes:
    selects = []
    for select in project.selects:
        fields = select._asdict()
        fields = fields.pop("reference")._asdict() | fields
        del fields["asset"], fields["location"]  # they mean nothing elsewhere
        selects.append(fields)
    document = {"format": _FORMAT, "version": _VERSION, "name": project.name, "note": project.note, "selects": selects}
    return json.dumps(document, indent=1).encode() + b"\n"


def is_project_file(head: bytes) -> bool:
    return f'"format": "{_FORMAT}"'.encode() in head


def from_json(data: bytes, source: str) -> PortableProject:
    """`source` names the data in errors."""
    refusal = f"{source} is not a project as `kinoseek project save` writes one"
    try:
        document = json.loads(decode_text(data, source))
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{refusal}: it is not whole JSON.") from error
    if not isinstance(document, dict) or document.get("format") != _FORMAT:
        raise UsageError(f"{refusal}.")
    if document.get("version") != _VERSION:
        raise UsageError(f"{source} has format {document.get('version')}, not {_VERSION}. Upgrade kinoseek.")
    try:
        selects = [_select(fields) for fields in _field(document, "selects", list)]
        return PortableProject(checked_name(document.get("name"), "It"), checked_note(document.get("note")), selects)
    except (UsageError, UnicodeError) as error:
        raise UsageError(f"{refusal}. {error}") from error


def _select(fields: object) -> PortableSelect:
    path = _field(fields, "path", str)
    size = _field(fields, "size", int)
    fingerprint = _field(fields, "fingerprint", str | None)
    sample = _field(fields, "sample", str | None)
    kind = _field(fields, "kind", str)
    start, end, time, duration = (_seconds(fields, name) for name in ("start", "end", "time", "duration"))
    is_sound = path and "\0" not in path and 0 <= size <= MAX_ID and f"{fingerprint}{sample}".isascii()
    if not is_sound or kind not in get_args(Kind) or end < start:
        raise UsageError(f"Its select of {path!r} makes no sense.")
    asset = number_of(fingerprint or f"{path} {size} {sample}")
    number_of(path)  # raises if no file could have this name
    reference = Reference(asset, NOWHERE, fingerprint, sample, size, path, kind, duration)
    query = checked_note(_field(fields, "query", str))
    return PortableSelect(reference, start, end, time, query, checked_note(_field(fields, "note", str)))


def _seconds(fields: object, name: str) -> float:
    value = _field(fields, name, int | float)
    if not 0 <= value <= MAX_ID:
        raise UsageError(f"A select's {name} is {value}.")
    return float(value)


def _field(record: object, name: str, kind: Any) -> Any:
    if not isinstance(record, Mapping) or not isinstance(record.get(name), kind):
        raise UsageError(f"A field {name!r} is missing or wrong.")
    return record.get(name)
