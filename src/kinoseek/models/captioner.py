"""Local models that write captions: SmolVLM for a frame, and a T5 to merge several."""

import threading
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kinoseek.core.errors import ModelError
from kinoseek.core.portable import Portable, resident
from kinoseek.core.types import Framing
from kinoseek.models.encoder import Encoder, best_torch_setting
from kinoseek.models.naming import ModelRef, files_of

DEFAULT_CAPTION_MODEL, DEFAULT_MERGE_MODEL = "HuggingFaceTB/SmolVLM-256M-Instruct", "google/flan-t5-base"
FRAME_PROMPT = "Describe this image in one short sentence."
MERGE_PROMPT = "These sentences describe frames of one video: {} Summarize the video in one short sentence."
_ANSWER_START = " This is a photo of"  # begun for the model, which then skips its stock openings
_MOST_TOKENS = 32


class FrameCaptioner(Portable):
    """Acts as a tower whose vectors are token ids. The picture runs on the tuned runtime, the words in torch."""

    batch_size: int = 8
    streams: int = 1
    precision: str = ""

    def __init__(self, ref: ModelRef) -> None:
        self.ref = ref

    @cached_property
    def _eyes(self) -> Encoder:
        return Encoder(self.ref, "captioner")

    @property
    @resident
    def framing(self) -> Framing:
        return self._eyes.spec.framing

    def tower(self, side: str, *, bulk: bool) -> "FrameCaptioner":
        import torch
        import transformers

        (device, dtype), folder = best_torch_setting(), files_of(self.ref)
        self._tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
        self._model = transformers.AutoModelForImageTextToText.from_pretrained(folder, dtype=dtype).to(device)
        self._model.model.vision_model = None
        mark = "<fake_token_around_image>"
        texts = (
            f"<|im_start|>User:{mark}<global-img>",
            f"{mark}{FRAME_PROMPT}<end_of_utterance>\nAssistant:{_ANSWER_START}",
        )
        ids = [
            self._tokenizer(text, add_special_tokens=False, return_tensors="pt").input_ids.to(device) for text in texts
        ]
        with torch.inference_mode():
            self._around = [self._model.get_input_embeddings()(part) for part in ids]
        self._ends = self._tokenizer.convert_tokens_to_ids([".", '."', "<end_of_utterance>"])
        return self

    def __call__(self, batch: NDArray[Any]) -> NDArray[Any]:
        import torch

        before, after = (part.expand(len(batch), -1, -1) for part in self._around)
        seen = torch.from_numpy(self._eyes.run("video", batch)).to(before).view(len(batch), -1, before.shape[2])
        prompt = torch.cat([before, seen, after], 1)
        ids = self._model.generate(
            inputs_embeds=prompt,
            attention_mask=prompt.new_ones(prompt.shape[:2], dtype=torch.long),
            max_new_tokens=_MOST_TOKENS,
            eos_token_id=self._ends,
            do_sample=False,
        )
        return np.asarray(ids.cpu())

    @resident
    def text(self, ids: NDArray[Any]) -> str:
        return self._tokenizer.decode(ids, skip_special_tokens=True)


class CaptionMerger(Portable):
    def __init__(self, ref: ModelRef) -> None:
        self.ref, self._one_at_a_time = ref, threading.Lock()

    @cached_property
    def _t5(self) -> tuple[Any, Any]:
        import transformers

        (device, dtype), folder = best_torch_setting(), files_of(self.ref)
        try:
            model = transformers.AutoModelForSeq2SeqLM.from_pretrained(folder, dtype=dtype).to(device)
            return model, transformers.AutoTokenizer.from_pretrained(folder)
        except Exception as error:  # each file format has its own error types
            raise ModelError(f"{self.ref.name} cannot be loaded as a text-to-text model: {error}") from error

    @resident
    def __call__(self, prompt: str) -> str:
        with self._one_at_a_time:
            model, tokenizer = self._t5
            ids = model.generate(**tokenizer(prompt, return_tensors="pt").to(model.device), max_new_tokens=_MOST_TOKENS)
            return tokenizer.decode(ids[0], skip_special_tokens=True)
