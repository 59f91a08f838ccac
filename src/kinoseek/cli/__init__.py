"""The command line: a thin layer over the public functions. Heavy imports wait until a command runs."""

import gc
import io
import logging
import sys

import typer

from kinoseek.cli import (
    asking,
    browsing,
    captioning,
    collection,
    curation,
    doctor,
    embedding,
    evaluation,
    exporting,
    library,
    log,
    projects,
    searching,
    speech,
    training,
    upkeep,
    web,
)
from kinoseek.cli.output import LogToTerminal, say
from kinoseek.core.errors import KinoseekError, UsageError

app = typer.Typer(
    help="Search videos and photos by text, make video-text datasets, and train on them.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.add_typer(searching.app)
app.add_typer(asking.app)
app.add_typer(library.app)
app.add_typer(web.app)
app.add_typer(browsing.app)
app.add_typer(projects.app)
app.add_typer(log.app)
app.add_typer(exporting.app)
app.add_typer(collection.app)
app.add_typer(curation.app)
app.add_typer(captioning.app)
app.add_typer(speech.app)
app.add_typer(evaluation.app)
app.add_typer(training.app)
app.add_typer(embedding.app)
app.add_typer(doctor.app)
app.add_typer(upkeep.app)


def main() -> None:
    gc.set_threshold(50_000)  # at Python's default, collecting during imports takes 60 ms of a cold search
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # a terminal that lacks a character must not end the run
    logger = logging.getLogger("kinoseek")
    logger.addHandler(LogToTerminal())
    logger.setLevel(logging.INFO)
    logger.propagate = False
    try:
        app(prog_name="kinoseek")
    except (KinoseekError, OSError) as error:
        say(f"Error: {error}", style="red")
        sys.exit(2 if isinstance(error, UsageError) else 1)
