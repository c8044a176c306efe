"""One cluster's part of a database."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from math import inf

from fairsteer.model.leases import Claim
from fairsteer.store.advice import AdviceStore
from fairsteer.store.cycles import CycleStore
from fairsteer.store.database import Database
from fairsteer.store.jobs import JobStore
from fairsteer.store.journal import Journal
from fairsteer.store.leases import Leases
from fairsteer.store.policies import PolicyStore
from fairsteer.store.tallies import TallyStore
from fairsteer.store.turns import WAIT, Turn, Turns
from fairsteer.store.windows import WindowStore


class Store:
    def __init__(self, database: Database, cluster: str, *, alone: bool = False) -> None:
        """`alone` is for a simulated cluster, which no other process steers, and spares it the locking."""
        self._alone = alone
        self.database = database
        self.cluster = cluster
        self.jobs = JobStore(database, cluster)
        self.tallies = TallyStore(database, cluster)
        self.windows = WindowStore(self.jobs)
        self.policies = PolicyStore(database, cluster)
        self.cycles = CycleStore(database, cluster)
        self.journal = Journal(database, cluster)
        self.leases = Leases(database, cluster)
        self.advice = AdviceStore(database, cluster)
        self._turns: Turns | None = None
        self._thread = threading.local()

    @property
    def turn(self) -> Turn | None:
        """This thread's, while it holds `exclusive`."""
        return getattr(self._thread, "turn", None)

    @contextmanager
    def exclusive(self, claim: Claim | None = None, wait: float = WAIT) -> Iterator[None]:
        """Held from looking at the scheduler until the last write, so that plans never overlap."""
        self._turns = self._turns or Turns(self.leases)
        taking = nullcontext(Turn(None, lambda: None, inf)) if self._alone else self._turns.take(claim, wait)
        with taking as self._thread.turn:
            try:
                yield
            finally:
                self._thread.turn = None
