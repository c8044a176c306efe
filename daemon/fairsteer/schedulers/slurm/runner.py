"""How Slurm's client commands are run, and what their complaints mean."""

import os
import re
import subprocess
from collections.abc import Mapping

from fairsteer.errors import SchedulerError
from fairsteer.schedulers.commands import Commands, explained

_OPTION_PREFIXES = ("SACCT_", "SACCTMGR_", "SCANCEL_", "SCONTROL_", "SDIAG_", "SINFO_", "SPRIO_", "SQUEUE_")
_OPTION_NAMES = ("SLURM_CLUSTERS", "SLURM_DEBUG_FLAGS", "SLURM_JSON", "SLURM_YAML")
_FIXED = {"TZ": "UTC", "SLURM_TIME_FORMAT": "%s", "LC_ALL": "C", "SLURM_BITSTR_LEN": "0"}

_COMPLAINT = re.compile(r"\b(error|fatal|problem)\b", re.IGNORECASE)
# Every client repeats these about an old line in slurm.conf, and then works.
_HARMLESS = re.compile(r"ignor|obsolete|defunct|deprecated|has been removed|no longer", re.IGNORECASE)
_ADVICE = (
    (r"persistent connection|slurmdbd|talking to the database", "Check that slurmdbd is running."),
    (r"contact slurm controller", "Check that slurmctld is running: scontrol ping"),
    (r"munge|authentication", "Check that munged is running on this host."),
    (r"configuration source|slurm\.conf", "Set SLURM_CONF to the path of the cluster's slurm.conf."),
    (r"permission denied|invalid user id", "Run `fairsteer doctor` to see which privilege is missing."),
)


def command_environment(overlay: Mapping[str, str]) -> dict[str, str]:
    """The process's environment and `overlay`, less whatever would filter or reformat an answer."""
    merged = {**os.environ, **overlay}
    kept = {
        name: value
        for name, value in merged.items()
        if not name.startswith(_OPTION_PREFIXES) and name not in _OPTION_NAMES
    }
    return kept | _FIXED


class Runner(Commands):
    scheduler = "Slurm"
    missing = (
        "Slurm's `{}` is not on the PATH. Run fairsteer on a host that has Slurm's client commands, or add "
        "their folder to PATH."
    )

    def __init__(self, environment: Mapping[str, str], timeout: float) -> None:
        super().__init__(command_environment(environment), timeout)

    def ask(self, *argv: str) -> str:
        """The output of a command that changes nothing."""
        answer = self.look(*argv)
        # Some commands report a lost connection, print nothing and exit with 0.
        if answer.returncode != 0 or _complaints(answer.stderr):
            raise failure(answer)
        return answer.stdout


def failure(answer: subprocess.CompletedProcess[str]) -> SchedulerError:
    return explained(answer, _ADVICE)


def _complaints(stderr: str) -> bool:
    return any(_COMPLAINT.search(line) and not _HARMLESS.search(line) for line in stderr.splitlines())
