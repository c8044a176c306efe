"""The names of sacct's columns."""

import re

from fairsteer.errors import InputError
from fairsteer.importers.cells import shown

FREE_TEXT = (
    *("AdminComment", "Comment", "Constraints", "Container", "Extra", "JobName", "Licenses", "StdErr"),
    *("StdIn", "StdOut", "SubmitLine", "SystemComment", "WCKey", "WorkDir"),
)
"""These may hold anything, a delimiter or a newline included."""
LISTS = ("AllocGRES", "Flags", "NodeList", "Partition", "QOSREQ", "Reason", "ReqGRES")
"""These may hold commas."""
XDMOD = (
    *("JobID", "JobIDRaw", "Cluster", "Partition", "QOS", "Account", "Group", "GID", "User", "UID"),
    *("Submit", "Eligible", "Start", "End", "Elapsed", "ExitCode", "State", "NNodes", "NCPUS", "ReqCPUS"),
    *("ReqMem", "ReqTRES", "AllocTRES", "Timelimit", "NodeList", "JobName"),
)
_OTHERS = (
    *("AllocCPUS", "AllocNodes", "AssocID", "ConsumedEnergy", "CPUTime", "CPUTimeRAW", "DBIndex"),
    *("ElapsedRaw", "MaxRSS", "NTasks", "Priority", "QOSRAW", "ReqCPUFreq", "ReqNodes", "Reservation"),
    *("ReservationId", "Suspended", "SystemCPU", "TimelimitRaw", "TotalCPU", "UserCPU", "WCKeyID"),
)
NAMES = sorted({*FREE_TEXT, *LISTS, *XDMOD, *_OTHERS}, key=str.lower)
"""Those that are read or common, and those that take an abbreviation away from one that is read."""

_OPTION = re.compile(r"\s*(?:--format[= ]|-o[ =]?)")
_FIELD = re.compile(r"([A-Za-z]\w*)(?:%-?\d*)?")


def full_name(name: str) -> str:
    """As in sacct, an abbreviation means the first name in the alphabet that begins so."""
    return next((full for full in NAMES if name and full.lower().startswith(name.lower())), name)


def parse_format(text: str) -> tuple[str, ...]:
    """The columns that `sacct --format=TEXT` prints."""
    names = []
    for item in re.split(r"\s*[,|\s]\s*", _OPTION.sub("", text, count=1).strip("'\", \n")):
        if not (field := _FIELD.fullmatch(item)):
            raise InputError(
                f"--columns: {shown(item)} is not the name of a column. Give the list that followed"
                " sacct's --format, such as JobID,Account%30,Start,End,AllocTRES."
            )
        if "all".startswith(field[1].lower()):
            raise InputError("--columns: what ALL means depends on the release of Slurm. Name each column.")
        names.append(full_name(field[1]))
    return tuple(names)
