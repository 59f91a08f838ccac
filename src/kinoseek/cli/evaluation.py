"""eval, classify and locate."""

import os
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option, Typer

import kinoseek
from kinoseek.cli.options import (
    AnyModelOption,
    CacheOption,
    ColumnOption,
    JsonOption,
    LayoutOption,
    MediaOption,
    columns_from,
    settings_from,
)
from kinoseek.cli.output import clock, print_json, print_table, progress_bar, say, short
from kinoseek.core.textfile import read_lines

app = Typer()
PromptsOption = Annotated[str, Option(help="`plain`, `action`, or a file of prompts with {} for the label.")]


@app.command("eval")
def evaluate(
    data: Annotated[Path, Argument(help="A table, a published annotation file, shards, or a folder of classes.")],
    model: AnyModelOption = None,
    protocol: Annotated[
        Literal["search", "paper"], Option(help="Rank as `search` does, or as the model's paper does.")
    ] = "search",
    split: Annotated[str | None, Option(help="A split, or `all`. Default: test, else val.")] = None,
    media: MediaOption = None,
    layout: LayoutOption = None,
    columns: ColumnOption = None,
    task: Annotated[
        Literal["retrieval", "classification", "localisation", "moments", "captions", "generation"] | None,
        Option(help="Default: what the data suits."),
    ] = None,
    prompts: PromptsOption = "action",
    changes: Annotated[
        list[str] | None, Option("--set", metavar="KEY=VALUE", help="A setting of captions or generation.")
    ] = None,
    dual_softmax: Annotated[bool, Option("--dual-softmax", help="Add a row with dual softmax.")] = False,
    against: Annotated[str | None, Option(metavar="MODEL", help="A second model, for a paired test.")] = None,
    skip_missing: Annotated[bool, Option("--skip-missing", help="Test on the clips that can be read.")] = False,
    include_trained: Annotated[
        bool, Option("--include-trained", help="Also score the clips that a model was trained on.")
    ] = False,
    report: Annotated[Path | None, Option(metavar="FILE", help="Write an HTML report with the worst misses.")] = None,
    library: CacheOption = None,
    as_json: JsonOption = False,
) -> None:
    """Measure a model's retrieval, classification, step localisation, moments, captions or generation."""
    with progress_bar() as on_progress:
        results = kinoseek.eval(
            data,
            model=model,
            protocol=protocol,
            split=split,
            media=media,
            layout=layout,
            columns=columns_from(columns),
            task=task,
            prompts=prompts,
            settings=settings_from(changes),
            dual_softmax=dual_softmax,
            against=against,
            skip_missing=skip_missing,
            include_trained=include_trained,
            report=report,
            library=library,
            on_progress=on_progress,
        )
    if as_json:
        print_json(result.to_json() for result in results)
    else:
        for result in results:
            _print_evaluation(result)


@app.command()
def classify(
    paths: Annotated[list[Path], Argument(metavar="PATH...", help="Folders or files.")],
    labels: Annotated[list[str], Option(help="Labels between commas, or a file with one a line. May be repeated.")],
    top: Annotated[int, Option(min=1, help="Labels for each file.")] = 1,
    prompts: PromptsOption = "plain",
    model: AnyModelOption = None,
    library: CacheOption = None,
    as_json: JsonOption = False,
) -> None:
    """Give each video and photo the best of your labels, with no training.

    kinoseek classify ~/Videos --labels "cooking,football,a concert"
    """
    names = []
    for given in labels:
        names += read_lines(Path(given)) if os.path.isfile(given) else given.split(",")
    with progress_bar() as on_progress:
        rows = kinoseek.classify(
            paths, names, top=top, prompts=prompts, model=model, library=library, on_progress=on_progress
        )
    if as_json:
        print_json(rows)
    else:
        print_table(["Label", ">Score", "File"], [(row.label, f"{row.score:.3f}", short(row.path)) for row in rows])


@app.command()
def locate(
    video: Path,
    steps: Annotated[Path, Option(metavar="FILE", exists=True, dir_okay=False, help="One step a line, in order.")],
    model: AnyModelOption = None,
    library: CacheOption = None,
    as_json: JsonOption = False,
) -> None:
    """Find the moment of each step of an ordered list."""
    with progress_bar() as on_progress:
        rows = kinoseek.locate(video, read_lines(steps), model=model, library=library, on_progress=on_progress)
    if as_json:
        print_json(rows)
    else:
        print_table([">Time", ">Score", "Step"], [(clock(row.time), f"{row.score:.3f}", row.step) for row in rows])


def _print_evaluation(result: "kinoseek.Evaluation") -> None:
    settings = result.settings
    digits = 4 if settings["task"] == "generation" else 1  # cosines, and not percentages
    sections = {section: result.row(section) for section in result.figures}
    names = list(next(iter(sections.values())))
    rows: list[list[object]] = [
        [section.replace("_", " "), *(_figure(value, interval, digits) for value, interval in row.values())]
        for section, row in sections.items()
    ]
    print_table(["With 95% intervals", *(f">{name}" for name in names)], rows, _title(result))
    if result.published:
        rows = [[row["model"], *(row.get(name, "") for name in names), row["source"]] for row in result.published]
        print_table(["Published", *(f">{name}" for name in names), "Source"], rows)
    if result.comparison:
        rows = [
            [
                f"{section.replace('_', ' ')} {test['measure']}",
                "{:+.{d}f} ({:+.{d}f} to {:+.{d}f})".format(test["difference"], *test["interval"], d=digits),
                f"{test['p_value']:.3f}",
            ]
            for section, test in result.comparison.items()
        ]
        print_table(["Against the first model", ">Difference", ">p"], rows)
    shown = ("layout", "split", "frames", "precision", "ties", "videos", "clip_model", "image_network", "video_network")
    say("; ".join(f"{name}: {settings[name]}" for name in shown if settings.get(name)), "dim")


def _figure(value: float, interval: tuple[float, float] | None, digits: int) -> str:
    if interval is None:
        return f"{value:.{digits}f}"
    low, high = interval
    return f"{value:.{digits}f} ({low:.{digits}f}{' to ' if low < 0 else '-'}{high:.{digits}f})"


def _title(result: "kinoseek.Evaluation") -> str:
    settings = result.settings
    title = f"{settings['model']}, {settings['protocol']} protocol"
    if settings["dual_softmax"]:
        title += ", dual softmax"
    title += f": {settings['clips']} clips"
    if settings["missing"]:
        title += f" ({settings['missing']} missing)"
    if settings["left_out"]:
        title += f" ({settings['left_out']} more were trained on, and are left out)"
    elif settings["trained_on"]:
        title += f" ({settings['trained_on']} of them trained on)"
    return title
