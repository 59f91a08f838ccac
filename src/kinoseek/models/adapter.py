"""What `adapt` learns: a change to the text side only, so a library's stored vectors stay valid."""

from dataclasses import dataclass
from pathlib import Path

import safetensors.numpy

from kinoseek.core import atomic
from kinoseek.core.types import Floats, unit

_FILE = "model.safetensors"


@dataclass(frozen=True)
class Adapter:
    """An affine map of text vectors."""

    matrix: Floats
    offset: Floats
    bank: Floats  # the general bank and some of the user's captions, adapted

    def __call__(self, texts: Floats) -> Floats:
        return unit(texts @ self.matrix + self.offset)

    def save(self, folder: Path) -> None:
        arrays = {name: array.copy(order="C") for name, array in vars(self).items()}
        atomic.write_bytes(folder / _FILE, safetensors.numpy.save(arrays))

    @classmethod
    def load(cls, folder: Path) -> "Adapter | None":
        """The folder's adapter; None where `adapt` left the model unchanged."""
        return cls(**safetensors.numpy.load_file(folder / _FILE)) if (folder / _FILE).exists() else None
