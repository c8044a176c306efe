"""A simulated cluster behind the scheduler interface, so that the real daemon can steer it."""

from bisect import bisect_left
from collections.abc import Collection, Mapping, Sequence

from fairsteer.errors import InputError, SchedulerError
from fairsteer.model.cluster import AccountTree, Node, QueuedJob, Snapshot, Standing
from fairsteer.model.findings import Finding, Level
from fairsteer.model.jobs import Job, Size
from fairsteer.model.knobs import Field, Kind, Knob, Value
from fairsteer.model.reach import Reach
from fairsteer.sim.accounts import Accounts
from fairsteer.sim.engine import Engine

PARTITION = "gpu"
QOS = "normal"
MODELLED = {(Kind.ACCOUNT, Field.PRIORITY), (Kind.ACCOUNT, Field.GPU_CAP), (Kind.JOB, Field.SITE_FACTOR)}
_REASONS = {
    Standing.RUNNING: "",
    Standing.READY: "Priority",
    Standing.CAPPED: "AssocGrpGRES",
    Standing.BLOCKED: "PartitionConfig",
}


class SimulatedCluster:
    """Runs `trace`, whose jobs have a `runtime` and have not started. Time moves only in `advance`.

    A job that waits longer than `patience` seconds is cancelled. One that outruns its limit is stopped
    there. One that is wider than the cluster stands as blocked.
    """

    def __init__(
        self,
        trace: Sequence[Job],
        *,
        name: str,
        nodes: int,
        gpus_per_node: int,
        accounts: AccountTree,
        start: int,
        patience: float | None,
    ) -> None:
        if nodes < 1 or gpus_per_node < 1:
            raise InputError(f"a cluster of {nodes} nodes with {gpus_per_node} GPUs each: give 1 or more")
        if patience is not None and not patience >= 0:
            raise InputError(f"a patience of {patience} seconds: give 0 or more")
        gpus = nodes * gpus_per_node
        jobs = sorted((_submitted(job, name, start, gpus) for job in trace), key=lambda j: j.eligible or 0)
        self._number = _numbered(jobs)
        self._site_knobs = [Knob(Kind.JOB, job.job_id, Field.SITE_FACTOR) for job in jobs]
        self._accounts = Accounts(accounts, (job.account for job in jobs))
        self._engine = Engine(jobs, gpus, self._accounts, start, patience)
        size = Size(gpus=gpus_per_node, nodes=1)
        self._nodes = tuple(Node(f"node{number + 1:03}", (PARTITION,), size) for number in range(nodes))
        self._written = False
        self.advance(start)

    @property
    def now(self) -> int:
        return self._engine.now

    def advance(self, to: int) -> None:
        """Runs the cluster up to `to`. Writes take effect here, so no job starts on half of a plan."""
        if to < self.now:
            raise ValueError(f"cannot go back from {self.now} to {to}")
        if self._written:
            self._written = False
            self._engine.schedule()
        self._engine.advance(to)

    def jobs_between(self, start: int, end: int) -> list[Job]:
        engine = self._engine
        recent = engine.ended[bisect_left(engine.end_times, start) :]
        jobs = map(self._record, sorted([*recent, *engine.running, *engine.waiting.tolist()]))
        return [job for job in jobs if (job.eligible or 0) < end]

    def jobs_by_id(self, job_ids: Collection[str]) -> list[Job]:
        numbers = {self._number[job_id] for job_id in job_ids if job_id in self._number}
        return [self._record(number) for number in sorted(numbers) if number < self._engine.arrived]

    def hindsight(self) -> list[Job]:
        """Every job so far, with its true run time unless it ran to its end. For scoring, not steering."""
        jobs = map(self._record, range(self._engine.arrived))
        return [
            job._replace(runtime=min(runtime, job.timelimit or runtime))
            if job.start is None or job.end is None
            else job
            for job, runtime in zip(jobs, self._engine.runtime, strict=False)
        ]

    def snapshot(self) -> Snapshot:
        engine = self._engine
        queue = [_queued(engine.records[number], Standing.RUNNING, 0) for number in engine.running]
        priorities = engine.priorities().astype(int).tolist()
        for number, priority, capped in zip(
            engine.waiting.tolist(), priorities, engine.capped().tolist(), strict=True
        ):
            job = engine.records[number]
            standing = Standing.BLOCKED if job.blocked else Standing.CAPPED if capped else Standing.READY
            queue.append(_queued(job, standing, priority))
        return Snapshot(self.now, tuple(queue), self._nodes, self._accounts.tree, self._values())

    def inspect(self, snapshot: Snapshot, reach: Reach) -> list[Finding]:
        findings = []
        for lever, knobs in reach.knobs.items():
            if missing := {(knob.kind, knob.field) for knob in knobs} - MODELLED:
                what = " or ".join(f"{kind} {field}".replace("_", " ") for kind, field in sorted(missing))
                message = f"The simulated cluster has no {what}."
                fix = "Use account priority, the job site factor or GPU caps on accounts."
                findings.append(Finding(Level.NO_EFFECT, "not-simulated", message, fix, lever))
        return findings

    def read(self, knobs: Collection[Knob]) -> Mapping[Knob, Value]:
        values = self._values()
        return {knob: values[knob] for knob in knobs if knob in values}

    def write(self, knobs: Sequence[Knob], value: Value) -> None:
        """Like Slurm, sets the knobs that it can before it complains of the others."""
        known = self._values()
        refused = []
        for knob in knobs:
            if knob in known and knob.kind == Kind.JOB:
                self._engine.site_factor[self._number[knob.name]] = value or 0
            elif knob in known and (value is None or value >= 0):
                self._accounts.values[knob] = value
            else:
                refused.append(knob)
        if any(knob.kind == Kind.ACCOUNT for knob in knobs):
            self._accounts.refresh()
        self._written |= len(refused) < len(knobs)
        if refused:
            raise SchedulerError(f"the simulated cluster cannot set {refused[0]} to {value}")

    def _values(self) -> dict[Knob, Value]:
        waiting = self._engine.waiting
        knobs = [self._site_knobs[number] for number in waiting.tolist()]
        factors = self._engine.site_factor[waiting].astype(int).tolist()
        return self._accounts.values | dict(zip(knobs, factors, strict=True))

    def _record(self, number: int) -> Job:
        job, start = self._engine.records[number], self._engine.running.get(number)
        return job if start is None else job._replace(elapsed=float(self.now - start))


def _submitted(job: Job, cluster: str, start: int, gpus: int) -> Job:
    """The job as it enters the queue. One from before the cluster's start becomes eligible then."""
    if job.runtime is None:
        raise InputError(f"trace job {job.job_id} has no run time: give one in seconds")
    for what, value in (("run time", job.runtime), ("time limit", job.timelimit), ("GPUs", job.size.gpus)):
        if value is not None and not 0 <= value < 2**40:
            raise InputError(f"trace job {job.job_id} has {value} as its {what}: give a number from 0 up")
    return Job(
        cluster,
        job.job_id,
        job.submit,
        job.account,
        job.user,
        PARTITION,
        QOS,
        eligible=max(job.submit, job.eligible or job.submit, start),
        timelimit=job.timelimit,
        state="PENDING",
        size=job.size,
        runtime=job.runtime,
        blocked=job.size.gpus > gpus,
    )


def _numbered(jobs: Sequence[Job]) -> dict[str, int]:
    numbers: dict[str, int] = {}
    for number, job in enumerate(jobs):
        if numbers.setdefault(job.job_id, number) != number:
            raise InputError(f"the trace has job {job.job_id} twice: give each job an id of its own")
    return numbers


def _queued(job: Job, standing: Standing, priority: int) -> QueuedJob:
    return QueuedJob(
        job.job_id,
        job.job_id,
        job.account,
        job.user,
        PARTITION,
        QOS,
        standing,
        job.size,
        job.eligible or 0,
        job.start,
        job.timelimit,
        priority,
        reason=_REASONS[standing],
    )
