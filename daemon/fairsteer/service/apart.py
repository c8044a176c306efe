"""Runs a function in a process of its own, whose time, memory and faults are not the daemon's."""

import os
import pickle
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, TypeVar

from fairsteer.errors import FairsteerError
from fairsteer.model.times import show_duration
from fairsteer.service.polling import STOPPING, Interrupted

_T = TypeVar("_T")
_THREADS = ("OMP_NUM_THREADS", "MKL_NUM_THREADS")


class Bounds(NamedTuple):
    section: str
    """The part of the configuration that sets them."""
    seconds: int
    memory_gb: float | None = None
    """What it holds is watched, since torch and CUDA reserve far more addresses than they use."""
    threads: int | None = None


def run_apart(work: Callable[[], _T], bounds: Bounds, stopping: Callable[[], bool]) -> _T:
    """`work` goes through a pipe, since settings can hold secrets. It must be fit to be pickled."""
    pipe, deadline = subprocess.PIPE, time.monotonic() + bounds.seconds
    command = [sys.executable, "-P", "-m", __name__, str(os.getpid())]
    env = os.environ | dict.fromkeys(_THREADS if bounds.threads else (), str(bounds.threads))
    request = pickle.dumps(work)
    with subprocess.Popen(
        command, stdin=pipe, stdout=pipe, stderr=pipe, env=env, start_new_session=True
    ) as child:
        try:
            assert child.stdin is not None
            with suppress(BrokenPipeError):
                child.stdin.write(request)
            while not stopping():
                _check(bounds, deadline, child.pid)
                with suppress(subprocess.TimeoutExpired):
                    out, err = child.communicate(timeout=0.1)
                    _check_ending(err, child.returncode)
                    answer: _T = pickle.loads(out)
                    return answer
            raise Interrupted(STOPPING)
        finally:
            child.kill()


def _check(bounds: Bounds, deadline: float, pid: int) -> None:
    if time.monotonic() > deadline:
        raise FairsteerError(
            f"it took over {show_duration(bounds.seconds)}; raise `{bounds.section}.timeout`"
        )
    if bounds.memory_gb and _resident(pid) > bounds.memory_gb * 2**30:
        raise FairsteerError(f"it needed over {bounds.memory_gb:g} GB; raise `{bounds.section}.memory_gb`")


def _resident(pid: int) -> int:
    try:
        return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")
    except OSError:
        return 0


def _check_ending(err: bytes, code: int) -> None:
    if code < 0:
        raise FairsteerError(f"its process was ended by signal {-code}; it may have run out of memory")
    if code:
        raise FairsteerError(err.decode(errors="replace").strip()[-2000:])


def _end_with(parent: int) -> None:
    """Nothing else would bound the work of a daemon that was killed."""
    while os.getppid() == parent:
        time.sleep(1)
    os._exit(1)


def _serve() -> None:
    os.nice(10)
    with suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text("1000")
    threading.Thread(target=_end_with, args=(int(sys.argv[1]),), daemon=True).start()
    # Libraries write to the descriptor itself.
    with os.fdopen(os.dup(1), "wb") as answer:
        os.dup2(2, 1)
        try:
            pickle.dump(pickle.loads(sys.stdin.buffer.read())(), answer)
        except FairsteerError as error:
            sys.exit(str(error))


if __name__ == "__main__":
    _serve()
