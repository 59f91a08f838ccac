"""Any vision-language model that transformers loads, run in torch."""

import threading
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image

from kinoseek.core.errors import ModelError
from kinoseek.core.portable import Portable, resident
from kinoseek.core.types import Pixels
from kinoseek.models.conversation import (
    MIN_ODDS,
    MIN_SENTENCE_TOKENS,
    TEMPERATURE,
    Answer,
    Message,
    Question,
    as_plain_text,
)
from kinoseek.models.conversation import check_length as check_length
from kinoseek.models.naming import ModelRef, files_of
from kinoseek.models.runtimes.devices import best_torch_setting, gpu_turn

if TYPE_CHECKING:
    from transformers import BatchFeature, PreTrainedModel, ProcessorMixin


class TorchChatModel(Portable):
    """A `LocalModel` on this machine's best device. It writes one reply at a time."""

    def __init__(self, ref: ModelRef) -> None:
        self.ref = ref
        self._one_at_a_time = threading.Lock()

    @cached_property
    def _loaded(self) -> "tuple[PreTrainedModel, ProcessorMixin]":
        import transformers

        device, dtype = best_torch_setting()
        folder = files_of(self.ref)
        try:
            model = transformers.AutoModelForImageTextToText.from_pretrained(folder, dtype=dtype)
            processor = transformers.AutoProcessor.from_pretrained(folder)
        except Exception as error:  # each file format has its own error types
            cause = str(error).strip().partition("\n")[0]
            raise ModelError(f"{self.ref.name} cannot be loaded as a vision-language model: {cause}") from error
        if hasattr(processor.image_processor, "do_image_splitting"):
            processor.image_processor.do_image_splitting = False  # or each picture would cost as much as 13
        with gpu_turn(device):
            return model.to(device), processor

    @resident
    def reply(self, conversation: Sequence[Message], max_tokens: int) -> str:
        [answer] = self._generate(conversation, "", 1, max_tokens)
        return answer.text

    @resident
    def answers(self, picture: Pixels, questions: Sequence[Question], draws: int, max_tokens: int) -> list[Answer]:
        return [
            answer
            for question in questions
            for answer in self._generate(
                [Message("user", [picture, question.prompt])], question.start, draws, max_tokens
            )
        ]

    def _generate(self, conversation: Sequence[Message], start: str, draws: int, max_tokens: int) -> list[Answer]:
        import torch

        with self._one_at_a_time:
            model, processor = self._loaded
            inputs = _inputs(processor, conversation, start)
            length = inputs["input_ids"].shape[1]
            check_length(length + max_tokens, getattr(model.config.get_text_config(), "max_position_embeddings", None))
            ends = {*np.ravel(model.generation_config.eos_token_id).tolist(), processor.tokenizer.eos_token_id}
            if start:
                ends.add(processor.tokenizer.convert_tokens_to_ids("."))
            ends.discard(None)
            options: dict[str, object] = {"do_sample": False}
            if (
                draws > 1 and str(model.device) != "cpu"
            ):  # each draw reads the picture anew, which only a GPU can afford
                options = {"do_sample": True, "temperature": TEMPERATURE, "min_p": MIN_ODDS}
                options["num_return_sequences"] = draws
            if start:
                options["min_new_tokens"] = min(MIN_SENTENCE_TOKENS, max_tokens)
            with gpu_turn(model.device), torch.random.fork_rng(devices=[]):
                torch.manual_seed(0)
                inputs = inputs.to(model.device, model.dtype)
                rows = model.generate(**inputs, max_new_tokens=max_tokens, eos_token_id=sorted(ends), **options)
                replies = rows[:, length:].tolist()
            texts = processor.batch_decode(replies, skip_special_tokens=True)
        return [
            Answer((start + text).strip(), is_finished=not ends.isdisjoint(ids))
            for text, ids in zip(texts, replies, strict=True)
        ]


def _inputs(processor: "ProcessorMixin", conversation: Sequence[Message], start: str) -> "BatchFeature":
    def as_json(part: str | Pixels) -> dict[str, str]:
        if isinstance(part, str):
            return {"type": "text", "text": as_plain_text(part, processor.tokenizer.all_special_tokens)}
        return {"type": "image"}

    chat = [{"role": message.role, "content": list(map(as_json, message.parts))} for message in conversation]
    prompt = processor.apply_chat_template(chat, add_generation_prompt=True)
    if start:
        prompt += start if prompt[-1].isspace() else f" {start}"
    pictures = [Image.fromarray(picture) for message in conversation for picture in message.pictures]
    return processor(text=prompt, images=pictures or None, add_special_tokens=False, return_tensors="pt")
