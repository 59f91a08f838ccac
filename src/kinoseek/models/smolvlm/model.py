"""SmolVLM's replies."""

import collections
import contextlib
import json
import queue
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import xxhash
from numpy.typing import NDArray

from kinoseek.core.arrays import load_array
from kinoseek.core.cores import usable_cores
from kinoseek.core.errors import ModelError
from kinoseek.core.portable import Portable, resident
from kinoseek.core.types import Floats, Pixels
from kinoseek.models.conversation import MIN_SENTENCE_TOKENS, Answer, Message, Question, check_length
from kinoseek.models.naming import ModelRef, files_of
from kinoseek.models.runtimes.cpu import Precision
from kinoseek.models.smolvlm.branches import Branch, grow
from kinoseek.models.smolvlm.checkpoint import END_OF_TURN, Checkpoint
from kinoseek.models.speech.runtime import converted_once, infer, load_compiled

if TYPE_CHECKING:
    import openvino as ov

_REMEMBERED_PICTURES = 16  # a conversation shows the same ones again with each question


class SmolVlm(Portable):
    """A `LocalModel`. In `bulk` each core writes a reply of its own; otherwise all work on one."""

    def __init__(self, ref: ModelRef, *, bulk: bool) -> None:
        self.ref = ref
        self._bulk = bulk
        self._loading = threading.Lock()
        self._network: _Network | None = None

    @resident
    def reply(self, conversation: Sequence[Message], max_tokens: int) -> str:
        network = self._loaded()
        *earlier, last = network.checkpoint.texts_around_pictures(conversation)
        pictures = [picture for message in conversation for picture in message.pictures]
        [branch] = network.write(earlier, pictures, [last], draws=1, max_tokens=max_tokens, one_sentence=False)
        return network.checkpoint.tokenizer.decode(branch.tokens).strip()

    @resident
    def answers(self, picture: Pixels, questions: Sequence[Question], draws: int, max_tokens: int) -> list[Answer]:
        network = self._loaded()
        prompts = []
        for question in questions:
            before, after = network.checkpoint.texts_around_pictures([Message("user", [picture, question.prompt])])
            prompts.append(f"{after} {question.start}".rstrip())
        one_sentence = all(question.start for question in questions)
        answers = []
        for branch in network.write([before], [picture], prompts, draws, max_tokens, one_sentence=one_sentence):
            text = questions[branch.prompt].start + network.checkpoint.tokenizer.decode(branch.tokens)
            answers.append(Answer(text.strip(), branch.draws, branch.is_finished))
        return answers

    def _loaded(self) -> "_Network":
        with self._loading:
            self._network = self._network or _Network(self.ref, usable_cores() if self._bulk else 1)
            return self._network


class _Network:
    """The converted model, with a pair of requests for each reply that can be written at once."""

    def __init__(self, ref: ModelRef, streams: int) -> None:
        folder = converted_once(ref, _convert)
        self.checkpoint = Checkpoint(files_of(ref))
        try:
            precisions = json.loads((folder / "precisions.json").read_bytes())
            self._token_vectors = load_array(folder / "tokens.npy", mapped=True)
            vision = load_compiled(folder / "vision.blob", Precision(**precisions["vision"]), streams=streams)
            text = load_compiled(folder / "text.blob", Precision(**precisions["text"]), streams=streams, fuse=False)
        except (OSError, ValueError, RuntimeError) as error:
            raise ModelError(f"The converted model cannot be loaded. Delete {folder} and run again.") from error
        self._idle: queue.SimpleQueue[tuple[ov.InferRequest, ov.InferRequest]] = queue.SimpleQueue()
        for _ in range(streams):
            self._idle.put((vision.create_infer_request(), text.create_infer_request()))
        self._seen: collections.OrderedDict[bytes, Floats] = collections.OrderedDict()
        self._remembering = threading.Lock()
        self._turn_ends = set(self.checkpoint.ids(END_OF_TURN))
        vocabulary = self.checkpoint.tokenizer.get_vocab()
        self._sentence_ends = self._turn_ends | {number for token, number in vocabulary.items() if "." in token}

    def write(
        self,
        texts: Sequence[str],
        pictures: Sequence[Pixels],
        prompts: Sequence[str],
        draws: int,
        max_tokens: int,
        *,
        one_sentence: bool,
    ) -> list[Branch]:
        """Replies to each of the prompts, which all follow the first text and picture, the second, and so on."""
        checkpoint = self.checkpoint
        text_ids = list(map(checkpoint.ids, texts))
        prompt_ids = list(map(checkpoint.ids, prompts))
        length = sum(map(len, text_ids)) + checkpoint.picture_tokens * len(pictures) + max(map(len, prompt_ids))
        check_length(length + max_tokens, checkpoint.text["max_position_embeddings"])
        with self._requests() as (vision, text):
            parts = [self._token_vectors[:0]]
            for ids, picture in zip(text_ids, pictures, strict=True):
                parts += [self._token_vectors[ids], self._picture_vectors(picture, vision)]

            def step(vectors: Floats, visible: NDArray[np.bool_], wanted: Sequence[int]) -> Floats:
                return np.asarray(infer(text, *checkpoint.text_inputs(vectors, visible, wanted))[0][0], np.float32)

            text.reset_state()
            trunk = np.concatenate(parts)
            ends = self._sentence_ends if one_sentence else self._turn_ends
            limits = {"min_tokens": MIN_SENTENCE_TOKENS if one_sentence else 0, "max_tokens": max_tokens}
            return grow(step, self._token_vectors, trunk, prompt_ids, draws=draws, ends=ends, **limits)

    @contextlib.contextmanager
    def _requests(self) -> Iterator["tuple[ov.InferRequest, ov.InferRequest]"]:
        pair = self._idle.get()
        try:
            yield pair
        finally:
            self._idle.put(pair)

    def _picture_vectors(self, picture: Pixels, request: "ov.InferRequest") -> Floats:
        key = xxhash.xxh3_128_digest(repr(picture.shape).encode() + picture.tobytes())
        vectors = self._seen.get(key)
        if vectors is None:
            vectors = np.array(infer(request, self.checkpoint.picture_input(picture))[0][0], np.float32)
            with self._remembering:
                self._seen[key] = vectors
                if len(self._seen) > _REMEMBERED_PICTURES:
                    self._seen.popitem(last=False)
        return vectors


def _convert(source: Path, out: Path) -> None:
    from safetensors import SafetensorError

    from kinoseek.models.smolvlm.graphs import convert

    try:
        convert(source, out)
    except (KeyError, SafetensorError) as error:
        raise ModelError(f"The model in {source} is damaged or incomplete: {error}") from error
