"""A frozen language model that reads vectors among its words."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass

import torch
import torch.nn.functional as F
import transformers
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from kinoseek.core.errors import ModelError
from kinoseek.models.conversation import check_length
from kinoseek.models.naming import ModelRef, files_of

MAX_TEXT_TOKENS = 256  # of one text in training
_SLOT = "\ue000"  # of Unicode's private use area, so no template has it
_PLAIN_TEMPLATE = "{% for turn in messages %}{{ turn.role }}: {{ turn.content }}\n{% endfor %}assistant:"
_IGNORED = -100
_TEXTS_KEPT = 4096


@dataclass(frozen=True, slots=True)
class Turn:
    """One side's message. A part is a text, or (tokens, width) vectors that stand for a clip."""

    role: str
    parts: Sequence[str | Tensor]


class LanguageModel:
    """Any causal model of transformers, with its chat template if it has one."""

    def __init__(self, ref: ModelRef) -> None:
        self.ref = ref
        folder = files_of(ref)
        try:
            self.model = transformers.AutoModelForCausalLM.from_pretrained(folder).eval().requires_grad_(False)
            self._tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
        except Exception as error:  # each file format has its own error types
            cause = str(error).strip().partition("\n")[0]
            raise ModelError(f"{ref.name} cannot be loaded as a language model: {cause}") from error
        self._tokenizer.chat_template = self._tokenizer.chat_template or _PLAIN_TEMPLATE
        self._word_table = self.model.get_input_embeddings()
        self._ids = functools.lru_cache(_TEXTS_KEPT)(self._tokenized)
        self._scaffold = functools.lru_cache(_TEXTS_KEPT)(self._template_ids)

    @property
    def word_vectors(self) -> Tensor:
        return self._word_table.weight

    def measure(self, conversations: Sequence[Sequence[Turn]], answers: Sequence[str]) -> dict[str, Tensor]:
        """Each answer's mean `loss` a token, and its `accuracy`: 100 if a reply would be just that, else 0."""
        rows = []
        targets = []
        for conversation, answer in zip(conversations, answers, strict=True):
            prompt = self._prompt(conversation, MAX_TEXT_TOKENS)
            ids = self._ids(answer)[:MAX_TEXT_TOKENS]
            rows.append(torch.cat([prompt, self._embedded(ids)]))
            targets.append(torch.tensor([*[_IGNORED] * (len(prompt) - 1), *ids, self._tokenizer.eos_token_id]))
        wanted = pad_sequence(targets, batch_first=True, padding_value=_IGNORED).to(self.model.device)
        wanted = wanted[:, int((wanted != _IGNORED).any(0).int().argmax()) :]  # no logits are needed for the prompts
        check_length(max(map(len, rows)), self._max_tokens)
        # The padding comes last, where a causal model needs no mask.
        vectors = pad_sequence(rows, batch_first=True)
        logits = self.model(inputs_embeds=vectors, logits_to_keep=wanted.shape[1], use_cache=False).logits
        logits = logits[:, -wanted.shape[1] :].float()
        losses = F.cross_entropy(logits.flatten(0, 1), wanted.flatten(), reduction="none").view_as(wanted)
        counted = wanted != _IGNORED
        is_right = ((logits.argmax(-1) == wanted) | ~counted).all(1)
        return {"loss": losses.sum(1) / counted.sum(1), "accuracy": 100.0 * is_right}

    def reply(self, conversation: Sequence[Turn], max_tokens: int) -> str:
        prompt = self._prompt(conversation)[None]
        check_length(prompt.shape[1] + max_tokens, self._max_tokens)
        [ids] = self.model.generate(
            inputs_embeds=prompt,
            attention_mask=prompt.new_ones(prompt.shape[:2], dtype=torch.long),
            max_new_tokens=max_tokens,
            do_sample=False,
            eos_token_id=self._tokenizer.eos_token_id,
            pad_token_id=self._tokenizer.eos_token_id,
        )
        return self._tokenizer.decode(ids, skip_special_tokens=True).strip()

    @property
    def _max_tokens(self) -> int | None:
        return getattr(self.model.config, "max_position_embeddings", None)

    def _prompt(self, conversation: Sequence[Turn], max_text_tokens: int | None = None) -> Tensor:
        """(tokens, width), up to where the reply begins."""
        parts = [part for turn in conversation for part in turn.parts]
        first, *after_each = self._scaffold(tuple((turn.role, len(turn.parts)) for turn in conversation))
        pieces = []
        ids = list(first)
        for part, following in zip(parts, after_each, strict=True):
            if isinstance(part, str):
                ids += self._ids(part)[:max_text_tokens]
            else:
                pieces += [self._embedded(ids), part.to(self.word_vectors.dtype)]
                ids = []
            ids += following
        return torch.cat([*pieces, self._embedded(ids)])

    def _template_ids(self, shape: tuple[tuple[str, int], ...]) -> list[list[int]]:
        """The template's own tokens before, between and after the parts, for turns of these roles and lengths."""
        turns = [{"role": role, "content": _SLOT * count} for role, count in shape]
        text = self._tokenizer.apply_chat_template(turns, add_generation_prompt=True, tokenize=False)
        return [self._tokenized(piece, is_own=True) for piece in text.split(_SLOT)]

    def _tokenized(self, text: str, *, is_own: bool = False) -> list[int]:
        """Only in the template's own text does a mark such as <|im_end|> count as one."""
        text = text.encode(errors="replace").decode()
        ids = self._tokenizer.encode(text, add_special_tokens=False, split_special_tokens=not is_own)
        unknown = self._tokenizer.unk_token_id
        return ids if is_own else [token for token in ids if token != unknown]  # which would only be noise

    def _embedded(self, ids: Sequence[int]) -> Tensor:
        return self._word_table(torch.tensor(ids, dtype=torch.long, device=self.word_vectors.device))
