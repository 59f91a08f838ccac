"""Whisper's network on a GPU, through transformers."""

import contextlib
from collections.abc import Iterator

import numpy as np
import torch
import transformers
from numpy.typing import NDArray

from kinoseek.core.types import Floats
from kinoseek.models.naming import ModelRef, files_of
from kinoseek.models.runtimes.devices import best_torch_setting, gpu_turn
from kinoseek.models.speech.whisper.checkpoint import Checkpoint


class TorchNetwork:
    streams = 1
    batch_size = 8

    def __init__(self, ref: ModelRef, checkpoint: Checkpoint) -> None:
        self._checkpoint = checkpoint
        self._device, dtype = best_torch_setting()
        model = transformers.WhisperForConditionalGeneration.from_pretrained(
            files_of(ref),
            dtype=dtype,
            attn_implementation="eager",  # the fused kind does not give its weights
        )
        with gpu_turn(self._device):
            self._model = model.to(self._device).eval()

    @contextlib.contextmanager
    def batch(self) -> Iterator["_TorchBatch"]:
        with gpu_turn(self._device), torch.inference_mode():
            yield _TorchBatch(self._model, self._checkpoint)


class _TorchBatch:
    def __init__(self, model: "transformers.WhisperForConditionalGeneration", checkpoint: Checkpoint) -> None:
        self._model = model
        self._alignment_heads = checkpoint.alignment_heads
        self._encoded: list[torch.Tensor] = []
        self._cache: transformers.EncoderDecoderCache | None = None

    def add(self, mel: Floats) -> None:
        features = torch.from_numpy(mel[None]).to(self._model.device, self._model.dtype)
        self._encoded.append(self._model.get_encoder()(features).last_hidden_state)

    def first_logits(self, token: int, visible: NDArray[np.bool_]) -> Floats:
        tokens = torch.tensor([[token]], device=self._model.device)
        masks = torch.from_numpy(visible).to(self._model.device)
        outputs = [
            self._model(encoder_outputs=(encoded[:, mask],), decoder_input_ids=tokens, use_cache=False)
            for encoded, mask in zip(self._encoded, masks, strict=True)
        ]
        return _as_array(torch.cat([output.logits[:, 0] for output in outputs]))

    def step(self, tokens: list[int]) -> tuple[Floats, Floats]:
        output = self._model(
            encoder_outputs=(torch.cat(self._encoded),),
            decoder_input_ids=torch.tensor(tokens, device=self._model.device)[:, None],
            cache=self._cache,
            use_cache=True,
            output_attentions=True,
        )
        self._cache = output.cache
        heads = [output.cross_attentions[layer][:, head, 0] for layer, head in self._alignment_heads]
        return _as_array(output.logits[:, 0]), _as_array(torch.stack(heads).mean(0))

    def keep(self, rows: list[int]) -> None:
        assert self._cache is not None
        self._cache.reorder_cache(torch.tensor(rows, device=self._model.device))
        self._encoded = [self._encoded[row] for row in rows]


def _as_array(tensor: torch.Tensor) -> Floats:
    return np.array(tensor.float().cpu().numpy())
