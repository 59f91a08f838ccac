"""Learning from a loss over a whole batch of clip and text vectors."""

import dataclasses
import functools
from collections.abc import Callable, Sequence

import torch
import torch.nn.functional as F
from accelerate.utils import gather_object
from torch import Tensor

from kinoseek.evaluation.metrics import Figures
from kinoseek.models.checkpoints.torch_model import TorchModel, VideoTower
from kinoseek.training.batch import PairBatches, TrainingBatch
from kinoseek.training.learner import Learner
from kinoseek.training.objectives import HeldBack, Objective
from kinoseek.training.processes import Processes
from kinoseek.training.recipe import LoopSettings

_CHUNK_TOKENS = 16_000  # about 8 GB of activations for a base model
_USUAL_PATCH_SIZE = 16
_TEXTS_FOR_A_CLIP = 4  # in the same memory
_MAX_CACHED_TEXTS = 200_000


class ContrastiveLearner(Learner[TrainingBatch, PairBatches]):
    """An embedding model under one stage's objective and settings.

    With `text_is_frozen`, each text is embedded once. `mask_ratio` is the share of patches that the model drops.
    """

    def __init__(
        self,
        model: TorchModel,
        objective: Objective,
        settings: LoopSettings,
        processes: Processes,
        *,
        text_is_frozen: bool = False,
        mask_ratio: float = 0.0,
        after_step: Callable[[], None] = lambda: None,
    ) -> None:
        super().__init__(model.module, settings, processes)
        self._after_step = after_step
        self._model = model
        self._objective = objective
        self._chunk_size = settings.chunk_size
        self._text_is_frozen = text_is_frozen
        self._mask_ratio = mask_ratio
        self._video_tower = VideoTower(model.module, model.spec).to(self._device)
        self._cached_texts: dict[str, Tensor] = {}

    def after_step(self) -> None:
        self._after_step()

    def backward(self, batch: TrainingBatch, seed: Sequence[int]) -> float:
        """The loss of all processes' batch, whose gradient is left on the parameters.

        The loss is taken over every process's vectors, cut off from the model; each process then carries its
        own rows' gradients back. Chunks that do not fit together are run twice (Gao et al. 2021, arXiv:2101.06983).
        """
        self._model.module.train()
        video_chunks, text_chunks = self._chunks(batch)
        chunks = video_chunks + text_chunks

        def forward(number: int) -> Tensor:
            self._seed_chunk(seed, number)  # a chunk that is run twice must get the same masks
            return chunks[number]()

        run_once = (len(video_chunks) - 1, len(chunks) - 1)  # each side's last keeps its graph
        outputs = []
        for number in range(len(chunks)):
            with torch.set_grad_enabled(number in run_once):
                outputs.append(forward(number))
        videos = torch.cat(outputs[: len(video_chunks)])
        texts = torch.cat(outputs[len(video_chunks) :])
        loss, vector_gradients = self._loss_and_gradients(videos, texts, batch)

        gradients = vector_gradients.split([len(output) for output in outputs])
        learning = range(len(video_chunks) if self._text_is_frozen else len(chunks))
        with_graph = [number for number in learning if outputs[number].requires_grad]
        for number in with_graph:  # first, which frees their memory
            outputs[number].backward(gradients[number])
        for number in learning:
            if number not in with_graph:
                forward(number).backward(gradients[number])
        self._sum_gradients()
        return loss

    def pair_scores(self, videos: Tensor, texts: list[str]) -> Tensor:
        """How well the model matches each clip with its own text."""
        with self._evaluating():
            return (self._embed_videos(videos) * self._embed_texts(texts)).sum(1)

    def validate(self, batches: PairBatches) -> Figures:
        with self._evaluating():
            own = [(examples, self._embed_videos(videos).cpu()) for examples, videos in batches.validation()]
            parts = gather_object(own)
            examples = [example for part, _ in parts for example in part]
            if len(examples) < 2:
                return {}
            videos = torch.cat([vectors for _, vectors in parts]).to(self._device)
            return self._objective.figures(HeldBack(examples, videos, batches.classes), self._embed_texts)

    def _chunks(self, batch: TrainingBatch) -> tuple[list[Callable[[], Tensor]], list[Callable[[], Tensor]]]:
        """Functions that embed the clips, and the texts, as many at a time as fit in memory."""
        clips = self._clips_a_chunk(batch.videos)
        size = _TEXTS_FOR_A_CLIP * clips
        texts = [batch.texts[start : start + size] for start in range(0, len(batch.texts), size)]
        return (
            [functools.partial(self._embed_videos, chunk) for chunk in batch.videos.split(clips)],
            [functools.partial(self._embed_texts, chunk) for chunk in texts],
        )

    def _clips_a_chunk(self, videos: Tensor) -> int:
        if self._chunk_size:
            return self._chunk_size
        if videos.ndim == 2:  # features take little room
            return len(videos)
        frames, size = videos.shape[1:3]
        tokens = frames * (size / _USUAL_PATCH_SIZE) ** 2 * (1 - self._mask_ratio)
        return max(1, int(_CHUNK_TOKENS / tokens))

    def _loss_and_gradients(self, videos: Tensor, texts: Tensor, batch: TrainingBatch) -> tuple[float, Tensor]:
        """The loss over all processes, and its gradient at this one's video vectors and then its text vectors."""
        gather = self._processes.accelerator.gather
        all_videos = gather(videos.detach()).clone().requires_grad_()
        all_texts = gather(texts.detach()).clone().requires_grad_()
        if batch.classes is not None:
            batch = dataclasses.replace(batch, classes=gather(batch.classes.to(self._device)))
        loss = self._objective.loss(all_videos, all_texts, batch)
        loss.backward()
        if not self._processes.is_main:
            # Only the loss's own parameters, such as a temperature, have a gradient yet. Each process has all of it.
            for gradient in self.gradients:
                gradient.zero_()
        rank = self._processes.rank
        return loss.item(), torch.cat(
            [all_videos.grad.split(len(videos))[rank], all_texts.grad.split(len(texts))[rank]]
        )

    def _embed_videos(self, videos: Tensor) -> Tensor:
        with self._autocast():
            return _unit(self._video_tower(videos.to(self._device)))

    def _embed_texts(self, texts: list[str]) -> Tensor:
        if not self._text_is_frozen:
            return self._run_text_tower(texts)
        if len(self._cached_texts) > _MAX_CACHED_TEXTS:
            self._cached_texts.clear()
        new = [text for text in dict.fromkeys(texts) if text not in self._cached_texts]
        if new:
            self._cached_texts.update(zip(new, self._run_text_tower(new).detach().cpu(), strict=True))
        return torch.stack([self._cached_texts[text] for text in texts]).to(self._device)

    def _run_text_tower(self, texts: list[str]) -> Tensor:
        ids = torch.from_numpy(self._model.tokenizer.truncated(texts)).to(self._device)
        with self._autocast():
            return _unit(self._model.module.encode_text(ids))


def _unit(vectors: Tensor) -> Tensor:
    return F.normalize(vectors.float(), dim=-1, eps=1e-8)
