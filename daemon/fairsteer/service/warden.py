"""What a daemon does for a cluster beside its cycles: it keeps the lease, and fails safe.

It starts no thread for that. `keep` calls the store and can hang with it, so `watch` needs a thread apart.
"""

import logging
import time
from collections.abc import Callable
from contextlib import suppress

from fairsteer.actuation.failsafe import Order, Rescued
from fairsteer.actuation.mirror import MirrorError
from fairsteer.actuation.recovery import hand_in
from fairsteer.errors import FairsteerError, StoreError
from fairsteer.model.knobs import HOLDING_BACK, Field
from fairsteer.model.leases import Lease, uptime
from fairsteer.model.plan import Holding, still_set
from fairsteer.model.text import counted
from fairsteer.model.times import show_duration
from fairsteer.service.leadership import RENEWALS, Leadership
from fairsteer.service.rescue import Rescuer
from fairsteer.service.steering import Steering
from fairsteer.service.vigil import Vigil

_RETRY = 60
_LOOK_EVERY = 2


class Warden:
    def __init__(
        self, steering: Steering, say: Callable[[int, str], None], elapsed: Callable[[], float] = uptime
    ) -> None:
        assert steering.writer.mirror is not None
        self.steering, self._say, self._elapsed = steering, say, elapsed
        self.mirror = steering.writer.mirror
        self.leadership = Leadership(steering.store, self.mirror, elapsed)
        self.vigil = Vigil(self.mirror.path("vigil.json"), elapsed)
        self.failed_safe = False
        self._heard: float | None = None
        self._error = ""
        self._revision: int | None = None
        self._next_try = self._abstains = 0.0
        self._finished_from: int | None = None
        self._told: dict[str, str] = {}

    @property
    def interval(self) -> float:
        return min(self.steering.config.standby.lease / RENEWALS, _LOOK_EVERY)

    @property
    def trouble(self) -> str:
        """Why it is out of touch with the store, if it is."""
        silent = self._heard is None or self._elapsed() - self._heard > self.steering.config.standby.lease / 2
        return self._error or (
            f"the store {self.steering.store.database.name} does not answer" if silent else ""
        )

    def keep(self, *, willing: bool = True) -> None:
        """Receipts go in before this daemon shows itself, since its absence is what explains their writes."""
        store, config = self.steering.store, self.steering.config
        try:
            if self._error or self._heard is None:
                store.database.reopen()
            if count := hand_in(store, self.mirror):
                self._say(logging.INFO, f"journalled {counted(count, 'write')} of the fail safe")
            willing = willing and self._elapsed() >= self._abstains
            self._follow(self.leadership.tick(config.standby.lease, willing=willing))
            self._heard, self._error = self._elapsed(), ""
        except FairsteerError as error:
            self._error = str(error)
            return
        if claim := self.leadership.claim:
            self._tell("role", logging.INFO, f"leading as {self.leadership.member.name}, epoch {claim.epoch}")
        elif rival := self.leadership.rival:
            self._tell("role", logging.INFO, f"standing by, as {rival} leads")

    def _follow(self, lease: Lease) -> None:
        """A copy that is newer than the store is kept for the leader to adopt."""
        store = self.steering.store
        if lease.revision == self._revision:
            return
        self.vigil.saw(store.leases.last_healthy())
        try:
            if self.leadership.rival or not self.mirror.ahead_of(store):
                self.mirror.refresh(store, int(self.steering.writer.clock()))
            self._revision = lease.revision
            self._told.pop("mirror", None)
        except MirrorError as error:
            if self.steering.config.mode == "enforce":
                self._tell("mirror", logging.WARNING, str(error))

    def make_way(self, why: str) -> None:
        """Lets a standby try, if there is one, since the trouble may be this host's alone."""
        with suppress(StoreError):
            if standbys := self.leadership.standbys():
                self._say(logging.WARNING, f"making way for {standbys[0].name}, as {why}")
                self._abstains = self._elapsed() + self.steering.config.standby.lease

    def watch(self) -> None:
        """Fails safe if that is due, and goes on trying until all is restored."""
        config, now = self.steering.config, self._elapsed()
        self.vigil.keep()
        if not self._is_due():
            if self.failed_safe:
                self._say(logging.INFO, "the fail safe is over")
            self.failed_safe, self._next_try, self._finished_from = False, 0, None
            self._told.pop("failsafe", None)
            return
        away = bool(self.trouble)
        if now < self._next_try or (self.leadership.rival and not away):
            return
        if away and self._finished_from == self.mirror.revision():
            return
        reason = f"no cycle has been healthy for {show_duration(self.vigil.seconds)}"
        shadow = config.mode != "enforce"
        order = Order(reason, shadow, objection=lambda: "" if self._is_due() else "a cycle was healthy")
        result = self._rescue(order)
        self._next_try = self._elapsed() + min(config.cycle, _RETRY)
        if result.source == "file" and not result.unfinished:
            self._finished_from = self.mirror.revision()
        if not (result.skipped or shadow or self.failed_safe):
            self.failed_safe = True
            self._say(logging.ERROR, f"failing safe, as {reason}")
        if result.skipped:
            self._tell("failsafe", logging.WARNING, f"not failing safe, as {result.skipped}")
        self._report("fail safe", result)

    def _is_due(self) -> bool:
        config = self.steering.config
        return config.failsafe.after is not None and (
            self.vigil.seconds > max(config.failsafe.after, 2 * config.cycle)
        )

    def lift_caps(self, reason: str) -> None:
        """Priorities only order the queue, but a cap that nobody adjusts can leave GPUs idle, and so
        can advice on where a job should run."""
        fields = {held.knob.field for held in still_set(self.held())} & HOLDING_BACK
        if fields or self._pending_caps():
            what = "GPU caps and advice on where jobs run" if fields - {Field.GPU_CAP} else "GPU caps"
            self._report(f"lifting {what}, as {reason}", self._rescue(Order(reason, caps_only=True)))

    def hand_over(self) -> bool:
        """The last thing, once `keep` is no longer called. Returns whether another daemon leads."""
        leases, deadline = self.steering.store.leases, time.monotonic() + 2 * self.interval + 2
        self.leadership.resign()
        leases.leave(self.leadership.member.token)
        while not ((lease := leases.read()) and lease.live and not self.leadership.seat.has_died(lease)):
            if time.monotonic() > deadline or not self.leadership.standbys():
                return False
            time.sleep(0.1)
        self._say(logging.INFO, f"{lease.holder} leads, and looks after what is set")
        return True

    def held(self) -> list[Holding]:
        """From the store if it is in touch, and else as far as this host knows."""
        with suppress(StoreError):
            if not self.trouble:
                return self.steering.store.journal.presumed()
        with suppress(MirrorError):
            return self.mirror.presumed(copy) if (copy := self.mirror.copy()) else []
        return []

    def _pending_caps(self) -> bool:
        with suppress(MirrorError):
            return bool((copy := self.mirror.copy()) and copy.pending)
        return False

    def lose_touch(self, why: str) -> None:
        self._error = why

    def _rescue(self, order: Order) -> Rescued:
        steering = self.steering
        writer, timeout = steering.writer, steering.config.cluster.timeout
        ways = (lambda: steering.store, steering.scheduler, self.mirror, writer.clock, writer.actor, timeout)
        rescuer = Rescuer(*ways, unasked=True, token=self.leadership.member.token)
        try:
            return rescuer.run(order, self.leadership.claim)
        except FairsteerError as error:
            return Rescued(source="file", troubles=[str(error)])

    def _report(self, what: str, result: Rescued) -> None:
        parts = [f"restored {counted(result.restored, 'value')}"] if result.restored else []
        parts += [f"not finished, because {result.unfinished}"] if result.unfinished else []
        parts += [f"left alone: {left}" for left in result.left]
        if result.restored:
            self._told.pop("rescue", None)
        if parts:
            self._tell("rescue", logging.WARNING, f"{what}: {'; '.join([*parts, *result.warnings])}")

    def _tell(self, topic: str, level: int, message: str) -> None:
        """Says nothing twice in a row."""
        if self._told.get(topic) != message:
            self._told[topic] = message
            self._say(level, message)
