"""train and recipe."""

import os
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option, Typer

import kinoseek
from kinoseek.cli.options import CacheOption, JsonOption, LayoutOption, MediaOption, SetOption, settings_from
from kinoseek.cli.output import print_json, print_table, progress_bar, say

app = Typer()


@app.command()
def train(
    data: Annotated[list[Path], Argument(metavar="DATA...", help="Datasets. Their batches take turns.")],
    recipe: Annotated[str, Option(help="adapt, frozen, viclip, howto100m, another of `kinoseek recipe`, or a file.")],
    out: Annotated[Path, Option(metavar="DIR", help="The model folder to write.")],
    start: Annotated[str | None, Option("--from", metavar="MODEL", help="A model or checkpoint to continue.")] = None,
    size: Annotated[Literal["tiny", "base", "large"], Option(help="`tiny` is small and random, for trials.")] = "base",
    steps: Annotated[int | None, Option(min=0, help="In all stages together. Default: the recipe's epochs.")] = None,
    fraction: Annotated[float, Option(help="The share of source videos to train on.")] = 1.0,
    changes: SetOption = None,
    split: Annotated[str | None, Option(help="The split to train on. Default: train.")] = None,
    media: MediaOption = None,
    layout: LayoutOption = None,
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
        rows = [(name, *(f"{value:.2f}" for value in figures.values())) for name, figures in sides.items()]
        print_table([f"{report.held_back} held-back clips", *(f">{name}" for name in report.after)], rows)
    say(f"Wrote {report.model} after {report.steps} steps on {report.clips} clips; {report.unreadable} unreadable")


@app.command()
def recipe(name: Annotated[str | None, Argument(help="Default: list them.")] = None) -> None:
    """Print a training recipe, to copy and change."""
    from kinoseek.training.recipe import recipe_names

    print(kinoseek.recipe(name).rstrip() if name else "\n".join(recipe_names()))
