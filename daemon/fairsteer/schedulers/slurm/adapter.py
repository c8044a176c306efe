"""Slurm, through its command-line tools."""

import time
from collections.abc import Collection, Mapping, Sequence

from fairsteer.errors import SchedulerError
from fairsteer.model.cluster import Node, QueuedJob, Snapshot
from fairsteer.model.findings import Finding
from fairsteer.model.jobs import Job
from fairsteer.model.knobs import Field, Kind, Knob, Value
from fairsteer.model.ranking import Ranking
from fairsteer.model.reach import Reach
from fairsteer.schedulers.slurm import accounting, controller, database, details, recalls, writes
from fairsteer.schedulers.slurm.checks import inspect_site
from fairsteer.schedulers.slurm.family import Family, selection
from fairsteer.schedulers.slurm.nodes import read_nodes
from fairsteer.schedulers.slurm.queue import read_queue
from fairsteer.schedulers.slurm.ranking import configured_ranking, site_of, with_details
from fairsteer.schedulers.slurm.reservations import read_reservations
from fairsteer.schedulers.slurm.runner import Runner
from fairsteer.schedulers.slurm.site import Partition, Site
from fairsteer.schedulers.slurm.site_factors import read_site_factors
from fairsteer.schedulers.slurm.tables import Row

_NAMED_BY_CLUSTER = {Kind.ACCOUNT, Kind.ASSOCIATION}
"""Commands on the other kinds go to whichever cluster slurm.conf names."""


def local_cluster_name(environment: Mapping[str, str] = {}, timeout: float = 60) -> str:
    """The name of the cluster that this host's Slurm commands talk to."""
    return controller.read_config(Runner(environment, timeout))["ClusterName"]


class SlurmCommands:
    """A `Scheduler`. `site_factors` makes snapshots include waiting jobs' site factors, and `loans`
    what a recall depends on, and `detailed` what the advisers need.

    A job's site factor, a QOS's priority, an account's fairshare and a partition's priority always have
    a value, so they never read as None. Writing None gives the first three Slurm's default.
    """

    def __init__(
        self,
        cluster: str,
        *,
        environment: Mapping[str, str] = {},
        timeout: float = 60,
        site_factors: bool = False,
        loans: bool = False,
        detailed: bool = False,
    ) -> None:
        writes.check_cluster_name(cluster)
        self.cluster = cluster
        self._runner = Runner(environment, timeout)
        self._site_factors = site_factors
        self._loans = loans
        self._detailed = detailed
        self._confirmed = False
        self._registered = False
        self._family = Family()

    def jobs_between(self, start: int, end: int) -> Sequence[Job]:
        self._confirm_registered()
        return accounting.jobs_between(self._runner, self.cluster, start, end)

    def jobs_by_id(self, job_ids: Collection[str]) -> Sequence[Job]:
        self._confirm_registered()
        return accounting.jobs_by_id(self._runner, self.cluster, job_ids)

    def snapshot(self) -> Snapshot:
        runner, ours = self._runner, int(time.time())
        # These three in a row, so that `loaded` describes the partitions that are read.
        config = self._config()
        partitions = controller.read_partitions(runner)
        counters = self._read_counters()
        taken = controller.agreed_time(ours, counters.time)
        site = self._site(config, partitions)
        associations = database.read_associations(runner, self.cluster)
        tree = database.account_tree(associations)
        self._family = Family(tree, config.get("SLURM_VERSION", ""))
        nodes = self._read_nodes(site.partitions)
        queue = self._read_queue()
        values = database.association_values(associations)
        values |= database.qos_values(site.qos) | controller.partition_values(site.partitions)
        if self._site_factors and site.multifactor:
            values |= read_site_factors(runner, queue)
        if self._detailed:
            rows = details.read_jobs(runner)
            queue, nodes = details.with_job_details(queue, rows), details.with_node_details(runner, nodes)
            values |= details.job_values(rows)
        return Snapshot(
            taken=taken,
            queue=queue,
            nodes=nodes,
            accounts=tree,
            values=values,
            reservations=self._read_reservations(nodes, taken),
            accounting_backlog=counters.accounting_backlog,
            started=int(config["BOOT_TIME"]) if config["BOOT_TIME"].isdecimal() else 0,
            loaded=controller.load_stamp(site.config, counters),
            hidden=tuple(sorted(site.hidden)),
            clock_ahead=ours - taken,
            detailed=self._detailed,
            site=site,
        )

    def inspect(self, snapshot: Snapshot, reach: Reach) -> list[Finding]:
        return inspect_site(snapshot, reach)

    def ranking(self, snapshot: Snapshot, *, shares: bool = False) -> Ranking:
        ranking = configured_ranking(site_of(snapshot), self._associations_of([database.ROOT]))
        return with_details(ranking, self._runner, snapshot, shares=shares)

    def read(self, knobs: Collection[Knob]) -> Mapping[Knob, Value]:
        kinds = {knob.kind for knob in knobs}
        self._confirm_cluster(kinds)
        runner = self._runner
        values: dict[Knob, Value] = {}
        if kinds & _NAMED_BY_CLUSTER:
            self._confirm_registered()
            names = {knob.name for knob in knobs if knob.kind in _NAMED_BY_CLUSTER}
            values |= database.association_values(self._associations_of(names))
        if Kind.QOS in kinds:
            values |= database.qos_values(database.read_qos(runner))
        if Kind.PARTITION in kinds:
            values |= controller.partition_values(controller.read_partitions(runner))
        if handles := {knob.name for knob in knobs if knob.field is Field.SITE_FACTOR}:
            values |= read_site_factors(runner, self._read_queue(handles))
        if handles := {knob.name for knob in knobs if knob.field in details.KEYS}:
            rows = (row for row in details.read_jobs(runner) if handles & {row["JobID"], row["ArrayJobID"]})
            values |= details.job_values(rows, started_too=True)
        return {knob: values[knob] for knob in knobs if knob in values}

    def write(self, knobs: Sequence[Knob], value: Value) -> None:
        if not knobs:
            return
        setting = (details if knobs[0].field in details.KEYS else writes).assignment(knobs, value)
        kind, names = knobs[0].kind, [knob.name for knob in knobs]
        self._confirm_cluster({kind})
        if kind is Kind.ASSOCIATION:
            commands = writes.association_commands(self.cluster, self._associations(names), setting)
        else:
            commands = writes.commands(self.cluster, kind, names, setting)
        writes.run_all(self._runner, commands)
        if (kind, knobs[0].field) == (Kind.ACCOUNT, Field.PRIORITY):
            self._pass_priority_down(names)

    def read_job(self, job_id: str) -> QueuedJob | None:
        self._confirm_cluster({Kind.JOB})
        return recalls.read_job(self._runner, job_id)

    def signal(self, job: QueuedJob, name: str) -> None:
        self._confirm_cluster({Kind.JOB})
        recalls.signal(self._runner, job, name)

    def requeue(self, job: QueuedJob) -> None:
        self._confirm_cluster({Kind.JOB})
        recalls.requeue(self._runner, job)

    def _read_counters(self) -> controller.Counters:
        return controller.read_counters(self._runner)

    def _read_nodes(self, partitions: Mapping[str, Partition]) -> tuple[Node, ...]:
        return read_nodes(self._runner, partitions)

    def _read_queue(self, handles: Collection[str] | None = None) -> tuple[QueuedJob, ...]:
        return read_queue(self._runner, handles, loans=self._loans)

    def _read_reservations(self, nodes: Sequence[Node], now: int) -> tuple[Job, ...]:
        return read_reservations(self._runner, self.cluster, nodes, now)

    def _pass_priority_down(self, accounts: Sequence[str]) -> None:
        """Makes a new priority reach the users of sub-accounts that inherit it."""
        below = self._family.to_remind(accounts)
        if below == set():
            return
        heirs = database.heirs(self._associations_of(below), accounts)
        knobs = [Knob(Kind.ACCOUNT, name, Field.PRIORITY) for name in heirs if writes.is_plain_name(name)]
        if knobs:
            setting, names = writes.assignment(knobs, None), (knob.name for knob in knobs)
            writes.run_all(self._runner, writes.commands(self.cluster, Kind.ACCOUNT, names, setting))

    def _associations_of(self, names: Collection[str] | None) -> list[database.Association]:
        return database.read_associations(self._runner, self.cluster, selection(names))

    def _associations(self, names: Sequence[str]) -> list[database.Association]:
        """Those that still exist: a user who has left must not keep the others from being restored."""
        wanted = set(names)
        found = [a for a in self._associations_of(names) if a.name in wanted]
        if not found:
            raise SchedulerError(f"Cluster {self.cluster} has no association {names[0]}.")
        return found

    def _site(self, config: Row, partitions: Mapping[str, Partition]) -> Site:
        return Site(
            config=config,
            partitions=partitions,
            clusters=database.read_clusters(self._runner, self.cluster),
            qos=database.read_qos(self._runner),
            granted_qos=database.read_granted_qos(self._runner, self.cluster),
            caller=database.read_caller(self._runner, config["SlurmUser"]),
            default_qos=database.read_default_qos(self._runner, self.cluster) if self._loans else frozenset(),
        )

    def _config(self) -> Row:
        config = controller.read_config(self._runner)
        self._confirmed = config["ClusterName"].lower() == self.cluster.lower()
        if not self._confirmed:
            raise SchedulerError(
                f"The configuration names cluster {self.cluster!r}, but Slurm's commands here talk to "
                f"{config['ClusterName']!r}. Correct the name, or point SLURM_CONF at that cluster."
            )
        return config

    def _confirm_cluster(self, kinds: set[Kind]) -> None:
        if kinds - _NAMED_BY_CLUSTER and not self._confirmed:
            self._config()

    def _confirm_registered(self) -> None:
        if not self._registered:
            database.read_clusters(self._runner, self.cluster)
            self._registered = True
