"""One cluster's part of a database."""

from contextlib import AbstractContextManager

from fairsteer.store.cycles import CycleStore
from fairsteer.store.database import Database
from fairsteer.store.jobs import JobStore
from fairsteer.store.journal import Journal
from fairsteer.store.policies import PolicyStore
from fairsteer.store.tallies import TallyStore
from fairsteer.store.windows import WindowStore


class Store:
    def __init__(self, database: Database, cluster: str) -> None:
        self.database = database
        self.cluster = cluster
        self.jobs = JobStore(database, cluster)
        self.tallies = TallyStore(database, cluster)
        self.windows = WindowStore(self.jobs)
        self.policies = PolicyStore(database, cluster)
        self.cycles = CycleStore(database, cluster)
        self.journal = Journal(database, cluster)

    def exclusive(self) -> AbstractContextManager[None]:
        """Held from looking at the scheduler until the last write, so that plans never overlap."""
        return self.database.exclusive(f"cluster:{self.cluster}")
