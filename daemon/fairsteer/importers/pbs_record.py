"""Turns the text of one PBS or Torque record into the job as that record shows it."""

import re
from collections.abc import Mapping

from fairsteer.importers.cells import CellError, Column, parse_account, parse_name
from fairsteer.importers.pbs_size import read_size
from fairsteer.importers.stamps import EARLIEST, LATEST
from fairsteer.model.jobs import Job

_WANTED = re.compile(
    r" (Resource_List\.(?:n(?:gpus|cpus|odect|odes)|select|walltime|gpus?|gres|procs)|[ce]time|start|end|user"
    r"|group|account|project|queue|exec_(?:host|vnode|gpus)|resources_used\.walltime|Exit_status|resvID"
    r"|array_indices|depend|resources?_assigned\.ngpus)=([^ ]*)"
)
# Nothing is escaped, so a quote closes a value only before a space. A job's name is never quoted.
_ANY = re.compile(
    r""" (?!jobname=)([^ =]++)=(?:"((?:[^"]*+"(?! |$)){0,20}+[^"]*+)"|'((?:[^']*+'(?! |$)){0,20}+[^']*+)'"""
    r"|([^ ]*))"
)
_PLAIN_ACCOUNT = re.compile(r' account="[^ "]*" ')
_TORQUE_ACCOUNT = re.compile(r" account=([^\"'= ][^=]{0,1000}?) jobname=")
_DURATION = re.compile(r"(?:(?:(?:(\d{1,5}):)?(\d{1,7}):)?(\d{1,7}):)?(\d{1,10}(?:\.\d{1,9})?)", re.ASCII)
DEFAULT_PROJECT = "_pbs_project_default"
_NODE_FAILED = ("-14", "-20")
_END_STATES = {
    **dict.fromkeys(("0", ""), "COMPLETED"),
    **dict.fromkeys(("265", "271"), "CANCELLED"),
    **dict.fromkeys(_NODE_FAILED, "NODE_FAIL"),
    **dict.fromkeys(("-26", "-27"), "OUT_OF_MEMORY"),
    "-29": "TIMEOUT",
}


def attributes(text: str) -> dict[str, str]:
    """The `name=value` pairs of a record. Those that no job needs may be left out."""
    text = " " + text
    quotes = text.count('"')
    if "'" not in text and (not quotes or (quotes == 2 and _PLAIN_ACCOUNT.search(text))):
        found = dict(_WANTED.findall(text))
        if quotes:
            found["account"] = found["account"].strip('"')
    else:
        found = {name: double or single or bare for name, double, single, bare in _ANY.findall(text)}
    if not quotes and "account" in found and (spaced := _TORQUE_ACCOUNT.search(text)):
        found["account"] = spaced[1]  # Torque quotes nothing
    return found


class RecordReader:
    def __init__(self) -> None:
        self._user, self._queue = Column("user", parse_name), Column("queue", parse_name)
        self._group, self._account = Column("group", parse_account), Column("account", parse_account)
        self._project, self._reservation = Column("project", _project), Column("resvID", parse_name)
        self._limit = Column("Resource_List.walltime", parse_duration)
        self._used = Column("resources_used.walltime", parse_duration)

    def read(self, kind: str, job_id: str, record: Mapping[str, str]) -> Job:
        """For a Q, S, R or E record. Raises CellError, naming the attribute."""
        get = record.get
        submit = _needed(record, "ctime")
        start = None if kind == "Q" else _needed(record, "start") if kind == "S" else _time(record, "start")
        limit = self._limit[get("Resource_List.walltime", "")] or None
        end, elapsed, suspended, state = None, 0.0, 0.0, "RUNNING" if kind == "S" else "PENDING"
        if kind in "RE":
            end, elapsed, suspended = self._run(record, start)
            state = _state(kind, get("Exit_status", ""), start is not None, elapsed >= (limit or LATEST))
        eligible = _time(record, "etime") if "etime" in record else submit
        group, project = self._group[get("group", "")], self._project[get("project", "")]
        return Job(
            "",
            job_id,
            submit,
            self._account[get("account", "")] or project or group,
            self._user[get("user", "")],
            self._queue[get("queue", "")],
            eligible=eligible or start,
            start=start,
            end=end,
            elapsed=elapsed,
            suspended=suspended,
            timelimit=limit,
            state=state,
            size=read_size(record),
            blocked=start is None and eligible is None and "depend" in record,
            reservation=self._reservation[get("resvID", "")],
            project=project,
            group=group,
        )

    def _run(self, record: Mapping[str, str], start: int | None) -> tuple[int, float, float]:
        """End, elapsed and suspended. Walltime stops while a job is suspended, so it gives the hours."""
        used = self._used[record.get("resources_used.walltime", "")]
        if record.get("end") == "0":  # Torque, for a job that it never saw complete
            end = (start or _needed(record, "ctime")) + int(used or 0)
        else:
            end = _needed(record, "end")
        if start is None:
            return end, 0.0, 0.0
        if used is None and end < start:
            raise CellError(record["end"], "is before the start. Correct or remove the line.", "end")
        elapsed = float(end - start) if used is None else used
        return end, elapsed, max(end - start - elapsed, 0.0)


def _state(kind: str, status: str, started: bool, out_of_time: bool) -> str:
    if kind == "R":
        return "NODE_FAIL" if status in _NODE_FAILED else "REQUEUED"
    if not started:
        return "CANCELLED"
    return "TIMEOUT" if out_of_time and status not in ("0", "") else _END_STATES.get(status, "FAILED")


def _time(record: Mapping[str, str], name: str) -> int | None:
    """None for 0, which is how PBS writes a time that is not set."""
    text = record.get(name)
    if text is not None and len(text) <= 10 and text.isdecimal():
        if EARLIEST <= (seconds := int(text)) < LATEST:
            return seconds
        if not seconds:
            return None
    if text is None:
        raise CellError("", "is missing, so the line may be cut short. Copy the log again.", name)
    raise CellError(text, "is not a time from 1980 to 2099. Write the seconds since 1970.", name)


def _needed(record: Mapping[str, str], name: str) -> int:
    seconds = _time(record, name)
    if seconds is None:
        raise CellError(record[name], "is not a time, and this record needs one. Correct the line.", name)
    return seconds


def _project(text: str) -> str:
    return "" if text == DEFAULT_PROJECT else parse_account(text)


def parse_duration(text: str) -> float | None:
    if not text:
        return None
    if match := _DURATION.fullmatch(text):
        days, hours, minutes, seconds = match.groups("0")
        total = int(days) * 86400 + int(hours) * 3600 + int(minutes) * 60 + float(seconds)
        if total <= LATEST:
            return total
    raise CellError(text, "is not a duration. Write it like 02:30:00.")
