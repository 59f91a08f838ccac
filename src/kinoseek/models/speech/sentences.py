"""Sentences in 50 languages as unit vectors, with a paraphrase model (Reimers and Gurevych, arXiv:2004.09813)."""

import collections
import functools
import json
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from queue import SimpleQueue
from typing import TYPE_CHECKING

import numpy as np

from kinoseek.core.arrays import load_array
from kinoseek.core.cores import usable_cores
from kinoseek.core.errors import KinoseekError, ModelError
from kinoseek.core.types import Floats, unit
from kinoseek.models.naming import ModelRef
from kinoseek.models.runtimes.cpu import Precision
from kinoseek.models.speech.runtime import Array, converted_once, infer, load_compiled
from kinoseek.models.speech.unigram import UnigramTokenizer

if TYPE_CHECKING:
    import openvino as ov

# Stored vectors and the fitted confidence hold for this very revision.
SENTENCE_MODEL = ModelRef(
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2", "e8f8c211226b894fcb81acc59f3b34ba3efd5f42"
)
_NEAREST_CAPTIONS = 5
_MAX_TOKENS = 128
_LENGTH_STEP = 8  # each new shape costs a set-up, so lengths are rounded up
_BATCH_SIZE = 16


class SentenceInputs:
    """From texts to what the graph takes. The vocabulary's vectors stay mapped, as a text needs few of them."""

    def __init__(self, folder: Path) -> None:
        self._tokenizer = UnigramTokenizer(folder)
        self._token_vectors = load_array(folder / "tokens.npy", mapped=True)
        self._position_vectors = load_array(folder / "positions.npy", mapped=True)
        self.dim: int = self._token_vectors.shape[1]

    def tokens(self, text: str) -> list[int]:
        return self._tokenizer.encode(text, _MAX_TOKENS)

    def arrays(self, rows: list[list[int]], length: int) -> list[Array]:
        """The (rows, length, width) embedded tokens, and a mask that is 0 for padding."""
        ids = np.array([row + [0] * (length - len(row)) for row in rows])
        mask = np.arange(length) < np.array([[len(row)] for row in rows])
        return [self._token_vectors[ids] + self._position_vectors[:length], mask.astype(np.float32)]


class SentenceModel:
    """Any number of threads may call it. In `bulk`, cores work on separate batches, which is faster."""

    def __init__(self, *, bulk: bool, folder: Path | None = None) -> None:
        """`folder` is that of a conversion under way."""
        self._streams = usable_cores() if bulk else 1
        try:
            folder = folder or converted_once(SENTENCE_MODEL, _convert)
            self._inputs = SentenceInputs(folder)
            precision = Precision(**json.loads((folder / "precision.json").read_bytes()))
            compiled = load_compiled(folder / "sentences.blob", precision, streams=self._streams, fuse=False)
        except KinoseekError:
            raise
        except Exception as error:  # each file format has its own error types
            raise ModelError(f"{SENTENCE_MODEL.name} cannot be loaded: {error}") from error
        self._folder = folder
        self._idle: SimpleQueue[ov.InferRequest] = SimpleQueue()
        for _ in range(self._streams):
            self._idle.put(compiled.create_infer_request())

    def embed(self, texts: Sequence[str]) -> Floats:
        rows = [self._inputs.tokens(text) for text in texts]
        by_length = collections.defaultdict(list)
        for number, row in enumerate(rows):
            by_length[len(row) + -len(row) % _LENGTH_STEP].append(number)
        vectors = np.empty((len(rows), self._inputs.dim), np.float32)

        def embed_batch(numbers: list[int], length: int) -> None:
            arrays = self._inputs.arrays([rows[number] for number in numbers], length)
            request = self._idle.get()
            try:
                vectors[numbers] = infer(request, *arrays)[0]
            finally:
                self._idle.put(request)

        with ThreadPoolExecutor(self._streams) as pool:
            batches = [
                pool.submit(embed_batch, numbers[first : first + _BATCH_SIZE], length)
                for length, numbers in by_length.items()
                for first in range(0, len(numbers), _BATCH_SIZE)
            ]
        for batch in batches:
            batch.result()
        return unit(vectors)

    def caption_likeness(self, vector: Floats) -> float:
        """How near a text is to the captions of ordinary footage."""
        similarities = np.einsum("cd,d->c", self._captions, vector)
        return float(np.sort(similarities)[-_NEAREST_CAPTIONS:].mean())

    @functools.cached_property
    def _captions(self) -> Floats:
        return load_array(self._folder / "captions.npy")


def _convert(source: Path, out: Path) -> None:
    from kinoseek.models.speech.sentence_graph import convert

    convert(source, out)
