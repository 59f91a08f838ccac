"""Choose a model that writes about pictures, and one that merges their captions."""

import threading
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from kinoseek.core.errors import ModelError, UsageError
from kinoseek.core.portable import Portable, resident
from kinoseek.models.conversation import ChatModel, LocalModel, Message
from kinoseek.models.endpoint import Endpoint
from kinoseek.models.naming import ModelRef, files_of, resolve
from kinoseek.models.runtimes.devices import best_gpu, best_torch_setting, gpu_turn
from kinoseek.models.smolvlm.checkpoint import is_smolvlm
from kinoseek.models.smolvlm.model import SmolVlm
from kinoseek.models.torch_chat import TorchChatModel

if TYPE_CHECKING:
    from transformers import PreTrainedModel, PreTrainedTokenizerBase

DEFAULT_CAPTIONER = "HuggingFaceTB/SmolVLM-500M-Instruct"
DEFAULT_CHAT_MODEL = "HuggingFaceTB/SmolVLM-256M-Instruct"


def chat_model(name: str | None = None, endpoint: str | None = None) -> ChatModel:
    """The model of this name at an OpenAI-compatible endpoint, or else on this machine, where it loads on first use."""
    if not endpoint:
        return local_model(name or DEFAULT_CHAT_MODEL, bulk=False)
    if not name:
        raise UsageError("Name the model that the endpoint should use.")
    return Endpoint(endpoint, name)


def local_model(name: str, *, bulk: bool) -> LocalModel:
    """A vision-language model on its fastest runtime. In `bulk`, cores work on separate replies."""
    ref = resolve(name)
    if is_smolvlm(files_of(ref)) and not best_gpu():
        return SmolVlm(ref, bulk=bulk)
    return TorchChatModel(ref)


class CaptionMerger(Portable):
    """A text-to-text model, such as Flan-T5, as a `ChatModel`. It reads only the text of the last message."""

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
    def reply(self, conversation: Sequence[Message], max_tokens: int) -> str:
        with self._one_at_a_time:
            model, tokenizer = self._loaded
            with gpu_turn(model.device):
                inputs = tokenizer(conversation[-1].text, return_tensors="pt").to(model.device)
                [ids] = model.generate(**inputs, max_new_tokens=max_tokens).tolist()
            return tokenizer.decode(ids, skip_special_tokens=True)
