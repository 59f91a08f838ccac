"""The three parts together, and their folder. That holds the bridge, and names the frozen parts."""

import dataclasses
import itertools
import shutil
import threading
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Self

import numpy as np
import torch
from torch import Tensor

from kinoseek.core import atomic
from kinoseek.core.errors import ModelError
from kinoseek.core.folders import cache_folder
from kinoseek.models.checkpoints.model_folder import read_config, write_config
from kinoseek.models.checkpoints.torch_model import WEIGHTS, save_weights
from kinoseek.models.checkpoints.weights import load_strictly, read_weights
from kinoseek.models.conversation import Message
from kinoseek.models.naming import ModelRef
from kinoseek.models.runtimes.devices import best_torch_setting, gpu_turn
from kinoseek.models.videochat.bridge import Bridge, BridgeConfig
from kinoseek.models.videochat.language import LanguageModel, Turn
from kinoseek.models.videochat.patches import PatchEncoder, Patches

ARCHITECTURE = "videochat"


class VideoChat:
    """A `ChatModel` that takes each unbroken run of pictures for a clip. It was trained on up to `clips` at once."""

    def __init__(self, encoder: PatchEncoder, module: Bridge, language: LanguageModel, clips: int = 1) -> None:
        self.encoder = encoder
        self.module = module
        self.language = language
        self.clips = clips
        self._one_at_a_time = threading.Lock()

    @classmethod
    def load(cls, folder: Path) -> Self:
        config = read_config(folder)
        if config is None or config["architecture"] != ARCHITECTURE:
            raise ModelError(f"{folder} was not made by the {ARCHITECTURE} recipe.")
        bridge = Bridge(BridgeConfig(**config["bridge"]))
        load_strictly(bridge, read_weights(folder / WEIGHTS))
        encoder = PatchEncoder(_ref(config["video_model"], folder), bridge.config.frames, bridge.config.grid)
        return cls(encoder, bridge.eval(), LanguageModel(_ref(config["language_model"], folder)), config["clips"])

    @classmethod
    def for_replies(cls, folder: Path) -> Self:
        """On this machine's best device."""
        device, dtype = best_torch_setting()
        model = cls.load(folder)
        with gpu_turn(device):
            model.module.to(device)
            model.language.model.to(device, dtype)
        return model

    def save(self, folder: Path, training: Mapping[str, object]) -> None:
        save_weights(self.module, folder)
        frozen = {"video_model": self.encoder.ref, "language_model": self.language.ref}
        config = {name: dataclasses.asdict(_kept(ref, folder / name)) for name, ref in frozen.items()}
        bridge = dataclasses.asdict(self.module.config)
        write_config(
            folder,
            {"architecture": ARCHITECTURE, **config, "bridge": bridge, "clips": self.clips, "training": training},
        )

    def as_words(self, clips: Sequence[Patches]) -> Tensor:
        """(clips, queries, width), for the language model to read."""
        return self.module(torch.from_numpy(np.stack(clips)).to(self.module.query_table))

    def reply(self, conversation: Sequence[Message], max_tokens: int) -> str:
        with self._one_at_a_time, gpu_turn(self.module.query_table.device), torch.inference_mode():
            return self.language.reply([self._turn(message) for message in conversation], max_tokens)

    def _turn(self, message: Message) -> Turn:
        parts: list[str | Tensor] = []
        for is_text, grouped in itertools.groupby(message.parts, key=lambda part: isinstance(part, str)):
            run = Message(message.role, list(grouped))
            parts.append(run.text if is_text else self.as_words([self.encoder(run.pictures)])[0])
        return Turn(message.role, parts)


def _kept(ref: ModelRef, place: Path) -> ModelRef:
    """A part that lies in the cache or in another bridge's folder, which may both go, is copied to `place`."""
    source = Path(ref.name)
    is_borrowed = source.name == place.name and read_config(source.parent) is not None
    if not ref.is_local or not (is_borrowed or source.is_relative_to((cache_folder() / "tiny").resolve())):
        return ref
    shutil.rmtree(place, ignore_errors=True)  # left by a save that was stopped
    with atomic.writing(place) as draft:
        shutil.copytree(source, draft, copy_function=shutil.copyfile)
    return ModelRef(f"./{place.name}", ref.revision)


def _ref(stored: Mapping[str, str], folder: Path) -> ModelRef:
    name = stored["name"]
    return ModelRef(str(folder.resolve() / name) if name.startswith("./") else name, stored["revision"])
