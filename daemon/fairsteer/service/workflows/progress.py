"""How far a run has got, what a failure blocks, and when the rest will end."""

from bisect import bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cached_property
from pathlib import Path
from statistics import fmean

from fairsteer.errors import InputError, SchedulerError
from fairsteer.importers.slurm_fields import is_blocked
from fairsteer.importers.workflows.queued import time_left
from fairsteer.model.workflow_jobs import SeenJob, mark_in
from fairsteer.schedulers.slurm.own_jobs import NAMELESS, OwnJobs
from fairsteer.service.workflows.ledger import CANCELLED, OFF, RELEASED, Attempt
from fairsteer.service.workflows.planning import Planned, plan


class State(StrEnum):
    DONE = "done"
    RUNNING = "running"
    QUEUED = "queued"
    """Its parents are done."""
    WAITING = "waiting"
    """For a parent."""
    HELD = "held"
    UNSUBMITTED = "unsubmitted"
    FAILED = "failed"
    CANCELLED = "cancelled"
    BLOCKED = "blocked"
    """It will never run, because of a task before it."""
    UNKNOWN = "unknown"
    """Neither the queue nor accounting has its job."""


LIVE = frozenset({State.RUNNING, State.QUEUED, State.WAITING, State.HELD})
_STOPS = frozenset({State.FAILED, State.CANCELLED, State.BLOCKED})


@dataclass(frozen=True)
class Progress:
    attempt: Attempt
    now: int
    ids: Sequence[str | None]
    jobs: Sequence[SeenJob | None]
    """Like `ids` and `states`, one for each task."""
    cancelled: bool
    released: bool
    notes: Sequence[str] = ()

    @cached_property
    def states(self) -> list[State]:
        workflow, states = self.attempt.record.workflow, list(map(_own_state, self.ids, self.jobs))
        for parent, child, _ in reversed(workflow.edges):
            if states[parent] is State.UNKNOWN and states[child] in (State.DONE, State.RUNNING, State.FAILED):
                states[parent] = State.DONE
        for at, edges in enumerate(workflow.incoming):
            parents = {states[edge.parent] for edge in edges}
            if states[at] in (State.DONE, State.RUNNING, State.FAILED):
                continue
            if parents & (_STOPS - {State.CANCELLED} if self.cancelled else _STOPS):
                states[at] = State.BLOCKED
            elif self.cancelled and states[at] is State.UNSUBMITTED:
                states[at] = State.CANCELLED
            elif states[at] is State.QUEUED and parents - {State.DONE, State.UNKNOWN}:
                states[at] = State.WAITING
        return states

    def having(self, *states: State) -> list[int]:
        return [at for at, state in enumerate(self.states) if state in states]

    @property
    def failures(self) -> list[int]:
        """A task that was cancelled by itself stops its children just as a failed one does."""
        return self.having(State.FAILED) if self.cancelled else self.having(State.FAILED, State.CANCELLED)

    @property
    def outcome(self) -> str:
        found = set(self.states)
        if found == {State.DONE}:
            return "done"
        if self.cancelled:
            return "cancelled"
        if not self.released and found & {State.HELD, State.UNSUBMITTED}:
            return "interrupted"
        return "failed" if self.failures else "running" if found & LIVE else "unknown"

    @property
    def ended(self) -> int | None:
        ends = [job.end for job in self.jobs if job and job.end]
        return max(ends) if ends and not LIVE.intersection(self.states) else None

    @property
    def behind(self) -> list[int]:
        """The tasks whose turn has come, and which can no longer end by their sub-deadline."""
        record = self.attempt.record
        return [
            at
            for at in self.having(State.RUNNING, State.QUEUED)
            if record.sub_deadlines and self.now + self._left(at) > record.sub_deadlines[at]
        ]

    @property
    def obstacles(self) -> dict[str, list[int]]:
        """By Slurm's reason, the tasks that would wait even on an empty cluster."""
        found: dict[str, list[int]] = {}
        for at in self.having(State.QUEUED, State.HELD):
            job = self.jobs[at]
            if job and (job.held or (job.reason != "Dependency" and is_blocked(job.reason))):
                found.setdefault(job.reason, []).append(at)
        return found

    @cached_property
    def rest(self) -> Planned | None:
        """The plan for what is left, if jobs go on waiting as they have."""
        if self.outcome != "running":
            return None
        record, waits = self.attempt.record, list(self._waits())
        wait = fmean(waits) if waits else record.conditions.wait
        tasks = [
            # The plan makes every task wait, which those that run have done.
            replace(task, runtime=max(0, self._left(at) - wait) if state is State.RUNNING else task.runtime)
            for at, (task, state) in enumerate(zip(record.workflow.tasks, self.states, strict=True))
            if state in LIVE
        ]
        return plan(record.workflow.with_only(tasks), replace(record.conditions, wait=wait), self.now)

    def _left(self, at: int) -> float:
        job, runtime = self.jobs[at], self.attempt.record.workflow.tasks[at].runtime
        return time_left(runtime, self.now - job.start) if job and job.start else runtime

    def _waits(self) -> Iterable[float]:
        """Of the tasks whose turn has come. The plan already counts waiting for room within its limits."""
        record = self.attempt.record
        ends = [job.end if job and job.end else record.submitted for job in self.jobs]
        rooms, limits = sorted([record.submitted, *ends]), record.conditions
        is_full = limits.limited and State.RUNNING in self.states
        for at in self.having(State.DONE, State.RUNNING, *(() if is_full else (State.QUEUED,))):
            if job := self.jobs[at]:
                start = job.start or self.now
                could = max((ends[e.parent] for e in record.workflow.incoming[at]), default=record.submitted)
                if limits.limited:
                    could = max(could, rooms[max(0, bisect_right(rooms, start) - 1)])
                yield max(start - could, 0 if job.start else limits.wait)


def _own_state(id: str | None, job: SeenJob | None) -> State:
    if job is None:
        return State.UNKNOWN if id else State.UNSUBMITTED
    if job.waits:
        return State.HELD if job.held else State.QUEUED
    if job.runs:
        return State.RUNNING
    return {"COMPLETED": State.DONE, "CANCELLED": State.CANCELLED}.get(job.state, State.FAILED)


def last_attempt(root: Path, slurm: OwnJobs) -> Attempt:
    if (attempt := Attempt.latest(root)) is None:
        raise InputError(f"{root}: no run is recorded there. Submit the workflow, or name its --dir.")
    check_cluster(attempt, slurm)
    return attempt


def check_cluster(attempt: Attempt, slurm: OwnJobs) -> None:
    if (here := slurm.cluster()) != attempt.record.cluster:
        raise InputError(
            f"{attempt.root} is a run on cluster {attempt.record.cluster}, and this is {here}. "
            "Give the command there, or name another --dir for a run here."
        )


def jobs_of(attempt: Attempt, slurm: OwnJobs) -> list[tuple[int, SeenJob]]:
    """Its owner's jobs with its mark, or with a recorded id and name, as a site may rewrite comments."""
    record, found = attempt.record, []
    claimed = {id: task for task, id in enumerate(attempt.jobs())}
    for job in slurm.queue(record.uid):
        mark = mark_in(job.comment)
        if mark and mark.run == record.token and mark.task < len(record.workflow.tasks):
            found.append((mark.task, job))
        elif not mark and job.id in claimed and job.name == record.job_name(claimed[job.id]):
            found.append((claimed[job.id], job))
    return found


def progress_of(attempt: Attempt, slurm: OwnJobs, now: int) -> Progress:
    record, notes = attempt.record, []
    cancelled, released = attempt.was(CANCELLED) or attempt.fate == OFF, attempt.was(RELEASED)
    ids = attempt.jobs()
    queued = {job.id: job for _, job in jobs_of(attempt, slurm)}
    gone = {id: record.job_name(task) for task, id in enumerate(ids) if id and id not in queued}
    try:
        past = [job for job in slurm.accounted(gone, record.uid, record.submitted) if job.end]
    except SchedulerError as error:
        past, notes = [], [f"jobs that ended a while ago cannot be looked up: {error}"]
    seen = {job.id: job for job in past if job.id in gone and job.name in (gone[job.id], NAMELESS)} | queued
    if released and (spare := [id for id, job in queued.items() if job.waits and id not in set(ids)]):
        notes.append(f"job {spare[0]} is left over from a submit that was cut short; `submit` removes it")
    return Progress(attempt, now, ids, [seen.get(id or "") for id in ids], cancelled, released, notes)
