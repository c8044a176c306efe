"""Runs Slurm's client commands, and makes every way in which they fail a `SchedulerError`."""

import contextlib
import os
import re
import signal
import subprocess
from collections.abc import Mapping

from fairsteer.errors import SchedulerError
from fairsteer.schedulers.guard import last_check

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


class Runner:
    def __init__(self, environment: Mapping[str, str], timeout: float) -> None:
        self._environment = command_environment(environment)
        self._timeout = timeout

    def ask(self, *argv: str) -> str:
        """The output of a command that changes nothing."""
        answer = self._run(argv, finish=False)
        # Some commands report a lost connection, print nothing and exit with 0.
        if answer.returncode != 0 or _complaints(answer.stderr):
            raise failure(answer)
        return answer.stdout

    def change(self, *argv: str) -> subprocess.CompletedProcess[str]:
        """Runs a command that writes. Ctrl-C waits for it to end. The caller judges the answer."""
        last_check()
        return self._run(argv, finish=True)

    def _run(self, argv: tuple[str, ...], *, finish: bool) -> subprocess.CompletedProcess[str]:
        with self._start(argv) as process:
            try:
                if finish:  # After a stall since the check above, the command is killed as it starts.
                    last_check()
                out, err = process.communicate(timeout=self._timeout)
            except subprocess.TimeoutExpired:
                raise SchedulerError(
                    f"`{_brief(argv)}` gave no answer within {self._timeout:g} seconds. "
                    "Slurm may be down or overloaded."
                ) from None
            except KeyboardInterrupt:
                if finish:
                    with contextlib.suppress(subprocess.TimeoutExpired):
                        process.communicate(timeout=self._timeout)
                raise
            finally:
                if process.returncode is None:
                    # The whole group, because a site's wrapper script has children.
                    with contextlib.suppress(ProcessLookupError, PermissionError):
                        os.killpg(process.pid, signal.SIGKILL)
        return subprocess.CompletedProcess(
            argv, process.returncode, out.decode(errors="replace"), err.decode(errors="replace")
        )

    def _start(self, argv: tuple[str, ...]) -> subprocess.Popen[bytes]:
        try:
            return subprocess.Popen(
                argv,
                env=self._environment,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                start_new_session=True,
            )
        except FileNotFoundError:
            raise SchedulerError(
                f"Slurm's `{argv[0]}` is not on the PATH. Run fairsteer on a host that has Slurm's client "
                "commands, or add their folder to PATH."
            ) from None
        except (OSError, ValueError) as error:
            raise SchedulerError(f"Could not run `{argv[0]}`: {error}") from None


def failure(answer: subprocess.CompletedProcess[str]) -> SchedulerError:
    """The error for a command that failed, in Slurm's own words and with the likely cure."""
    lines = [line.strip() for line in (answer.stderr.strip() or answer.stdout).splitlines() if line.strip()]
    said = "; ".join(dict.fromkeys(lines))[:500] or f"exit status {answer.returncode}"
    advice = next((text for pattern, text in _ADVICE if re.search(pattern, said, re.IGNORECASE)), "")
    return SchedulerError(f"`{_brief(answer.args)}` failed: {said.rstrip('.')}. {advice}".rstrip())


def _complaints(stderr: str) -> bool:
    return any(_COMPLAINT.search(line) and not _HARMLESS.search(line) for line in stderr.splitlines())


def _brief(argv: tuple[str, ...]) -> str:
    """The command without its options, which are long and say nothing to a reader."""
    words = [word for word in argv if not word.startswith(("-", "format="))]
    return " ".join(words)[:160]
