"""A conversation with a vision-language model, wherever that runs."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal, Protocol

from kinoseek.core.errors import UsageError
from kinoseek.core.types import Pixels
from kinoseek.models.naming import ModelRef

PICTURE_SIDE = 512  # a longer side is shrunk to this before it is sent
MIN_SENTENCE_TOKENS = 4  # after a question's `start`, which leaves room for a subject and an action
TEMPERATURE = 0.8  # of replies that are drawn at random
MIN_ODDS = 0.1  # a token is drawn only if it is at least this likely beside the likeliest


@dataclass(frozen=True, slots=True)
class Message:
    """One turn. Its parts are texts and RGB pictures of any size, in the order in which they are read."""

    role: Literal["system", "user", "assistant"]
    parts: Sequence[str | Pixels]

    @property
    def pictures(self) -> list[Pixels]:
        return [part for part in self.parts if not isinstance(part, str)]

    @property
    def text(self) -> str:
        return "".join(part for part in self.parts if isinstance(part, str))


class ChatModel(Protocol):
    """A model that replies to a conversation. Several threads may ask at once."""

    def reply(self, conversation: Sequence[Message], max_tokens: int) -> str:
        """The likeliest reply to the last message, which is the user's. It is cut off at `max_tokens`."""


@dataclass(frozen=True, slots=True)
class Question:
    """A prompt about one picture. A reply that has a `start` is begun with those words, and ends with its sentence."""

    prompt: str
    start: str = ""


@dataclass(frozen=True, slots=True)
class Answer:
    """A reply with its start, and how many of the draws gave it."""

    text: str
    votes: int = 1
    is_finished: bool = True  # false if it was cut off


class LocalModel(ChatModel, Protocol):
    """A model on this machine, which can also draw many replies at little more than the cost of one."""

    ref: ModelRef

    def answers(self, picture: Pixels, questions: Sequence[Question], draws: int, max_tokens: int) -> list[Answer]:
        """Replies drawn at random for each question, the same ones every time. A single draw is the likeliest reply."""


def as_plain_text(text: str, marks: Iterable[str]) -> str:
    """A user's text, in which a model's own marks, such as <image>, are broken up so that they stay mere text."""
    for mark in marks:
        text = text.replace(mark, f"{mark[0]} {mark[1:]}")
    return text.encode(errors="replace").decode()


def check_length(tokens: int, limit: int | None) -> None:
    if limit and tokens > limit:
        raise UsageError(f"The conversation and its reply take {tokens} tokens, and the model holds {limit}.")
