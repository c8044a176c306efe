"""One cluster's cycles in the daemon, on a thread and a schedule of their own."""

import logging
import threading
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC

from apscheduler.executors.pool import ThreadPoolExecutor
from apscheduler.schedulers.background import BackgroundScheduler
from apscheduler.triggers.interval import IntervalTrigger

from fairsteer.errors import StoreError
from fairsteer.model.cycles import Cycle
from fairsteer.model.findings import Finding
from fairsteer.model.plan import caps_in_force
from fairsteer.model.text import printable
from fairsteer.model.times import show_duration
from fairsteer.service.connect import left_behind
from fairsteer.service.polling import Interrupted
from fairsteer.service.steering import Steering

log = logging.getLogger("fairsteer")


class Lane:
    def __init__(self, steering: Steering, cycles: int | None, on_done: Callable[[], None]) -> None:
        """Starts at once. With `cycles`, it calls `on_done` after so many and runs no more."""
        self.steering = steering
        self.last: Cycle | None = None
        self._left, self._on_done = cycles, on_done
        self._stopping = threading.Event()
        self._told: set[Finding] = set()
        self._timer = BackgroundScheduler(executors={"default": ThreadPoolExecutor(1)}, timezone=UTC)
        self._schedule("started")
        self._timer.start()

    @property
    def done(self) -> bool:
        return self._stopping.is_set()

    @property
    def status(self) -> str:
        return self.last.outcome if self.last else "starting"

    @property
    def progressing(self) -> bool:
        return self._timer.running is True

    @property
    def leads(self) -> bool:
        return not self.done

    def reload(self, steering: Steering) -> None:
        """A cycle under way stops at its next step."""
        self.steering = steering
        self._schedule("reloaded")

    def stop(self, *, removed: bool = False) -> threading.Thread:
        """Returns at once. The thread that it returns ends when the cycle in hand has."""
        self._stopping.set()
        closing = threading.Thread(target=self._close, args=[removed])
        closing.start()
        return closing

    def _close(self, removed: bool) -> None:
        self._timer.shutdown(wait=True)
        store = self.steering.store
        if removed:
            self._say(logging.INFO, "removed from the configuration, and no longer read or steered")
        with suppress(StoreError):
            for warning in caps_in_force(store.journal.holdings().values()):
                self._say(logging.WARNING, warning)
            if removed and (held := left_behind(store)):
                self._say(logging.WARNING, held)
        store.database.close()

    def _schedule(self, event: str) -> None:
        steering, config = self.steering, self.steering.config
        self._say(
            logging.INFO,
            f"{event} in {config.mode} mode, policy {steering.decision.digest}, "
            f"every {show_duration(config.cycle)}, store {steering.store.database.name}",
        )
        self._timer.add_job(
            self._cycle,
            IntervalTrigger(seconds=config.cycle, timezone=UTC),
            id="cycle",
            replace_existing=True,
            coalesce=True,
            misfire_grace_time=None,
        )
        # One cycle at once, or as soon as the present one ends.
        self._timer.add_job(self._cycle, misfire_grace_time=None)

    def _cycle(self) -> None:
        steering = self.steering
        if self.done:
            return
        try:
            self.last, _ = steering.cycle(lambda: self.done or self.steering is not steering)
            self._tell(self.last)
        except Interrupted:
            return
        except Exception:
            self.last = None
            said = "the cycle failed through a fault in fairsteer; the next one will try again"
            self._say(logging.ERROR, said, trace=True)
        if self._left is not None:
            self._left -= 1
            if not self._left:
                self._stopping.set()
                self._on_done()

    def _tell(self, cycle: Cycle) -> None:
        """A finding is logged when it first appears."""
        if cycle.digest:
            for finding in (finding for finding in cycle.findings if finding not in self._told):
                about = f"{finding.lever}: " if finding.lever else ""
                self._say(logging.WARNING, f"{about}{finding.message.rstrip('.')}. Fix: {finding.fix}")
            self._told = set(cycle.findings)
        level = logging.INFO if cycle.healthy else logging.WARNING
        self._say(level, f"cycle {cycle.id or 'not stored'} ({cycle.mode}): {cycle.verdict}")

    def _say(self, level: int, message: str, *, trace: bool = False) -> None:
        log.log(level, "%s", printable(f"{self.steering.config.cluster_name}: {message}"), exc_info=trace)
