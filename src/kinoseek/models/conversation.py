"""A conversation with a vision-language model, wherever that runs."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Protocol

from kinoseek.core.types import Pixels

PICTURE_SIDE = 512  # a longer side is shrunk to this before it is sent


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
