"""Makes a report in a process of its own, whose time, memory and faults are not the daemon's."""

import os
import pickle
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from fairsteer.errors import FairsteerError
from fairsteer.model.times import show_duration
from fairsteer.publish.agenda import Order
from fairsteer.publish.site import Draft, Site
from fairsteer.service.polling import STOPPING, Interrupted


def draft_apart(site: Site, order: Order, now: int, stopping: Callable[[], bool]) -> Draft:
    """The settings go through a pipe, since they can hold secrets."""
    limit, pipe = site.config.reports.timeout, subprocess.PIPE
    deadline = time.monotonic() + limit
    command = [sys.executable, "-P", "-m", __name__]
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe, start_new_session=True) as child:
        try:
            assert child.stdin is not None
            with suppress(BrokenPipeError):
                child.stdin.write(pickle.dumps((site, order, now)))
            while not stopping():
                if time.monotonic() > deadline:
                    raise FairsteerError(f"it took over {show_duration(limit)}; raise `reports.timeout`")
                with suppress(subprocess.TimeoutExpired):
                    return _answer(*child.communicate(timeout=0.1), child.returncode)
            raise Interrupted(STOPPING)
        finally:
            child.kill()


def _answer(out: bytes, err: bytes, code: int) -> Draft:
    if code < 0:
        raise FairsteerError(f"its process was ended by signal {-code}; it may have run out of memory")
    if code:
        raise FairsteerError(err.decode(errors="replace").strip()[-2000:])
    answer: Draft = pickle.loads(out)
    return answer


def _serve() -> None:
    os.nice(10)
    with suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text("1000")
    request = pickle.load(sys.stdin.buffer)
    from fairsteer.publish.drafting import draft

    answer, sys.stdout = sys.stdout.buffer, sys.stderr
    try:
        pickle.dump(draft(*request), answer)
    except FairsteerError as error:
        sys.exit(str(error))
    answer.flush()


if __name__ == "__main__":
    _serve()
