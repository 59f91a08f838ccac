"""A collection's folder. A file appears in `media` only when it is whole, and after what lies beside it."""

import contextlib
import json
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from kinoseek.core.errors import DatasetError
from kinoseek.core.locks import exclusive

FORMAT = 1
_MARK, _LOCK = "collection.json", ".lock"


@dataclass(frozen=True)
class Fetched:
    """Files in a scratch folder."""

    media: Path
    suffix: str
    facts: Mapping[str, Any]
    beside: Mapping[str, Path] = field(default_factory=dict)  # by ending, such as .en.vtt


class Folder:
    def __init__(self, root: Path) -> None:
        self.root, self.media, self.ledger = root, root / "media", root / "collection.sqlite"
        self._scratch = root / ".partial"  # hidden folders are passed over by `curate` and `index`

    @contextlib.contextmanager
    def opened(self) -> Iterator[None]:
        self._check_ours()
        self.root.mkdir(parents=True, exist_ok=True)
        with exclusive(self.root / _LOCK, DatasetError(f"Another process is collecting into {self.root}.")):
            shutil.rmtree(self._scratch, ignore_errors=True)
            self._scratch.mkdir()
            try:
                self.write_rows(_MARK, [{"kinoseek_format": FORMAT}])
                yield
            finally:
                shutil.rmtree(self._scratch, ignore_errors=True)

    def scratch(self) -> "tempfile.TemporaryDirectory[str]":
        return tempfile.TemporaryDirectory(dir=self._scratch)

    def keep(self, stem: str, fetched: Fetched) -> Path:
        (target := self.media / f"{stem}{fetched.suffix}").parent.mkdir(parents=True, exist_ok=True)
        facts = fetched.media.with_name("facts.json")
        facts.write_text(json.dumps({**fetched.facts, "ext": fetched.suffix[1:]}, default=str), "ascii")
        for ending, path in {**fetched.beside, ".info.json": facts, fetched.suffix: fetched.media}.items():
            _move_whole(path, self.media / f"{stem}{ending}")
        return target

    def kept(self, stem: str) -> Path | None:
        """A file that was finished just before a kill, and so is not in the ledger."""
        with contextlib.suppress(FileNotFoundError, ValueError, KeyError):
            ending = json.loads((self.media / f"{stem}.info.json").read_bytes())["ext"]
            if (path := self.media / f"{stem}.{ending}").is_file():
                return path
        return None

    def write_rows(self, name: str, rows: Iterable[Mapping[str, Any]]) -> None:
        with open(draft := self._scratch / name, "w", encoding="ascii") as file:
            file.writelines(json.dumps(row) + "\n" for row in rows)
        _move_whole(draft, self.root / name)

    def _check_ours(self) -> None:
        if self.root.is_file():
            raise DatasetError(f"{self.root} is a file. Choose another --out.")
        if (mark := self.root / _MARK).exists():
            try:
                newer = json.loads(mark.read_bytes())["kinoseek_format"] > FORMAT
            except (ValueError, LookupError, TypeError) as error:
                raise DatasetError(f"{mark} was not written by `collect`. Choose another --out.") from error
            if newer:
                raise DatasetError(f"{self.root} was written by a newer kinoseek. Upgrade to add to it.")
        elif foreign := sorted(path.name for path in self.root.glob("*") if not path.name.startswith(".")):
            raise DatasetError(f"{self.root} holds {foreign[0]}, and is not a collection. Choose another --out.")


def _move_whole(draft: Path, target: Path) -> None:
    with open(draft, "r+b") as file:  # or a power cut could leave the name without the content
        os.fsync(file.fileno())
    draft.replace(target)
