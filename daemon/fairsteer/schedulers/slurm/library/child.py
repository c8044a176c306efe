"""Calls pyslurm in a child process, and makes every way in which that fails a `SchedulerError`."""

import json
import sys
from pathlib import Path
from typing import Any

from fairsteer.errors import SchedulerError
from fairsteer.schedulers.slurm.runner import Runner, failure
from fairsteer.schedulers.slurm.tables import understanding

_PROGRAM = str(Path(__file__).with_name("pyslurm_calls.py"))
_OR_COMMANDS = "Or set `via: commands`, which needs no library."
_INSTALL = (
    "Build pyslurm {release} for this cluster's Slurm, with SLURM_INCLUDE_DIR and SLURM_LIB_DIR set, and "
    "install it with `{python} -m pip install --no-cache-dir --force-reinstall 'pyslurm=={release}.*'` "
    "(from pyslurm's repository if PyPI lacks that release). " + _OR_COMMANDS
)
_PROBLEMS = {
    "missing": "pyslurm is not installed. " + _INSTALL,
    "mismatch": "pyslurm {detail} was built for another Slurm release: this cluster runs {slurm}. "
    + _INSTALL,
    "unloadable": (
        "pyslurm cannot load its libslurm: {detail}. If that library has moved, add its folder to "
        "LD_LIBRARY_PATH under `slurm.environment`. Otherwise: " + _INSTALL
    ),
    "refused": "A call through pyslurm failed: {detail}.",
}


def call(
    runner: Runner, slurm: str, name: str | None = None, *arguments: object, writes: bool = False
) -> Any:
    """What a function of `pyslurm_calls` returns, or None if pyslurm cannot do it exactly.

    `slurm` is the version that the cluster runs. Without `name`, this only checks that pyslurm suits it.
    """
    request = json.dumps({"slurm": slurm, "call": name, "arguments": arguments})
    output = _run(runner, (sys.executable, "-P", _PROGRAM, f"--request={request}"), writes)
    with understanding("pyslurm"):
        answer = json.loads(output.rstrip().rpartition("\n")[2])  # pyslurm prints lines of its own
        if "problem" not in answer:
            return answer["result"]
    facts = {"slurm": slurm, "release": ".".join(slurm.split(".")[:2]), "python": sys.executable}
    raise SchedulerError(_PROBLEMS[answer["problem"]].format(**facts, **answer))


def _run(runner: Runner, argv: tuple[str, ...], writes: bool) -> str:
    try:
        if not writes:
            return runner.ask(*argv)
        done = runner.change(*argv)
        if done.returncode:
            raise failure(done)
        return done.stdout
    except SchedulerError as error:
        raise SchedulerError(
            f"pyslurm failed. {error} If Slurm's own commands work, rebuild pyslurm against this "
            f"cluster's libslurm. {_OR_COMMANDS}"
        ) from None
