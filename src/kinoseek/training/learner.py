"""One step's loss and gradients, the same however the batch is divided among processes and chunks."""

import contextlib
import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from accelerate import Accelerator
from accelerate.utils import gather_object
from torch import Tensor

from kinoseek.evaluation.labels import PROMPTS
from kinoseek.evaluation.metrics import Figures, accuracy_figures, ranks_in_rows, retrieval_figures
from kinoseek.models.architectures.losses import contrastive, max_margin
from kinoseek.models.architectures.viclip import LEAST_TEMPERATURE
from kinoseek.models.checkpoints.torch_model import TorchModel, VideoTower
from kinoseek.models.runtimes.gpu import has_bf16
from kinoseek.training import recipe
from kinoseek.training.batch import Batch, Batches
from kinoseek.training.examples import Example

_TOKENS_A_CHUNK = 16_000  # about 8 GB of activations for a base model
_MOST_KEPT_TEXTS = 200_000
_VALIDATION_CAPTIONS = 5  # of each clip


class Learner:
    """A model under one stage's settings."""

    def __init__(self, model: TorchModel, settings: Any, accelerator: Accelerator) -> None:
        self.module, self._settings, self._accelerator = model.module, settings, accelerator
        self._model, self._device = model, accelerator.device
        self._video = VideoTower(model.module, model.spec).to(self._device)
        self._fixed_texts: dict[str, Tensor] | None = None
        if isinstance(settings, recipe.ViClip):
            self.module.mask_ratio, self.module.drop_path = settings.mask_ratio, settings.drop_path
            self._fixed_texts = None if settings.train_text else {}
            for name, parameter in self.module.named_parameters():
                parameter.requires_grad = "logit_" not in name and (settings.train_text or ".text_" not in name)
        self.parameters = {name: p for name, p in self.module.named_parameters() if p.requires_grad}
        self._half = settings.precision == "bf16" or (settings.precision == "auto" and has_bf16(self._device))

    def backward(self, batch: Batch, seed: Sequence[int]) -> float:
        """Leave the gradient of the whole batch's loss, over all processes, on the parameters.

        The loss is taken over every process's vectors, cut off from the model; each process then carries its
        own rows' gradients back. Chunks that do not fit together are run twice (Gao et al. 2021, arXiv:2101.06983).
        """
        self.module.train()
        rank, size = self._accelerator.process_index, self._chunk_size(batch)
        videos = [functools.partial(self._videos, chunk) for chunk in batch.videos.split(size)]
        texts = [
            functools.partial(self._texts, batch.texts[at : at + 4 * size])
            for at in range(0, len(batch.texts), 4 * size)
        ]
        chunks, outputs = videos + texts, []

        def forward(number: int) -> Tensor:
            # A chunk that is run twice must get the same masks.
            torch.manual_seed(int(np.random.SeedSequence([*seed, rank, number]).generate_state(1)[0]))
            return chunks[number]()

        for number in range(len(chunks)):
            with torch.set_grad_enabled(number in (len(videos) - 1, len(chunks) - 1)):  # each side's last is kept
                outputs.append(forward(number))
        own = torch.cat(outputs[: len(videos)]).detach(), torch.cat(outputs[len(videos) :]).detach()
        everyone = [self._accelerator.gather(side).clone().requires_grad_() for side in own]
        loss = self._loss(everyone[0], everyone[1], batch)
        loss.backward()
        if self._accelerator.process_index and getattr(self.module, "temperature", None) is not None:
            self.module.temperature.grad.zero_()  # every process has the whole of it; count it once
        slopes = torch.cat([side.grad.split(len(mine))[rank] for side, mine in zip(everyone, own, strict=True)])
        slopes = slopes.split([len(output) for output in outputs])
        for number in sorted(range(len(chunks)), key=lambda number: not outputs[number].requires_grad):
            if number < len(videos) or self._fixed_texts is None:
                (outputs[number] if outputs[number].requires_grad else forward(number)).backward(slopes[number])
        self._sum_gradients()
        return loss.item()

    def constrain(self) -> None:
        if isinstance(self._settings, recipe.ViClip):
            self.module.temperature.data.clamp_(min=LEAST_TEMPERATURE)

    def pair_scores(self, videos: Tensor, texts: list[str]) -> Tensor:
        with self._evaluating():
            return (self._videos(videos) * self._texts(texts)).sum(1)

    def validate(self, batches: Batches) -> Figures:
        """Loss, and recall or accuracy, on the held-back clips."""
        with self._evaluating():
            parts = gather_object([(some, self._videos(videos).cpu()) for some, videos in batches.validation()])
            examples = [example for some, _ in parts for example in some]
            if len(examples) < 2:
                return {}
            videos = torch.cat([vectors for _, vectors in parts]).to(self._device)
            classes = getattr(batches, "classes", None)
            return self._accuracy(examples, videos, classes) if classes else self._recall(examples, videos)

    def _accuracy(self, examples: list[Example], videos: Tensor, classes: list[str]) -> Figures:
        texts = torch.stack([self._texts([p.format(name) for p in PROMPTS["action"]]).mean(0) for name in classes])
        scores, right = (videos @ texts.T, np.array([classes.index(example.label or "") for example in examples]))
        loss = F.cross_entropy(scores / self.module.temperature, torch.tensor(right, device=self._device))
        return {"loss": loss.item()} | accuracy_figures(ranks_in_rows(scores.cpu().numpy(), right))

    def _recall(self, examples: list[Example], videos: Tensor) -> Figures:
        """The loss uses each clip's first caption. Any clip that has a caption is a right answer to it."""
        pairs = [(text, at) for at, example in enumerate(examples) for text in example.captions[:_VALIDATION_CAPTIONS]]
        captions, rows = np.unique([text for text, _ in pairs], return_inverse=True)
        owners = np.array([at for _, at in pairs])
        texts = [self._texts(captions[at : at + 64].tolist()) for at in range(0, len(captions), 64)]
        similarity = torch.cat(texts) @ videos.T
        loss = self._pair_loss(similarity[rows[np.unique(owners, return_index=True)[1]]], 1)
        scores = similarity.cpu().numpy()
        best_right = np.full(len(captions), -np.inf, np.float32)
        np.maximum.at(best_right, rows, scores[rows, owners])
        scores[rows, owners] = -np.inf
        ranks = ranks_in_rows(np.c_[best_right, scores], np.zeros(len(captions), np.int64))
        return {"loss": loss.item()} | retrieval_figures(ranks[rows])

    def _loss(self, videos: Tensor, texts: Tensor, batch: Batch) -> Tensor:
        if batch.classes is None:
            return self._pair_loss(texts @ videos.T, batch.pairs_per_video)
        logits = videos @ texts[: len(batch.texts)].T / self.module.temperature  # every process listed the classes
        return F.cross_entropy(logits, self._accelerator.gather(batch.classes.to(self._device)))

    def _pair_loss(self, similarity: Tensor, pairs_per_video: int) -> Tensor:
        settings = self._settings
        if isinstance(settings, recipe.HowTo100M):
            return max_margin(similarity, settings.margin, pairs_per_video, settings.same_video_share)
        if isinstance(settings, recipe.Frozen):
            return contrastive(similarity, settings.temperature)
        return contrastive(similarity, self.module.temperature) / 2

    def _videos(self, videos: Tensor) -> Tensor:
        return self._unit(lambda: self._video(videos.to(self._device)))

    def _texts(self, texts: list[str]) -> Tensor:
        def encode(some: list[str]) -> Tensor:
            ids = torch.from_numpy(self._model.tokenizer.truncated(some)).to(self._device)
            return self._unit(lambda: self.module.encode_text(ids))

        kept = self._fixed_texts
        if kept is None:
            return encode(texts)
        if len(kept) > _MOST_KEPT_TEXTS:
            kept.clear()
        if new := [text for text in dict.fromkeys(texts) if text not in kept]:
            kept.update(zip(new, encode(new).detach().cpu(), strict=True))
        return torch.stack([kept[text] for text in texts]).to(self._device)

    def _unit(self, encode: Callable[[], Tensor]) -> Tensor:
        with torch.autocast(self._device.type, torch.bfloat16, enabled=self._half):
            return F.normalize(encode().float(), dim=-1, eps=1e-8)

    @contextlib.contextmanager
    def _evaluating(self) -> Iterator[None]:
        self.module.eval()
        with torch.no_grad():
            yield

    def _chunk_size(self, batch: Batch) -> int:
        if self._settings.chunk_size or batch.videos.ndim == 2:
            return self._settings.chunk_size or len(batch.videos)
        tokens = (
            batch.videos.shape[1] * (batch.videos.shape[2] / 16) ** 2 * (1 - getattr(self._settings, "mask_ratio", 0))
        )
        return max(1, int(_TOKENS_A_CHUNK / tokens))

    def _sum_gradients(self) -> None:
        if self._accelerator.num_processes > 1:
            gradients = [parameter.grad for parameter in self.parameters.values() if parameter.grad is not None]
            total = self._accelerator.reduce(torch.cat([gradient.flatten() for gradient in gradients]), "sum")
            for gradient, summed in zip(gradients, total.split([g.numel() for g in gradients]), strict=True):
                gradient.copy_(summed.view_as(gradient))
