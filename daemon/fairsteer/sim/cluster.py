"""A simulated cluster behind the scheduler interface, so that the real daemon can steer it."""

import math
from collections.abc import Collection, Mapping, Sequence
from functools import cached_property

import numpy as np

from fairsteer.errors import InputError, SchedulerError
from fairsteer.model.cluster import AccountTree, Node, QueuedJob, Snapshot, Standing
from fairsteer.model.findings import Finding, Level
from fairsteer.model.jobs import Job, Size
from fairsteer.model.jobtable import Indices, JobTable
from fairsteer.model.knobs import Field, Kind, Knob, Value, amount
from fairsteer.model.ranking import Factor, Ranking
from fairsteer.model.reach import Reach
from fairsteer.sim.engine import Engine
from fairsteer.sim.floor import Floor, Mix
from fairsteer.sim.jobs import DELAYED, GONE, RUNNING, UNFIT, UNSEEN, WAITING
from fairsteer.sim.limits import QOS_LAYER, USER_LAYER
from fairsteer.sim.mixed import MixedEngine
from fairsteer.sim.records import records
from fairsteer.sim.site import Calendar, Site
from fairsteer.sim.trace import Trace

MOST_NODES = MOST_GPUS_PER_NODE = 1_000_000
_PLAIN_SITE = Site()
_BY_STATE = {
    RUNNING: (Standing.RUNNING, ""),
    UNFIT: (Standing.BLOCKED, "PartitionConfig"),
    DELAYED: (Standing.BLOCKED, "BeginTime"),
}
_BY_LIMIT = {
    None: (Standing.READY, "Priority"),
    QOS_LAYER: (Standing.CAPPED, "QOSGrpGRES"),
    USER_LAYER: (Standing.BLOCKED, "QOSMaxGRESPerUser"),
}
_AT_ACCOUNT_CAP = (Standing.CAPPED, "AssocGrpGRES")
_WEIGHTS = {
    (Kind.ACCOUNT, Field.PRIORITY): "association_weight",
    (Kind.ASSOCIATION, Field.PRIORITY): "association_weight",
    (Kind.ACCOUNT, Field.FAIRSHARE): "fairshare_weight",
    (Kind.QOS, Field.PRIORITY): "qos_weight",
    (Kind.PARTITION, Field.PRIORITY): "partition_weight",
}


class SimulatedCluster:
    """Runs `trace`, whose jobs have a `runtime` and have not started. Time moves only in `advance`.

    A job that waits longer than `patience` seconds is cancelled, as is one still waiting at its `end`. One
    that outruns its limit is stopped there. One that could never fit stands as blocked.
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
        site: Site = _PLAIN_SITE,
        calendar: Calendar | None = None,
        mix: Mix | None = None,
    ) -> None:
        """`mix` takes the place of `nodes` and `gpus_per_node`."""
        if not (1 <= nodes <= MOST_NODES and 1 <= gpus_per_node <= MOST_GPUS_PER_NODE):
            raise InputError(
                f"a cluster of {nodes} nodes with {gpus_per_node} GPUs each: give 1 to {MOST_NODES:,} of both"
            )
        if patience is not None and not patience >= 0:
            raise InputError(f"a patience of {patience} seconds: give 0 or more")
        jobs = Trace(JobTable.of(trace), start)
        seconds = None if patience is None or math.isinf(patience) else math.floor(patience)
        self._name, self._gpus = name, mix.gpus if mix else [gpus_per_node] * nodes
        parts = (jobs, np.array(self._gpus), accounts, site, calendar, start, seconds)
        self.engine = MixedEngine(Floor(jobs, mix, start), *parts) if mix else Engine(*parts)
        self._table = self._for_records(jobs.table)
        self.advance(start)

    @property
    def now(self) -> int:
        return self.engine.now

    @cached_property
    def ids(self) -> list[str]:
        """By job number."""
        return self._table.texts("job_id")

    @cached_property
    def numbers(self) -> dict[str, int]:
        """By job id."""
        return {job_id: number for number, job_id in enumerate(self.ids)}

    @cached_property
    def nodes(self) -> tuple[Node, ...]:
        partitions = tuple(self.engine.accounts.partitions)
        sizes = {gpus: Size(gpus=gpus, nodes=1) for gpus in set(self._gpus)}
        return tuple(Node(f"node{n:03}", partitions, sizes[gpus]) for n, gpus in enumerate(self._gpus, 1))

    def advance(self, to: int) -> None:
        """Runs the cluster up to `to`. Writes take effect here, so no job starts on half of a plan."""
        if to < self.engine.now:
            raise ValueError(f"cannot go back from {self.now} to {to}")
        self.engine.advance(to)

    def finish(self) -> None:
        """Runs until every job has ended or given up."""
        self.engine.finish()

    def jobs_between(self, start: int, end: int) -> JobTable:
        recent = self.engine.log[self.engine.ended_before(start) :]
        alive = self.engine.alive
        alive = alive[self.engine.eligible[alive] < end]
        return records(self.engine, self._table, [run for run in recent if run.eligible < end], alive)

    def jobs_by_id(self, job_ids: Collection[str]) -> JobTable:
        wanted = {self.numbers[job_id] for job_id in job_ids if job_id in self.numbers}
        ended = [run for run in self.engine.log if run.job in wanted] if wanted else []
        alive = self.engine.alive
        return records(self.engine, self._table, ended, alive[np.isin(alive, list(wanted))])

    def hindsight(self, names: JobTable | None = None) -> JobTable:
        """Every record so far, with the true run time unless it ran and ended. For scoring, not steering.

        `names`, with the rows of the trace that was given, has the accounts and so on to show instead.
        """
        engine = self.engine
        table = self._table if names is None else self._for_records(names.take(engine.trace.rows))
        return records(engine, table, engine.log, engine.alive, hindsight=True)

    def snapshot(self, only: Indices | None = None) -> Snapshot:
        """With `only`, of those jobs."""
        queue, values = self._queued(self.engine.alive if only is None else only), dict(self.engine.values)
        for job in queue:
            if job.standing != Standing.RUNNING:
                factor = self.engine.site_factor[self.numbers[job.job_id]]
                values[Knob(Kind.JOB, job.job_id, Field.SITE_FACTOR)] = factor
        return Snapshot(self.now, tuple(queue), self.nodes, self.engine.accounts.tree, values)

    def inspect(self, snapshot: Snapshot, reach: Reach) -> list[Finding]:
        findings = []
        for lever, knobs in reach.knobs.items():
            for weight in sorted({_WEIGHTS.get((knob.kind, knob.field), "") for knob in knobs} - {""}):
                if not getattr(self.engine.site, weight):
                    message = f"The simulated site's {weight.replace('_', ' ')} is 0."
                    findings.append(Finding(Level.NO_EFFECT, "weight", message, "Raise it.", lever))
        return findings

    def ranking(self, snapshot: Snapshot, *, shares: bool = False) -> Ranking:
        site = self.engine.site
        weights = {
            Factor.ACCOUNT: site.association_weight,
            Factor.QOS: site.qos_weight,
            Factor.PARTITION: site.partition_weight,
            Factor.FAIRSHARE: site.fairshare_weight,
        }
        return Ranking(weights, period=site.calc_period)

    def read(self, knobs: Collection[Knob]) -> Mapping[Knob, Value]:
        engine, found = self.engine, {}
        for knob in knobs:
            if knob in engine.values:
                found[knob] = engine.values[knob]
            elif (job := self._owner(knob)) is not None and engine.state[job] in (WAITING, UNFIT, DELAYED):
                found[knob] = engine.site_factor[job]
        return found

    def write(self, knobs: Sequence[Knob], value: Value) -> None:
        """Like Slurm, sets the knobs that it can before it complains of the others."""
        if refused := [knob for knob in knobs if not self._set(knob, value)]:
            raise SchedulerError(f"the simulated cluster cannot set {refused[0]} to {value}")

    def read_job(self, job_id: str) -> QueuedJob | None:
        number = self.numbers.get(job_id)
        if number is None or self.engine.state[number] in (UNSEEN, GONE):
            return None
        return self._queued(np.array([number]))[0]

    def signal(self, job: QueuedJob, name: str) -> None:
        """A simulated job ignores it: it saves its work at its usual times only."""
        self._running(job)

    def requeue(self, job: QueuedJob) -> None:
        self.engine.requeue(self._running(job))

    def _running(self, job: QueuedJob) -> int:
        number = self.numbers.get(job.job_id)
        if number is None or self.engine.state[number] != RUNNING:
            raise SchedulerError(f"job {job.job_id} is not running on the simulated cluster")
        return number

    def _set(self, knob: Knob, value: Value) -> bool:
        job = self._owner(knob)
        return (
            self.engine.set(knob, value) if job is None else self.engine.set_site_factor(job, amount(value))
        )

    def _owner(self, knob: Knob) -> int | None:
        """The job whose site factor this is."""
        return (
            self.numbers.get(knob.name) if knob.kind == Kind.JOB and knob.field == Field.SITE_FACTOR else None
        )

    def _for_records(self, jobs: JobTable) -> JobTable:
        return jobs.replaced(cluster=self._name, suspended=0.0, tasks=1, reservation="")

    @cached_property
    def _requests(self) -> list[tuple[Size, float | None]]:
        return [(job.size, job.timelimit) for job in self._table]

    def _queued(self, jobs: Indices) -> list[QueuedJob]:
        engine, queue = self.engine, []
        columns = (
            engine.state,
            engine.association,
            engine.gpus,
            engine.eligible,
            engine.start,
            engine.restarts,
        )
        rows = zip(
            *(c.tolist() for c in (jobs, engine.priorities(jobs), *(c[jobs] for c in columns))), strict=True
        )
        for job, priority, state, association, gpus, eligible, start, restarts in rows:
            standing, reason = _BY_STATE.get(state) or _BY_LIMIT.get(
                engine.limits.binding(association, gpus), _AT_ACCOUNT_CAP
            )
            user, account, partition, qos = engine.associations[association]
            names = (self.ids[job], self.ids[job], account, user, partition, qos)
            (size, limit), runs = self._requests[job], state == RUNNING
            times = (eligible, start if runs else None, limit)
            queue.append(QueuedJob(*names, standing, size, *times, priority, 1, reason, restarts, runs))
        return queue
