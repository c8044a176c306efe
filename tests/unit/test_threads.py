"""The command line keeps the numeric libraries from spinning."""

import os
import subprocess
import sys

SCRIPT = """
import contextlib, os, sys
from fairsteer.cli.main import main
from fairsteer.threads import callers_environment

sys.argv[1:] = ["--version"]
with contextlib.suppress(SystemExit), contextlib.redirect_stdout(sys.stderr):
    main()
import numpy

theirs = callers_environment()
print(len(os.listdir("/proc/self/task")), os.environ["OMP_WAIT_POLICY"])
print(*(theirs.get(name) for name in ("OPENBLAS_NUM_THREADS", "OMP_WAIT_POLICY")))
"""


def printed(**chosen):
    env = {name: value for name, value in os.environ.items() if not name.startswith(("OMP_", "OPENBLAS_"))}
    return subprocess.check_output([sys.executable, "-c", SCRIPT], env=env | chosen, text=True, timeout=300)


def test_numpy_starts_no_threads_and_a_users_job_hears_nothing_of_it():
    assert printed() == "1 PASSIVE\nNone None\n"


def test_the_callers_own_choice_stands():
    assert printed(OMP_WAIT_POLICY="ACTIVE") == "1 ACTIVE\nNone ACTIVE\n"
