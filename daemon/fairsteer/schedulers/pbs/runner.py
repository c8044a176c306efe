"""Where PBS is installed, how its commands are run, and what their complaints mean."""

import os
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

from fairsteer.errors import InputError, SchedulerError
from fairsteer.schedulers.commands import Commands, explained
from fairsteer.textfile import read_text

CONF_VARIABLE = "PBS_CONF_FILE"
LARGEST_FILE = 64 << 20
_CURES = (
    (r"pbs_iff|no permission", "Check that pbs_iff is set-user-id root, and that this process may use that."),
    (r"cannot connect|connection refused|communication fail", "Check that pbs_server is running: qstat -B"),
    (r"unauthorized|must be run by", "Run `fairsteer doctor` to see which privilege is missing."),
)


def conf_path(given: Path | None) -> Path:
    return given or Path(os.environ.get(CONF_VARIABLE) or "/etc/pbs.conf")


@dataclass(frozen=True)
class Installation:
    conf: Path
    server: str
    programs: Path
    home: Path

    @classmethod
    def read(cls, conf: Path) -> "Installation":
        try:
            text = read_text(conf, LARGEST_FILE)
        except InputError as error:
            fix = "Run fairsteer on the PBS server's host, or name its pbs.conf in `pbs.conf`."
            raise SchedulerError(f"{error} {fix}") from None
        found = dict(re.findall(r"^\s*(PBS_\w+)=(\S+)", text, re.MULTILINE))
        for key in ("PBS_SERVER", "PBS_EXEC", "PBS_HOME"):
            if key not in found:
                raise SchedulerError(f"{conf}: it has no line {key}=. Name the server's own pbs.conf.")
        return cls(conf, found["PBS_SERVER"], Path(found["PBS_EXEC"]), Path(found["PBS_HOME"]))

    def is_called(self, name: str) -> bool:
        return name.lower() in (self.server.lower(), self.server.lower().partition(".")[0])


class Runner(Commands):
    scheduler = "PBS"
    missing = "PBS's `{}` is not in `bin` or `sbin` of PBS_EXEC. Check that line of pbs.conf."

    def __init__(self, pbs: Installation, timeout: float) -> None:
        """Any other variable of PBS's would overrule pbs.conf, and could name another server."""
        kept = {name: value for name, value in os.environ.items() if not name.startswith("PBS")}
        path = os.pathsep.join(str(pbs.programs / folder) for folder in ("bin", "sbin"))
        fixed = {CONF_VARIABLE: str(pbs.conf), "PATH": path, "TZ": "UTC", "LC_ALL": "C"}
        fixed["PATH"] += os.pathsep + os.defpath  # Some of the commands are scripts.
        super().__init__(kept | fixed, timeout)

    def ask(self, *argv: str, harmless: str = "") -> str:
        """The output of a command that changes nothing. `harmless` matches complaints that are no failure."""
        return _judged(self.look(*argv), harmless)

    def tell(self, *argv: str, harmless: str = "") -> None:
        _judged(self.change(*argv), harmless)


def _judged(answer: subprocess.CompletedProcess[str], harmless: str) -> str:
    said = [line for line in answer.stderr.splitlines() if line.strip()]
    excused = harmless and said and answer.returncode > 0 and all(re.search(harmless, line) for line in said)
    if answer.returncode and not excused:
        raise explained(answer, _CURES)
    return answer.stdout
