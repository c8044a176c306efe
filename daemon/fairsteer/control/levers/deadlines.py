"""The lever that has an owner's other jobs stand behind a workflow's late task.

It only ever lowers priorities, and only in a way that their owner could. Swapping two jobs' places would
be no such thing: the owner could cancel the job that stepped back, or reset its nice value, and keep the
better place. So a mark needs no checking, and a forged one harms only its forger.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import zip_longest
from typing import NamedTuple

from fairsteer.control.levers.base import AT_ONCE, Ground, Lever, Wish
from fairsteer.model.cluster import QueuedJob, Standing
from fairsteer.model.findings import Finding
from fairsteer.model.knobs import LARGEST_NICE, Field, Kind, Knob, amount
from fairsteer.model.plan import Position
from fairsteer.model.times import show_moment
from fairsteer.model.workflow_jobs import awaited, mark_in
from fairsteer.policy.schema import UNASSIGNED
from fairsteer.settings.advisers.workflow import WorkflowDeadlines

_SHARED_LIMIT = re.compile("Grp|PerUser|PerAcc|MaxJobs")
"""At such a limit, the order of an owner's jobs decides which is next."""


class _Step(NamedTuple):
    job: QueuedJob
    points: int
    behind: QueuedJob


class DeadlineLever(Lever):
    name = "workflow_deadlines"
    looks_at_jobs = acts_when_idle = True

    def __init__(self, ground: Ground, settings: WorkflowDeadlines) -> None:
        super().__init__(ground)
        self.settings = settings
        self.snapshot = ground.queue.snapshot

    def candidates(self) -> Iterable[tuple[Knob, str]]:
        """The planner hands back every other job that was set."""
        return ((knob, self._domain(step.job)) for knob, step in self._steps.items())

    def wishes(self, positions: Sequence[Position]) -> Iterable[Wish]:
        for knob, domain in self.knobs.items():
            job, points, task = self._steps[knob]
            mark = mark_in(task.detail.comment)
            due = show_moment(mark.due if mark and mark.due else 0)
            reason = f"it lets its owner's job {task.job_id} go first, a workflow's task due by {due} UTC"
            nice = min(self._own_nice(job) + points, LARGEST_NICE)
            # Half a step back would cost the job its place and give the task nothing.
            yield Wish(knob, nice, self.name, domain, reason, span=AT_ONCE)

    def check(self) -> Iterable[Finding]:
        return ()

    @cached_property
    def _steps(self) -> dict[Knob, _Step]:
        """Each owner's first job, then each one's second, so that none can use up a cycle's writes."""
        late = {job.job_id: job for job in self.snapshot.queue if self._is_late(job)}
        users = {job.user for job in late.values()}
        groups: dict[tuple[str, str, str], list[QueuedJob]] = defaultdict(list)
        for job in self.snapshot.queue:
            if job.user in users and job.standing is not Standing.RUNNING and self._in_scope(job):
                groups[job.user, self._domain(job) or job.account, job.detail.reservation].append(job)
        lines = [self._line(jobs, [job for job in jobs if job.job_id in late]) for jobs in groups.values()]
        return {_knob(step.job): step for row in zip_longest(*lines) for step in row if step}

    def _line(self, jobs: list[QueuedJob], late: list[QueuedJob]) -> list[_Step]:
        last = {
            name: task
            for task in sorted(late, key=self._unaided, reverse=True)
            for name in task.partition.split(",")
        }
        spared, steps = {task.handle for task in late}, {}
        for job in sorted(jobs, key=self._unaided, reverse=True):
            tasks = [last[name] for name in job.partition.split(",") if name in last]
            if tasks and job.handle not in spared and job.handle not in steps and self._may_step(job):
                task = min(tasks, key=self._unaided)
                if points := self._points(job, self._unaided(task)):
                    steps[job.handle] = _Step(job, points, task)
        return list(steps.values())

    def _points(self, job: QueuedJob, task: int) -> int:
        margin = self.settings.margin
        if job.priority <= 1:  # Slurm goes no lower, so what the job would have is not known.
            return self._added(job)
        needed = self._unaided(job) - task + margin
        if needed <= 0:
            return 0
        # Round numbers change seldom as jobs age, and one command sets all the jobs that get the same.
        step = max(margin, 1 << max(0, needed.bit_length() - 4))
        return -(-needed // step) * step

    def _is_late(self, job: QueuedJob) -> bool:
        if job.standing is Standing.RUNNING or not job.detail.comment or job.priority == 0:
            return False
        mark, lead = mark_in(job.detail.comment), self.settings.lead
        if mark is None or mark.due is None or (ready := self._ready_at(job)) is None:
            return False
        return ready <= self.snapshot.taken + lead and ready + mark.takes + lead >= mark.due

    def _ready_at(self, job: QueuedJob) -> float | None:
        """The room that a parent leaves is given away at once, so its child counts while it still runs."""
        now = self.snapshot.taken
        if job.reason != "Dependency" and not _in_line(job):
            return None
        ends: list[float] = [now]
        for _, id in awaited(job.detail.dependency):
            if parent := self._by_id.get(id):
                if parent.standing is not Standing.RUNNING:
                    return None
                mark = mark_in(parent.detail.comment)
                ends.append((parent.start or now) + (mark.takes if mark else parent.timelimit or 0))
        return max(ends)

    @cached_property
    def _by_id(self) -> dict[str, QueuedJob]:
        return {job.job_id: job for job in self.snapshot.queue}

    def _may_step(self, job: QueuedJob) -> bool:
        """Not a job that an administrator has favoured, nor one that could not start anyway."""
        holding = self.ground.holdings.get(_knob(job))
        if _knob(job) not in self.ground.values or (holding and holding.yielded) or self._own_nice(job) < 0:
            return False
        # Slurm ignores the nice value of a job whose priority was set by hand, and hides its site factor.
        if Knob(Kind.JOB, job.handle, Field.SITE_FACTOR) not in self.ground.values and not self._added(job):
            return False
        return _in_line(job)

    def _in_scope(self, job: QueuedJob) -> bool:
        return all(self.ground.queue.meter.covers(name, job.qos) for name in job.partition.split(","))

    def _domain(self, job: QueuedJob) -> str:
        """Empty for a job in none."""
        name = self.ground.queue.matcher.name_of(job)
        return "" if name == UNASSIGNED else name

    def _own_nice(self, job: QueuedJob) -> int:
        return amount(self.ground.original(_knob(job)))

    def _added(self, job: QueuedJob) -> int:
        own = self._own_nice(job)
        return amount(self.ground.values.get(_knob(job), own)) - own

    def _unaided(self, job: QueuedJob) -> int:
        """Its priority without this lever."""
        return job.priority + self._added(job)


def _in_line(job: QueuedJob) -> bool:
    return job.standing is not Standing.BLOCKED or (
        job.priority > 0 and bool(_SHARED_LIMIT.search(job.reason))
    )


def _knob(job: QueuedJob) -> Knob:
    return Knob(Kind.JOB, job.handle, Field.NICE)
