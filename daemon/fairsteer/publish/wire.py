"""What mail and webhooks share: how an attempt fails, and a limit on its whole length."""

import socket
import ssl
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

from fairsteer.errors import FairsteerError
from fairsteer.model.times import show_duration


class Undelivered(FairsteerError):
    def __init__(self, why: str, *, permanent: bool = False, general: bool = False, wait: int = 0) -> None:
        """A `general` failure would meet any other message to the same server. `wait` is what it asks for."""
        super().__init__(why)
        self.permanent, self.general, self.wait = permanent, general, wait


@dataclass
class Deadline:
    """A socket's own timeout starts again with every byte, so a server that drips would never trip it."""

    seconds: float
    passed: bool = False
    _sockets: list[socket.socket] = field(default_factory=list)

    def guard(self, connection: socket.socket) -> None:
        """It keeps a duplicate, because starting TLS takes the socket over."""
        self._sockets.append(connection.dup())
        if self.passed:
            self._cut()

    def _cut(self) -> None:
        self.passed = True
        for connection in self._sockets:
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    @contextmanager
    def running(self) -> Iterator[None]:
        timer = threading.Timer(self.seconds, self._cut)
        timer.daemon = True
        timer.start()
        try:
            yield
        finally:
            timer.cancel()
            timer.join()
            for connection in self._sockets:
                connection.close()

    def explain(self, error: BaseException) -> str:
        """In our own words or the system's, since a library's message can quote the address."""
        causes = [error]
        while (cause := causes[-1].__cause__ or causes[-1].__context__) and cause not in causes:
            causes.append(cause)
        if self.passed or any(isinstance(cause, TimeoutError) for cause in causes):
            return f"no whole answer within {show_duration(self.seconds)}"
        for cause in causes:
            if isinstance(cause, ssl.SSLCertVerificationError):
                why = cause.verify_message.partition(",")[0]
                return f"its certificate is not trusted ({why}); check the host's name and `ca_file`"
            if isinstance(cause, ssl.SSLError):
                return f"TLS failed ({cause.reason}); check the port, and that it speaks TLS"
            if isinstance(cause, OSError) and isinstance(cause.strerror, str):
                return f"it cannot be reached ({cause.strerror})"
        return "it closed the connection, or answered in another protocol"
