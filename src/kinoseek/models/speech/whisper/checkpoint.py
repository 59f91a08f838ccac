"""What a Whisper checkpoint says of itself: its sizes, its special tokens and its vocabulary."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Self

WINDOW_SECONDS = 30
POSITIONS = 1500  # of the encoder, over one window
POSITION_SECONDS = WINDOW_SECONDS / POSITIONS


@dataclass(frozen=True, slots=True, kw_only=True)
class Checkpoint:
    """The facts of one Whisper model in the layout of transformers."""

    mel_bins: int
    width: int
    heads: int
    encoder_layers: int
    decoder_layers: int
    max_tokens: int
    alignment_heads: list[list[int]]  # each a layer and a head whose attention follows the words in time
    start_token: int
    end_token: int  # every token below it is text
    task_tokens: list[int]  # to transcribe without timestamps
    languages: dict[int, str]  # by token; a model for English alone has none
    suppressed: list[int]  # symbols for music, speakers and the like
    pieces: dict[int, str]  # each text token's bytes, spelled as in GPT-2

    @classmethod
    def read(cls, folder: Path) -> Self:
        config = json.loads((folder / "config.json").read_bytes())
        if config.get("model_type") != "whisper":
            raise ValueError(f"its type is {config.get('model_type')}")
        generation = json.loads((folder / "generation_config.json").read_bytes())
        layers = config["decoder_layers"]
        heads = config["decoder_attention_heads"]
        upper_heads = [[layer, head] for layer in range(layers // 2, layers) for head in range(heads)]
        # A distilled model may still list its teacher's heads.
        alignment_heads = [pair for pair in generation.get("alignment_heads") or [] if pair[0] < layers]
        is_multilingual = generation.get("is_multilingual", False)
        languages = generation["lang_to_id"] if is_multilingual else {}
        transcribe = [generation["task_to_id"]["transcribe"]] if is_multilingual else []
        return cls(
            mel_bins=config["num_mel_bins"],
            width=config["d_model"],
            heads=heads,
            encoder_layers=config["encoder_layers"],
            decoder_layers=layers,
            max_tokens=config["max_target_positions"],
            alignment_heads=alignment_heads or upper_heads,
            start_token=config["decoder_start_token_id"],
            end_token=config["eos_token_id"],
            task_tokens=[*transcribe, generation["no_timestamps_token_id"]],
            languages={token: name.strip("<|>") for name, token in languages.items()},
            suppressed=generation.get("suppress_tokens") or [],
            pieces={token: piece for piece, token in _vocabulary(folder).items()},
        )


def _vocabulary(folder: Path) -> dict[str, int]:
    if (folder / "vocab.json").exists():
        return json.loads((folder / "vocab.json").read_bytes())
    return json.loads((folder / "tokenizer.json").read_bytes())["model"]["vocab"]
