"""Who may use the station. Any web page that the operator visits can send requests to it, so each is checked."""

from __future__ import annotations

import ipaddress
import secrets
import socket
from urllib.parse import urlsplit

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import JSONResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from wgmg_yolo.station.requests import MOST_JSON_BYTES, MOST_UPLOAD_BYTES

UPLOAD_PATH = "/api/photos"
_COOKIE, _COOKIE_SECONDS = "wgmg_token", 365 * 86400
_HEADERS = {
    "content-security-policy": "default-src 'self'; img-src 'self' blob: data:; frame-ancestors 'none'",
    "x-content-type-options": "nosniff",
    "referrer-policy": "same-origin",
    "cross-origin-resource-policy": "same-origin",
    "cache-control": "no-cache",
}


def is_loopback(host: str) -> bool:
    address = _address(host)
    return host == "localhost" or bool(address and address.is_loopback)


def _address(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(host)
    except ValueError:
        return None


class Guard:
    """With no `token`, only loopback names are answered. With one, every request needs it."""

    def __init__(self, app: ASGIApp, host: str, token: str | None) -> None:
        own = socket.gethostname().lower()
        self._app, self._token, self._names = app, token, {host.lower(), own, f"{own}.local"}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)

        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                for name, value in _HEADERS.items():
                    MutableHeaders(scope=message).setdefault(name, value)
            await send(message)

        await (self._answer(Request(scope)) or self._app)(scope, receive, send_guarded)

    def _answer(self, request: Request) -> Response | None:
        headers, path = request.headers, request.scope["path"]
        try:
            name = urlsplit(f"//{headers.get('host', '')}").hostname or ""
        except ValueError:
            name = ""
        # Another name that resolves to this machine is another site's, which could then read the answers.
        if not (is_loopback(name) or (self._token and (_address(name) or name in self._names))):
            return _refused(403, "the station does not answer to that host name")
        opens_page = path == "/" and request.method == "GET" and headers.get("sec-fetch-mode") == "navigate"
        foreign = headers.get("sec-fetch-site") in {"cross-site", "same-site"} and not opens_page
        if foreign or headers.get("origin", f"http://{headers['host']}").partition("://")[2] != headers["host"]:
            return _refused(403, "requests from other sites are refused")
        if self._token and self._is_token(request.query_params.get("token", "")) and path == "/":
            response = RedirectResponse("/", 303)  # which takes the token out of the address bar
            response.set_cookie(_COOKIE, self._token, _COOKIE_SECONDS, httponly=True, samesite="lax")
            return response
        offered = request.cookies.get(_COOKIE, ""), headers.get("authorization", "").removeprefix("Bearer ")
        if self._token and not any(map(self._is_token, offered)):
            return _refused(401, "this station needs its token: scan the QR code that it shows")
        most = MOST_UPLOAD_BYTES if path == UPLOAD_PATH else MOST_JSON_BYTES
        if int(headers.get("content-length", "0")) > most:
            return _refused(413, f"the request is over the limit of {most} bytes")
        if "transfer-encoding" in headers and path != UPLOAD_PATH:  # An upload is counted as it arrives.
            return _refused(411, "the request must state its length")
        return None

    def _is_token(self, text: str) -> bool:
        return secrets.compare_digest(text.encode(), str(self._token).encode())


def _refused(status: int, message: str) -> Response:
    return JSONResponse({"detail": message}, status)
