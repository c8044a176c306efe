"""The records of runs that are over, from the accounting logs. Those that are open come from the queue."""

import re
from collections.abc import Collection, Iterable
from pathlib import Path

from fairsteer.importers.notes import Notes, Reading
from fairsteer.importers.pbs import Log
from fairsteer.importers.pbs_lives import REQUEUED
from fairsteer.model.jobs import Job, JobKey, Rejected
from fairsteer.model.times import DAY, HOUR
from fairsteer.schedulers.pbs.logs import Line, Logs, days_around

LOOK_BACK = 60 * DAY
"""How far back a job's earlier records are looked for."""
_HEAD = re.compile(rb"[^;]{0,30};([A-Za-z]);(\d+)")
_RUN_AGAIN = re.compile(rb" run_count=(?![01]\b)")
_CREATED = re.compile(rb" ctime=(\d{1,10}) ")


def number_of(job_id: str) -> bytes:
    """What a job shares with its subjobs and its earlier runs."""
    return re.split(r"\D", job_id, maxsplit=1)[0].encode()


def _first_day(line: Line) -> str:
    """The earliest file that may hold this job's records. A job that changes queue gets a second Q record."""
    created = _CREATED.search(line.text)
    return days_around(int(created[1]), 0)[0] if created else line.file[:8]


class _Reader:
    def __init__(self, rejected: dict[tuple[str, int], Rejected]) -> None:
        self._notes, self._rejected = Notes(), rejected
        self._log = Log(Reading(notes=self._notes))
        self.ended: dict[JobKey, Job] = {}

    def take(self, line: Line) -> None:
        if text := line.text.decode(errors="replace").strip(" \t\r\n\0"):
            jobs = self._log.read(line.file, line.number, text)
            self.ended.update((job.key, job) for job in jobs if job.end is not None)
            while self._notes.rejected:
                row = self._notes.rejected.pop()
                self._rejected[row.source, row.line] = row._replace(text="")

    def take_open(self) -> list[Job]:
        return self._log.lives.still_open()


class _Follower:
    """Has every record that ended from `since` on, as far as it has read."""

    def __init__(self, accounting: "Accounting", since: int, begun: int) -> None:
        self.since, self.begun = since, begun
        self._accounting, self._logs = accounting, Logs(accounting.folder)
        self._reader = _Reader(accounting.rejected)
        self._first_day = days_around(since, since)[0]
        self._queued, self._strangers = set[bytes](), set[bytes]()
        """Jobs whose first record it has read, and those whose earlier ones had to be looked for."""

    def ended(self, start: int, end: int) -> Iterable[Job]:
        """A deletion or a later run means something only after the job's earlier records."""
        reader, strangers = self._reader, set()
        for names in self._logs.days(*days_around(self.since, end)).values():
            for line in self._logs.new_lines(names):
                reader.take(line)
                if (head := _HEAD.match(line.text)) is None or head[2] in self._queued:
                    continue
                telling = b"DAMRE" if head[2] in self._strangers else b"DAMR"
                if head[1] == b"Q":
                    if _first_day(line) >= self._first_day:
                        self._queued.add(head[2])
                elif head[1] in telling or _RUN_AGAIN.search(line.text):
                    strangers.add(head[2])
        self._strangers |= strangers
        reader.take_open()
        reader.ended |= self._accounting.retraced(strangers, self.since, end).ended
        reader.ended = {key: job for key, job in reader.ended.items() if (job.end or 0) >= start}
        self.since = start
        return reader.ended.values()


class Accounting:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.rejected: dict[tuple[str, int], Rejected] = {}
        """The lines that could not be read."""
        self._follower: _Follower | None = None

    def ended_between(self, start: int, end: int, now: int) -> list[Job]:
        """A range that reaches the present has those that ended after it too, and is cheap to ask again."""
        if end < now - HOUR:
            return [job for job in _Follower(self, start, now).ended(start, end) if (job.end or 0) < end]
        follower, self._follower = self._follower, None  # One that fails halfway is of no more use.
        if follower is None or start < follower.since or abs(now - follower.begun) > DAY:
            follower = _Follower(self, start, now)
            self.rejected.clear()
        jobs = [job for job in follower.ended(start, max(end, now)) if job.submit < end]
        self._follower = follower
        return jobs

    def lives(self, numbers: Collection[bytes], now: int) -> tuple[list[Job], list[Job]]:
        """These jobs' ended records, and an empty one for each that was last sent back to the queue.

        The queue shows no subjob that waits again, and its open record must not keep the earlier run's hours.
        """
        reader = self.retraced(numbers, now, now)
        sent_back = [job for job in reader.take_open() if job.state == REQUEUED]
        return list(reader.ended.values()), [job._replace(start=None, end=job.start) for job in sent_back]

    def retraced(self, numbers: Collection[bytes], start: int, end: int) -> _Reader:
        """It reads back from `end` until it has reached the day on which each of these jobs was made."""
        logs, born, found = Logs(self.folder), dict.fromkeys(numbers, ""), list[list[Line]]()
        days = logs.days(*days_around(start - LOOK_BACK, end)) if numbers else {}
        for day, names in reversed(days.items()):
            if day < min(born.values()):
                break
            heads = ((line, _HEAD.match(line.text)) for line in logs.new_lines(names))
            mine = [(line, head) for line, head in heads if head and head[2] in numbers]
            found.append([line for line, _ in mine])
            born |= {head[2]: _first_day(line) for line, head in mine if head[1] == b"Q"}
        reader = _Reader(self.rejected)
        for lines in reversed(found):
            for line in lines:
                reader.take(line)
        return reader
