"""One cluster in the daemon, with a thread each for its cycles, its lease and its fail safe.

Each can hang without the others. No wait follows the wall clock, which can be set back.
"""

import logging
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress

from fairsteer.actuation.writer import DONE
from fairsteer.errors import StoreError, Superseded
from fairsteer.model.cycles import Cycle, Outcome
from fairsteer.model.findings import Finding
from fairsteer.model.leases import Claim, uptime
from fairsteer.model.plan import caps_in_force
from fairsteer.model.text import printable
from fairsteer.model.times import show_duration
from fairsteer.service.connect import left_behind
from fairsteer.service.polling import Interrupted
from fairsteer.service.rescue import STORE_WAIT
from fairsteer.service.steering import Steering
from fairsteer.service.warden import Warden

log = logging.getLogger("fairsteer")
_REST = 2
"""Seconds between cycles that outlast their interval, in which a command can get the lock."""
_FAILURES = 3
"""After so many failed cycles in a row, a leader lets a standby try."""
_LOOKS = 4
"""After so many looks at a cycle that hangs with the store, the log says so."""


class Lane:
    def __init__(self, steering: Steering, cycles: int | None, on_done: Callable[[], None]) -> None:
        """Starts at once. With `cycles`, it calls `on_done` after so many and runs no more."""
        self.steering = steering
        self.last: Cycle | None = None
        self._left, self._on_done, self._failures = cycles, on_done, 0
        self._stopping, self._closing, self._woken = threading.Event(), threading.Event(), threading.Event()
        self._asked, self._watched = threading.Event(), threading.Event()
        self._stepped: float | None = None
        """When the cycle in hand last made progress."""
        self._told: set[Finding] = set()
        self._announce("started")
        self._warden = Warden(steering, self._say)
        self._keeper, self._watcher, self._cycler = map(self._start, (self._keep, self._watch, self._cycles))

    @property
    def done(self) -> bool:
        return self._stopping.is_set()

    @property
    def status(self) -> str:
        warden, last = self._warden, self.last
        if self.leads:
            role = f"leading, last cycle {last.outcome}" if last else "leading"
        elif warden.trouble:
            role = "waiting for the store"
        else:
            role = f"standing by for {warden.leadership.rival or 'a leader'}"
        return f"{role}, failed safe" if warden.failed_safe else role

    @property
    def progressing(self) -> bool:
        stepped = self._stepped
        return stepped is None or uptime() - stepped <= self.steering.config.standby.stuck_after

    @property
    def leads(self) -> bool:
        return self._warden.leadership.claim is not None

    def reload(self, steering: Steering) -> None:
        """A cycle under way stops at its next step, and the next one starts at once."""
        self.steering = self._warden.steering = steering
        self._announce("reloaded")
        self._woken.set()

    def stop(self, *, removed: bool = False) -> threading.Thread:
        """Returns at once. The thread that it returns ends after the cycle in hand, with caps lifted."""
        self._stopping.set()
        self._woken.set()
        return self._start(lambda: self._close(removed))

    def _start(self, work: Callable[[], object]) -> threading.Thread:
        thread = threading.Thread(target=work, name=self.steering.config.cluster_name, daemon=True)
        thread.start()
        return thread

    def _close(self, removed: bool) -> None:
        warden = self._warden
        while self._cycler.is_alive() and self.progressing and not self._is_cut_off():
            self._cycler.join(0.5)
        self._closing.set()
        self._watcher.join()
        self._keeper.join(0 if warden.trouble else STORE_WAIT)
        if removed:
            self._say(logging.INFO, "removed from the configuration, and no longer read or steered")
        if not self._hand_over():
            warden.lift_caps("the cluster was removed" if removed else "the daemon was stopped")
            for warning in caps_in_force(warden.held()):
                self._say(logging.WARNING, warning)
        if self.last.healthy if self.last else warden.leadership.rival:
            warden.vigil.end()
        with suppress(StoreError):
            if removed and not warden.trouble and (held := left_behind(self.steering.store)):
                self._say(logging.WARNING, held)
        if not warden.trouble:
            self.steering.store.database.close()

    def _is_cut_off(self) -> bool:
        """A cycle that hangs with the store can write nothing once the lease has run out."""
        return self._asked.is_set() and not self.leads and bool(self._warden.trouble)

    def _hand_over(self) -> bool:
        """Returns whether another daemon leads, as far as can be known."""
        warden, outcome = self._warden, Future[bool]()

        def ask() -> None:
            try:
                outcome.set_result(warden.hand_over())
            except StoreError as error:
                outcome.set_exception(error)

        self._start(ask)
        try:
            return outcome.result(1 if warden.trouble else 2 * STORE_WAIT)
        except (StoreError, TimeoutError) as error:
            warden.lose_touch(str(error) or "the store does not answer")
            return warden.leadership.rival is not None

    def _announce(self, event: str) -> None:
        steering, config = self.steering, self.steering.config
        self._say(
            logging.INFO,
            f"{event} in {config.mode} mode, policy {steering.decision.digest}, "
            f"every {show_duration(config.cycle)}, store {steering.store.database.name}",
        )

    def _keep(self) -> None:
        stuck = False
        while not self._closing.is_set():
            led, was_stuck, stuck = self.leads, stuck, not self.progressing
            if stuck and not was_stuck:
                self._say(
                    logging.ERROR, "a cycle is stuck, so this daemon gives up its lease until that ends"
                )
            self._safely(
                self._warden.keep, willing=not stuck and (self._warden.leadership.led or not self.done)
            )
            if self.leads and not led:
                self._woken.set()
            self._asked.set()
            self._closing.wait(self._warden.interval)

    def _watch(self) -> None:
        self._asked.wait(STORE_WAIT)
        self._asked.set()
        held_up = 0
        while not self.done:
            # A process that has just been woken has not heard from the store either, so one look is too few.
            trouble = self._warden.trouble if self._stepped is not None else ""
            held_up = held_up + 1 if trouble else 0
            if held_up == _LOOKS:
                self._say(logging.WARNING, f"a cycle is held up: {trouble}")
            self._safely(self._warden.watch)
            self._watched.set()
            self._stopping.wait(min(self._warden.interval, 1))
        self._watched.set()

    def _cycles(self) -> None:
        """A fail safe that is due goes first, in case the cycle is what keeps killing the daemon."""
        self._watched.wait()
        while True:
            self._woken.clear()
            if self.done:
                return
            began, steering = time.monotonic(), self.steering
            if claim := self._warden.leadership.claim:
                self._stepped = uptime()
                self._safely(self._cycle, steering=steering, claim=claim)
                self._stepped = None
            elif self._warden.trouble and (trouble := self._lasting_trouble()):
                self._ended(
                    Cycle(int(time.time()), steering.config.mode, Outcome.FAILED, f"failed: {trouble}")
                )
            rest = max(
                began + steering.config.cycle - time.monotonic(), min(steering.config.cycle / 2, _REST)
            )
            self._woken.wait(0 if self.done else rest)

    def _lasting_trouble(self) -> str:
        """A process that has just been woken has not heard from the store either."""
        return "" if self._woken.wait(self._warden.interval) else self._warden.trouble

    def _cycle(self, steering: Steering, claim: Claim) -> None:
        def stopping() -> bool:
            self._stepped = uptime()
            return self.done or self.steering is not steering

        try:
            cycle, written = steering.cycle(stopping, claim)
        except Interrupted:
            return
        except Superseded as error:
            self._say(logging.WARNING, f"a cycle was dropped: {error}")
            self._stopping.wait(self._warden.interval)
            self._woken.set()
            return
        except Exception:
            said = "the cycle failed through a fault in fairsteer; the next one will try again"
            self._say(logging.ERROR, said, trace=True)
            self._ended(None)
            return
        # A cycle that changed something steers, and undoing that would only make the two take turns.
        if cycle.healthy or written.having(*DONE):
            self._warden.vigil.reset()
        self._ended(cycle)
        if steering.config.mode != "enforce":
            self._warden.lift_caps("the cluster is in shadow mode")

    def _ended(self, cycle: Cycle | None) -> None:
        self.last = cycle
        if cycle:
            self._tell(cycle)
        self._failures = self._failures + 1 if cycle is None or cycle.outcome == Outcome.FAILED else 0
        if self._failures >= _FAILURES and self.leads:
            self._warden.make_way(f"{_FAILURES} cycles in a row have failed")
            self._failures = 0
        if self._left is not None:
            self._left -= 1
            if not self._left:
                self._stopping.set()
                self._on_done()

    def _safely(self, work: Callable[..., None], **arguments: object) -> None:
        try:
            work(**arguments)
        except Exception:
            self._say(logging.ERROR, "a fault in fairsteer; this will be tried again", trace=True)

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
