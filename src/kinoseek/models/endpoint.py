"""A chat model behind an OpenAI-compatible endpoint that the user names."""

import json
import os
from typing import Any

import urllib3

from kinoseek.core.errors import MediaError, ModelError, UsageError
from kinoseek.core.portable import Portable
from kinoseek.media.pictures import data_url

_RETRIES = urllib3.Retry(
    total=5,
    backoff_factor=0.5,
    status_forcelist=(408, 429, 500, 502, 503, 504),
    allowed_methods=None,
    raise_on_status=False,
    retry_after_max=120,
)
_REFUSALS = (400, 413, 422)  # of one request; any other failure would repeat for every clip
PARALLEL = 4


class Endpoint(Portable):
    """The key is read from KINOSEEK_API_KEY, so no key meant for another service is sent by accident."""

    def __init__(self, url: str, model: str) -> None:
        if not url.startswith(("http://", "https://")):
            raise UsageError(f"The endpoint must be a URL such as http://localhost:8000/v1, not {url!r}.")
        self.model, self.url = model, url.rstrip("/").removesuffix("/chat/completions") + "/chat/completions"
        key = os.environ.get("KINOSEEK_API_KEY")
        headers = {"Authorization": f"Bearer {key.strip()}"} if key else {}
        self._pool = urllib3.PoolManager(headers=headers, maxsize=PARALLEL, block=True, timeout=120, retries=_RETRIES)

    def __call__(self, prompt: str, jpeg: bytes | None = None) -> str:
        content: Any = prompt
        if jpeg is not None:
            content = [{"type": "image_url", "image_url": {"url": data_url(jpeg)}}, {"type": "text", "text": prompt}]
        request = {
            "model": self.model,
            "messages": [{"role": "user", "content": content}],
            "temperature": 0,
            "max_tokens": 100,
        }
        try:
            response = self._pool.request("POST", self.url, json=request, redirect=False)
        except urllib3.exceptions.HTTPError as error:
            raise ModelError(f"The endpoint cannot be reached: {error}. Run again to resume.") from error
        if response.status != 200:
            kind = MediaError if response.status in _REFUSALS else ModelError
            raise kind(f"The endpoint answered {response.status}: {response.data[:200].decode(errors='replace')}")
        try:
            return str(json.loads(response.data)["choices"][0]["message"]["content"] or "")
        except (ValueError, LookupError, TypeError) as error:
            raise ModelError(f"The endpoint's answer is not a chat completion: {response.data[:200]!r}") from error
