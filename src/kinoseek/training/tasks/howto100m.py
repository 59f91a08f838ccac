"""The HowTo100M embedding: gated units on fixed features and word vectors, trained on a margin loss."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from kinoseek.core.errors import UsageError
from kinoseek.core.types import Stream
from kinoseek.models.architectures.gated import GatedConfig, GatedEmbedding
from kinoseek.models.architectures.losses import max_margin
from kinoseek.models.checkpoints.pretrained import load_backbone, load_pretrained, load_tokenizer
from kinoseek.models.checkpoints.released import HOWTO100M_WORDS, RATE_2D, RATE_3D, howto100m_model
from kinoseek.models.checkpoints.torch_model import TorchModel
from kinoseek.models.naming import folder_of, resolve
from kinoseek.models.tokenizer import Tokenizer
from kinoseek.models.words import read_word2vec
from kinoseek.pipeline.stage import Results
from kinoseek.training import tiny
from kinoseek.training.contrastive import ContrastiveLearner
from kinoseek.training.examples import SplitExamples, merge_short_lines
from kinoseek.training.feature_batches import FeatureBatches, FeatureSource
from kinoseek.training.job import TrainingJob
from kinoseek.training.objectives import Matching
from kinoseek.training.processes import Processes
from kinoseek.training.recipe import HowTo100MSettings
from kinoseek.training.tasks.base import TrainingData
from kinoseek.training.tasks.embedding import EmbeddingTask, warn_of_long_captions


class HowTo100MTask(EmbeddingTask[HowTo100MSettings]):
    """The `howto100m` recipes."""

    settings = HowTo100MSettings

    def load_data(self, job: TrainingJob, model: TorchModel, store: Results) -> TrainingData:
        warn_of_long_captions(job.examples, model)
        min_seconds = self.stages[0].least_seconds
        merged = SplitExamples(
            training=merge_short_lines(job.examples.training, min_seconds),
            validation=merge_short_lines(job.examples.validation, min_seconds),
        )
        source = FeatureSource(merged, model.spec.streams, store, job.on_progress)
        batches = []
        for stage, settings in enumerate(self.stages):
            scorer = self.learner(model, stage, job.processes).pair_scores
            batches.append(FeatureBatches(source, settings, (job.seed, stage), job.processes, scorer))
        has_files = not any(stream.folder for stream in model.spec.streams)
        return TrainingData(source.examples, len(source.unreadable), batches, has_files)

    def learner(self, model: TorchModel, stage: int, processes: Processes) -> ContrastiveLearner:
        settings = self.stages[stage]

        def pair_loss(similarity: Tensor, pairs_per_video: int) -> Tensor:
            return max_margin(similarity, settings.margin, pairs_per_video, settings.same_video_share)

        return ContrastiveLearner(model, Matching(pair_loss), settings, processes)

    def _new_model(self, captions: Sequence[str]) -> TorchModel:
        settings = self.stages[0]
        stream_2d = _stream(settings.backbone_2d, settings.features_2d, RATE_2D)
        stream_3d = _stream(settings.backbone_3d, settings.features_3d, RATE_3D)
        streams = [stream for stream in (stream_2d, stream_3d) if stream]
        if not streams:
            raise UsageError("The recipe needs a backbone or a folder of features.")
        tokenizer, vectors = _word_vectors(settings.word_vectors, captions)
        vectors[tokenizer.rules.pad] = 0
        words, word_dim = vectors.shape
        feature_dim = sum(stream.dim for stream in streams)
        module = GatedEmbedding(GatedConfig(feature_dim=feature_dim, word_dim=word_dim, words=words, dim=settings.dim))
        module.word_vectors = vectors
        return howto100m_model(module, tokenizer, streams)

    def _shaped(self, model: TorchModel) -> TorchModel:
        """Other data brings its own folders of features."""
        folders = {RATE_2D: self.stages[0].features_2d, RATE_3D: self.stages[0].features_3d}
        streams = []
        for stream in model.spec.streams:
            folder = folders.pop(stream.rate)
            streams.append(dataclasses.replace(stream, folder=str(Path(folder).resolve())) if folder else stream)
        for unused in filter(None, folders.values()):
            raise UsageError(f"The model to start from has no stream for the features in {unused}.")
        model.spec = dataclasses.replace(model.spec, streams=tuple(streams))
        return model


def _stream(backbone: str | None, folder: str | None, rate: float) -> Stream | None:
    """Ready-made features come from a network that we do not have, so they are never mixed with a backbone's."""
    if folder:
        sample = next(Path(folder).glob("*.npy"), None)
        if sample is None:
            raise UsageError(f"There are no .npy files in {folder}.")
        return Stream(np.load(sample, mmap_mode="r").shape[-1], rate, folder=str(Path(folder).resolve()))
    if not backbone:
        return None
    ref = resolve(tiny.backbone(video=rate == RATE_3D) if backbone == tiny.NAME else backbone)
    _, spec = load_backbone(folder_of(ref.name))
    return Stream(spec.dim, rate, ref.name, ref.revision)


def _word_vectors(name: str, captions: Sequence[str]) -> tuple[Tokenizer, Tensor]:
    """From a word2vec file, or from a model's embedding table."""
    if name == tiny.NAME:
        tokenizer, vocabulary_size = tiny.tokenizer(captions, HOWTO100M_WORDS)
        return tokenizer.with_rules(prefix=(), suffix=()), torch.randn(vocabulary_size, tiny.WIDTH)
    if Path(name).is_file():
        tokenizer, vectors = read_word2vec(Path(name), HOWTO100M_WORDS)
        return tokenizer, torch.from_numpy(vectors)
    folder = folder_of(name)
    table = load_pretrained(folder).get_input_embeddings().weight.detach()
    return load_tokenizer(folder, HOWTO100M_WORDS).with_rules(prefix=(), suffix=()), table


TASK = HowTo100MTask
