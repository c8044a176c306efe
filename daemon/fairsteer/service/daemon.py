"""Runs a cycle on a schedule until it is told to stop."""

import logging
import signal
import threading
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC
from queue import Empty, SimpleQueue

from apscheduler.executors.pool import ThreadPoolExecutor
from apscheduler.schedulers.background import BackgroundScheduler
from apscheduler.triggers.interval import IntervalTrigger

from fairsteer.errors import FairsteerError, InputError, StoreError
from fairsteer.model.cycles import Cycle
from fairsteer.model.findings import Finding
from fairsteer.model.plan import caps_in_force
from fairsteer.model.text import printable
from fairsteer.model.times import show_duration
from fairsteer.service.connect import open_steering
from fairsteer.service.polling import Interrupted
from fairsteer.settings.config import Config

log = logging.getLogger("fairsteer")
ACTOR = "daemon"
_DONE = 0


class Daemon:
    def __init__(self, read_config: Callable[[], Config], cycles: int | None = None) -> None:
        """`read_config` is called again on SIGHUP. With `cycles`, it stops after so many."""
        self._read_config = read_config
        self._steering = open_steering(read_config(), ACTOR)
        self._left = cycles
        self._stopping = threading.Event()
        self._signals = SimpleQueue[int]()
        self._told: set[Finding] = set()
        self.last: Cycle | None = None

    def run(self) -> None:
        """The main thread only waits for signals, so none can land in the middle of a write."""
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            signal.signal(number, lambda received, _: self._signals.put(received))
        # A cycle that outlasts its interval delays the next; that needs no line of its own.
        logging.getLogger("apscheduler").setLevel(logging.ERROR)
        timer = BackgroundScheduler(executors={"default": ThreadPoolExecutor(1)}, timezone=UTC)
        self._announce("started")
        self._schedule(timer)
        timer.start()
        while self._next_signal() == signal.SIGHUP:
            if self._reload():
                self._schedule(timer)
        self._stopping.set()
        timer.shutdown(wait=True)
        with suppress(StoreError):
            for warning in caps_in_force(self._steering.store.journal.holdings().values()):
                log.warning("%s", warning)
        held = "; its settings stay in force until `fairsteer release`"
        log.info("stopped%s", held if self._steering.config.mode == "enforce" else "")

    def _next_signal(self) -> int:
        """Wakes now and then, because a signal that lands on another thread does not end a wait."""
        while True:
            with suppress(Empty):
                return self._signals.get(timeout=1)

    def _schedule(self, timer: BackgroundScheduler) -> None:
        timer.add_job(
            self._cycle,
            IntervalTrigger(seconds=self._steering.config.cycle, timezone=UTC),
            id="cycle",
            replace_existing=True,
            coalesce=True,
            misfire_grace_time=None,
        )
        # One cycle at once, or as soon as the present one ends.
        timer.add_job(self._cycle, misfire_grace_time=None)

    def _announce(self, event: str) -> None:
        steering, config = self._steering, self._steering.config
        log.info(
            "%s: cluster %s, %s mode, policy %s, a cycle every %s, store %s",
            *(event, config.cluster_name, config.mode, steering.decision.digest),
            *(show_duration(config.cycle), steering.store.database.name),
        )

    def _reload(self) -> bool:
        old = self._steering
        try:
            config = self._read_config()
            if (config.store, config.cluster_name) != (old.config.store, old.config.cluster_name):
                raise InputError("the store and the cluster cannot change while running; restart for that")
            self._steering = open_steering(config, ACTOR, old.store)
        except FairsteerError as error:
            said = "; ".join(str(error).splitlines())
            log.error("reload refused, policy %s stays in force: %s", old.decision.digest, said)
            return False
        self._announce("reloaded")
        return True

    def _cycle(self) -> None:
        steering = self._steering
        if self._stopping.is_set():
            return
        try:
            self.last, _ = steering.cycle(lambda: self._stopping.is_set() or self._steering is not steering)
            self._tell(self.last)
        except Interrupted:
            return
        except Exception:
            self.last = None
            log.exception("the cycle failed through a fault in fairsteer; the next one will try again")
        if self._left is not None:
            self._left -= 1
            if not self._left:
                self._stopping.set()
                self._signals.put(_DONE)

    def _tell(self, cycle: Cycle) -> None:
        """A finding is logged when it first appears."""
        if cycle.digest:
            for finding in (finding for finding in cycle.findings if finding not in self._told):
                about = f"{finding.lever}: " if finding.lever else ""
                log.warning("%s", printable(f"{about}{finding.message.rstrip('.')}. Fix: {finding.fix}"))
            self._told = set(cycle.findings)
        level = logging.INFO if cycle.healthy else logging.WARNING
        log.log(level, "cycle %s (%s): %s", cycle.id or "not stored", cycle.mode, printable(cycle.verdict))
