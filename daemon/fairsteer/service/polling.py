"""Keeps the store's copy of accounting up to date. Any poll can be repeated or cut short."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from fairsteer.model.cluster import Snapshot
from fairsteer.model.jobs import RESERVATION, Job, JobKey, last_moment
from fairsteer.model.times import DAY
from fairsteer.schedulers.base import Scheduler
from fairsteer.settings.config import Polling
from fairsteer.store.jobs import JobStore

STOPPING = "fairsteer was told to stop or reload"
LOST = "LOST"
"""The state of a record that accounting dropped while it was open."""


class Interrupted(Exception):
    """A long read was cut short. The next poll goes on from where it got to."""


@dataclass(frozen=True)
class Poller:
    scheduler: Scheduler
    store: JobStore
    settings: Polling
    stopping: Callable[[], bool] = lambda: False

    def poll(self, snapshot: Snapshot, earliest: int, blocked: frozenset[str]) -> None:
        """Reads up to the snapshot's moment, and back to `earliest` if that has not been read yet.

        `blocked` names the waiting jobs that are no demand.
        """
        now, settings, marks = snapshot.taken, self.settings, self.store.marks()
        earliest = max(min(earliest, now - settings.backfill), 1)
        if marks.polled_to is None or marks.polled_from is None:
            self.store.save((), polled_from=earliest, polled_to=earliest, rescanned_at=now)
            marks = self.store.marks()
        assert marks.polled_to is not None and marks.polled_from is not None
        for end in range(marks.polled_from, earliest, -settings.chunk):
            start = max(end - settings.chunk, earliest)
            self.store.save(self._read(start, end, blocked), fresh=True, polled_from=start)

        rescan = now - (marks.rescanned_at or 0) >= DAY
        since = min(marks.polled_to - settings.overlap, now - (settings.rescan if rescan else 0))
        seen: set[JobKey] = set()
        for start in range(max(since, 1), now + 1, settings.chunk):
            end = min(start + settings.chunk, now + 1)
            jobs = self._read(start, end, blocked)
            seen.update(job.key for job in jobs)
            # Records in a backlog arrive later with their old times, so the mark waits for them.
            reached = marks.polled_to if snapshot.accounting_backlog else max(min(end, now), marks.polled_to)
            self.store.save(jobs, fresh=True, polled_to=min(reached, now))
        rest = [*snapshot.reservations, *self._vanished(snapshot, seen, blocked)]
        if rest or rescan:
            self.store.save(rest, fresh=True, **({"rescanned_at": now} if rescan else {}))

    def _read(self, start: int, end: int, blocked: frozenset[str]) -> list[Job]:
        if self.stopping():
            raise Interrupted(STOPPING)
        return _marked(self.scheduler.jobs_between(start, end), blocked)

    def _vanished(self, snapshot: Snapshot, seen: set[JobKey], blocked: frozenset[str]) -> Iterable[Job]:
        """An open record shows up in every poll, so one that does not has been corrected, held or dropped."""
        seen = seen | {reservation.key for reservation in snapshot.reservations}
        vanished = [job for job in self.store.still_open() if job.key not in seen]
        # A job that was held is still in the queue, and there is no need to ask about it in every cycle.
        vanished = [job for job in vanished if not (job.blocked and job.job_id in blocked)]
        ids = {job.job_id for job in vanished if job.state != RESERVATION}
        found = {job.key: job for job in _marked(self.scheduler.jobs_by_id(ids), blocked)} if ids else {}
        for job in vanished:
            if job.key in found:
                yield found[job.key]
            elif job.state == RESERVATION:
                yield job._replace(end=last_moment(job))
            else:
                yield _closed(job)


def _marked(jobs: Iterable[Job], blocked: frozenset[str]) -> list[Job]:
    def waits(job: Job) -> bool:
        return job.start is None and job.end is None

    return [job._replace(blocked=job.job_id in blocked) if waits(job) else job for job in jobs]


def _closed(job: Job) -> Job:
    """Keeps the time that it was last seen to have run, at most its limit."""
    job = job._replace(elapsed=min(job.elapsed, job.timelimit or job.elapsed), state=LOST)
    return job._replace(end=last_moment(job))
