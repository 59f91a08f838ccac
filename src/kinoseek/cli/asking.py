"""ask."""

import dataclasses
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

import kinoseek
from kinoseek.cli.options import JsonOption, LibraryOption
from kinoseek.cli.output import print_json, print_text, progress_bar, say
from kinoseek.cli.searching import hit_row, print_hits
from kinoseek.core.errors import UsageError

app = Typer()

EndpointOption = Annotated[
    str | None, Option(metavar="URL", help="Send frames and their words to this OpenAI-compatible server.")
]
ANSWERING_HELP = "What answers: a vision-language model, a videochat folder, or the endpoint's model. Default: SmolVLM."


@app.command()
def ask(
    question: Annotated[str, Argument(help="A question about the footage.")],
    paths: Annotated[
        list[Path] | None, Argument(metavar="[PATH]...", help="Index what is new here, and look only here.")
    ] = None,
    within: Annotated[
        list[Path] | None, Option("--in", metavar="PATH", help="Look only in this indexed folder or file.")
    ] = None,
    chat: Annotated[bool, Option("--chat", help="Then take follow-up questions, one a line.")] = False,
    model: Annotated[str | None, Option(help=ANSWERING_HELP)] = None,
    endpoint: EndpointOption = None,
    frames: Annotated[int | None, Option(min=1, help="The most to show it. Default: 4, or 12 at an endpoint.")] = None,
    library: LibraryOption = None,
    as_json: JsonOption = False,
) -> None:
    """Answer a question from the footage, with the moments that the answer rests on.

    kinoseek ask "What colour is the kite?" ~/Videos
    """
    with progress_bar() as on_progress:
        conversation = kinoseek.Conversation(
            paths or (),
            within=within or (),
            model=model,
            endpoint=endpoint,
            frames=frames,
            library=library,
            on_progress=on_progress,
        )
        first = conversation.ask(question)
    with conversation:
        _print_answer(first, as_json)
        for line in _follow_ups() if chat else ():
            try:
                _print_answer(conversation.ask(line), as_json)
            except UsageError as error:  # a slip of the hand must not end the conversation
                say(f"Error: {error}", style="red")


def _follow_ups() -> Iterator[str]:
    is_typed = sys.stdin.isatty()
    if is_typed:
        say("Ask a follow-up question. An empty line ends the conversation.")
    for line in sys.stdin:
        if line.strip():
            yield line
        elif is_typed:
            return


def _print_answer(answer: "kinoseek.Answer", as_json: bool) -> None:
    if as_json:
        fields = {field.name: getattr(answer, field.name) for field in dataclasses.fields(answer)}
        print_json([fields | {"sources": list(map(hit_row, answer.sources))}])
    else:
        print_text(answer.answer)
        if answer.sources:
            print_hits(answer.sources)
    for note in answer.notes:
        say(note)
