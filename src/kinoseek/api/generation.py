"""The `generate` command."""

from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

from kinoseek.core import atomic
from kinoseek.core.errors import UsageError
from kinoseek.core.progress import OnProgress, Progress, no_progress
from kinoseek.core.remote import Remote, as_path
from kinoseek.core.types import PathLike


@dataclass(frozen=True)
class Generated:
    """A video that `generate` wrote, with all that is needed to draw it again."""

    path: Path
    prompt: str
    seed: int
    frames: int
    frame_rate: float
    size: int  # pixels along each side
    steps: int
    guidance: float


def generate(
    prompt: str,
    *,
    model: PathLike,
    out: PathLike,
    seed: int = 0,
    frames: int | None = None,
    steps: int | None = None,
    guidance: float | None = None,
    on_progress: OnProgress = no_progress,
) -> Generated:
    """Draw a video of the prompt, and write it to a new MP4 file. The same seed gives the same video.

    `model` is a folder that the recipe `text-to-video` wrote. It has the defaults for `frames`, `steps` and `guidance`.
    """
    path = _new_video(out)
    if not prompt.strip():
        raise UsageError("The prompt is empty. Say what the video should show.")
    if not 0 <= seed < 2**63:
        raise UsageError(f"The seed must be from 0 to {2**63 - 1}.")

    from kinoseek.media.encode import write_video
    from kinoseek.models.diffusion.generator import VideoGenerator, chosen_device, warn_of_long_prompts

    def on_step(done: int, total: int) -> None:
        on_progress(Progress("Drawing", done, total, done / total))

    generator = VideoGenerator.load(model).sampling(frames, steps, guidance).to(chosen_device())
    config = generator.config
    warn_of_long_prompts([prompt], generator.image_model)
    path.parent.mkdir(parents=True, exist_ok=True)
    with atomic.draft_in(path.parent) as draft:
        draft.touch()  # a folder that cannot be written should show before the long work
        [video] = generator.draw([prompt], [seed], on_step)
        write_video(draft, video, Fraction(config.frame_rate).limit_denominator(1001))
        atomic.commit(draft, path, overwrite=False)
    return Generated(
        path, prompt, seed, config.frames, config.frame_rate, config.image_size, config.sampling_steps, config.guidance
    )


def _new_video(out: PathLike) -> Path:
    path = as_path(out).absolute()
    if isinstance(path, Remote) or path.suffix.lower() != ".mp4":
        raise UsageError(f"--out takes an .mp4 file on a drive, and not {out}.")
    if path.exists():
        raise UsageError(f"{path} exists, and is never written over. Choose another --out.")
    return path
