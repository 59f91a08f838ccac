"""Routes that answer questions. Which model answers, and where, was settled when the server started."""

from functools import partial
from urllib.parse import urlsplit

import anyio.to_thread
from fastapi import APIRouter, Request
from pydantic import BaseModel, ConfigDict, Field

from kinoseek.core.progress import no_progress
from kinoseek.dialogue.ask import MAX_EARLIER_TURNS, Answer, Inquiry, inquire
from kinoseek.dialogue.questions import MAX_QUESTION_CHARACTERS
from kinoseek.searching.scope import Restriction
from kinoseek.web import jobs
from kinoseek.web.responses import AsciiJSON, while_connected
from kinoseek.web.routes.fields import FilterFields, Id
from kinoseek.web.routes.search import HitRow, hit_row
from kinoseek.web.state import Server, State

router = APIRouter(prefix="/api/questions")


class QuestionFields(FilterFields):
    model_config = ConfigDict(extra="forbid")  # so that nobody takes an `endpoint` here to have been heeded

    question: str = Field(max_length=MAX_QUESTION_CHARACTERS)
    after: str | None = Field(None, max_length=64, description="The id of the answer that this follows on from.")
    file: Id | None = Field(None, description="Only this file, whatever the filters.")


class AnswerRow(BaseModel):
    """An answer, as `kinoseek ask --json` gives it."""

    id: str
    question: str
    answer: str
    sources: list[HitRow]
    query: str
    notes: list[str]


class Answerer(BaseModel):
    model: str
    host: str | None = Field(description="Where frames are sent. It is null if they stay on this machine.")


@router.get("")
async def answerer(server: Server) -> Answerer:
    """The model that answers."""
    endpoint = server.respondent.endpoint
    return Answerer(model=server.respondent.name, host=urlsplit(endpoint).hostname if endpoint else None)


@router.post("", response_model=AnswerRow)
async def ask(server: Server, request: Request, asked: QuestionFields) -> AsciiJSON:
    """Answer a question from the footage. The last hundred answers can be followed up."""
    earlier = server.conversations.get(asked.after) if asked.after else []
    inquiry = await anyio.to_thread.run_sync(_inquire, server, asked, earlier, limiter=server.search_turns)
    job = partial(jobs.reply, briefing=inquiry.briefing, respondent=server.respondent)
    answer = inquiry.answered(await while_connected(request, server.answer_pool.run(job)) if inquiry.sources else None)
    sources = await anyio.to_thread.run_sync(lambda: [hit_row(server, hit, with_still=True) for hit in answer.sources])
    name = server.conversations.add([*earlier, answer][-MAX_EARLIER_TURNS:])
    texts = {"question": answer.question, "answer": answer.answer, "query": answer.query, "notes": answer.notes}
    return AsciiJSON({"id": name, **texts, "sources": sources})


def _inquire(server: State, asked: QuestionFields, earlier: list[Answer]) -> Inquiry:
    server.library.catch_up([], no_progress)
    if asked.file:
        restriction = Restriction(assets=frozenset([server.asset(asked.file).id]))
    else:
        restriction = Restriction.to(asked.within(), only=asked.only())
    return inquire(server.library, restriction, asked.question, earlier, server.respondent)
