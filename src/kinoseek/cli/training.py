"""train, recipe and generate."""

import os
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option, Typer

import kinoseek
from kinoseek.cli.options import (
    CacheOption,
    ColumnOption,
    JsonOption,
    LayoutOption,
    MediaOption,
    SetOption,
    columns_from,
    settings_from,
)
from kinoseek.cli.output import print_json, print_table, progress_bar, say

app = Typer()


@app.command()
def train(
    data: Annotated[list[Path], Argument(metavar="DATA...", help="Datasets. Their batches take turns.")],
    recipe: Annotated[str, Option(help="A name that `kinoseek recipe` lists, such as adapt, or a file.")],
    out: Annotated[Path, Option(metavar="DIR", help="The model folder to write.")],
    start: Annotated[str | None, Option("--from", metavar="MODEL", help="A model or checkpoint to continue.")] = None,
    size: Annotated[Literal["tiny", "base", "large"], Option(help="`tiny` is small and random, for trials.")] = "base",
    steps: Annotated[int | None, Option(min=0, help="In all stages together. Default: the recipe's epochs.")] = None,
    fraction: Annotated[float, Option(help="The share of source videos to train on.")] = 1.0,
    changes: SetOption = None,
    split: Annotated[str | None, Option(help="The split to train on. Default: train.")] = None,
    media: MediaOption = None,
    layout: LayoutOption = None,
    columns: ColumnOption = None,
    seed: Annotated[int, Option(min=0)] = 0,
    library: CacheOption = None,
    as_json: JsonOption = False,
) -> None:
    """Train a model. Run the same command again to resume.

    kinoseek train clips.csv --recipe adapt --out my-model
    """
    with progress_bar() as on_progress:
        report = kinoseek.train(
            data,
            recipe=recipe,
            out=out,
            start=start,
            size=size,
            steps=steps,
            fraction=fraction,
            settings=settings_from(changes),
            split=split,
            media=media,
            layout=layout,
            columns=columns_from(columns),
            seed=seed,
            library=library,
            on_progress=on_progress,
        )
    if os.environ.get("RANK", "0") != "0":  # one of several processes
        return
    if as_json:
        print_json([report])
    elif report.after:
        sides = {"before": report.before, "after": report.after}
        rows = [(name, *(f"{value:.4g}" for value in figures.values())) for name, figures in sides.items()]
        print_table([f"{report.held_back} held-back clips", *(f">{name}" for name in report.after)], rows)
    say(f"Wrote {report.model} after {report.steps} steps on {report.clips} clips; {report.unreadable} unreadable")


@app.command()
def recipe(name: Annotated[str | None, Argument(help="Default: list them.")] = None) -> None:
    """Print a training recipe, to copy and change."""
    from kinoseek.training.recipe import recipe_names

    print(kinoseek.recipe(name).rstrip() if name else "\n".join(recipe_names()))


@app.command()
def generate(
    prompt: Annotated[str, Argument(help="What the video should show.")],
    model: Annotated[Path, Option(metavar="DIR", help="A folder that `train --recipe text-to-video` wrote.")],
    out: Annotated[Path, Option(metavar="FILE.mp4", help="The new file to write.")],
    seed: Annotated[int, Option(help="The same seed gives the same video.")] = 0,
    frames: Annotated[int | None, Option(help="Default: as many as the model was trained on.")] = None,
    steps: Annotated[int | None, Option(help="Denoising steps. Default: the recipe's.")] = None,
    guidance: Annotated[float | None, Option(help="How strongly to follow the prompt. Default: the recipe's.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Draw a video from a text.

    kinoseek generate "a dog runs on a beach" --model my-model --out dog.mp4
    """
    with progress_bar() as on_progress:
        video = kinoseek.generate(
            prompt,
            model=model,
            out=out,
            seed=seed,
            frames=frames,
            steps=steps,
            guidance=guidance,
            on_progress=on_progress,
        )
    if as_json:
        print_json([video])
    say(f"Wrote {video.path}: {video.frames} frames of {video.size} by {video.size} pixels")
