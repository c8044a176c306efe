"""Where `usage`, `report` and the like get their records, policy and range: from files or from a store."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from pathlib import Path
from zoneinfo import ZoneInfo

from fairsteer.control.runs import AsOf
from fairsteer.errors import InputError
from fairsteer.importers.files import read_jobs
from fairsteer.importers.notes import Notes
from fairsteer.model.jobs import Job, Resource
from fairsteer.model.text import listed
from fairsteer.model.times import to_epoch
from fairsteer.policy.load import load_policy
from fairsteer.policy.timeline import Decision, Timeline
from fairsteer.reports.books import Books, Records, RecordsInMemory
from fairsteer.settings.config import DEFAULT_CONFIG, DEFAULT_STORE, Config, config_path, load_config
from fairsteer.store.database import Database, NoStoreYet
from fairsteer.store.jobs import JobStore
from fairsteer.store.store import Store


@dataclass
class Sources:
    """The options as they were given. A configuration is read only for what they leave open."""

    files: Sequence[Path] = ()
    config_file: Path | None = None
    store_url: str | None = None
    policy_file: Path | None = None
    cluster_name: str | None = None
    zone: ZoneInfo = field(default_factory=lambda: ZoneInfo("UTC"))
    resource: Resource | None = None
    patience: int | None = None
    notes: Notes = field(default_factory=Notes)

    @cached_property
    def config(self) -> Config | None:
        path = config_path(self.config_file)
        return load_config(path) if self.config_file or path != DEFAULT_CONFIG or path.exists() else None

    @cached_property
    def cluster(self) -> str | None:
        """The one that was asked for or is configured."""
        if self.cluster_name:
            return self.cluster_name.lower()
        configured = self.config_file or not self.store_url
        return self.config.cluster_name if configured and self.config else None

    def database(self, *, create: bool = False) -> Database:
        url = self.store_url or (self.config.store if self.config else DEFAULT_STORE)
        try:
            return Database.open(url, create=create)
        except NoStoreYet as error:
            if not self.store_url and not self.config:
                error.args = (
                    f"this folder has no {DEFAULT_CONFIG} and no store; name one with --config or --store",
                )
            raise

    @cached_property
    def _jobs(self) -> JobStore:
        return JobStore(self.database(), self.cluster)

    @cached_property
    def store(self) -> Store | None:
        """The part of the store that belongs to one cluster, if only one is meant."""
        names = [self.cluster] if self.cluster else self._jobs.clusters()
        return Store(self._jobs.database, names[0]) if len(names) == 1 else None

    def one_store(self) -> Store:
        if self.store is None:
            names = listed(name or "(unnamed)" for name in self._jobs.clusters()) or "none"
            raise InputError(f"name a cluster with --cluster or --config; the store holds: {names}")
        return self.store

    def read_files(self) -> Iterator[Job]:
        wanted, others = (self.cluster_name or "").lower(), set()
        for path in self.files:
            for job in read_jobs(path, self.zone, self.notes):
                cluster = job.cluster.lower()
                if wanted and cluster not in ("", wanted):
                    others.add(cluster)
                else:
                    cluster = cluster or wanted
                    yield job if cluster == job.cluster else job._replace(cluster=cluster)
        if others:
            self.notes.warnings.append(
                f"only cluster {wanted} is counted; the files also hold {listed(sorted(others))}"
            )

    @cached_property
    def records(self) -> Records:
        """Files come with no account tree, unless a store is named too."""
        if self.files:
            tree = self._jobs.tree() if self.store_url else None
            return RecordsInMemory(self.read_files(), tree, self.patience)
        if self.cluster and (others := [name for name in self._jobs.clusters() if name != self.cluster]):
            shown = listed(name or "(unnamed)" for name in others)
            self.notes.warnings.append(
                f"only cluster {self.cluster} is counted; the store also holds {shown}"
            )
        return self._jobs

    @cached_property
    def timeline(self) -> Timeline:
        """A policy that is named judges all the data. Otherwise the store's do, each in its time."""
        stored = (
            self.store.policies.decisions() if not (self.policy_file or self.files) and self.store else []
        )
        decisions = stored or [(0, load_policy(self.policy_path()))]
        return Timeline([(since, self._with_resource(decision)) for since, decision in decisions])

    def policy_path(self) -> Path:
        path = self.policy_file or (self.config.policy if self.config else None)
        if path is None:
            raise InputError("no policy is named; add --policy FILE (`fairsteer init DUMP` writes a starter)")
        return path

    def _with_resource(self, decision: Decision) -> Decision:
        change = {"resource": self.resource} if self.resource else {}
        return Decision(
            tuple((since, policy.model_copy(update=change)) for since, policy in decision.versions)
        )

    def as_of(self, stated: datetime | None, zone: ZoneInfo) -> AsOf:
        """By default, the last moment that the data or the daemon bears witness to."""
        if stated:
            return AsOf(to_epoch(stated, zone), stated=True)
        extent = self.records.extent()
        polled = self.store.jobs.marks().polled_to if not self.files and self.store else None
        return AsOf(max(extent.end if extent else 0, polled or 0))

    def books(self, as_of: AsOf) -> Books:
        if self.files or self.store is None:
            return Books(self.records, self.timeline, as_of)
        return Books(self.records, self.timeline, as_of, self.store.policies.fixed_targets)
