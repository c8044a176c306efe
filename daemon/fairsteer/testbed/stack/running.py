"""Starts a container's programs and waits for other containers.

Each service waits by itself for those that it needs, since an engine keeps no order when it restarts
containers, and some releases of podman-compose keep none at all.
"""

import contextlib
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NoReturn

from fairsteer.testbed.processes import ServiceError, wait_until

PATIENCE = 300
Child = subprocess.Popen[bytes]


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def wait_for(what: str, ready: Callable[[], object], seconds: float = PATIENCE) -> None:
    """A `ready` that fails, as a client does whose server is still starting, counts as not yet."""
    said = ""

    def done() -> object:
        nonlocal said
        try:
            return ready()
        except (OSError, ServiceError) as error:
            said = f" ({error})"
            return False

    if not done():
        say(f"Waiting for {what}")
        if not wait_until(done, seconds, pause=0.5):
            raise ServiceError(f"waited {seconds:g} seconds for {what}{said}; read the other services' logs")


def wait_for_port(host: str, port: int) -> None:
    def answers() -> bool:
        with socket.create_connection((host, port), timeout=5):
            return True

    wait_for(host, answers)


@contextlib.contextmanager
def started(
    argv: Sequence[str | Path], env: Mapping[str, str], stop: int = signal.SIGTERM
) -> Iterator[Child]:
    """Runs a program, with its output in the container's log, until the block ends."""
    child = subprocess.Popen(argv, env=env, stdin=subprocess.DEVNULL, start_new_session=True)
    try:
        yield child
    finally:
        child.send_signal(stop)
        try:
            child.wait(20)
        except subprocess.TimeoutExpired:
            child.kill()


def check(*children: Child) -> None:
    """A container goes down with any of its programs, so that the engine starts all of them again."""
    for child in children:
        if (status := child.poll()) is not None:
            assert isinstance(child.args, Sequence)
            raise ServiceError(f"{Path(str(child.args[0])).name} stopped with status {status}")


def watch(*children: Child, hourly: Callable[[], object] = lambda: None) -> NoReturn:
    """Goes on until a signal comes or a program stops. A laptop's sleep counts toward the hour."""
    last = time.time()
    while True:
        time.sleep(1)
        check(*children)
        if abs(time.time() - last) > 3600:
            hourly()
            last = time.time()
