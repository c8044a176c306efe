"""Listens, serves and stops."""

import errno
import signal
import socket
import ssl
from collections.abc import Callable
from dataclasses import dataclass
from ipaddress import ip_address
from pathlib import Path
from typing import Any, NoReturn, Self

import uvicorn
from starlette.types import ASGIApp

from fairsteer.errors import FairsteerError, InputError

_GRACE = 5
"""Seconds for which answers under way may finish after a signal."""


@dataclass(frozen=True)
class Place:
    """A name is looked up once, so that the address that is judged is the one that is bound."""

    family: socket.AddressFamily
    address: tuple[Any, ...]

    @classmethod
    def of(cls, host: str, port: int) -> Self:
        try:
            found = socket.getaddrinfo(host.strip("[]"), port, type=socket.SOCK_STREAM)
        except (OSError, ValueError):
            raise InputError(
                f"--host {host!r} is no address or known name; write one such as 127.0.0.1, or 0.0.0.0 for "
                "every address, and give the port with --port"
            ) from None
        family, *_, address = min(found, key=lambda each: each[0] != socket.AF_INET)
        return cls(family, address)

    @property
    def loopback(self) -> bool:
        return ip_address(self.address[0]).is_loopback

    def listen(self) -> socket.socket:
        host, port = self.address[:2]
        try:
            listener = socket.create_server(self.address, family=self.family, dualstack_ipv6=host == "::")
        except OSError as error:
            if error.errno == errno.EADDRINUSE:
                fix = "stop what listens there, or give another --port (0 picks a free one)"
                raise FairsteerError(f"port {port} of {host} is in use; {fix}") from None
            if error.errno == errno.EACCES:
                raise InputError(f"--port {port} is kept for root; give one from 1024 up") from None
            fix = "give one that `ip address` shows"
            raise InputError(f"--host {host} is not an address of this machine; {fix}") from None
        # asyncio sets this only on sockets that it made. Without it, each body waits 40 ms behind its head.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return listener


@dataclass(frozen=True)
class Tls:
    certificate: Path
    key: Path | None
    """None where the certificate's file holds it."""

    def check(self) -> None:
        for flag, file in (("--tls-cert", self.certificate), ("--tls-key", self.key or self.certificate)):
            try:
                file.open("rb").close()
            except OSError as error:
                raise InputError(f"{flag} {file} cannot be read ({error.strerror}); check the path") from None
        try:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(self.certificate, self.key, self._no_password)
        except ssl.SSLError:
            key = f"--tls-key {self.key}" if self.key else "no --tls-key"
            raise InputError(
                f"--tls-cert {self.certificate} and {key} are not a certificate and its key; give both as PEM"
            ) from None

    def _no_password(self) -> NoReturn:
        file = self.key or self.certificate
        raise InputError(f"the key in {file} is encrypted; remove its password with `openssl pkey`")


def url_of(listener: socket.socket, tls: Tls | None, prefix: str) -> str:
    host, port = listener.getsockname()[:2]
    return f"{'https' if tls else 'http'}://{f'[{host}]' if ':' in host else host}:{port}{prefix}/"


def serve(app: ASGIApp, listener: socket.socket, tls: Tls | None, ready: Callable[[], None]) -> None:
    """Returns after SIGTERM or Ctrl-C."""
    config = uvicorn.Config(
        app,
        interface="asgi3",
        # Otherwise X-Forwarded-For would replace the peer's address, which decides who is a proxy.
        proxy_headers=False,
        # A token that somebody puts in a URL by mistake must not reach a log.
        access_log=False,
        log_config=None,
        log_level="error",
        server_header=False,
        lifespan="off",
        ws="none",
        timeout_graceful_shutdown=_GRACE,
        ssl_certfile=str(tls.certificate) if tls else None,
        ssl_keyfile=str(tls.key) if tls and tls.key else None,
    )
    server = uvicorn.Server(config)
    for number in (signal.SIGINT, signal.SIGTERM):
        # uvicorn raises the signal again once it has stopped, which would end the process with a failure.
        signal.signal(number, lambda *_: setattr(server, "should_exit", True))
    ready()
    server.run([listener])
