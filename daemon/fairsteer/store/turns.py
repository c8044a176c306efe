"""Lets one process at a time work on a cluster, even when another has stalled with the lock in its hand.

A lock cannot be taken from a process that is stopped, and is lost without a word when PostgreSQL restarts.
So the lock only saves work, and safety rests on a number: whoever takes the lock takes the next turn, and
each of its transactions commits only if that turn, and the lease behind it, are still the latest.
"""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from sqlalchemy import Connection, bindparam, or_, select, update

from fairsteer.errors import Superseded
from fairsteer.model.cycles import Outcome
from fairsteer.model.leases import SILENT_TURN, Claim, Lease, uptime
from fairsteer.store import tables
from fairsteer.store.database import Occupied
from fairsteer.store.leases import Leases

WAIT = 120
_ROW, _CYCLES = tables.leases.c, tables.cycles.c
_LAPSED = "this daemon's lease has run out, so it writes no more"
_TAKEN = "another fairsteer has taken over, so this one writes no more"
_UNDER_LEASE = (
    _ROW.cluster == bindparam("name"),
    or_(bindparam("claim", type_=_ROW.epoch.type).is_(None), _ROW.epoch == bindparam("claim")),
)
_LAST_MEASURED = select(_CYCLES.id).where(_CYCLES.cluster == bindparam("name"), _CYCLES.digest.is_not(None))
_BURY = (
    update(tables.cycles)
    .where(_CYCLES.id == _LAST_MEASURED.order_by(_CYCLES.id.desc()).limit(1).scalar_subquery())
    .where(_CYCLES.outcome == Outcome.WRITING)
    .values(outcome=Outcome.FAILED)
)
"""A cycle that is still writing when the next turn begins has died."""


@dataclass
class Turn:
    """The right to work on a cluster. Each check raises `Superseded` once that is lost."""

    claim: Claim | None
    ping: Callable[[], None]
    """Raises if the lock has been lost with its connection."""
    committed: float

    def check(self) -> None:
        """Makes no call, so that it can be the last thing before a command."""
        if self.claim and not self.claim.holds():
            raise Superseded(_LAPSED)
        if not self.claim and uptime() - self.committed > SILENT_TURN / 2:
            raise Superseded("this command has been held up for too long to write safely; run it again")


class Turns:
    def __init__(self, leases: Leases) -> None:
        self._leases, self._database, self._generation = leases, leases.database, 0
        changing = update(tables.leases).where(*_UNDER_LEASE).values(turn_at=self._database.now())
        self._fence = changing.where(_ROW.turn == bindparam("mine")).values(revision=_ROW.revision + 1)
        self._next = (
            changing.where(_ROW.generation == bindparam("lock"))
            .values(turn=_ROW.turn + 1, turn_epoch=bindparam("claim"))
            .returning(_ROW.turn)
        )

    @contextmanager
    def take(self, claim: Claim | None, wait: float = WAIT) -> Iterator[Turn]:
        self._database.format()  # A newer fairsteer may have upgraded the store since it was opened.
        deadline, patience = time.monotonic() + wait, 0.0
        who = {"name": self._leases.cluster, "claim": claim.epoch if claim else None}
        while True:
            if claim and not claim.holds():
                raise Superseded(_LAPSED)
            with ExitStack() as stack:
                generation = self._generation
                ping = self._lock(stack, generation, patience)
                if ping and (number := self._begin(who | {"lock": generation})):
                    turn = Turn(claim, ping, uptime())
                    stack.enter_context(self._database.fenced(self._fencing(turn, who | {"mine": number})))
                    yield turn
                    return
            lease = self._leases.opened()
            if claim and lease.epoch != claim.epoch:
                raise Superseded(_TAKEN)
            self._generation, patience = lease.generation, 0
            if ping or lease.generation != generation:
                continue
            if lease.turn_abandoned:
                self._pass_over(lease)
            elif time.monotonic() > deadline:
                raise Occupied(self._database.name, wait)
            else:
                patience = min(wait, 0.5)

    def _lock(self, stack: ExitStack, generation: int, wait: float) -> Callable[[], None] | None:
        name = f"cluster:{self._leases.cluster}" + (f":{generation}" if generation else "")
        try:
            return stack.enter_context(self._database.exclusive(name, wait))
        except Occupied:
            return None

    def _begin(self, who: dict[str, object]) -> int | None:
        """Every transaction takes the lease's row last, so that no two can deadlock over it."""
        with self._database.transaction(brief=True) as connection:
            connection.execute(_BURY, {"name": who["name"]})
            number: int | None = connection.scalar(self._next, who)
            if number is None:
                connection.rollback()
        return number

    def _fencing(self, turn: Turn, who: dict[str, object]) -> Callable[[Connection], None]:
        def fence(connection: Connection) -> None:
            began = uptime()
            if connection.execute(self._fence, who).rowcount != 1:
                raise Superseded(_TAKEN)
            turn.committed = began

        return fence

    def _pass_over(self, seen: Lease) -> None:
        """Moves on to a new lock. A leader that is passed over loses its lease for good."""
        values = {"generation": seen.generation + 1, "turn": seen.turn + 1, "turn_epoch": None}
        same = [_ROW.turn == seen.turn, _ROW.revision == seen.revision, _ROW.epoch == seen.epoch]
        if seen.turn_epoch == seen.epoch:
            self._leases.evict(seen)
            same.append(_ROW.expires == seen.expires)
            values |= {"epoch": seen.epoch + 1, "token": None, "holder": None}
        self._leases.change(*same, turn_at=self._database.now(), **values)
