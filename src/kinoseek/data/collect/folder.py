"""A collection's folder. A file appears in `media` only when it is whole, and after what lies beside it."""

import contextlib
import json
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from kinoseek.core import atomic
from kinoseek.core.errors import DatasetError
from kinoseek.core.locks import exclusive

FORMAT = 1
_MARK = "collection.json"
_LOCK = ".lock"


@dataclass(frozen=True)
class Fetched:
    """A download and what goes with it, still in a scratch folder."""

    media: Path
    suffix: str
    facts: Mapping[str, object]
    beside: Mapping[str, Path] = field(default_factory=dict)  # by ending, such as .en.vtt


class CollectionFolder:
    """The files of a collection, which one process at a time may write."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.media = root / "media"
        self.ledger = root / "collection.sqlite"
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
        """Move a download into `media`, and return its path."""
        target = self.media / f"{stem}{fetched.suffix}"
        target.parent.mkdir(parents=True, exist_ok=True)
        facts = fetched.media.with_name("facts.json")
        facts.write_text(json.dumps({**fetched.facts, "ext": fetched.suffix[1:]}, default=str), "ascii")
        for ending, path in {**fetched.beside, ".info.json": facts}.items():
            atomic.commit(path, self.media / f"{stem}{ending}")
        atomic.commit(fetched.media, target)
        return target

    def kept(self, stem: str) -> Path | None:
        """A file that was finished just before a kill, and so is not in the ledger."""
        with contextlib.suppress(FileNotFoundError, ValueError, KeyError):
            ending = json.loads((self.media / f"{stem}.info.json").read_bytes())["ext"]
            path = self.media / f"{stem}.{ending}"
            if path.is_file():
                return path
        return None

    def write_rows(self, name: str, rows: Iterable[Mapping[str, object]]) -> None:
        draft = self._scratch / name
        with open(draft, "w", encoding="ascii") as file:
            file.writelines(json.dumps(row) + "\n" for row in rows)
        atomic.commit(draft, self.root / name)

    def _check_ours(self) -> None:
        if self.root.is_file():
            raise DatasetError(f"{self.root} is a file. Choose another --out.")
        mark = self.root / _MARK
        if mark.exists():
            try:
                newer = json.loads(mark.read_bytes())["kinoseek_format"] > FORMAT
            except (ValueError, LookupError, TypeError) as error:
                raise DatasetError(f"{mark} was not written by `collect`. Choose another --out.") from error
            if newer:
                raise DatasetError(f"{self.root} was written by a newer kinoseek. Upgrade to add to it.")
            return
        foreign = sorted(path.name for path in self.root.glob("*") if not path.name.startswith("."))
        if foreign:
            raise DatasetError(f"{self.root} holds {foreign[0]}, and is not a collection. Choose another --out.")
