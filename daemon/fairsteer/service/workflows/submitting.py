"""Turns a plan into jobs, so that no task runs twice however often, or how many at once, it is asked to.

Every job is submitted held. The first id to be recorded for a task is its job, and any other is cancelled.
Nothing is released until every task has its job. A job of which no note was made therefore never runs.
"""

import hashlib
import math
import secrets
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from fairsteer.errors import FairsteerError, InputError, SchedulerError
from fairsteer.model.text import counted, listed
from fairsteer.model.workflow import Workflow
from fairsteer.model.workflow_jobs import SeenJob
from fairsteer.schedulers.slurm.own_jobs import SCRIPT, OwnJobs, Request
from fairsteer.service.workflows.ledger import CANCELLED, GO, OFF, RELEASED, Attempt, Record
from fairsteer.service.workflows.planning import Conditions, plan
from fairsteer.service.workflows.progress import LIVE, State, check_cluster, jobs_of, progress_of


@dataclass
class Submission:
    workflow: Workflow
    conditions: Conditions
    root: Path
    workdir: Path
    slurm: OwnJobs
    now: int
    tell: Callable[[str], None] = lambda message: None
    submitted: int = 0
    """How many jobs this call has added to the run."""

    def carry_out(self, retry: bool = False) -> Attempt:
        _check_runnable(self.workflow, self.root)
        attempt = self._attempt(retry)
        check_owner(attempt, self.slurm)
        if attempt.record.digest != self._digest:
            raise InputError(f"{self.root}: another version was submitted at the same moment. See `status`.")
        if attempt.fate is None:
            self._fill(attempt)
        self._tidy(attempt)
        if attempt.fate == GO and not attempt.was(CANCELLED) and not attempt.was(RELEASED):
            self._release(attempt)
        if attempt.fate == OFF or attempt.was(CANCELLED):
            _cancel_jobs(attempt, self.slurm)
            raise FairsteerError(f"{self.root}: the run was cancelled or replaced while it was submitted.")
        return attempt

    @property
    def _digest(self) -> str:
        asked = (replace(self.workflow, notes=()), self.conditions, str(self.workdir))
        return hashlib.sha256(ascii(asked).encode()).hexdigest()

    def _attempt(self, retry: bool) -> Attempt:
        if (last := Attempt.latest(self.root)) is None:
            return self._begin(None, ())
        check_cluster(last, self.slurm)
        check_owner(last, self.slurm)
        same = last.record.digest == self._digest
        if last.was(CANCELLED):
            if not retry:
                raise InputError(f"{self.root}: this run was cancelled. Add --retry to run what is not done.")
        elif last.fate == OFF or (not same and last.decide(OFF) == OFF):
            self.tell("Nothing of the earlier submission had been released, so this one replaces it.")
        elif same and not (retry and last.was(RELEASED)):
            return last
        elif not retry:
            raise InputError(
                f"{self.root}: the workflow was submitted before, with other tasks or options. Once that run "
                "has ended or is cancelled, add --retry to run what is not done. For a second run, add --dir."
            )
        return self._follow(last, same)

    def _follow(self, last: Attempt, same: bool) -> Attempt:
        done, tasks = last.record.done_before, last.record.workflow.tasks
        if last.fate == GO:
            progress = progress_of(last, self.slurm, self.now)
            if live := progress.having(*LIVE):
                if same and progress.outcome == "running":
                    return last
                raise InputError(
                    f"{self.root}: the last run still has jobs ({listed(tasks[at].id for at in live)}). "
                    "Wait for them, or use `fairsteer workflow cancel`, and then retry."
                )
            if unknown := progress.having(State.UNKNOWN):
                raise SchedulerError(
                    f"Slurm does not say how {listed(tasks[at].id for at in unknown)} ended, so a retry "
                    "might run a task twice. Try again when `sacct` shows their jobs."
                )
            done += tuple(tasks[at].id for at in progress.having(State.DONE))
        if set(done) >= set(self.workflow.position):
            if same:
                return last
            raise InputError(f"{self.root}: every task is done. To run them again, name another --dir.")
        _cancel_jobs(last, self.slurm)
        return self._begin(last, done)

    def _begin(self, last: Attempt | None, done: tuple[str, ...]) -> Attempt:
        skipped = set(done)
        workflow = self.workflow.with_only([task for task in self.workflow.tasks if task.id not in skipped])
        if workflow.deadline is not None:
            clock_runs = (
                last and (last.fate == GO or done) and last.record.asked_deadline == workflow.deadline
            )
            due = last.record.workflow.due if last and clock_runs else self.now + round(workflow.deadline)
            workflow = replace(workflow, deadline=None, due=due)
        made = plan(workflow, self.conditions, self.now).plan
        # Among equals Slurm starts the job that was submitted first.
        ordered = workflow.with_only([workflow.tasks[at] for at in made.order])
        seconds = [made.sub_deadlines[workflow.position[task.id]] for task in ordered.tasks]
        record = Record(
            token=secrets.token_hex(8),
            digest=self._digest,
            cluster=self.slurm.cluster(),
            uid=self.slurm.uid,
            submitted=self.now,
            workdir=str(self.workdir),
            workflow=ordered,
            asked_deadline=self.workflow.deadline,
            conditions=self.conditions,
            sub_deadlines=() if workflow.due is None else tuple(self.now + math.floor(s) for s in seconds),
            done_before=done,
        )
        return Attempt.begin(self.root, last.number + 1 if last else 1, record, SCRIPT)

    def _fill(self, attempt: Attempt) -> None:
        self._tidy(attempt)
        ids: list[str] = []
        count = len(attempt.record.workflow.tasks)
        for task in range(count):
            if attempt.fate is not None:
                return
            ids.append(attempt.job(task) or self._submit(attempt, task, ids))
            if self.submitted and len(ids) % 100 == 0:
                self.tell(f"{len(ids):,} of {count:,} jobs are in the queue.")
        # Slurm takes a dependency on a job that it has forgotten as met.
        waiting = {job.id for _, job in jobs_of(attempt, self.slurm) if job.waits}
        lost = [id for id in ids if id not in waiting]
        if attempt.decide(OFF if lost else GO) == OFF and lost and not attempt.was(CANCELLED):
            _cancel_jobs(attempt, self.slurm)
            raise SchedulerError(
                f"job {listed(lost)} left the queue before the workflow was whole, so its other jobs were "
                "withdrawn. Submit it again."
            )

    def _submit(self, attempt: Attempt, task: int, ids: list[str]) -> str:
        record, workflow = attempt.record, attempt.record.workflow
        request = Request(
            workflow.tasks[task],
            record.job_name(task),
            record.mark(task),
            [ids[edge.parent] for edge in workflow.incoming[task]],
            workflow.charge,
            Path(record.workdir),
            attempt.log(task),
            attempt.script,
        )
        try:
            id = self.slurm.submit_held(request)
        except SchedulerError as error:
            if other := attempt.job(task):
                return other
            held = f", and {counted(len(ids), 'job')} before it will stay held" if ids else ""
            raise SchedulerError(
                f"task {workflow.tasks[task].id!r}: {error}\nNothing has run{held}. Give the command again, "
                "corrected if need be, or use `fairsteer workflow cancel`."
            ) from None
        winner = attempt.claim(task, id)
        self.submitted += winner == id
        return winner

    def _tidy(self, attempt: Attempt) -> None:
        """A job of which no note was made becomes its task's, unless the task has one."""
        waiting = [(task, job) for task, job in jobs_of(attempt, self.slurm) if job.waits]
        self.slurm.cancel(
            [job for task, job in waiting if (attempt.job(task) or attempt.claim(task, job.id)) != job.id]
        )

    def _release(self, attempt: Attempt) -> None:
        held = {job.id for _, job in jobs_of(attempt, self.slurm) if job.held}
        self.slurm.release(id for id in attempt.jobs() if id and id in held)
        attempt.note(RELEASED)


def rehearsal(workflow: Workflow, part: float) -> Workflow:
    tasks = (replace(task, runtime=part * task.runtime) for task in workflow.tasks)
    return replace(workflow, tasks=tuple(replace(t, command=("sleep", f"{t.runtime:.3f}")) for t in tasks))


def cancel(attempt: Attempt, slurm: OwnJobs) -> list[SeenJob]:
    """The notes come first, so that a submit which is under way stops, and withdraws what it adds."""
    check_owner(attempt, slurm)
    if attempt.was(RELEASED) and not _live_jobs(attempt, slurm):
        return []
    attempt.note(CANCELLED)
    attempt.decide(OFF)
    return _cancel_jobs(attempt, slurm)


def _live_jobs(attempt: Attempt, slurm: OwnJobs) -> list[SeenJob]:
    return [job for _, job in jobs_of(attempt, slurm) if job.waits or job.runs]


def _cancel_jobs(attempt: Attempt, slurm: OwnJobs) -> list[SeenJob]:
    jobs = _live_jobs(attempt, slurm)
    slurm.cancel(jobs)
    return jobs


def check_owner(attempt: Attempt, slurm: OwnJobs) -> None:
    if attempt.record.uid != slurm.uid:
        raise InputError(
            f"{attempt.root} is the run of another user (uid {attempt.record.uid}). For your own, add --dir."
        )


def _check_runnable(workflow: Workflow, root: Path) -> None:
    if idle := [repr(task.id) for task in workflow.tasks if not task.command]:
        raise InputError(
            f"{workflow.name}: no command is given for {listed(idle)}. Write the workflow as YAML with a "
            "`command` for each task, or try it out with --rehearse."
        )
    if "\\" in str(root) or not str(root).isprintable():
        raise InputError(f"{root}: Slurm cannot write logs to a path with such signs. Name another --dir.")
