"""What a stage minimises, and how that is measured on the held-back clips."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from kinoseek.evaluation.labels import PROMPTS
from kinoseek.evaluation.metrics import Figures, accuracy_figures, ranks_in_rows, retrieval_figures
from kinoseek.training.batch import TrainingBatch
from kinoseek.training.examples import TrainingExample

_MAX_VALIDATION_CAPTIONS = 5  # of each clip
_VALIDATION_BATCH_TEXTS = 64

EmbedTexts = Callable[[list[str]], Tensor]
PairLoss = Callable[[Tensor, int], Tensor]  # of a (texts, videos) matrix of cosines, and the pairs a video


@dataclass(frozen=True)
class HeldBack:
    """The held-back clips with their vectors."""

    examples: list[TrainingExample]
    videos: Tensor
    classes: Sequence[str]  # empty unless the stage classifies


class Objective(ABC):
    """A loss over unit vectors."""

    @abstractmethod
    def loss(self, videos: Tensor, texts: Tensor, batch: TrainingBatch) -> Tensor:
        """The loss of one step. The vectors, and the batch's `classes`, are those of all processes."""

    @abstractmethod
    def figures(self, held_back: HeldBack, embed_texts: EmbedTexts) -> Figures:
        """The loss, and recall or accuracy."""


class Matching(Objective):
    """Each clip should be nearest to its own caption."""

    def __init__(self, pair_loss: PairLoss) -> None:
        self._pair_loss = pair_loss

    def loss(self, videos: Tensor, texts: Tensor, batch: TrainingBatch) -> Tensor:
        return self._pair_loss(texts @ videos.T, batch.pairs_per_video)

    def figures(self, held_back: HeldBack, embed_texts: EmbedTexts) -> Figures:
        """The loss uses each clip's first caption. Any clip that has a caption is a right answer to it."""
        captions = [example.captions[:_MAX_VALIDATION_CAPTIONS] for example in held_back.examples]
        clip_of_pair = np.repeat(np.arange(len(captions)), [len(own) for own in captions])
        texts, text_of_pair = np.unique([text for own in captions for text in own], return_inverse=True)
        starts = range(0, len(texts), _VALIDATION_BATCH_TEXTS)
        vectors = [embed_texts(texts[start : start + _VALIDATION_BATCH_TEXTS].tolist()) for start in starts]
        similarity = torch.cat(vectors) @ held_back.videos.T
        _, first_pairs = np.unique(clip_of_pair, return_index=True)
        loss = self._pair_loss(similarity[text_of_pair[first_pairs]], 1)

        # Each text's best right clip goes in a first column, and is ranked among the wrong ones alone.
        scores = similarity.cpu().numpy()
        best_right = np.full(len(texts), -np.inf, np.float32)
        np.maximum.at(best_right, text_of_pair, scores[text_of_pair, clip_of_pair])
        scores[text_of_pair, clip_of_pair] = -np.inf
        ranks = ranks_in_rows(np.column_stack([best_right, scores]), np.zeros(len(texts), np.int64))
        return {"loss": loss.item()} | retrieval_figures(ranks[text_of_pair])


class Classifying(Objective):
    """Each clip should be nearest to the name of its class."""

    def __init__(self, temperature: Tensor) -> None:
        self._temperature = temperature

    def loss(self, videos: Tensor, texts: Tensor, batch: TrainingBatch) -> Tensor:
        assert batch.classes is not None
        classes = texts[: len(batch.texts)]  # every process listed them all
        return F.cross_entropy(videos @ classes.T / self._temperature, batch.classes)

    def figures(self, held_back: HeldBack, embed_texts: EmbedTexts) -> Figures:
        prompted = ([prompt.format(name) for prompt in PROMPTS["action"]] for name in held_back.classes)
        classes = torch.stack([embed_texts(texts).mean(0) for texts in prompted])
        scores = held_back.videos @ classes.T
        right = np.array([held_back.classes.index(example.label or "") for example in held_back.examples])
        loss = F.cross_entropy(scores / self._temperature, torch.tensor(right, device=scores.device))
        return {"loss": loss.item()} | accuracy_figures(ranks_in_rows(scores.cpu().numpy(), right))
