"""Finds the header of a table below titles and pasted prompts, and names the formats that are not read."""

import re
from collections.abc import Iterator
from itertools import chain, islice
from typing import NamedTuple

from fairsteer.errors import InputError
from fairsteer.importers.cells import DELIMITERS, column_key, shown, split_quoted

SACCT_COMMAND = (
    "TZ=UTC SLURM_TIME_FORMAT=%s sacct -a -X -D -P --noconvert -S now-365days -E now -o Cluster,JobIDRaw,"
    "JobID,Account,User,Partition,QOS,Submit,Eligible,Start,End,ElapsedRaw,Suspended,State,AllocTRES,"
    "ReqTRES,TimelimitRaw,Reservation,Reason > jobs.sacct"
)
MAKE_A_DUMP = f"To make a file that fairsteer reads, run:\n  {SACCT_COMMAND}"
XDMOD_COLUMNS = (
    *("JobID", "JobIDRaw", "Cluster", "Partition", "QOS", "Account", "Group", "GID", "User", "UID"),
    *("Submit", "Eligible", "Start", "End", "Elapsed", "ExitCode", "State", "NNodes", "NCPUS", "ReqCPUS"),
    *("ReqMem", "ReqTRES", "AllocTRES", "Timelimit", "NodeList", "JobName"),
)
MAX_PREAMBLE = 100

_SACCT_ONLY = frozenset(
    {"jobidraw", "elapsed", "elapsedraw", "alloctres", "reqtres", "allocgres", "alloccpus", "ncpus"}
)
_KNOWN = _SACCT_ONLY | {column_key(name) for name in XDMOD_COLUMNS} | {"runtime", "gpus"}
COMMAND = re.compile(r"(?:^|[\s$#%>/])sacct\s+-|^\W*\s(?:-o|--format)\b|^(?:-o|--format)\b")
"""A pasted command line, whose list of fields can look like a header."""
_TIME = re.compile(r"\d{4}-\d\d-\d\d|\b\d{10}\b")
_XDMOD_ROW = re.compile(r"\d[^|]*\|\d[^|]*\|(?:[^|]*\|){8}\d[^|]*\|(?:[^|]*\|){4}\d+:\d+\|(?:[^|]*\|){9}")
_FOREIGN = {
    "JSON, as from sacct --json or slurmrestd": re.compile(r'\s*(?:\[\s*)?\{\s*(?:"|$)'),
    "a PBS accounting log": re.compile(r"\d\d/\d\d/\d{4} \d\d:\d\d:\d\d;[A-Za-z];"),
    "a trace in the Standard Workload Format (SWF)": re.compile(
        r";\s*(?:Version|Computer|MaxJobs):|\s*(?:-?[\d.]+\s+){17}-?[\d.]+\s*$"
    ),
    "sacct output in fixed-width columns, which cuts values short": re.compile(r"-{3,}(?: -{3,})+\s*$"),
}


class Header(NamedTuple):
    line: int
    """Its line number. Where the layout has no header, that of the line before the first row."""
    names: tuple[str, ...]
    delimiter: str
    quoted: bool = False
    """Cells may be in quotes, as a spreadsheet writes them and sacct never does."""

    @property
    def is_neutral(self) -> bool:
        keys = {column_key(name) for name in self.names}
        if keys & {"runtime", "gpus"}:
            return "runtime" in keys or not keys & _SACCT_ONLY
        return self.delimiter != "|" and not keys & _SACCT_ONLY


def as_header(text: str, line: int) -> Header | None:
    """The header that this line is, if it is one."""
    if len(text) > 20_000 or _TIME.search(text) or COMMAND.search(text):
        return None
    for delimiter in DELIMITERS:
        names = split_quoted(text.strip("\r\n\ufeff"), delimiter)
        known = _KNOWN.intersection(map(column_key, names))
        if len(known) >= 2:
            return Header(line, tuple(names), delimiter, delimiter != "|" or '"' in text)
    return None


def find_header(lines: Iterator[str], source: str) -> tuple[Header, Iterator[str]]:
    """The header, and the lines after it."""
    head = list(islice(lines, MAX_PREAMBLE))
    for index, text in enumerate(head):
        if _XDMOD_ROW.match(text):
            return Header(index, XDMOD_COLUMNS, "|"), chain(head[index:], lines)
        for name, pattern in _FOREIGN.items():
            if pattern.match(text[:1000]) and not _header_among(head[index + 1 :]):
                raise InputError(f"{source}: this is {name}; fairsteer does not read it. {MAKE_A_DUMP}")
        continued = index > 0 and head[index - 1].rstrip().endswith("\\")
        if not continued and (header := as_header(text, index + 1)):
            return header, chain(head[index + 1 :], lines)
        if _looks_like_a_job(text):
            raise InputError(
                f"{source}, line {index + 1}: {shown(text.strip())} looks like a job, but no header"
                f" comes before it, and it is not in XDMoD's layout. Put the header first. {MAKE_A_DUMP}"
            )
    if not any(text.strip() for text in head):
        raise InputError(f"{source}: the file is empty. {MAKE_A_DUMP}")
    raise InputError(
        f"{source}: no header in the first {MAX_PREAMBLE} lines. Expected the output of sacct -P, or a CSV"
        f" with the columns job_id,user,account,submit,runtime,timelimit,gpus. {MAKE_A_DUMP}"
    )


def _header_among(lines: list[str]) -> bool:
    """What resembles another format is only a title if a real header follows. JSON keys are no header."""
    return any(as_header(text, 0) for text in lines[:5] if ":" not in text)


def _looks_like_a_job(text: str) -> bool:
    if not _TIME.search(text) or COMMAND.search(text) or text.startswith("#") or "{" in text[:2]:
        return False
    return any(sum(1 for cell in text.split(d) if cell.strip('" \r\n')) >= 5 for d in DELIMITERS)
