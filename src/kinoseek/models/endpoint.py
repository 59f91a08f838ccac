"""A chat model behind an OpenAI-compatible endpoint that the user names."""

import io
import json
import os
import re

import urllib3
from PIL import Image

from kinoseek.core.errors import MediaError, ModelError, UsageError
from kinoseek.core.portable import Portable
from kinoseek.media.pictures import data_url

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
_MAX_TOKENS = 100
_MAX_TOKENS_WITH_REASONING = 4096  # hidden reasoning counts against the limit

Options = dict[str, int]


class RefusalError(MediaError):
    """An endpoint would not answer for one clip."""


class Endpoint(Portable):
    """Answers a prompt, with or without a picture.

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
        self._options: Options = {"temperature": 0, "max_tokens": _MAX_TOKENS}  # changed to what the model takes
        self._refusals_in_a_row = 0

    def __call__(self, prompt: str, jpeg: bytes | None = None) -> str:
        """The answer, which is never empty."""
        try:
            answer = self._answer(prompt, jpeg)
        except RefusalError:
            self._refusals_in_a_row += 1
            if self._refusals_in_a_row >= _MAX_REFUSALS_IN_A_ROW:
                self._check_that_it_answers(with_picture=jpeg is not None)
            raise
        self._refusals_in_a_row = 0
        return answer

    def _check_that_it_answers(self, *, with_picture: bool) -> None:
        """Tell a run of unwelcome clips from a server that refuses everything, by a request that cannot offend."""
        blue = io.BytesIO()
        Image.new("RGB", (256, 256), "blue").save(blue, "JPEG")
        try:
            self._answer("Name the colour of a clear sky.", blue.getvalue() if with_picture else None)
        except RefusalError as error:
            raise ModelError(f"Every request is refused, whatever it shows: {error}") from error
        self._refusals_in_a_row = 0

    def _answer(self, prompt: str, jpeg: bytes | None) -> str:
        options = self._options
        while True:  # each turn drops or raises an option, which can happen three times at most
            response = self._post(prompt, jpeg, options)
            if response.status == 200:
                answer, is_cut_short = _read_completion(response.data)
                if answer and not is_cut_short:
                    self._options = options
                    return answer
                changed = _with_room_to_reason(options) if is_cut_short else options
                refusal = "the endpoint's answer was " + ("cut short" if answer else "empty")
            else:
                complaint = response.data.decode(errors="replace")
                refusal = f"the endpoint answered {response.status}: {complaint[:200]}"
                if response.status not in _REFUSALS:
                    raise ModelError(refusal[0].upper() + refusal[1:])
                changed = _without_refused_options(options, complaint)
            if changed == options:
                raise RefusalError(refusal)
            options = changed

    def _post(self, prompt: str, jpeg: bytes | None, options: Options) -> urllib3.BaseHTTPResponse:
        content: object = prompt
        if jpeg is not None:
            content = [{"type": "image_url", "image_url": {"url": data_url(jpeg)}}, {"type": "text", "text": prompt}]
        request = {"model": self.model, "messages": [{"role": "user", "content": content}], **options}
        try:
            return self._pool.request("POST", self.url, json=request, redirect=False)
        except urllib3.exceptions.HTTPError as error:
            raise ModelError(f"The endpoint cannot be reached: {error}. Run again to resume.") from error


def _read_completion(body: bytes) -> tuple[str, bool]:
    """The answer without any reasoning before it, and whether the limit on tokens cut it short."""
    try:
        choice = json.loads(body)["choices"][0]
        content = str(choice["message"]["content"] or "")
        is_cut_short = choice.get("finish_reason") == "length"
    except (ValueError, LookupError, TypeError) as error:
        raise ModelError(f"The endpoint's answer is not a chat completion: {body[:200]!r}") from error
    return re.sub(r"(?s)^\s*<think>.*?(</think>|$)", "", content).strip(), is_cut_short


def _without_refused_options(options: Options, complaint: str) -> Options:
    """OpenAI's reasoning models take neither `max_tokens` nor a temperature, and name the one that they refuse."""
    changed = {name: value for name, value in options.items() if name != "temperature" or name not in complaint}
    if "max_tokens" in options and "max_tokens" in complaint:
        del changed["max_tokens"]
        changed["max_completion_tokens"] = _MAX_TOKENS_WITH_REASONING
    return changed


def _with_room_to_reason(options: Options) -> Options:
    return options | {"max_tokens": _MAX_TOKENS_WITH_REASONING} if "max_tokens" in options else options
