"""Whisper's network on the processor."""

import contextlib
import json
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from kinoseek.core.arrays import load_array
from kinoseek.core.cores import usable_cores
from kinoseek.core.types import Floats
from kinoseek.models.naming import ModelRef
from kinoseek.models.runtimes.cpu import Precision
from kinoseek.models.speech.runtime import converted_once, infer, load_compiled, shared_tensor
from kinoseek.models.speech.whisper.checkpoint import POSITIONS, Checkpoint

if TYPE_CHECKING:
    import openvino as ov

# Generated kernels speed up the encoder's attention, but slow down that of a single token.
FUSED = {"encoder": True, "decoder": False}
_HIDDEN = -10_000  # added to the attention to a position
_MAX_STREAMS = 8
_MAX_BATCH = 12
_MAX_MEMORY_BYTES = 2_000_000_000  # for the encoded windows of all streams


class CpuNetwork:
    """Cores work on separate batches, as one step of the decoder is too short to share out."""

    def __init__(self, ref: ModelRef, checkpoint: Checkpoint) -> None:
        folder = converted_once(ref, _convert)
        chosen = json.loads((folder / "precisions.json").read_bytes())
        encoder_precision = Precision(**chosen["encoder"])
        decoder_precision = Precision(**chosen["decoder"])
        self.token_vectors = load_array(folder / "tokens.npy", mapped=True)
        self.position_vectors = load_array(folder / "positions.npy")
        # Each step reads all of a window's memory, so its size sets the decoder's speed.
        self.memory_type = np.dtype({"bf16": np.uint16, "f16": np.float16, "f32": np.float32}[decoder_precision.rest])
        window_bytes = 2 * checkpoint.decoder_layers * POSITIONS * checkpoint.width * self.memory_type.itemsize
        max_windows = max(1, _MAX_MEMORY_BYTES // window_bytes)
        self.streams = max(1, min(usable_cores(), _MAX_STREAMS, max_windows // 4))
        self.batch_size = min(_MAX_BATCH, max_windows // self.streams)

        def load(name: str, precision: Precision) -> "ov.CompiledModel":
            return load_compiled(folder / f"{name}.blob", precision, streams=self.streams, fuse=FUSED[name])

        with ThreadPoolExecutor(1) as loading:
            decoder = loading.submit(load, "decoder", decoder_precision)
            self.encoder = load("encoder", encoder_precision)
            self.decoder = decoder.result()
        self._local = threading.local()

    @contextlib.contextmanager
    def batch(self) -> Iterator["_CpuBatch"]:
        if not hasattr(self._local, "batch"):
            self._local.batch = _CpuBatch(self)
        self._local.batch.clear()
        yield self._local.batch


class _CpuBatch:
    """The requests and buffers of one thread."""

    def __init__(self, network: CpuNetwork) -> None:
        self._network = network
        self._encoding = network.encoder.create_infer_request()
        self._decoding = network.decoder.create_infer_request()
        shapes = [[network.batch_size, *list(output.shape)[1:]] for output in network.encoder.outputs]
        self._memory = [np.empty(shape, network.memory_type) for shape in shapes]
        self.clear()

    def clear(self) -> None:
        self._decoding.reset_state()
        self._former_rows: list[int] = []
        self._position = 0
        self._has_new_rows = True

    def add(self, mel: Floats) -> None:
        row = len(self._former_rows)
        for number, array in enumerate(self._memory):
            self._encoding.set_output_tensor(number, shared_tensor(array[row : row + 1]))
        infer(self._encoding, mel[None])
        self._former_rows.append(row)

    def first_logits(self, token: int, visible: NDArray[np.bool_]) -> Floats:
        logits, _ = self._decode([token] * len(visible), np.where(visible, 0, _HIDDEN).astype(np.float32))
        self._decoding.reset_state()
        return logits

    def step(self, tokens: list[int]) -> tuple[Floats, Floats]:
        outputs = self._decode(tokens, np.zeros((len(tokens), POSITIONS), np.float32))
        self._position += 1
        return outputs

    def _decode(self, tokens: list[int], bias: Floats) -> tuple[Floats, Floats]:
        embedded = self._network.token_vectors[tokens] + self._network.position_vectors[self._position]
        former_rows = np.array(self._former_rows, np.int32)
        memory = [array[: len(tokens)] for array in self._memory] if self._has_new_rows else []
        logits, attention = infer(self._decoding, embedded[:, None], former_rows, bias, *memory)
        self._former_rows = list(range(len(tokens)))
        self._has_new_rows = False
        return np.asarray(logits, np.float32), np.asarray(attention, np.float32)

    def keep(self, rows: list[int]) -> None:
        for row, former_row in enumerate(rows):
            if row != former_row:
                for array in self._memory:
                    array[row] = array[former_row]
        self._former_rows = list(rows)
        self._has_new_rows = True


def _convert(source: Path, out: Path) -> None:
    from kinoseek.models.speech.whisper.graphs import convert

    convert(source, out)
