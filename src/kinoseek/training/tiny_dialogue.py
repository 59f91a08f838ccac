"""A small random video encoder and language model, for trials of the bridge between them."""

import collections
from collections.abc import Callable, Iterable
from pathlib import Path

import tokenizers
import torch
import transformers
import xxhash
from filelock import FileLock

from kinoseek.core import atomic
from kinoseek.core.folders import cache_folder
from kinoseek.models.architectures.viclip import ViClip, ViClipConfig
from kinoseek.models.checkpoints.released import viclip_model
from kinoseek.training import tiny

_FRAMES = 4
_MAX_WORDS = 5000
_UNKNOWN, _END = "<unknown>", "<end>"
_TEMPLATE = "{% for turn in messages %}{{ turn.content }}{% endfor %}<end>"


def video_model() -> Path:
    """A folder with a random ViCLIP. Always the same one."""

    def write(folder: Path) -> None:
        tokenizer, vocabulary_size = tiny.tokenizer([])
        module = ViClip(ViClipConfig(frames=_FRAMES, image_text=tiny.clip(vocabulary_size)))
        tower = module.model.vision_model
        tiny.attend_to_motion(tower, tower.embeddings.position_embedding.weight, module.time_table)
        viclip_model(module, tokenizer).save(folder, {})

    return _made_once("video-encoder-1", write)


def language_model(texts: Iterable[str]) -> Path:
    """A folder with a random GPT-2 that has the words of some texts. It can say them, but knows nothing else."""
    splitter = tokenizers.pre_tokenizers.BertPreTokenizer()
    counts = collections.Counter(word for text in texts for word, _ in splitter.pre_tokenize_str(text.lower()))
    words = [_UNKNOWN, _END, *sorted(word for word, _ in counts.most_common(_MAX_WORDS))]

    def write(folder: Path) -> None:
        engine = tokenizers.Tokenizer(tokenizers.models.WordLevel({word: n for n, word in enumerate(words)}, _UNKNOWN))
        engine.normalizer = tokenizers.normalizers.Lowercase()
        engine.pre_tokenizer = splitter
        engine.decoder = tokenizers.decoders.WordPiece()  # which puts no space before a full stop
        marks = {"unk_token": _UNKNOWN, "eos_token": _END}
        tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=engine, chat_template=_TEMPLATE, **marks)
        tokenizer.save_pretrained(folder)
        _steerable_gpt2(len(words)).save_pretrained(folder)

    return _made_once(f"language-1-{xxhash.xxh3_64_hexdigest(' '.join(words).encode(errors='replace'))}", write)


@torch.no_grad()
def _steerable_gpt2(vocabulary_size: int) -> "transformers.PreTrainedModel":
    """With the usual start, attention is too flat and too faint for a prompt to decide the next word."""
    config = transformers.GPT2Config(
        vocab_size=vocabulary_size,
        n_embd=tiny.WIDTH,
        n_layer=1,
        n_head=tiny.HEADS,
        n_positions=4096,
        bos_token_id=None,
        eos_token_id=1,
        tie_word_embeddings=False,
    )
    model = transformers.GPT2LMHeadModel(config)
    model.transformer.wpe.weight.zero_()  # so that the length of a question changes nothing
    model.lm_head.weight.normal_(std=0.3)
    for block in model.transformer.h:
        block.attn.c_attn.weight.normal_(std=0.2)
        block.attn.c_proj.weight.normal_(std=0.1)
    return model


def _made_once(name: str, write: Callable[[Path], None]) -> Path:
    folder = cache_folder() / "tiny" / name
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.with_suffix(".lock")), torch.random.fork_rng([]):
        if not folder.exists():
            torch.manual_seed(0)
            with atomic.writing(folder) as draft:
                draft.mkdir()
                write(draft)
    return folder
