"""Draw a model's videos, and measure them against their prompts and against real clips."""

import contextlib
import dataclasses
import io
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
import xxhash

from kinoseek.core.progress import OnProgress, Progress
from kinoseek.core.types import Clip, Floats, PathLike, Pixels
from kinoseek.data.readers.table import Dataset
from kinoseek.evaluation.generation.distances import Moments, frechet_distance, inception_score
from kinoseek.evaluation.generation.networks import FeatureNetwork, Kind, TextJudge, feature_network
from kinoseek.evaluation.generation.protocol import GenerationSettings, prompts_of
from kinoseek.evaluation.metrics import Figures
from kinoseek.evaluation.results import Settings
from kinoseek.evaluation.trials import Trials
from kinoseek.indexing.caching import LibraryCache
from kinoseek.models.diffusion.generator import GeneratorConfig, VideoGenerator, chosen_device, warn_of_long_prompts
from kinoseek.models.naming import ModelRef
from kinoseek.pipeline.cache import Cache
from kinoseek.pipeline.frame_runs import FrameRunStage
from kinoseek.pipeline.runner import run
from kinoseek.pipeline.stage import Outcome

_PIXELS_AT_ONCE = 16 * 256**2
_MAX_VIDEOS_AT_ONCE = 32


@dataclass
class _Comparison:
    """What one network has seen of the real and the drawn videos."""

    network: FeatureNetwork
    real: Moments = field(default_factory=Moments)
    drawn: Moments = field(default_factory=Moments)
    probabilities: list[Floats] = field(default_factory=list)

    def add_drawn(self, video: Pixels) -> None:
        seen = self.network.see(video)
        self.drawn.add(seen.features)
        if seen.probabilities is not None:
            self.probabilities.append(seen.probabilities)

    def figures(self) -> Figures:
        figures = {self.network.distance_name: frechet_distance(self.real, self.drawn)}
        if self.probabilities:
            shuffled = np.random.default_rng(0).permutation(np.concatenate(self.probabilities))
            figures[self.network.score_name] = inception_score(shuffled)
        return figures


def judge_generation(
    model: ModelRef,
    data: Dataset,
    settings: GenerationSettings,
    usable: Callable[[dict[Clip, str]], Dataset],
    library: PathLike | None,
    on_progress: OnProgress,
) -> tuple[Trials, Dataset, Settings]:
    """The trials, the data that was tested, and how. `usable` is told which real clips cannot be read, and why."""
    device = chosen_device()
    generator = VideoGenerator.load(model.name).sampling(settings.frames, settings.steps, settings.guidance).to(device)
    text_judge = TextJudge(settings.clip_model, device)
    named: dict[Kind, str | None] = {"image": settings.image_network, "video": settings.video_network}
    comparisons = [_Comparison(feature_network(name, kind, device)) for kind, name in named.items() if name]
    similarities = []
    with contextlib.closing(LibraryCache(library)) as cache:
        if comparisons:
            data = usable(_see_real_clips(data.clips, comparisons, generator.config, cache, on_progress))
        prompts = prompts_of(data, settings)
        warn_of_long_prompts(prompts, generator.image_model)
        videos = _drawn(generator, model.revision, prompts, settings.seed, cache, on_progress)
        for prompt, video in zip(prompts, videos, strict=True):
            similarities.append(text_judge.similarity(prompt, video))
            for comparison in comparisons:
                comparison.add_drawn(video)
    totals = {name: value for comparison in comparisons for name, value in comparison.figures().items()}
    trials = Trials.of_scores(text_judge.figure, np.array(similarities), totals)
    config = generator.config
    used = {"frames": config.frames, "steps": config.sampling_steps, "guidance": config.guidance}
    return trials, data, settings.model_dump() | used | {"size": config.image_size, "videos": len(prompts)}


def _see_real_clips(
    clips: Sequence[Clip],
    comparisons: Sequence[_Comparison],
    config: GeneratorConfig,
    cache: Cache,
    on_progress: OnProgress,
) -> dict[Clip, str]:
    """Show each network consecutive frames of each clip, as many and as large as the drawn ones. Returns the faults."""
    problems = {}

    def features(video: Pixels) -> bytes:
        file = io.BytesIO()
        np.savez(file, *(comparison.network.see(video).features for comparison in comparisons))
        return file.getvalue()

    def note(outcome: Outcome, stamp: object) -> None:
        if outcome.result is None:
            problems[outcome.clip] = outcome.reason
            return
        for comparison, rows in zip(comparisons, np.load(io.BytesIO(outcome.result.data)).values(), strict=True):
            comparison.real.add(rows)

    name = " ".join(["real features/1", *(comparison.network.revision for comparison in comparisons)])
    stage = FrameRunStage(name, config.image_size, None, config.frames, config.frames).using(features)
    run(stage, clips, cache, note, on_progress)
    return problems


def _drawn(
    generator: VideoGenerator, revision: str, prompts: Sequence[str], seed: int, cache: Cache, on_progress: OnProgress
) -> Iterator[Pixels]:
    """A video for each prompt, the nth with the seed plus n. They are cached, as drawing is nearly all the work."""
    config = generator.config
    shape = (config.frames, config.image_size, config.image_size, 3)
    at_once = min(_MAX_VIDEOS_AT_ONCE, max(1, _PIXELS_AT_ONCE // (config.frames * config.image_size**2)))
    method = f"drawn/1 {revision} {dataclasses.astuple(config)}"
    for start in range(0, len(prompts), at_once):
        on_progress(Progress("Drawing", start, len(prompts), start / len(prompts)))
        some = prompts[start : start + at_once]
        seeds = range(seed + start, seed + start + len(some))
        keys = [xxhash.xxh3_128_digest(f"{method} {pair!a}".encode()) for pair in zip(seeds, some, strict=True)]
        videos = cache.text_vectors(keys)
        if len(videos) < len(keys):
            videos = {key: video.tobytes() for key, video in zip(keys, generator.draw(some, seeds), strict=True)}
            cache.put_text_vectors(videos)
        yield from (np.frombuffer(videos[key], np.uint8).reshape(shape) for key in keys)
