"""Fails safe with the store if it answers in time, and else from the copy on this host."""

import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from dataclasses import dataclass, replace
from threading import Thread

from fairsteer.actuation.failsafe import Order, Rescued, WithoutStore, last_copy, with_store
from fairsteer.actuation.mirror import Copy, Mirror, copy_of
from fairsteer.actuation.writer import Clock, Writer
from fairsteer.errors import FairsteerError, Superseded
from fairsteer.model.leases import Claim
from fairsteer.schedulers.base import Scheduler
from fairsteer.service.leadership import Seat
from fairsteer.store.store import Store

STORE_WAIT = 8
LOCK_WAIT = 15


@dataclass
class _Attempt:
    """The work with the store has a thread of its own, since a database that hangs ends no call."""

    deadline: float
    copy: Copy | None = None
    abandoned: bool = False

    def allow(self, seconds: float) -> None:
        self.deadline = time.monotonic() + seconds


@dataclass(frozen=True)
class Rescuer:
    store: Callable[[], Store]
    scheduler: Scheduler
    mirror: Mirror
    clock: Clock
    actor: str
    timeout: float
    """Of one call to the scheduler."""
    unasked: bool = False
    """Nobody is there to ask for it, so it gives way to a leader and to a pause."""
    token: str | None = None
    """Of the daemon that this is part of."""

    def run(self, order: Order, claim: Claim | None = None) -> Rescued:
        attempt, outcome = _Attempt(time.monotonic() + STORE_WAIT), Future[Rescued]()

        def work() -> None:
            try:
                outcome.set_result(self._with_store(order, claim, attempt))
            except BaseException as error:
                outcome.set_exception(error)

        Thread(target=work, name="failsafe-store", daemon=True).start()
        while not outcome.done() and (left := attempt.deadline - time.monotonic()) > 0:
            wait([outcome], min(left, 1))
        attempt.abandoned, why = True, "the store does not answer"
        try:
            if outcome.done():
                return outcome.result()
        except Superseded as error:
            return Rescued(troubles=[str(error)])
        except FairsteerError as error:
            why = str(error)
        return self._without_store(order, attempt.copy, why)

    def _with_store(self, order: Order, claim: Claim | None, attempt: _Attempt) -> Rescued:
        def objection() -> str:
            paused = self._paused(store.jobs.marks().paused)
            attempt.allow(4 * self.timeout + STORE_WAIT)
            return "the store kept it waiting" if attempt.abandoned else paused or order.objection()

        store = self.store()
        leader, copy = self._leader(store), copy_of(store, int(self.clock()))
        if why := (f"{leader} leads" if leader and self.unasked else "") or self._paused(copy.paused):
            return Rescued(skipped=why)
        lost = self.mirror.ahead_of(store)
        attempt.copy = lost or copy
        attempt.allow(LOCK_WAIT + STORE_WAIT)
        if order.dry_run and lost:
            return self._without_store(order, lost, "the store is older than the copy on this host")
        with store.exclusive(claim, LOCK_WAIT):
            if self.unasked and (leader := self._leader(store)):
                return Rescued(skipped=f"{leader} leads")
            attempt.copy = None  # From here on the file is kept up to date, and this copy is not.
            writer = Writer(self.scheduler, store, self.clock, self.actor, self.mirror)
            result = with_store(writer, replace(order, objection=objection))
        if leader:
            result.warnings.append(f"{leader} leads, and will steer again; `fairsteer release` also pauses")
        return result

    def _leader(self, store: Store) -> str | None:
        """A lease outlives a daemon that crashes, but the lock on its seat does not."""
        lease, seat = store.leases.read(), Seat(self.mirror)
        if lease is None or not lease.live or lease.token == self.token or seat.has_died(lease):
            return None
        return lease.holder

    def _paused(self, reason: str | None) -> str:
        return f"writing is paused: {reason}" if reason and self.unasked else ""

    def _without_store(self, order: Order, copy: Copy | None, why: str) -> Rescued:
        mirror = self.mirror if self.token else self.mirror.or_only_other()
        if self.unasked and not self.token and Seat(mirror).is_taken():
            return Rescued(source="file", skipped="a daemon runs on this host, and fails safe by itself")
        copy = copy or last_copy(mirror, why)
        if paused := self._paused(copy.paused):
            return Rescued(source="file", skipped=paused)
        result = WithoutStore(self.scheduler, mirror, self.clock, self.actor).restore(copy, order)
        result.warnings.insert(0, f"{why}; working without it, with the files in {mirror.folder}")
        return result
