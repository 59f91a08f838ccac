"""A library's own settings: its model, and the choices that it remembers."""

import os

from kinoseek.core.database import Database
from kinoseek.core.errors import ModelMismatchError
from kinoseek.models.naming import ModelRef, is_same_model

SCHEMA = ["CREATE TABLE settings (name TEXT PRIMARY KEY, value BLOB NOT NULL) WITHOUT ROWID"]


class LibrarySettings:
    def __init__(self, database: Database) -> None:
        self._database = database

    def get(self, name: str) -> str | None:
        value = self._database.value("SELECT value FROM settings WHERE name = ?", [name])
        return None if value is None else os.fsdecode(value)

    def set(self, **settings: str) -> None:
        changed = [(name, os.fsencode(value)) for name, value in settings.items() if self.get(name) != value]
        if changed:
            with self._database.transaction():
                self._database.execute_many("REPLACE INTO settings VALUES (?, ?)", changed)

    @property
    def model(self) -> ModelRef | None:
        """The model that made the picture vectors; None until something is indexed."""
        name = self.get("model")
        revision = self.get("revision")
        return ModelRef(name, revision) if name and revision else None

    def check_model(self, given: ModelRef) -> None:
        own = self.model
        if own is None or is_same_model(own, given):
            return
        other = "another version of it" if own.name == given.name else given.name
        raise ModelMismatchError(
            f"The library at {self._database.path.parent} was built with {own.name}, so vectors from {other} cannot "
            "be compared with it. Leave out --model, or use another --library."
        )
