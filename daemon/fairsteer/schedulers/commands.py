"""Runs a scheduler's client commands, and makes every way in which they fail a `SchedulerError`."""

import contextlib
import os
import re
import signal
import subprocess
from collections.abc import Iterable, Mapping
from typing import ClassVar

from fairsteer.errors import SchedulerError
from fairsteer.schedulers.guard import last_check


class Commands:
    scheduler: ClassVar[str]
    missing: ClassVar[str]
    """What to say of a command that is not there, whose name takes the place of `{}`."""

    def __init__(self, environment: Mapping[str, str], timeout: float) -> None:
        self._environment, self._timeout = environment, timeout

    def look(self, *argv: str) -> subprocess.CompletedProcess[str]:
        """Runs a command that changes nothing. The caller judges the answer."""
        return self._run(argv, finish=False)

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
                    f"`{brief(argv)}` gave no answer within {self._timeout:g} seconds. "
                    f"{self.scheduler} may be down or overloaded."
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
            raise SchedulerError(self.missing.format(argv[0])) from None
        except (OSError, ValueError) as error:
            raise SchedulerError(f"Could not run `{argv[0]}`: {error}") from None


def explained(answer: subprocess.CompletedProcess[str], cures: Iterable[tuple[str, str]]) -> SchedulerError:
    """The error for a command that failed, in its own words and with the first cure whose pattern fits."""
    lines = [line.strip() for line in (answer.stderr.strip() or answer.stdout).splitlines() if line.strip()]
    said = "; ".join(dict.fromkeys(lines))[:500] or f"exit status {answer.returncode}"
    advice = next((text for pattern, text in cures if re.search(pattern, said, re.IGNORECASE)), "")
    return SchedulerError(f"`{brief(answer.args)}` failed: {said.rstrip('.')}. {advice}".rstrip())


def brief(argv: tuple[str, ...]) -> str:
    """The command without its options, which are long and say nothing to a reader."""
    words = [word for word in argv if not word.startswith(("-", "format="))]
    return " ".join(words)[:160]
