"""Where `usage`, `report` and the like get their records, policy and range: from files or from a store."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, nullcontext
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Self
from zoneinfo import ZoneInfo

from fairsteer.control.runs import AsOf
from fairsteer.errors import InputError
from fairsteer.importers.files import read_tables
from fairsteer.importers.notes import Notes, Reading
from fairsteer.importers.requests import Requests
from fairsteer.model.jobs import Job, Resource
from fairsteer.model.jobtable import JobTable
from fairsteer.model.text import listed
from fairsteer.model.times import show_moment, to_epoch
from fairsteer.policy.load import read_policy
from fairsteer.policy.timeline import Decision, Timeline
from fairsteer.reports.books import Books
from fairsteer.reports.clerk import Clerk
from fairsteer.reports.intake import rejection_warnings
from fairsteer.reports.records import Records, RecordsInMemory, extent_of
from fairsteer.reports.shelf import Shelf
from fairsteer.settings.advisers.classify import Classify
from fairsteer.settings.config import DEFAULT_CONFIG, DEFAULT_STORE, Config, config_path, load_config
from fairsteer.store.database import Database, NoStoreYet
from fairsteer.store.jobs import JobStore, cluster_names
from fairsteer.store.pool import Pool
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
    columns: str | None = None
    delimiter: str | None = None
    requests: Requests | None = None
    """Collects the names and requests in the files."""

    def reading(self, columns: str | None, delimiter: str | None, strict: bool) -> Self:
        self.columns, self.delimiter, self.notes.strict = columns, delimiter, strict
        return self

    @cached_property
    def config(self) -> Config | None:
        path = config_path(self.config_file)
        return load_config(path) if self.config_file or path != DEFAULT_CONFIG or path.exists() else None

    @property
    def configured(self) -> Config | None:
        """The configuration, unless only a store was named."""
        return self.config if self.config_file or not self.store_url else None

    @property
    def applying(self) -> Config | None:
        """For files, a configuration's settings count only if it was named."""
        return self.configured if self.config_file or not self.files else None

    @property
    def classify(self) -> Classify:
        return (self.applying.advisers.classify if self.applying else None) or Classify()

    @cached_property
    def wanted(self) -> list[str]:
        """The clusters that were asked for or are configured. None of them means all."""
        if self.cluster_name:
            return [self.cluster_name.lower()]
        return self.configured.cluster_names if self.configured else []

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
    def _database(self) -> Database:
        return self.database()

    def one_view(self) -> AbstractContextManager[None]:
        """Meanwhile, all that is read of the store is of one moment."""
        return nullcontext() if self.files else self._database.pinned()

    def close(self) -> None:
        if "_database" in vars(self):
            self._database.close()

    @property
    def store_name(self) -> str:
        """Without its password."""
        return self._database.name

    @cached_property
    def pool(self) -> Pool:
        return Pool([Store(self._database, name) for name in self.wanted or cluster_names(self._database)])

    def one_store(self) -> Store:
        if len(self.pool.stores) != 1:
            names = listed(store.cluster or "(unnamed)" for store in self.pool.stores) or "none"
            raise InputError(f"name a cluster with --cluster; the store holds: {names}")
        return self.pool.stores[0]

    def read_files(self, *, for_store: bool = False) -> Iterator[JobTable]:
        """For the store, records that name no cluster belong to the configured one."""
        only, others = (self.cluster_name or "").lower(), set()
        still_open = self._still_open if for_store else tuple
        reading = Reading(self.zone, self.notes, self.columns, self.delimiter, still_open, {}, self.requests)
        for table in read_tables(self.files, reading):
            for cluster, jobs in table.by_cluster().items():
                if only and cluster not in ("", only):
                    others.add(cluster)
                elif cluster:
                    yield jobs
                else:
                    yield jobs.replaced(cluster=only or (self._only_cluster() if for_store else ""))
        self.notes.warnings += rejection_warnings(self.notes.rejected)
        if others:
            self.notes.warnings.append(
                f"only cluster {only} is counted; the files also hold {listed(sorted(others))}"
            )

    def _still_open(self) -> Iterable[Job]:
        try:
            with closing(self.database()) as database:
                # The first import into a store keeps even its own other connections from the records.
                known = self._only_cluster() in cluster_names(database)
                return Store(database, self._only_cluster()).jobs.still_open() if known else ()
        except NoStoreYet:
            return ()

    def _only_cluster(self) -> str:
        if len(self.wanted) > 1:
            names = listed(self.wanted)
            raise InputError(
                f"the files do not say which cluster they are from; add --cluster, one of {names}"
            )
        return "".join(self.wanted)

    @cached_property
    def records(self) -> Sequence[Records]:
        """For each cluster. Files come with no account tree, unless a store is named too."""
        if self.files:
            clusters = JobTable.joined(self.read_files()).by_cluster()
            return [RecordsInMemory(n, jobs, self._tree(n), self.patience) for n, jobs in clusters.items()]
        if self.wanted and (others := [n for n in cluster_names(self._database) if n not in self.wanted]):
            shown = listed(name or "(unnamed)" for name in others)
            self.notes.warnings.append(
                f"only cluster {listed(self.wanted)} is counted; the store also holds {shown}"
            )
        return [store.jobs for store in self.pool.stores]

    def _tree(self, cluster: str) -> dict[str, str]:
        stores = self.pool.stores if self.store_url else []
        mine = [store for store in stores if store.cluster == cluster] or stores
        return {name: parent for store in mine for name, parent in store.jobs.tree().items()}

    @cached_property
    def timeline(self) -> Timeline:
        """A policy that is named judges all the data. Otherwise the store's do, each in its time."""
        stored = [] if self.policy_file or self.files else self.pool.decisions()
        if stored and not self.wanted and not self.pool.share_a_policy():
            raise InputError("the store's clusters follow different policies; add --cluster or --policy")
        decisions = stored or [(0, self.read_policy())]
        return Timeline([(since, self._with_resource(decision)) for since, decision in decisions])

    def read_policy(self) -> Decision:
        decision, tables = read_policy(self.policy_path())
        self.notes.warnings += dict.fromkeys(warning for _, table in tables for warning in table.warnings)
        return decision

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
        extent = extent_of(self.records)
        return AsOf(max(extent.end if extent else 0, (None if self.files else self.pool.polled_to()) or 0))

    def books(self, as_of: AsOf) -> Books:
        if self.files:
            return Books([Clerk(records) for records in self.records], self.timeline, as_of)
        clerks = [Clerk(jobs, shelf=Shelf(jobs)) for jobs in self.records if isinstance(jobs, JobStore)]
        return Books(clerks, self.timeline, as_of, self.pool.fixed_targets)


def time_range(start: datetime | None, end: datetime | None, zone: ZoneInfo) -> tuple[int | None, int | None]:
    first, last = (to_epoch(moment, zone) if moment else None for moment in (start, end))
    if first is not None and last is not None and first >= last:
        shown = f"--from {show_moment(first, zone)} is not before --to {show_moment(last, zone)}"
        raise InputError(f"{shown}; the end is left out, so for one day give the next as --to")
    return first, last
