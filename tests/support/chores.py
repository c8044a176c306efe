"""Work for sweeps. Other processes import it, so it stays light."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

from fairsteer.errors import InputError

TESTS = str(Path(__file__).parents[1])


def after(seconds):
    time.sleep(seconds)
    return seconds, os.getpid()


def identity(shared):
    return os.getpid(), id(shared)


def misbehave(how):
    if how == "refuse":
        raise InputError("trace.csv, line 3: no such job")
    if how == "raise":
        return 1 / 0
    if how == "exit":
        os._exit(7)
    if how == "kill":
        os.kill(os.getpid(), signal.SIGKILL)
    return time.sleep(300)


def linger(folder):
    (Path(folder) / str(os.getpid())).touch()
    time.sleep(300)


def lingering_sweep(folder, runner, env=os.environ):
    """A process, in a group of its own, whose two items note their process ids in `folder` and hang."""
    code = (
        "import signal, sys; from pathlib import Path; from fairsteer.whatif.sweep import *\n"
        "from support.chores import linger\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        f"try: run_all(linger, [sys.argv[1]] * 2, {runner})\n"
        "except KeyboardInterrupt: sys.exit(130)"
    )
    return subprocess.Popen(
        [sys.executable, "-c", code, str(folder)],
        env={**env, "PYTHONPATH": TESTS},
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    )


def running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False
