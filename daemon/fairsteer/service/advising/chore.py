"""What an adviser needs to know to take part in the daemon."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from fairsteer.model.advice import Advice
from fairsteer.model.cluster import Snapshot
from fairsteer.policy.timeline import Term
from fairsteer.settings.config import Config
from fairsteer.store.store import Store


@dataclass(frozen=True)
class Work:
    """One cluster, as its latest cycle saw it."""

    config: Config
    store: Store
    term: Term
    snapshot: Snapshot

    @property
    def now(self) -> int:
        return self.snapshot.taken


class Chore(NamedTuple):
    """Work that the leader has done in a process of its own, after a cycle, within `advisers.training`."""

    name: str
    """That of the advice which it makes."""
    run: Callable[[Work], Advice | None]
    """A function at the top of a module, which imports heavy libraries only when it is called. None keeps
    the advice as it is."""
    every: int = 0
    """Seconds from one run to the next. With 0 it follows every cycle, and never waits for a longer chore."""
    fallback: str = ""
    """What is in use until it has made any advice."""
