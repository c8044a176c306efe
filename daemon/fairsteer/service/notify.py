"""Tells systemd how the daemon is, as sd_notify(3) describes."""

import logging
import os
import socket
import threading
import time
from collections.abc import Iterator, MutableMapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Protocol, Self

log = logging.getLogger("fairsteer")

_LONGEST_STATUS = 900
"""In characters of up to four bytes. systemd drops a whole message that is over 4,096 bytes."""
_LOOK_EVERY = 5.0
_SEND_TIMEOUT = 1.0


class Watched(Protocol):
    @property
    def status(self) -> str: ...
    @property
    def progressing(self) -> bool: ...


@dataclass(frozen=True)
class Manager:
    """The service manager that started this process."""

    address: str
    watchdog: float | None
    """After so many seconds without a sign of life, it kills the daemon."""

    @classmethod
    def take_from(cls, environment: MutableMapping[str, str]) -> Self | None:
        """Removes the variables. Call it before anything copies them, or a child could speak for us."""
        names = ("NOTIFY_SOCKET", "WATCHDOG_USEC", "WATCHDOG_PID")
        address, micros, pid = (environment.pop(name, "") for name in names)
        if not address.startswith(("/", "@")):
            if address:
                log.warning("NOTIFY_SOCKET is ignored: %r is neither a path nor @NAME", address)
            return None
        ours = pid in ("", str(os.getpid())) and micros.isdecimal() and len(micros) <= 20
        return cls(address, int(micros) / 1e6 or None if ours else None)

    def send(self, *fields: str) -> None:
        address = "\0" + self.address[1:] if self.address.startswith("@") else self.address
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as line:
            line.settimeout(_SEND_TIMEOUT)
            line.sendto("\n".join(fields).encode(errors="replace"), address)


class Notifier:
    """A companion of the daemon. It feeds the watchdog only while the cycles make progress."""

    def __init__(self, manager: Manager, daemon: Watched) -> None:
        self._manager, self._daemon = manager, daemon
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._watch, name="notify", daemon=True)
        self._stuck = self._unheard = False

    def configure(self, config: object) -> None:
        if self._thread.ident is None:
            self._send("READY=1", self._status())
            self._thread.start()

    @contextmanager
    def reloading(self) -> Iterator[None]:
        """A reload that is refused ends too: the daemon goes on with what it had."""
        self._send("RELOADING=1", f"MONOTONIC_USEC={time.monotonic_ns() // 1000}")
        try:
            yield
        finally:
            self._send("READY=1", self._status())

    def stop(self) -> None:
        self._stopping.set()
        if self._thread.is_alive():
            self._thread.join()
        self._send("STOPPING=1", "STATUS=stopping")

    def look(self) -> None:
        was_stuck, self._stuck = self._stuck, not self._daemon.progressing
        watched = self._manager.watchdog is not None
        if watched and self._stuck and not was_stuck:
            log.error("a cycle is stuck; unless it moves on, systemd's watchdog will restart the daemon")
        self._send(*(["WATCHDOG=1"] if watched and not self._stuck else []), self._status())

    def _watch(self) -> None:
        pause = min(_LOOK_EVERY, self._manager.watchdog / 4) if self._manager.watchdog else _LOOK_EVERY
        while not self._stopping.wait(pause):
            self.look()

    def _status(self) -> str:
        """On one line, since a line break would start another field."""
        text = " ".join(self._daemon.status.split())[:_LONGEST_STATUS]
        return f"STATUS={'stuck: ' if self._stuck else ''}{text}"

    def _send(self, *fields: str) -> None:
        """Steering goes on if nobody listens, and the log says so once."""
        try:
            self._manager.send(*fields)
        except OSError as error:
            if not self._unheard:
                log.warning("systemd cannot be told how the daemon is: %r: %s", self._manager.address, error)
            self._unheard = True
        else:
            self._unheard = False
