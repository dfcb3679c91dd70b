"""Who may use the service, and how much they may send."""

import contextlib
import hashlib
import os
import secrets
import tempfile
import warnings

import platformdirs
from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import JSONResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ..errors import InputError, InputWarning

UPLOAD_BYTES = 8_000_000_000
BODY_BYTES = 32_000_000  # of any other request
_COOKIE_SECONDS = 30 * 86_400
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "private, no-cache",
}


def _stored_token() -> str:
    """It does not lie in the cache, which several users may share."""
    file = platformdirs.user_state_path("mstan") / "token"
    with contextlib.suppress(OSError, UnicodeError):
        is_private = os.name == "nt" or not file.stat().st_mode & 0o077  # Windows guards the whole profile
        if is_private and (token := file.read_text("ascii").strip()):
            return token
    token = secrets.token_urlsafe(24)
    try:
        file.parent.mkdir(0o700, parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile("w", dir=file.parent, delete=False) as scratch:  # only we can read it
            scratch.write(token)
        os.replace(scratch.name, file)
    except OSError as error:
        message = f"{file}: cannot be written ({error.strerror}), so the token is for this run only. Set MSTAN_TOKEN."
        warnings.warn(message, InputWarning, stacklevel=1)
    return token


def user_token() -> str:
    """MSTAN_TOKEN, or else the user's own, which is made once."""
    token = os.environ.get("MSTAN_TOKEN", "").strip() or _stored_token()
    if not (token.isascii() and token.isprintable()):
        raise InputError("MSTAN_TOKEN has characters that HTTP cannot carry. Use ASCII letters, digits and signs.")
    return token


def _refusal(status: int, message: str) -> Response:
    return JSONResponse({"detail": message}, status)


def _is_from_another_site(request: Request) -> bool:
    headers = request.headers
    if request.method == "GET" and request.scope["path"] == "/" and headers.get("sec-fetch-dest") == "document":
        return False  # a link to the page
    if site := headers.get("sec-fetch-site"):
        return site not in ("same-origin", "none")
    # Over plain HTTP, browsers send that header only to loopback.
    return "origin" in headers and headers["origin"].partition("://")[2] != headers.get("host")


def _check_size(request: Request) -> Response | None:
    if "transfer-encoding" in request.headers:
        return _refusal(411, "The request does not say how long it is. Send Content-Length.")
    is_upload = request.scope["path"] == "/api/uploads"
    if int(request.headers.get("content-length", 0)) <= (UPLOAD_BYTES if is_upload else BODY_BYTES):
        return None
    if is_upload:
        return _refusal(413, f"The video is past the limit of {UPLOAD_BYTES / 1e9:g} GB. Serve its folder instead.")
    return _refusal(413, f"The request is past the limit of {BODY_BYTES / 1e6:g} MB. Send a smaller one.")


def _is_among(secret: str, *given: str) -> bool:
    return any(secrets.compare_digest(each.encode(), secret.encode()) for each in given)


class Guard:
    """Middleware. Every request needs the token, as other users of a machine can reach its loopback too."""

    def __init__(self, app: ASGIApp, token: str) -> None:
        self.app, self.token = app, token

    def _check_token(self, request: Request) -> Response | None:
        # The ports of a host share its cookies, so each has its own, and none holds the token itself.
        name = f"mstan-{request.scope['server'][1]}"
        cookie = hashlib.sha256(f"{name} {self.token}".encode()).hexdigest()
        in_address = request.query_params.get("token", "")
        if request.scope["path"] == "/" and _is_among(self.token, in_address):
            response = RedirectResponse(f"/?{request.url.remove_query_params('token').query}".rstrip("?"), 303)
            response.set_cookie(name, cookie, _COOKIE_SECONDS, httponly=True, samesite="lax")
            return response
        bearer = request.headers.get("authorization", "").partition(" ")[2]
        if _is_among(self.token, in_address, bearer) or _is_among(cookie, request.cookies.get(name, "")):
            return None
        return _refusal(401, "This needs the token. Open the address that mstan serve printed.")

    def _answer_at_once(self, request: Request) -> Response | None:
        if _is_from_another_site(request):
            return _refusal(403, "Other web sites may not use this service.")
        return self._check_token(request) or _check_size(request)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        answer = self._answer_at_once(Request(scope)) if scope["type"] == "http" else None
        await (answer or self.app)(scope, receive, send_with_headers)
