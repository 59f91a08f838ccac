"""Read the fields of a record that a user gives, which may be an object or a mapping."""

import os
from collections.abc import Mapping


def field_of(record: object, name: str) -> object:
    return record.get(name) if isinstance(record, Mapping) else getattr(record, name, None)


def file_name_of(value: object) -> str | None:
    """The value as a path, if a file could be named so."""
    if not isinstance(value, str | bytes | os.PathLike):
        return None
    try:
        name = os.fsencode(value)
    except UnicodeError:
        return None
    return os.fsdecode(name) if name and b"\0" not in name else None
