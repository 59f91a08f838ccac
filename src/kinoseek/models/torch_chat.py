"""Any vision-language model that transformers loads, run in torch."""

import threading
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from PIL import Image

from kinoseek.core.errors import ModelError, UsageError
from kinoseek.core.portable import Portable, resident
from kinoseek.models.conversation import Message
from kinoseek.models.naming import ModelRef, files_of
from kinoseek.models.runtimes.devices import best_torch_setting, gpu_turn

if TYPE_CHECKING:
    from transformers import PreTrainedModel, ProcessorMixin


class TorchChatModel(Portable):
    """A `ChatModel` on this machine's best device. It writes one reply at a time."""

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
        with self._one_at_a_time:
            model, processor = self._loaded
            marks = processor.tokenizer.all_special_tokens
            prompt = processor.apply_chat_template(as_chat(conversation, marks), add_generation_prompt=True)
            pictures = [Image.fromarray(picture) for message in conversation for picture in message.pictures]
            inputs = processor(text=prompt, images=pictures or None, add_special_tokens=False, return_tensors="pt")
            length = inputs["input_ids"].shape[1]
            check_length(length + max_tokens, getattr(model.config.get_text_config(), "max_position_embeddings", None))
            with gpu_turn(model.device):
                inputs = inputs.to(model.device, model.dtype)
                [ids] = model.generate(**inputs, max_new_tokens=max_tokens, do_sample=False).tolist()
            return processor.decode(ids[length:], skip_special_tokens=True).strip()


def as_chat(conversation: Sequence[Message], marks: Sequence[str]) -> list[dict[str, object]]:
    """The conversation as chat templates take it. A model's own marks, such as <image>, stay mere text in it."""

    def part_of(text: str) -> dict[str, str]:
        for mark in marks:
            text = text.replace(mark, f"{mark[0]} {mark[1:]}")
        return {"type": "text", "text": text.encode(errors="replace").decode()}

    return [
        {"role": turn.role, "content": [part_of(x) if isinstance(x, str) else {"type": "image"} for x in turn.parts]}
        for turn in conversation
    ]


def check_length(tokens: int, limit: int | None) -> None:
    if limit and tokens > limit:
        raise UsageError(f"The conversation and its reply take {tokens} tokens, and the model holds {limit}.")
