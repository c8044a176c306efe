"""Which daemon leads a cluster, and who else watches it."""

import time
from collections.abc import Callable
from typing import NamedTuple

SILENT_TURN = 600
"""Seconds after which a command that holds a cluster's lock, and stores nothing, is taken to have stalled."""


def uptime() -> float:
    """Seconds on a clock that nobody sets, and that goes on while the machine is suspended."""
    return time.clock_gettime(getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC))


class Member(NamedTuple):
    """One daemon."""

    token: str
    """New for each process and cluster."""
    name: str
    """Its host and process id, for people."""
    place: str
    """Its host and `state_dir`. Daemons in one place see each other's files."""


class Claim(NamedTuple):
    """A leader's right to write."""

    epoch: int
    holds: Callable[[], bool]
    """Whether the lease still stands by the leader's own clock. It makes no call."""


class Lease(NamedTuple):
    """A cluster's row of `leases`, as it was at `now`. All times are by the database's clock."""

    now: float
    epoch: int
    """Goes up whenever the lease changes hands."""
    token: str | None
    holder: str | None
    since: float
    expires: float
    seconds: int
    generation: int
    """Part of the lock's name. It goes up to leave a stalled process alone with the old lock."""
    turn: int
    """Goes up whenever the lock is taken. Only the latest turn can commit."""
    turn_epoch: int | None
    """The lease under which that turn was taken. A command has none."""
    turn_at: float
    """When that turn last committed."""
    revision: int
    """Goes up with each such commit."""
    failsafe: str | None
    """Why fairsteer last failed safe."""
    failsafe_at: int | None
    failsafe_cycle: int | None
    """The newest cycle at that time."""

    @property
    def live(self) -> bool:
        return self.token is not None and self.expires > self.now

    @property
    def turn_abandoned(self) -> bool:
        """Whether whoever took the last turn has no more right to it."""
        if self.turn_epoch is None:
            return self.now - self.turn_at > SILENT_TURN
        return self.turn_epoch != self.epoch or not self.live
