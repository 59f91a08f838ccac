"""The model that answers, and how much it is shown."""

import functools
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kinoseek.core.errors import ModelError, UsageError
from kinoseek.core.types import PathLike
from kinoseek.models.captioner import DEFAULT_CHAT_MODEL, chat_model
from kinoseek.models.checkpoints.model_folder import read_config
from kinoseek.models.conversation import ChatModel
from kinoseek.models.naming import resolve

MAX_FRAMES = 64


@dataclass(frozen=True, slots=True, kw_only=True)
class Respondent:
    """A model by its name. It is loaded only when asked, so another process can do that."""

    name: str
    endpoint: str | None = None
    frames: int  # for all the sources together
    sources: int
    characters: int  # of speech, and as many of text on screen and of notes
    max_tokens: int
    follows_instructions: bool = False  # the smallest models answer worse for being told how
    is_bridged: bool = False  # made by `train --recipe videochat`

    @classmethod
    def named(cls, model: PathLike | None, endpoint: str | None, frames: int | None = None) -> "Respondent":
        if frames is not None and not 1 <= frames <= MAX_FRAMES:
            raise UsageError(f"A model can be shown 1 to {MAX_FRAMES} frames, not {frames}.")
        name = None if model is None else str(model)
        if endpoint:
            chat_model(name, endpoint)  # refuses a bad address or a missing name now, before any indexing
        elif name and (config := read_config(Path(name).expanduser())):
            return cls._bridged(Path(name).expanduser().absolute(), config, frames)
        name = name or DEFAULT_CHAT_MODEL
        is_small = not endpoint and name == DEFAULT_CHAT_MODEL
        frames = frames or (12 if endpoint else 4)
        return cls(
            name=name,
            endpoint=endpoint or None,
            frames=frames,
            sources=min(frames, max(4, frames // 2)),
            characters=24_000 if endpoint else 3000,
            max_tokens=96 if is_small else 400,
            follows_instructions=not is_small,
        )

    @classmethod
    def _bridged(cls, folder: Path, config: dict[str, Any], frames: int | None) -> "Respondent":
        """It sees as many clips, of as many frames, as it did in training."""
        if config["architecture"] != "videochat":
            raise ModelError(f"{folder} cannot answer questions, as the videochat recipe did not make it.")
        if frames is not None:
            raise UsageError("A videochat model takes as many frames as it was trained on, so --frames cannot be set.")
        clips = config["clips"]
        return cls(
            name=str(folder),
            frames=clips * config["bridge"]["frames"],
            sources=clips,
            characters=1000,
            max_tokens=96,
            is_bridged=True,
        )

    def frames_each(self, sources: int) -> int:
        """How many frames of each source are shown, when there are so many sources."""
        return self.frames // (self.sources if self.is_bridged else sources)

    def loaded(self) -> ChatModel:
        return _loaded(self.name, self.endpoint, resolve(self.name).revision if self.is_bridged else None)


@functools.lru_cache(1)
def _loaded(name: str, endpoint: str | None, bridge_revision: str | None) -> ChatModel:
    """The last model is kept. A bridge is known by its revision too, as a notebook may train it anew."""
    if bridge_revision is None:
        return chat_model(name, endpoint)
    from kinoseek.models.videochat.model import VideoChat

    return VideoChat.for_replies(Path(name))
