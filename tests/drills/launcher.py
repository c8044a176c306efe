"""Starts `fairsteer` as a process of its own without the second that its imports take.

A server imports the program once and forks for each request. The child runs the command line's `main`.
"""

import contextlib
import gc
import importlib
import json
import os
import signal
import subprocess
import sys
import traceback

_HEAVY = (
    "fairsteer.cli.main",
    "fairsteer.service.daemon",
    "fairsteer.publish.background",
    "psycopg",
    "numpy.ma",
)


class Launcher:
    def __init__(self):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        self._server = subprocess.Popen([sys.executable, "-P", __file__], start_new_session=True, **pipes)

    def start(self, argv, env, log):
        """Returns the process id."""
        return self._ask(argv=argv, env=env, log=str(log))

    def status(self, pid):
        """As `Popen.poll` gives it."""
        return self._ask(pid=pid)

    def close(self):
        """The server kills the children that are left."""
        self._server.communicate(timeout=30)

    def _ask(self, **request):
        print(json.dumps(request), file=self._server.stdin, flush=True)
        return json.loads(self._server.stdout.readline())


def _become_fairsteer(argv, env, log):
    file = os.open(log, os.O_WRONLY | os.O_CREAT | os.O_APPEND)
    for source, target in ((os.open(os.devnull, os.O_RDONLY), 0), (file, 1), (file, 2)):
        os.dup2(source, target)
    os.environ.update(env)
    sys.argv, status = ["fairsteer", *argv], 1
    try:
        sys.modules["fairsteer.cli.main"].main()
    except SystemExit as stop:
        status = stop.code or 0
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(status)


def _serve():
    for name in _HEAVY:
        importlib.import_module(name)
    importlib.import_module("fairsteer.model.times").parse_zone("UTC")  # It lists every zone, once.
    gc.freeze()
    statuses = {}
    for request in map(json.loads, sys.stdin):
        if "argv" in request:
            answer = os.fork() or _become_fairsteer(**request)
            statuses[answer] = None
        else:
            pid = request["pid"]
            if statuses[pid] is None and (ended := os.waitpid(pid, os.WNOHANG))[0]:
                statuses[pid] = os.waitstatus_to_exitcode(ended[1])
            answer = statuses[pid]
        print(json.dumps(answer), flush=True)
    for pid in (pid for pid, status in statuses.items() if status is None):
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)


if __name__ == "__main__":
    _serve()
