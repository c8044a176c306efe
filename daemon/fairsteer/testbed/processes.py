"""Starts, finds and stops the testbed's own processes, and no others."""

import contextlib
import os
import pwd
import random
import signal
import socket
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fairsteer.errors import FairsteerError

LOOPBACK = "127.0.0.1"
# Below the ports that Linux hands to outgoing connections, so none is taken while its daemon is stopped.
_PORTS = range(12000, 32000)
_children: dict[int, subprocess.Popen[bytes]] = {}


class ServiceError(FairsteerError):
    """A program of the testbed failed or did not answer in time."""


@dataclass(frozen=True)
class Process:
    """A process id with the moment of its birth, because Linux gives ids out again."""

    pid: int
    birth: str

    @classmethod
    def find(cls, pid: int) -> "Process | None":
        try:
            state, *fields = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].decode().split()
        except (OSError, ValueError):
            return None
        threads, start = int(fields[16]), fields[18]
        if state in "ZX" and threads <= 1:
            return None
        boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
        return cls(pid, f"{boot}/{start}")

    @property
    def alive(self) -> bool:
        child = _children.get(self.pid)
        if child is not None and child.poll() is not None:
            _children.pop(self.pid, None)
        return Process.find(self.pid) == self

    def send(self, number: int) -> None:
        if self.alive:
            with contextlib.suppress(ProcessLookupError):
                os.kill(self.pid, number)


def all_processes() -> Iterator[Process]:
    for name in os.listdir("/proc"):
        if name.isdigit() and (process := Process.find(int(name))):
            yield process


def children(parent: Process) -> Iterator[Process]:
    for process in all_processes():
        with contextlib.suppress(OSError):
            if f"\nPPid:\t{parent.pid}\n".encode() in Path(f"/proc/{process.pid}/status").read_bytes():
                yield process


def stop_all(processes: Sequence[Process], *, first: int = signal.SIGTERM, grace: float = 15) -> None:
    for number, seconds in ((first, grace), (signal.SIGKILL, 10)):
        for process in processes:
            process.send(number)
        if wait_until(lambda: not any(process.alive for process in processes), seconds):
            return
    raise ServiceError(f"processes {[process.pid for process in processes if process.alive]} do not stop")


def wait_until(done: Callable[[], object], seconds: float, pause: float = 0.05) -> bool:
    deadline = time.monotonic() + seconds
    while not done():
        if time.monotonic() > deadline:
            return False
        time.sleep(pause)
    return True


def call(argv: Sequence[str | Path], env: Mapping[str, str], timeout: float = 60, **options: Any) -> str:
    """Runs a program to its end and returns its standard output."""
    words = [str(word) for word in argv]
    shown = " ".join([Path(words[0]).name, *words[1:]])
    if "input" not in options:
        options["stdin"] = subprocess.DEVNULL
    try:
        done = subprocess.run(
            words, env=env, timeout=timeout, capture_output=True, text=True, errors="replace", **options
        )
    except subprocess.TimeoutExpired:
        raise ServiceError(f"`{shown}` gave no answer in {timeout:g} seconds") from None
    except OSError as error:
        raise ServiceError(f"cannot run `{shown}`: {error.strerror}") from None
    if done.returncode:
        said = _tail(done.stdout + done.stderr)
        raise ServiceError(f"`{shown}` failed with status {done.returncode}:\n{said}")
    return str(done.stdout)


@dataclass(frozen=True)
class Daemon:
    """A background program. Its process is recorded in `folder`, so that a later command can stop it."""

    folder: Path
    name: str

    @property
    def log(self) -> Path:
        return self.folder / "log" / f"{self.name}.log"

    @property
    def _record(self) -> Path:
        return self.folder / "processes" / self.name

    @property
    def process(self) -> Process | None:
        """The daemon's process, if it is still that process."""
        try:
            pid, birth = self._record.read_text().split()
            process = Process(int(pid), birth)
        except (OSError, ValueError):
            return None
        return process if process.alive else None

    def start(self, argv: Sequence[str | Path], env: Mapping[str, str], **options: Any) -> None:
        self.log.parent.mkdir(exist_ok=True)
        self._record.parent.mkdir(exist_ok=True)
        options.setdefault("cwd", self.folder)
        with self.log.open("ab") as log:
            try:
                child = subprocess.Popen(
                    argv,
                    env=env,
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    start_new_session=True,
                    **options,
                )
            except OSError as error:
                raise ServiceError(f"cannot start {self.name}: {error}") from None
        _children[child.pid] = child
        if process := Process.find(child.pid):
            self._record.write_text(f"{process.pid} {process.birth}\n")

    def wait_ready(self, ready: Callable[[], object], seconds: float = 120) -> None:
        in_time = wait_until(lambda: self.process is None or ready(), seconds, pause=0.1)
        if self.process is None:
            raise self.failure("stopped")
        if not in_time:
            raise self.failure(f"was not ready after {seconds:g} seconds")

    def failure(self, what: str) -> ServiceError:
        said = _tail(self.log.read_text(errors="replace"))
        return ServiceError(f"{self.name} {what}. The end of {self.log}:\n{said}")

    def stop(self, first: int = signal.SIGTERM) -> None:
        if process := self.process:
            stop_all([process], first=first)


def as_nobody() -> dict[str, Any]:
    """The options with which root starts a process that refuses to run as root."""
    nobody = pwd.getpwnam("nobody")
    return {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}


def _tail(text: str, lines: int = 15) -> str:
    return "\n".join(f"  {line}" for line in text.strip().splitlines()[-lines:])


def free_ports(count: int) -> list[int]:
    ports: list[int] = []
    for port in random.SystemRandom().sample(_PORTS, 2000):
        with socket.socket() as probe, contextlib.suppress(OSError):
            probe.bind((LOOPBACK, port))
            ports.append(port)
        if len(ports) == count:
            return ports
    raise ServiceError(f"found no {count} free ports between {_PORTS.start} and {_PORTS.stop}")


def listening(port: int) -> bool:
    """Asks the kernel, since a bare connection would leave errors in a daemon's log."""
    rows = (line.split() for line in Path("/proc/net/tcp").read_text().splitlines()[1:])
    return any(row[1].endswith(f":{port:04X}") and row[3] == "0A" for row in rows)
