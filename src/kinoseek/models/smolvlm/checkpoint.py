"""What a SmolVLM checkpoint says of itself, and how it lays out a conversation."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from kinoseek.core.types import Floats, Pixels
from kinoseek.models.conversation import Message, as_plain_text

END_OF_TURN = "<end_of_utterance>"
_PICTURE_MARK = "<fake_token_around_image>"
_HIDDEN = np.float32(-10_000)  # added to the attention to a token


def is_smolvlm(folder: Path) -> bool:
    """Whether a model is built, and prompted, as SmolVLM-256M and -500M are."""
    try:
        config = json.loads((folder / "config.json").read_bytes())
        template = json.loads((folder / "chat_template.json").read_bytes())["chat_template"]
        text = config["text_config"]
        return (
            config["model_type"] in ("idefics3", "smolvlm")
            and (text["model_type"], text.get("rope_scaling")) == ("llama", None)
            and {"rope_theta", "num_key_value_heads", "rms_norm_eps", "max_position_embeddings"} <= text.keys()
            and (config["vision_config"]["image_size"], config["scale_factor"]) == (512, 4)
            and template.startswith("<|im_start|>{% for message in messages %}{{message['role'] | capitalize}}")
            and (folder / "tokenizer.json").is_file()
        )
    except (OSError, ValueError, LookupError, TypeError):  # the general loader will name the cause
        return False


class Checkpoint:
    """A model's settings and tokenizer."""

    def __init__(self, folder: Path) -> None:
        from tokenizers import Tokenizer

        config = json.loads((folder / "config.json").read_bytes())
        self.text: dict[str, Any] = config["text_config"]
        self.vision: dict[str, Any] = config["vision_config"]
        self.pooled_side: int = config["scale_factor"]  # so many patches each way become one token
        self.picture_tokens: int = (self.vision["image_size"] // self.vision["patch_size"] // self.pooled_side) ** 2
        self.head_width: int = self.text.get("head_dim") or self.text["hidden_size"] // self.text["num_attention_heads"]
        self.tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self._marks = [token.content for token in self.tokenizer.get_added_tokens_decoder().values()]

    def ids(self, text: str) -> list[int]:
        return self.tokenizer.encode(text, add_special_tokens=False).ids

    def texts_around_pictures(self, conversation: Sequence[Message]) -> list[str]:
        """The prompt up to the first picture, from there to the second, and so on up to the reply."""
        texts = ["<|im_start|>"]
        for message in conversation:
            opens_with_picture = bool(message.parts) and not isinstance(message.parts[0], str)
            texts[-1] += message.role.capitalize() + (":" if opens_with_picture else ": ")
            for part in message.parts:
                if isinstance(part, str):
                    texts[-1] += as_plain_text(part, self._marks)
                else:
                    texts[-1] += f"{_PICTURE_MARK}<global-img>"
                    texts.append(_PICTURE_MARK)
            texts[-1] += f"{END_OF_TURN}\n"
        texts[-1] += "Assistant:"
        return texts

    def picture_input(self, picture: Pixels) -> Floats:
        """A picture squeezed into the model's square, as rows of patches from -1 to 1."""
        size = self.vision["image_size"]
        patch = self.vision["patch_size"]
        square = np.asarray(Image.fromarray(picture).resize((size, size), Image.Resampling.LANCZOS))
        patches = square.reshape(size // patch, patch, size // patch, patch * 3).transpose(0, 2, 1, 3)
        return patches.reshape(1, -1, patch * patch * 3).astype(np.float32) / 127.5 - 1

    def text_inputs(
        self, vectors: Floats, visible: NDArray[np.bool_], wanted: Sequence[int]
    ) -> list[NDArray[np.generic]]:
        """The language model's inputs. `visible` says which of all tokens so far each new one follows, itself too."""
        positions = visible.sum(1) - 1
        rates = self.text["rope_theta"] ** -(np.arange(0, self.head_width, 2) / self.head_width)
        angles = np.tile(positions[:, None] * rates, 2)[None, None]  # made here, as a half type would blur them
        return [
            vectors[None].astype(np.float32),
            np.cos(angles).astype(np.float32),
            np.sin(angles).astype(np.float32),
            np.where(visible, np.float32(0), _HIDDEN)[None, None],
            np.array(wanted, np.int32),
            np.zeros(1, np.int32),
        ]
