"""Keep other sites, and other machines, away from the library."""

import ipaddress
import secrets
from urllib.parse import urlsplit

from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

MAX_UPLOAD_BYTES = 50_000_000
_TOO_LARGE = f"An upload may have at most {MAX_UPLOAD_BYTES // 10**6} MB."
_COOKIE = "kinoseek_token"
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; media-src 'self' blob:; "
    "frame-ancestors 'none'; base-uri 'none'; form-action 'self'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def is_loopback(host: str | None) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host or "").is_loopback
    except ValueError:
        return False


class Guard:
    """Middleware that refuses strangers and oversized uploads.

    Without a token, only loopback names are answered, which stops DNS rebinding. With one, it is always needed.
    """

    def __init__(self, app: ASGIApp, token: str | None) -> None:
        self._app = app
        self._token = token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        received = 0

        async def counted() -> Message:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            if received > MAX_UPLOAD_BYTES:
                raise HTTPException(413, _TOO_LARGE)
            return message

        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        answerer = self._own_answer(Request(scope)) or self._app
        return await answerer(scope, counted, with_headers)

    def _own_answer(self, request: Request) -> Response | None:
        """A refusal, or the redirect that swaps a token for a cookie. None lets the request through."""
        headers = request.headers
        host = headers.get("host", "")
        if not self._token and not is_loopback(_name_in(host)):
            return _refusal(403, "This server answers only to localhost.")
        opens_page = request.scope["path"] == "/" and headers.get("sec-fetch-dest", "document") == "document"
        # A picture or script on another site sends no Origin, but the browser still says where it is from.
        foreign = headers.get("sec-fetch-site", "none") not in ("none", "same-origin") and not opens_page
        if foreign or headers.get("origin", f"http://{host}") not in (f"http://{host}", f"https://{host}"):
            return _refusal(403, "Requests from other sites are refused.")
        if opens_page and self._is_token(request.query_params.get("token")):
            answer = RedirectResponse("/?" + request.url.remove_query_params("token").query, 303)
            answer.set_cookie(_COOKIE, self._token or "", httponly=True, samesite="lax")
            return answer
        given = request.cookies.get(_COOKIE), headers.get("authorization", "").removeprefix("Bearer ")
        if self._token and not any(map(self._is_token, given)):
            return _refusal(401, "Open /?token=TOKEN once, or send the header `Authorization: Bearer TOKEN`.")
        if int(headers.get("content-length", 0)) > MAX_UPLOAD_BYTES:
            return _refusal(413, _TOO_LARGE)
        return None

    def _is_token(self, given: str | None) -> bool:
        return bool(self._token and given and secrets.compare_digest(given.encode(), self._token.encode()))


def _name_in(host: str) -> str | None:
    try:
        return urlsplit(f"//{host}").hostname if "@" not in host else None
    except ValueError:
        return None


def _refusal(status: int, detail: str) -> Response:
    return JSONResponse({"detail": detail}, status)
