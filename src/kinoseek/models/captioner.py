"""Local models that write captions: SmolVLM for a frame, and a T5 to merge several."""

import threading
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from kinoseek.core.errors import ModelError, UsageError
from kinoseek.core.portable import Portable, resident
from kinoseek.core.types import Floats, Framing
from kinoseek.models.conversation import ChatModel
from kinoseek.models.encoder import Encoder
from kinoseek.models.endpoint import Endpoint
from kinoseek.models.naming import ModelRef, files_of, resolve
from kinoseek.models.runtimes.devices import best_torch_setting, gpu_turn
from kinoseek.models.runtimes.tower import TowerInput
from kinoseek.models.torch_chat import TorchChatModel

if TYPE_CHECKING:
    from torch import Tensor
    from transformers import PreTrainedModel, PreTrainedTokenizerBase

DEFAULT_CAPTION_MODEL = "HuggingFaceTB/SmolVLM-256M-Instruct"
DEFAULT_MERGE_MODEL = "google/flan-t5-base"
FRAME_PROMPT = "Describe this image in one short sentence."
MERGE_PROMPT = "These sentences describe frames of one video: {} Summarize the video in one short sentence."
_ANSWER_START = " This is a photo of"  # begun for the model, which then skips its stock openings
_IMAGE_MARK = "<fake_token_around_image>"
_BEFORE_IMAGE = f"<|im_start|>User:{_IMAGE_MARK}<global-img>"
_AFTER_IMAGE = f"{_IMAGE_MARK}{FRAME_PROMPT}<end_of_utterance>\nAssistant:{_ANSWER_START}"
_END_TOKENS = [".", '."', "<end_of_utterance>"]
_MAX_TOKENS = 32


def chat_model(name: str | None = None, endpoint: str | None = None) -> ChatModel:
    """The model of this name at an OpenAI-compatible endpoint, or else on this machine, where it loads on first use."""
    if not endpoint:
        return TorchChatModel(resolve(name or DEFAULT_CAPTION_MODEL))
    if not name:
        raise UsageError("Name the model that the endpoint should use.")
    return Endpoint(endpoint, name)


class FrameCaptioner(Portable):
    """Describes frames. It acts as a tower whose vectors are token ids, which `text` turns into words.

    The picture runs on the tuned runtime, and the language model in torch.
    """

    batch_size: int = 8
    streams: int = 1
    precision: str = ""

    def __init__(self, ref: ModelRef) -> None:
        self.ref = ref

    @cached_property
    def _image_encoder(self) -> Encoder:
        return Encoder(self.ref, "captioner")

    @property
    @resident
    def framing(self) -> Framing:
        return self._image_encoder.spec.framing

    def tower(self, side: str, *, bulk: bool) -> "FrameCaptioner":
        """Load the language model."""
        import transformers

        self._device, dtype = best_torch_setting()
        folder = files_of(self.ref)
        self._tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
        model = transformers.AutoModelForImageTextToText.from_pretrained(folder, dtype=dtype)
        model.model.vision_model = None  # the image encoder does its work
        with gpu_turn(self._device):
            self._model = model.to(self._device)
            self._before_image = self._embedded(_BEFORE_IMAGE)
            self._after_image = self._embedded(_AFTER_IMAGE)
        return self

    def _embedded(self, text: str) -> "Tensor":
        ids = self._tokenizer(text, add_special_tokens=False, return_tensors="pt").input_ids
        return self._model.get_input_embeddings()(ids.to(self._device)).detach()

    def __call__(self, batch: TowerInput) -> Floats:
        import torch

        image_vectors = torch.from_numpy(self._image_encoder.run("video", batch))
        with gpu_turn(self._device):
            before = self._before_image.expand(len(batch), -1, -1)
            after = self._after_image.expand(len(batch), -1, -1)
            image_tokens = image_vectors.to(before).view(len(batch), -1, before.shape[2])
            prompt = torch.cat([before, image_tokens, after], 1)
            ids = self._model.generate(
                inputs_embeds=prompt,
                attention_mask=prompt.new_ones(prompt.shape[:2], dtype=torch.long),
                max_new_tokens=_MAX_TOKENS,
                eos_token_id=self._tokenizer.convert_tokens_to_ids(_END_TOKENS),
                do_sample=False,
            )
            return np.asarray(ids.cpu())

    @resident
    def text(self, ids: Floats) -> str:
        return self._tokenizer.decode(ids, skip_special_tokens=True)


class CaptionMerger(Portable):
    """A text-to-text model that answers one prompt at a time."""

    def __init__(self, ref: ModelRef) -> None:
        self.ref = ref
        self._one_at_a_time = threading.Lock()

    @cached_property
    def _loaded(self) -> "tuple[PreTrainedModel, PreTrainedTokenizerBase]":
        import transformers

        device, dtype = best_torch_setting()
        folder = files_of(self.ref)
        try:
            model = transformers.AutoModelForSeq2SeqLM.from_pretrained(folder, dtype=dtype)
            tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
        except Exception as error:  # each file format has its own error types
            raise ModelError(f"{self.ref.name} cannot be loaded as a text-to-text model: {error}") from error
        with gpu_turn(device):
            return model.to(device), tokenizer

    @resident
    def __call__(self, prompt: str) -> str:
        with self._one_at_a_time:
            model, tokenizer = self._loaded
            with gpu_turn(model.device):
                inputs = tokenizer(prompt, return_tensors="pt").to(model.device)
                [ids] = model.generate(**inputs, max_new_tokens=_MAX_TOKENS).tolist()
            return tokenizer.decode(ids, skip_special_tokens=True)
