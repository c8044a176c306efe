"""Reads the accounting logs of PBS Pro, OpenPBS and Torque."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import TextIO

from fairsteer.importers.cells import CellError, shown
from fairsteer.importers.lines import numbered_lines
from fairsteer.importers.notes import Reading
from fairsteer.importers.pbs_lives import Lives
from fairsteer.importers.pbs_record import RecordReader, attributes
from fairsteer.importers.preamble import is_preamble, is_prompt
from fairsteer.importers.stamps import EARLIEST, LATEST
from fairsteer.model.jobs import Job

NAME = "PBS accounting log"

# The file's name may stand in front, as grep prints it.
_HEAD = r"(?:[\w./-]{1,200}:)?(\d\d?/\d\d?/\d{4} \d\d?:\d\d:\d\d);([A-Za-z]);([^;\n]{1,300})(?:;|$)"
_RECORD = re.compile(_HEAD, re.ASCII)
_FIRST_RECORD = re.compile(r"^[ \t\ufeff]*" + _HEAD, re.ASCII | re.MULTILINE)
_ATTRIBUTE = re.compile(r"(?:ctime|Exit_status|walltime)=\d")
_JOB_ID = re.compile(r"\d[!-~]*", re.ASCII)
_GPU_GRES = re.compile(r"gpu(?!s?[:=]0)")
_CUT_WALLTIME = re.compile(r" resources_used\.walltime=(\d\d?|\d+:\d\d?)$")
"""The start of HH:MM:SS at the end of a line. Some Torque writes seconds, so the times must disagree too."""
_LEAVING = {"D": "CANCELLED", "A": "FAILED", "M": "MOVED"}
_NO_ALLOCATION = {
    **dict.fromkeys("uce", "PBS phase of a job that released nodes"),
    **dict.fromkeys("UYBFKk", "PBS reservation record"),
    **dict.fromkeys("DAM", "PBS delete, abort or move record that ends no wait"),
    "L": "PBS licence record",
}


def recognises(head: str) -> bool:
    found = _FIRST_RECORD.search(head)
    if found is None or head[found.start() :].partition("\n")[0].count("|") >= 4:
        return False  # the latter is a row of sacct's that begins with the job's name
    return is_preamble(head[: found.start()])


def read(text: TextIO, source: str, reading: Reading) -> Iterator[Job]:
    """Files that share one `reading` are taken as one log, so give them in the order of their days."""
    log = Log(reading)
    for number, line in numbered_lines(text, source, NAME):
        yield from log.read(source, number, line)
    yield from log.lives.still_open()


def _lives(reading: Reading) -> Lives:
    """The open jobs, which last as long as the reading does and start with those of earlier imports.

    A delete record has only an id, as has Torque's rerun record, so nothing else can tie it to its job.
    """
    if NAME not in reading.memory:
        reading.memory[NAME] = Lives()
        reading.memory[NAME].resume(reading.still_open())
    lives: Lives = reading.memory[NAME]
    return lives


class Log:
    """Takes lines in the order in which they were written."""

    def __init__(self, reading: Reading) -> None:
        self._source, self._begun, self._zone, self._notes = "", False, reading.zone, reading.notes
        self._records, self.lives = RecordReader(), _lives(reading)
        self._requests = reading.requests
        self._clock: tuple[str, int] | None = None
        """The latest stamp whose time is also known in seconds since the epoch."""

    def read(self, source: str, number: int, line: str) -> list[Job]:
        """The records that this line completes. Those that stay open are in `lives`."""
        self._source = source
        if match := _RECORD.match(line):
            self._begun = True
            try:
                return self._take(match[1], match[2], match[3], line[match.end() :], number)
            except CellError as error:
                self._notes.reject(source, number, line, f"column {error.column}: {error}")
        elif (self._begun or _ATTRIBUTE.search(line)) and line.strip(";,") and not is_prompt(line):
            problem = "is not a record. Expected one like 03/02/2026 09:00:00;E;20.server;user=ann ..."
            self._notes.reject(source, number, line, f"{shown(line)} {problem}")
        return []

    def _take(self, stamp: str, kind: str, job_id: str, text: str, line: int) -> list[Job]:
        if kind in _LEAVING:
            jobs = self.lives.left(job_id, self._moment(stamp), _LEAVING[kind], even_running=kind == "A")
            return self._counted(jobs, _NO_ALLOCATION[kind])
        if kind not in "QSRE":
            if kind == "u":
                self._warn("A job released nodes early; it counts at full size to its end.", line)
            return self._counted([], _NO_ALLOCATION.get(kind, "PBS record of another event"))
        if not _JOB_ID.fullmatch(job_id):
            raise CellError(job_id, "is not a job id. Expected one like 20.server or 20[3].server.", "id")
        record = attributes(text)
        if "[]" in job_id and not (kind == "Q" and "array_indices" in record):
            # What still waits when the array ends was deleted.
            jobs = self.lives.left(job_id, self._moment(stamp), "CANCELLED") if kind == "E" else []
            return self._counted(jobs, "PBS array parent")
        if kind == "Q" and record.keys() <= {"queue"}:
            return self._counted([], "PBS queue record that names no owner or size")
        if kind == "R" and not record:
            jobs = self.lives.rerun_at(job_id, self._moment(stamp))
            if not jobs:
                self._warn("A rerun record has no start before it, so that run is not counted.", line)
            return self._counted(jobs, "PBS rerun record without its run")
        job = self._records.read(kind, job_id, record)
        if job.suspended > 60 and (cut := _CUT_WALLTIME.search(text[-60:])):
            raise CellError(cut[1], "seems cut short. Copy the log again.", "resources_used.walltime")
        jobs = self._whole_record(stamp, job, kind, record, line)
        if self._requests:
            self._requests.add_pbs([job, *jobs], text)
        return jobs

    def _whole_record(self, stamp: str, job: Job, kind: str, record: dict[str, str], line: int) -> list[Job]:
        if not job.size.gpus and record.get("Resource_List.gpu", "0") != "0":
            self._warn("The site's resource gpu is not counted as GPUs; only ngpus and gpus are.", line)
        if not job.size.gpus and _GPU_GRES.search(record.get("Resource_List.gres", "")):
            self._warn("GPUs that are asked for in gres are not counted; only ngpus and gpus are.", line)
        if kind == "Q":
            jobs = self.lives.queued(job, record.get("array_indices", ""))
        elif kind == "S":
            jobs = self.lives.started(job)
        else:
            jobs = self.lives.ended(job) if kind == "E" else self.lives.rerun(job)
        if kind != "Q" or self._clock is None:
            self._clock = (stamp, job.end or job.start or job.submit)
        self._notes.rows += 1
        return jobs

    def _counted(self, jobs: list[Job], otherwise: str) -> list[Job]:
        if jobs:
            self._notes.rows += 1
        else:
            self._notes.skipped[otherwise] += 1
        return jobs

    def _moment(self, stamp: str) -> int:
        """A stamp is in the server's time. Other records show its offset; failing that, the zone applies."""
        local = _wall_clock(stamp)
        if local is None:
            raise CellError(stamp, "is not a time from 1980 to 2099. Write it month first.", "time")
        if self._clock and (then := _wall_clock(self._clock[0])):
            ahead = then.timestamp() - self._clock[1]
            offset = round(ahead / 900) * 900
            in_zone = abs(then.replace(tzinfo=self._zone).timestamp() - self._clock[1]) <= 60
            if not in_zone and abs(ahead - offset) <= 60 and abs(offset) <= 14 * 3600:
                return int(local.timestamp()) - offset
        else:
            self._notes.local_stamps = True
        return int(local.replace(tzinfo=self._zone).timestamp())

    def _warn(self, message: str, line: int) -> None:
        self._notes.warn(self._source, message, line)


def _wall_clock(stamp: str) -> datetime | None:
    """The stamp as if it were in UTC."""
    month, day, year, hour, minute, second = map(int, re.split("[/ :]", stamp))
    try:
        moment = datetime(year, month, day, hour, minute, second, tzinfo=UTC)
    except ValueError:
        return None
    return moment if EARLIEST <= moment.timestamp() < LATEST else None
