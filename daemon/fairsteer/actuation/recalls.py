"""Gives notices and recalls jobs. A recall destroys work and cannot be undone, so any doubt spares the job.

The journal is the only record: a notice is open while its entry says so. The intent to recall closes the
notice in the same transaction, and a run on which anything went wrong is never tried again.
"""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import groupby

from fairsteer.actuation.writer import Writer, Written
from fairsteer.control.loans import grace_is_over, protection
from fairsteer.errors import SchedulerError
from fairsteer.model.actions import Action
from fairsteer.model.cluster import QueuedJob, Standing
from fairsteer.model.knobs import amount
from fairsteer.model.loans import (
    LAPSE,
    NOTICE,
    RECALL,
    Lapse,
    LoanPlan,
    Notice,
    Run,
    Wanted,
    run_of,
    waiter_of,
)
from fairsteer.model.plan import Entry, Status
from fairsteer.schedulers.guard import guarded
from fairsteer.settings.levers import Loans
from fairsteer.store.journal import Journal

_UNSETTLED = (Status.INTENDED, Status.UNCONFIRMED)


def open_notices(journal: Journal) -> dict[Notice, Entry]:
    return {Notice(run_of(entry), entry.at): entry for entry in journal.loans(Status.OPEN)}


def spared_runs(journal: Journal, since: int) -> set[Run]:
    return set(map(run_of, journal.loans(*_UNSETTLED, Status.FAILED, Status.SKIPPED, since=since)))


def rounds_of_recalls(journal: Journal, since: int) -> dict[str, list[int]]:
    rounds: dict[str, dict[int | None, int]] = {}
    for entry in journal.loans(Status.APPLIED, since=since):
        rounds.setdefault(waiter_of(entry), {}).setdefault(entry.cycle, entry.at)
    return {waiter: list(cycles.values()) for waiter, cycles in rounds.items()}


def settle(writer: Writer) -> None:
    """Finds out what became of a notice or recall that a crash or a failed read-back left open."""
    journal = writer.store.journal
    for entry in journal.loans(*_UNSETTLED):
        with suppress(SchedulerError):
            if entry.action == NOTICE:
                status, detail = Status.FAILED, "the signal may not have been sent"
            else:
                status, detail = _fate(entry, writer.scheduler.read_job(run_of(entry).job_id))
            detail = detail if status == Status.APPLIED else entry.detail or detail
            journal.record(settled=[entry._replace(status=status, detail=detail)])


def lapse(writer: Writer, lapses: Sequence[Lapse], cycle: int | None = None) -> list[Entry]:
    journal = writer.store.journal
    given = open_notices(journal) if lapses else {}
    notes = [
        writer.entry(LAPSE, Status.NOTED, given[notice].change, why)._replace(cycle=cycle)
        for notice, why in lapses
    ]
    return journal.record(notes, [given[notice]._replace(status=Status.CLOSED) for notice, _ in lapses])


def _fate(recall: Entry, job: QueuedJob | None) -> tuple[Status, str]:
    assert recall.change is not None and recall.change.new is not None
    if job is None:
        return Status.FAILED, "the job has left the queue; `sacct -D` shows whether it was requeued first"
    return (
        (Status.APPLIED, "")
        if job.restarts >= amount(recall.change.new)
        else (Status.FAILED, "it was not requeued")
    )


@dataclass
class Recaller:
    """One cycle's work. Use it only while holding `Store.exclusive`. It stops at the first failure."""

    writer: Writer
    settings: Loans
    cycle: int
    objection: Callable[[], str]
    written: Written = field(default_factory=Written)

    def carry_out(self, plan: LoanPlan) -> None:
        try:
            for waiter, group in groupby(plan.recall, key=lambda wanted: wanted.waiter):
                self._make_room(waiter, list(group))
            for wanted in plan.notify:
                if self._may_go_on():
                    self._notify(wanted)
        except SchedulerError as error:
            self.written.stopped = str(error)

    def _may_go_on(self) -> bool:
        failed = self.written.having(Status.UNCONFIRMED)
        self.written.stopped = self.written.stopped or ("" if failed else self.objection())
        return not failed and not self.written.stopped

    def _make_room(self, waiter: str, group: Sequence[Wanted]) -> None:
        """Once one job is spared the rest may not be enough, so the next cycle chooses again."""
        if not self._may_go_on():
            return
        given = {notice.run: (notice, e) for notice, e in open_notices(self.writer.store.journal).items()}
        waiting = self.writer.scheduler.read_job(waiter)
        moves = all(wanted.job.job_id == waiter for wanted in group)
        if not moves and (waiting is None or waiting.standing is not Standing.READY):
            needless = [Lapse(given[Run.of(w.job)][0], f"job {waiter} no longer waits") for w in group]
            self.written.entries += lapse(self.writer, needless, self.cycle)
            return
        for wanted in group:
            if not self._may_go_on() or not self._recall(wanted, *given[Run.of(wanted.job)]):
                return

    def _recall(self, wanted: Wanted, notice: Notice, given: Entry) -> bool:
        entry = self._intend(RECALL, wanted, given._replace(status=Status.CLOSED))
        check = self.writer.last_check()
        early = not grace_is_over(notice, self.settings, self.writer.clock())
        job = self._confirmed(entry, wanted, "its grace time is not over" if early else "")
        if job is None:
            return False
        complaint, status, detail = "", Status.UNCONFIRMED, ""
        try:
            with guarded(check):
                self.writer.scheduler.requeue(job)
        except SchedulerError as error:
            complaint = str(error)
        try:
            status, detail = _fate(entry, self.writer.scheduler.read_job(job.job_id))
        except SchedulerError as error:
            detail = str(error)
        if status == Status.APPLIED:
            self._conclude(entry, status)
        else:  # A request that timed out may still land, so the next cycle looks again.
            self._conclude(entry, Status.UNCONFIRMED, complaint or detail)
        return status == Status.APPLIED

    def _notify(self, wanted: Wanted) -> None:
        entry = self._intend(NOTICE, wanted)
        check = self.writer.last_check()
        if (job := self._confirmed(entry, wanted)) is None:
            return
        try:
            if self.settings.signal != "none":
                with guarded(check):
                    self.writer.scheduler.signal(job, self.settings.signal)
        except SchedulerError as error:
            self._conclude(entry, Status.UNCONFIRMED, str(error))
        else:
            self._conclude(entry._replace(at=math.ceil(self.writer.clock())), Status.OPEN)

    def _intend(self, action: Action, wanted: Wanted, *settled: Entry) -> Entry:
        entry = self.writer.entry(action, Status.INTENDED, wanted.change(action))._replace(cycle=self.cycle)
        return self.writer.store.journal.record([entry], settled)[0]

    def _confirmed(self, entry: Entry, wanted: Wanted, why: str = "") -> QueuedJob | None:
        """Reads the job last of all, so that no wait for the store comes between that and the deed."""
        job = None
        if self._may_go_on():
            try:
                job = self.writer.scheduler.read_job(wanted.job.job_id)
            except SchedulerError as error:
                self.written.stopped = str(error)
        if job is None or (Run.of(job), job.restarts) != (Run.of(wanted.job), wanted.job.restarts):
            why = self.written.stopped or "that run has ended"
        else:
            why = why or protection(job, self.settings, self.writer.clock())
        if why:
            self._conclude(entry, Status.SKIPPED, why)
        return None if why else job

    def _conclude(self, entry: Entry, status: Status, detail: str = "") -> None:
        entry = entry._replace(status=status, detail=detail)
        self.writer.store.journal.record(settled=[entry])
        self.written.entries.append(entry)
