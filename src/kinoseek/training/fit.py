"""Take one of the papers' models through its recipe's stages."""

import contextlib
import logging
import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from accelerate import Accelerator

from kinoseek.core.errors import TrainingError
from kinoseek.core.folders import cache_folder
from kinoseek.core.progress import OnProgress
from kinoseek.core.types import PathLike
from kinoseek.models.checkpoints.torch_model import WEIGHTS, TorchModel
from kinoseek.models.checkpoints.weights import load_strictly, read_weights
from kinoseek.pipeline.cache import Cache
from kinoseek.training import recipe
from kinoseek.training.batch import Batches
from kinoseek.training.examples import Examples, merge_short_lines
from kinoseek.training.feature_batches import FeatureBatches, FeatureSource
from kinoseek.training.frame_batches import FrameBatches, FrameSource
from kinoseek.training.learner import Learner
from kinoseek.training.logs import Logs
from kinoseek.training.loop import Loop, Stage
from kinoseek.training.run_folder import RunFolder
from kinoseek.training.starts import set_frames, start_model

log = logging.getLogger(__name__)


def fit(
    examples: Examples,
    recipe_stages: Sequence[Any],
    earlier: PathLike | None,
    steps: int | None,
    seed: int,
    folder: RunFolder,
    accelerator: Accelerator,
    on_progress: OnProgress,
) -> tuple[TorchModel, dict[str, Any]]:
    """The trained model, and the facts of its run."""
    first = recipe_stages[0]
    captions = [caption for example in examples.training for caption in example.captions]

    def start() -> TorchModel:
        torch.manual_seed(seed)
        return start_model(first, earlier, captions)

    model, state = start(), folder.resumed_state()
    if long := sum(map(model.tokenizer.is_too_long, captions)):
        log.warning(
            "%d of %d captions are cut to %d tokens in training.", long, len(captions), model.tokenizer.rules.length
        )
    with contextlib.closing(Cache(cache_folder() / "training")) as store:
        with accelerator.local_main_process_first():
            source = _source(examples, first, model, store, on_progress)
        all_batches = [_batches(source, s, model, (seed, n), accelerator) for n, s in enumerate(recipe_stages)]
        counts = _step_counts(
            [s.epochs * b.epoch_steps for s, b in zip(recipe_stages, all_batches, strict=True)], steps
        )
        logs = Logs(folder.path, len(state.losses)) if accelerator.is_main_process else None
        loop = Loop(model, folder, state, accelerator, logs, seed, sum(counts), on_progress)
        try:
            for number, (settings, batches, count) in enumerate(zip(recipe_stages, all_batches, counts, strict=True)):
                if isinstance(settings, recipe.OnPixels) and (count or not number):
                    set_frames(model, settings, recipe_stages[number + 1 :])
                if number == state.stage:
                    if state.step and folder.checkpoint:
                        log.info("Resuming after step %d.", len(state.losses))
                        load_strictly(model.module, read_weights(folder.checkpoint / WEIGHTS))
                    loop.run(
                        Stage(settings, batches, count, may_stop_early=steps is None),
                        Learner(model, settings, accelerator),
                    )
        finally:
            if logs:
                logs.close(state.losses, state.validations)
        last = max((number for number, count in enumerate(counts) if count), default=0)
        final = recipe_stages[last]
        if share := getattr(final, "start_share", 0):
            _average_with(start, model, share)
        if not all(parameter.isfinite().all() for parameter in model.module.parameters()):
            raise TrainingError("The last step left weights that are not finite; try a lower `lr`.")
        if share or final.keep == "best" or not (state.validations and final.validations):
            after = Learner(model, final, accelerator).validate(all_batches[last])
        else:  # the loop's last check saw these very weights
            after = state.validations[-1][1]
    return model, {
        "steps": len(state.losses),
        "clips": len(source.examples.training),
        "held_back": len(source.examples.validation),
        "unreadable": len(source.unreadable),
        "before": state.validations[0][1] if state.validations else {},
        "after": after,
        "clips_per_second": state.clips / state.seconds if state.seconds else None,
    }


def _source(examples: Examples, settings: Any, model: TorchModel, store: Cache, on_progress: OnProgress) -> Any:
    if isinstance(settings, recipe.OnPixels):
        return FrameSource(examples, settings, model.spec.framing, store, on_progress)
    merged = Examples(
        *(merge_short_lines(side, settings.least_seconds) for side in (examples.training, examples.validation))
    )
    return FeatureSource(merged, model.spec.streams, store, on_progress)


def _batches(source: Any, settings: Any, model: TorchModel, seed: Sequence[int], accelerator: Accelerator) -> Batches:
    if isinstance(source, FrameSource):
        return FrameBatches(source, settings, seed, accelerator)
    return FeatureBatches(source, settings, seed, accelerator, Learner(model, settings, accelerator).pair_scores)


def _step_counts(natural: Sequence[float], total: int | None) -> list[int]:
    """A set total is shared among the stages in their own proportions, the last ones first if it is short."""
    if total is None:
        return [math.ceil(count) for count in natural]
    counts: list[int] = []
    for number in reversed(range(1, len(natural))):
        counts.insert(0, min(total - sum(counts), max(1, round(total * natural[number] / sum(natural)))))
    return [total - sum(counts), *counts]


def _average_with(start: Callable[[], TorchModel], model: TorchModel, share: float) -> None:
    """WiSE-FT (arXiv:2109.01903). The temporal table stays as trained."""
    first = start().module.state_dict()
    for name, parameter in model.module.named_parameters():
        if name not in ("time_table", "temperature"):
            parameter.data.lerp_(first[name].to(parameter.device), share)
