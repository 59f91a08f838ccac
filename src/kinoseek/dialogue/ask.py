"""The `ask` command."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from kinoseek.api.library import Library
from kinoseek.core.progress import OnProgress, no_progress
from kinoseek.core.types import PathLike, Paths, as_paths
from kinoseek.dialogue.answering import Briefing, reply_to
from kinoseek.dialogue.excerpts import excerpts_of
from kinoseek.dialogue.questions import read_question
from kinoseek.dialogue.respondent import Respondent
from kinoseek.dialogue.sources import SourceFinder
from kinoseek.library.assets import Filter
from kinoseek.searching.hits import Hits
from kinoseek.searching.scope import Restriction

MAX_EARLIER_TURNS = 4  # that the model is reminded of


@dataclass(frozen=True, slots=True)
class Answer:
    """An answer, and the moments that the model was shown. It has no sources if the footage does not hold one."""

    question: str
    answer: str
    sources: Hits
    query: str  # what was searched for; empty for a question about the footage as a whole
    notes: list[str]  # such as which files have no transcript


class Conversation:
    """Questions about some footage, each of which may follow on from the last. The models stay loaded meanwhile.

    `paths` are indexed first. They, `within` and `only` each narrow the footage, as for `search`. `model` is the one
    that answers: a vision-language model, a result of the `videochat` recipe, or a model's name at the `endpoint`.
    It is shown at most `frames` pictures. Nothing leaves this machine without an `endpoint`.
    """

    def __init__(
        self,
        paths: Paths = (),
        *,
        within: Paths = (),
        only: Filter | None = None,
        model: PathLike | None = None,
        endpoint: str | None = None,
        frames: int | None = None,
        library: PathLike | None = None,
        on_progress: OnProgress = no_progress,
    ) -> None:
        self.answers: list[Answer] = []
        self._respondent = Respondent.named(model, endpoint, frames)
        self._paths = as_paths(paths)
        self._restriction = Restriction.to(self._paths, within, only=only)
        self._library = Library(library)
        self._on_progress = on_progress

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._library.close()

    def ask(self, question: str) -> Answer:
        read_question(question)  # a senseless one is refused before any indexing
        self._library.catch_up([] if self.answers else self._paths, self._on_progress)
        inquiry = inquire(self._library, self._restriction, question, self.answers, self._respondent)
        self.answers.append(inquiry.answered(reply_to(inquiry.briefing, self._respondent)))
        return self.answers[-1]


def ask(
    question: str,
    paths: Paths = (),
    *,
    within: Paths = (),
    only: Filter | None = None,
    model: PathLike | None = None,
    endpoint: str | None = None,
    frames: int | None = None,
    library: PathLike | None = None,
    on_progress: OnProgress = no_progress,
) -> Answer:
    """Answer one question from the footage. See `Conversation`, which also takes follow-up questions."""
    with Conversation(
        paths,
        within=within,
        only=only,
        model=model,
        endpoint=endpoint,
        frames=frames,
        library=library,
        on_progress=on_progress,
    ) as conversation:
        return conversation.ask(question)


@dataclass(frozen=True, slots=True)
class Inquiry:
    """A question whose sources have been found, and which now waits for the model."""

    briefing: Briefing
    sources: Hits

    def answered(self, reply: str | None) -> Answer:
        question = self.briefing.question
        sources = self.sources if reply else self.sources[:0]
        if reply is None and question.subject and all(hit.weak for hit in self.sources):
            reply = f"Nothing in the footage matches \u201c{question.subject}\u201d."
        reply = reply or "Nothing in the footage answers that."
        return Answer(question.text, reply, sources, question.subject, self.sources.notes)


def inquire(
    library: Library, restriction: Restriction, text: str, earlier: Sequence[Answer], respondent: Respondent
) -> Inquiry:
    """The half of answering that needs the library. `reply_to` is the half that needs the files and the model."""
    question = read_question(text)
    finder = SourceFinder(library, restriction, respondent.sources)
    # A bridge may have been trained on the very things that the library's model cannot find.
    sources = finder.only_clip() if respondent.is_bridged else Hits()
    sources = sources or finder.find(question, earlier[-1].sources if earlier else None)
    turns = [(answer.question, answer.answer) for answer in earlier[-MAX_EARLIER_TURNS:] if answer.sources]
    return Inquiry(Briefing(question, excerpts_of(library, sources, respondent.characters), turns), sources)
