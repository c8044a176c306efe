"""Slurm, through slurmrestd."""

import time
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from fairsteer.errors import SchedulerError
from fairsteer.model.cluster import QueuedJob, Snapshot
from fairsteer.model.findings import Finding
from fairsteer.model.jobs import Job
from fairsteer.model.knobs import Kind, Knob, Value
from fairsteer.model.ranking import Ranking
from fairsteer.model.reach import Reach
from fairsteer.schedulers.slurm.controller import agreed_time, partition_values
from fairsteer.schedulers.slurm.database import ROOT, account_tree, association_values, qos_values
from fairsteer.schedulers.slurm.family import Family, selection
from fairsteer.schedulers.slurm.ranking import configured_ranking, site_of
from fairsteer.schedulers.slurm.rest import controller, database, writes
from fairsteer.schedulers.slurm.rest.client import Client
from fairsteer.schedulers.slurm.rest.dump import read_dump
from fairsteer.schedulers.slurm.rest.gaps import RestSite, inspect_rest
from fairsteer.schedulers.slurm.site import Privilege
from fairsteer.schedulers.slurm.writes import check_cluster_name, number_to_write
from fairsteer.settings.slurm import Rest

_NO_LOANS = "Jobs cannot be recalled through slurmrestd; see `fairsteer doctor`."


class SlurmRest:
    """A `Scheduler`. `site_factors` makes snapshots include waiting jobs' site factors.

    The API can set a job's SiteFactor but not show it. Where the site allows, that knob is the job's Nice
    with the sign turned, which Slurm adds to the priority in just the same way.
    """

    def __init__(
        self, cluster: str, settings: Rest, *, timeout: float = 60, site_factors: bool = False
    ) -> None:
        check_cluster_name(cluster)
        self.cluster = cluster
        self._settings = settings
        self._client = Client(cluster, settings, timeout)
        self._nice = settings.site_factor_as_nice
        self._site_factors = site_factors and self._nice
        self._registered = False
        self._family = Family()

    def jobs_between(self, start: int, end: int) -> Sequence[Job]:
        self._confirm_registered()
        return database.jobs_between(self._client, self.cluster, start, end)

    def jobs_by_id(self, job_ids: Collection[str]) -> Sequence[Job]:
        self._confirm_registered()
        return database.jobs_by_id(self._client, self.cluster, job_ids)

    def snapshot(self) -> Snapshot:
        """`loaded` stays empty: it matters only for partitions, which are never written this way."""
        client, ours = self._client, int(time.time())
        site = self._site()
        counters = controller.read_counters(client)
        taken = agreed_time(ours, counters.time)
        associations = database.read_associations(client)
        tree = account_tree(associations)
        self._family = Family(tree, site.config.get("SLURM_VERSION", ""))
        nodes = controller.read_nodes(client, site.partitions)
        queue = controller.read_queue(client)
        values = association_values(associations) | qos_values(site.qos) | partition_values(site.partitions)
        return Snapshot(
            taken=taken,
            queue=queue.jobs,
            nodes=nodes,
            accounts=tree,
            values=values | queue.values() if self._site_factors else values,
            reservations=controller.read_reservations(client, self.cluster, nodes, taken),
            accounting_backlog=counters.accounting_backlog,
            clock_ahead=ours - taken,
            hidden=("its PrivateData setting",) if site.caller.privilege is Privilege.NONE else (),
            site=site,
        )

    def inspect(self, snapshot: Snapshot, reach: Reach) -> list[Finding]:
        return inspect_rest(snapshot, reach, nice=self._nice)

    def ranking(self, snapshot: Snapshot, *, shares: bool = False) -> Ranking:
        """The API has nothing like sprio, so jobs' parts are left to be worked out from the weights."""
        site = site_of(snapshot)
        ranking = configured_ranking(site, database.read_associations(self._client, [ROOT]))
        if not (problem := site.config_problem if isinstance(site, RestSite) else ""):
            return ranking
        return replace(ranking, unknown=problem, hides_jobs=site.caller.privilege is Privilege.NONE)

    def read(self, knobs: Collection[Knob]) -> Mapping[Knob, Value]:
        kinds, client = {knob.kind for knob in knobs}, self._client
        values: dict[Knob, Value] = {}
        if kinds & {Kind.ACCOUNT, Kind.ASSOCIATION}:
            self._confirm_registered()
            names = [knob.name for knob in knobs if knob.kind in (Kind.ACCOUNT, Kind.ASSOCIATION)]
            values |= association_values(database.read_associations(client, selection(names)))
        if Kind.QOS in kinds:
            values |= qos_values({qos.name: qos for qos, _ in database.all_qos(client)})
        if Kind.PARTITION in kinds:
            values |= partition_values(controller.read_partitions(client))
        if Kind.JOB in kinds and self._nice:
            values |= controller.read_queue(client).values()
        return {knob: values[knob] for knob in knobs if knob in values}

    def write(self, knobs: Sequence[Knob], value: Value) -> None:
        if not knobs:
            return
        number, kind = number_to_write(knobs, value), knobs[0].kind
        if kind in (Kind.ACCOUNT, Kind.ASSOCIATION):
            writes.write_associations(self._client, knobs, number, self._family)
        elif kind is Kind.QOS:
            writes.write_qos(self._client, knobs, number)
        elif kind is Kind.JOB and self._nice:
            writes.write_nice(self._client, {knob.name for knob in knobs}, number)
        else:
            raise SchedulerError(f"Refused to set {knobs[0]} through slurmrestd; see `fairsteer doctor`.")

    def read_job(self, job_id: str) -> QueuedJob | None:
        raise SchedulerError(_NO_LOANS)

    def signal(self, job: QueuedJob, name: str) -> None:
        raise SchedulerError(_NO_LOANS)

    def requeue(self, job: QueuedJob) -> None:
        raise SchedulerError(_NO_LOANS)

    def _site(self) -> RestSite:
        client, dump = self._client, read_dump(self.cluster, self._settings)
        partitions = controller.read_partitions(client)
        all_qos = database.all_qos(client)
        return RestSite(
            config=dump.config,
            partitions=partitions,
            clusters=database.read_clusters(client),
            qos={qos.name: qos for qos, _ in all_qos},
            granted_qos=database.read_granted_qos(client),
            caller=database.read_caller(client, dump.config.get("SlurmUser", "")),
            config_problem=dump.problem,
            qos_with_preempt_mode=frozenset(
                q.name for q, item in all_qos if database.has_own_preempt_mode(item)
            ),
        )

    def _confirm_registered(self) -> None:
        if not self._registered:
            database.read_clusters(self._client)
            self._registered = True
