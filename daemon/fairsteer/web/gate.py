"""What every request passes before any route sees it, and the headers that every answer gets."""

import logging
import re
from collections.abc import Callable
from dataclasses import dataclass
from urllib.parse import parse_qsl, urlencode

from starlette.datastructures import Headers, MutableHeaders
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from fairsteer.errors import InputError
from fairsteer.web.access import Access
from fairsteer.web.refusals import Refusal

log = logging.getLogger("fairsteer")

_NOTHING_ELSE = "default-src 'none'; base-uri 'none'; frame-ancestors 'none'"
REPORT_POLICY = f"{_NOTHING_ELSE}; style-src 'unsafe-inline'; img-src data:; form-action 'none'"
"""A report is one file that holds its own styles. It runs no script."""
_HEADERS = {
    "Content-Security-Policy": f"{_NOTHING_ELSE}; style-src 'self'; script-src 'self'; img-src 'self'; "
    "connect-src 'self'; form-action 'self'",
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Permissions-Policy": "camera=(), geolocation=(), microphone=()",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
}
_PUBLIC = re.compile(r"/static/[a-z]+\.[a-z]+")
"""The same for every site, and needed to show why somebody is turned away."""


@dataclass(frozen=True)
class Gate:
    app: ASGIApp
    access: Access
    refuse: Callable[[Request, Refusal], Response]
    prefix: str = ""

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return

        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        inner = self._plain(scope)
        await self._answerer(scope, inner)(inner, receive, with_headers)

    def _answerer(self, scope: Scope, inner: Scope) -> ASGIApp:
        peer, headers = (scope.get("client") or [""])[0], Headers(scope=scope)
        try:
            self.access.check_host(peer, headers)
            if not _PUBLIC.fullmatch(inner["path"]):
                self.access.check_visitor(peer, headers)
            if scope["method"] not in ("GET", "HEAD"):
                raise Refusal(405, "this server only reads", "use GET", headers={"Allow": "GET, HEAD"})
        except Refusal as refusal:
            if refusal.status == 401 and "authorization" in headers:
                log.warning("a wrong token came from %s", peer)
            return self.refuse(Request(inner), refusal)
        if scope["path"] == self.prefix:
            return RedirectResponse(f"./{self.prefix.rpartition('/')[2]}/")
        return self.app

    def _plain(self, scope: Scope) -> Scope:
        """Without the prefix and a form's empty fields. The server leaves out the body of a HEAD."""
        path = scope["path"]
        path = path.removeprefix(self.prefix) if path.startswith(f"{self.prefix}/") else path
        query = urlencode(parse_qsl(scope["query_string"].decode(errors="replace")))
        return {**scope, "method": "GET", "path": path, "root_path": "", "query_string": query.encode()}


def parse_prefix(text: str) -> str:
    prefix = f"/{text.strip('/')}".rstrip("/")
    if not re.fullmatch(r"(/[\w~-][\w.~-]*)*", prefix, re.ASCII):
        raise InputError(f"--path-prefix {text!r} cannot be used; write a path such as /fairsteer")
    return prefix
