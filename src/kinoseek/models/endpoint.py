"""A chat model behind an OpenAI-compatible endpoint that the user names."""

import json
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import urllib3
from PIL import Image

from kinoseek.core.errors import MediaError, ModelError, UsageError
from kinoseek.core.portable import Portable
from kinoseek.core.types import Pixels
from kinoseek.media.pictures import Picture, data_url
from kinoseek.models.conversation import PICTURE_SIDE, Message

PARALLEL = 4
_RETRIES = urllib3.Retry(
    total=5,
    backoff_factor=0.5,
    status_forcelist=(408, 429, 500, 502, 503, 504),
    allowed_methods=None,
    raise_on_status=False,
    retry_after_max=120,
)
_REFUSALS = (400, 413, 422)  # of one request; any other failure would repeat for every clip
_MAX_REFUSALS_IN_A_ROW = 8
_REASONING_TOKENS = 4096  # hidden reasoning counts against the limit
_LEAST_BYTES_A_TOKEN = 2  # text has about four


class RefusalError(MediaError):
    """An endpoint would not answer for one clip."""


@dataclass(frozen=True, slots=True)
class _Dialect:
    """The options that a model takes, as learnt from its answers."""

    takes_temperature: bool = True
    limit_name: str = "max_tokens"
    reasons: bool = False

    def options(self, max_tokens: int) -> dict[str, int]:
        limit = {self.limit_name: max_tokens + _REASONING_TOKENS if self.reasons else max_tokens}
        return limit | {"temperature": 0} if self.takes_temperature else limit

    def without_refused_options(self, complaint: str) -> "_Dialect":
        """OpenAI's reasoning models take neither `max_tokens` nor a temperature, and name the one that they refuse."""
        dialect = replace(self, takes_temperature=False) if "temperature" in complaint else self
        if "max_tokens" in complaint:
            return replace(dialect, limit_name="max_completion_tokens", reasons=True)
        return dialect


class Endpoint(Portable):
    """A `ChatModel` on a server.

    The key is read from KINOSEEK_API_KEY, so no key meant for another service is sent by accident.
    """

    def __init__(self, url: str, model: str) -> None:
        if not url.startswith(("http://", "https://")):
            raise UsageError(f"The endpoint must be a URL such as http://localhost:8000/v1, not {url!r}.")
        self.model = model
        self.url = url.rstrip("/").removesuffix("/chat/completions") + "/chat/completions"
        key = os.environ.get("KINOSEEK_API_KEY")
        headers = {"Authorization": f"Bearer {key.strip()}"} if key else {}
        self._pool = urllib3.PoolManager(headers=headers, maxsize=PARALLEL, block=True, timeout=120, retries=_RETRIES)
        self._dialect = _Dialect()
        self._refusals_in_a_row = 0

    def reply(self, conversation: Sequence[Message], max_tokens: int) -> str:
        """The reply, which is never empty. A model that reasons first is given room for that beyond `max_tokens`."""
        try:
            answer = self._answer(conversation, max_tokens)
        except RefusalError:
            self._refusals_in_a_row += 1
            if self._refusals_in_a_row >= _MAX_REFUSALS_IN_A_ROW:
                self._check_that_it_answers(with_picture=any(message.pictures for message in conversation))
            raise
        self._refusals_in_a_row = 0
        return answer

    def _check_that_it_answers(self, *, with_picture: bool) -> None:
        """Tell a run of unwelcome clips from a server that refuses everything, by a request that cannot offend."""
        pictures = [np.asarray(Image.new("RGB", (256, 256), "blue"))] if with_picture else []
        try:
            self._answer([Message("user", [*pictures, "Name the colour of a clear sky."])], max_tokens=100)
        except RefusalError as error:
            raise ModelError(f"Every request is refused, whatever it shows: {error}") from error
        self._refusals_in_a_row = 0

    def _answer(self, conversation: Sequence[Message], max_tokens: int) -> str:
        messages = [_as_json(message) for message in conversation]
        dialect = self._dialect
        while True:  # each turn changes the dialect, which can happen three times at most
            response = self._post({"model": self.model, "messages": messages, **dialect.options(max_tokens)})
            if response.status == 200:
                answer, is_cut_short = _read_completion(response.data)
                went_on_reasoning = is_cut_short and len(answer.encode()) < _LEAST_BYTES_A_TOKEN * max_tokens
                if answer and not went_on_reasoning:
                    self._dialect = dialect
                    return answer
                changed = replace(dialect, reasons=True) if went_on_reasoning else dialect
                refusal = "the endpoint's answer was " + ("cut short" if answer else "empty")
            else:
                complaint = response.data.decode(errors="replace")
                refusal = f"the endpoint answered {response.status}: {complaint[:200]}"
                if response.status not in _REFUSALS:
                    raise ModelError(refusal[0].upper() + refusal[1:])
                changed = dialect.without_refused_options(complaint)
            if changed == dialect:
                raise RefusalError(refusal)
            dialect = changed

    def _post(self, request: dict[str, object]) -> urllib3.BaseHTTPResponse:
        try:
            return self._pool.request("POST", self.url, json=request, redirect=False)
        except urllib3.exceptions.HTTPError as error:
            raise ModelError(f"The endpoint cannot be reached: {error}. Try again when it is up.") from error


def _as_json(message: Message) -> dict[str, object]:
    """Text alone is sent as a plain string, which servers without vision take too."""
    content = [_part_as_json(part) for part in message.parts] if message.pictures else message.text
    return {"role": message.role, "content": content}


def _part_as_json(part: str | Pixels) -> dict[str, object]:
    if isinstance(part, str):
        return {"type": "text", "text": part}
    jpeg = Picture.of_image(Image.fromarray(part)).jpeg(PICTURE_SIDE, quality=90)
    return {"type": "image_url", "image_url": {"url": data_url(jpeg)}}


def _read_completion(body: bytes) -> tuple[str, bool]:
    """The answer without any reasoning before it, and whether the limit on tokens cut it short."""
    try:
        choice = json.loads(body)["choices"][0]
        content = str(choice["message"]["content"] or "")
        is_cut_short = choice.get("finish_reason") == "length"
    except (ValueError, LookupError, TypeError) as error:
        raise ModelError(f"The endpoint's answer is not a chat completion: {body[:200]!r}") from error
    return re.sub(r"(?s)^\s*<think>.*?(</think>|$)", "", content).strip(), is_cut_short
