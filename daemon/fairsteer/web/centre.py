"""What is served: one store, opened for reading only, and the clusters in it."""

import time
from collections.abc import Callable
from dataclasses import dataclass

from fairsteer.errors import InputError, StoreError
from fairsteer.model.text import listed
from fairsteer.policy.schema import Policy
from fairsteer.policy.timeline import Timeline
from fairsteer.service.health import watched
from fairsteer.service.sources import Sources
from fairsteer.settings.config import DEFAULT_CONFIG, DEFAULT_STORE
from fairsteer.store.database import Database
from fairsteer.store.readonly import ReadOnlyDatabase
from fairsteer.store.store import Store
from fairsteer.web.refusals import Refusal


@dataclass
class _Served(Sources):
    opened: Database | None = None

    def database(self, *, create: bool = False) -> Database:
        assert self.opened is not None
        return self.opened


class Centre:
    def __init__(
        self, given: Sources, hide_users: bool = False, clock: Callable[[], float] = time.time
    ) -> None:
        self._given, self.hide_users, self._clock = given, hide_users, clock
        self.config = given.configured
        self._url = given.store_url or (self.config.store if self.config else DEFAULT_STORE)
        self._database: Database | None = None
        self._stores: dict[str, Store] = {}

    def check(self) -> None:
        """Raises InputError for what will not mend itself."""
        if self._given.policy_file:
            self._given.read_policy()
        try:
            database = self._open()
        except InputError as error:
            if self._given.store_url or self.config:
                raise
            fix = "name one with --config or --store"
            raise InputError(f"this folder has no {DEFAULT_CONFIG} and no store; {fix}") from error
        if self._given.cluster_name is not None:
            watched(database, self.config, self._given.cluster_name)

    def now(self) -> int:
        return int(self._clock())

    def close(self) -> None:
        if self._database:
            self._database.close()

    def _open(self) -> Database:
        self._database = self._database or ReadOnlyDatabase.open(self._url)
        return self._database

    @property
    def database(self) -> Database:
        try:
            return self._open()
        except InputError as error:
            raise StoreError(str(error)) from error

    def stores(self) -> dict[str, Store]:
        """Asked anew each time, as a cluster may be added. Each `Store` is kept, for what it has read."""
        try:
            found = watched(self.database, self.config, self._given.cluster_name)
        except InputError:
            found = {}
        return {name: self._stores.setdefault(name, store) for name, store in found.items()}

    def store(self, cluster: str | None, *, first: bool = False) -> Store:
        """With `first`, naming none of several is no error."""
        stores = self.stores()
        if not stores:
            raise Refusal(
                409, "the store is empty", "start `fairsteer run`, or `fairsteer import` some files"
            )
        if cluster is None and (first or len(stores) == 1):
            return next(iter(stores.values()))
        if (name := (cluster or "").lower()) not in stores:
            problem = f"there is no cluster {cluster!r}" if cluster else "there are several clusters"
            fix = f"give `cluster` as one of {listed(filter(None, stores), 20)}"
            raise Refusal(404 if cluster else 400, problem, fix, "cluster")
        return stores[name]

    def sources(self, cluster: str | None) -> Sources:
        """For one report: of one cluster, or of all that are served."""
        given = self._given
        name = self.store(cluster).cluster if cluster else given.cluster_name
        sources = _Served(
            (), given.config_file, given.store_url, given.policy_file, name, opened=self.database
        )
        sources.config = self.config
        return sources

    @property
    def names_a_policy(self) -> bool:
        return bool(self._given.policy_file or self.config)

    @property
    def has_energy(self) -> bool:
        return bool(self.config and self.config.reports.energy)

    def timeline(self, store: Store) -> Timeline | None:
        """The policies that the daemon steered by. One that is named counts only where it never ran."""
        if decisions := store.policies.decisions():
            return Timeline(decisions)
        return self.sources(store.cluster).timeline if self.names_a_policy else None

    def policy(self, store: Store) -> Policy | None:
        timeline = self.timeline(store)
        return timeline.term_at(seen_to(store) or self.now()).policy if timeline else None


def seen_to(store: Store) -> int | None:
    """The last moment that the store knows of."""
    if polled := store.jobs.marks().polled_to:
        return polled
    extent = store.jobs.extent()
    return extent.end if extent else None
