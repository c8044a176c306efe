"""The cluster that a `hint` command knows of: a configured one, this host's, one from files, or none."""

import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

from fairsteer.advisers.hints.placing.floor import Floor
from fairsteer.advisers.hints.placing.queue import (
    Hinted,
    HintedQueue,
    hinted_jobs,
)
from fairsteer.advisers.hints.placing.topology import read_topology
from fairsteer.advisers.hints.reader import by_rules
from fairsteer.cli.hint import config_if_any
from fairsteer.errors import InputError, SchedulerError, StoreError
from fairsteer.model.cluster import Node, QueuedJob, Snapshot, Standing, excluded_knob, prefer_knob
from fairsteer.model.hints import NO_NAMES, Reading, SiteNames, hint_in
from fairsteer.model.jobs import Size
from fairsteer.model.knobs import Knob, Value
from fairsteer.model.plan import still_set
from fairsteer.model.text import listed
from fairsteer.settings.advisers.job_hints import JobHints
from fairsteer.settings.config import Config


@dataclass
class HintSite:
    config: Config | None = None
    queue: HintedQueue | None = None
    warnings: list[str] = field(default_factory=list)

    @classmethod
    def of(
        cls,
        config_file: Path | None,
        cluster: str | None,
        nodes: Path | None,
        topology: Sequence[Path],
        local: bool,
        scheduler: str | None = None,
    ) -> Self:
        """A cluster that nobody asked for and that does not answer is done without."""
        asked = local or cluster is not None
        config = _config(config_file, cluster, asked, scheduler)
        site = cls(config)
        ours = config.cluster if config and (cluster is not None or len(config.clusters) == 1) else None
        facts = read_topology([*(ours.topology if ours else ()), *topology])
        originals: Mapping[Knob, Value] = {}
        if nodes or (topology and not (asked or ours)):
            snapshot = Snapshot(int(time.time()), (), _nodes(nodes, list(facts)), {}, {})
        elif config:
            try:
                snapshot, originals = _look(config)
            except (SchedulerError, InputError) as error:
                if asked:
                    raise
                return cls(config, warnings=[f"going on without the cluster: {error}"])
        else:
            return site
        floor, lever = Floor(snapshot.nodes, facts), ours and ours.levers.job_hints
        site.queue = HintedQueue(snapshot, floor, lever or JobHints(), {**snapshot.values, **originals}.get)
        if unknown := [name for name in facts if name not in floor.number]:
            site.warnings.append(f"the topology names {listed(unknown)}, which the cluster does not have")
        return site

    @property
    def scheduler(self) -> str:
        return self.queue.snapshot.traits.name.lower() if self.queue else "slurm"

    @property
    def names(self) -> SiteNames:
        return self.queue.floor.site_names if self.queue else NO_NAMES

    def check_partition(self, partition: str) -> None:
        known = (
            sorted({name for node in self.queue.floor.nodes for name in node.partitions})
            if self.queue
            else []
        )
        if unknown := set(filter(None, partition.split(","))).difference(known):
            fix = f"the partitions are {listed(known, 20)}" if known else "only a live cluster has partitions"
            raise InputError(f"--partition {listed(sorted(unknown))} is not known; {fix}")

    def waiting(self, job_id: str) -> QueuedJob:
        if not (self.queue and self.queue.snapshot.detailed):
            raise InputError("--job needs Slurm's commands; give the hint itself instead")
        jobs = [
            job for job in self.queue.snapshot.queue if job_id.partition("_")[0] in (job.job_id, job.handle)
        ]
        if not jobs:
            raise InputError(f"--job {job_id[:40]!r} is not in the queue; `squeue` lists the jobs that are")
        if waiting := [job for job in jobs if job.standing is not Standing.RUNNING]:
            return waiting[0]
        where = listed(jobs[0].detail.nodes)
        raise InputError(f"job {job_id} runs already, on {where}; a hint counts only while its job waits")

    def place(self, job: QueuedJob, reading: Reading) -> Hinted:
        """The owner's older hinted jobs are placed first, as in a cycle."""
        if not (queue := self.queue):
            return Hinted(job, reading)
        read = hinted_jobs(queue.snapshot.queue, queue.settings)
        readings = {each: by_rules(hint, self.names) for each, hint in read.items() if each.user == job.user}
        if job not in queue.snapshot.queue:
            values = {**queue.snapshot.values, prefer_knob(job): None, excluded_knob(job): None}
            snapshot = replace(queue.snapshot, queue=(*queue.snapshot.queue, job), values=values)
            queue = replace(queue, snapshot=snapshot)
        elif hint_in(job.detail.comment) and job.handle not in {each.handle for each in read}:
            self.warnings.append("the daemon does not read this hint yet, as too many others wait before it")
        return next(each for each in queue.place(readings | {job: reading}) if each.job == job)


def _config(file: Path | None, cluster: str | None, live: bool, scheduler: str | None) -> Config | None:
    if config := config_if_any(file):
        return config if cluster is None else config.on(cluster)
    if not live:
        return None
    from fairsteer.schedulers.connect import find_local

    name, block = find_local(scheduler, cluster)
    return Config.model_validate({"clusters": {name: block}})


def _look(config: Config) -> tuple[Snapshot, Mapping[Knob, Value]]:
    """Without the store, what fairsteer has set on a job is taken for its owner's doing."""
    from fairsteer.service.connect import open_scheduler, open_store

    held = []
    with suppress(StoreError, InputError):
        held = still_set(open_store(config).journal.presumed())
    return open_scheduler(config, detailed=True).snapshot(), {each.knob: each.original for each in held}


def _nodes(file: Path | None, names: Sequence[str]) -> tuple[Node, ...]:
    from fairsteer.advisers.placement.files import read_nodes

    return read_nodes(file).nodes if file else tuple(Node(name, (), Size()) for name in names)
