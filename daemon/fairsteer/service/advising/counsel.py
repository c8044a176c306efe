"""Has the advisers' chores done beside the cycles, which never wait for one."""

import logging
import threading
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import replace
from functools import partial

from fairsteer.errors import FairsteerError, StoreError
from fairsteer.model.advice import Advice
from fairsteer.model.cluster import Snapshot
from fairsteer.model.text import printable
from fairsteer.model.times import HOUR
from fairsteer.policy.timeline import Term
from fairsteer.service.advising.chore import Chore, Work
from fairsteer.service.advising.registry import chores
from fairsteer.service.apart import Bounds, run_apart
from fairsteer.service.polling import Interrupted
from fairsteer.service.steering import Steering
from fairsteer.settings.config import Config
from fairsteer.store.database import Database
from fairsteer.store.store import Store

log = logging.getLogger("fairsteer")
_LOOK_EVERY = 0.5
_GRACE = 2


class Counsel:
    """One thread takes the chores that follow every cycle, and another the rest, each one at a time."""

    def __init__(self, led: Callable[[], list[Steering]]) -> None:
        self._led, self._stopped = led, threading.Event()
        self._threads = [
            threading.Thread(target=self._run, args=(quick,), name="advisers", daemon=True)
            for quick in (True, False)
        ]

    def configure(self, config: Config) -> None:
        """The first call starts it. It takes each cluster's settings from that cluster's cycles."""
        for thread in self._threads:
            if thread.ident is None:
                thread.start()

    def stop(self) -> None:
        self._stopped.set()
        for thread in self._threads:
            thread.join(_GRACE)

    def _run(self, quick: bool) -> None:
        served: dict[str, object] = {}
        while not self._stopped.wait(_LOOK_EVERY):
            for steering in self._led():
                name, seen = steering.config.cluster_name, steering.seen
                if seen and served.get(name) is not seen:
                    served[name] = seen
                    self._serve(steering, quick)

    def _serve(self, steering: Steering, quick: bool) -> None:
        def stopping() -> bool:
            return self._stopped.is_set() or steering not in self._led()

        config = steering.config
        try:
            if ours := [chore for chore in chores(config) if quick == (not chore.every)]:
                with suppress(Interrupted), closing(Database.open(config.store)) as database:
                    for chore in ours:
                        assert steering.seen is not None
                        attend(chore, config, Store(database, config.cluster_name), steering.seen, stopping)
        except StoreError as error:
            log.warning("advisers: put off until the next cycle: %s", printable(str(error)))
        except Exception:
            log.exception("advisers: a fault in fairsteer; steering goes on, and this will be tried again")


def is_due(chore: Chore, last: Advice | None, now: int) -> bool:
    """One that has failed, or has made nothing yet, is tried again within the hour."""
    if last is None:
        return True
    rest = min(chore.every, HOUR) if last.trouble or not last.made else chore.every
    return not 0 <= now - last.tried < rest


def attend(
    chore: Chore, config: Config, store: Store, seen: tuple[Term, Snapshot], stopping: Callable[[], bool]
) -> None:
    """Does it if it is due, and stores what came of it."""
    term, snapshot = seen
    last, now, training = store.advice.summaries().get(chore.name), snapshot.taken, config.advisers.training
    if not is_due(chore, last, now):
        return
    bounds = Bounds("advisers.training", training.timeout, training.memory_gb, training.threads)
    about = f"{config.cluster_name}: {chore.name}"
    try:
        advice = run_apart(
            partial(_do, chore.run, config, term, replace(snapshot, site=None)), bounds, stopping
        )
    except Interrupted:
        raise
    except FairsteerError as error:
        trouble = (str(error).splitlines() or ["its process failed"])[-1]
        if not last or last.trouble != trouble:
            log.warning("%s failed: %s", about, "\n".join(map(printable, str(error).splitlines())))
        store.advice.note_try(chore.name, now, printable(trouble))
        return
    if advice is None:
        store.advice.note_try(chore.name, now)
        return
    store.advice.put(advice._replace(name=chore.name, tried=now))
    if chore.every or not last or last.in_use != advice.in_use:
        log.info("%s", printable(f"{about} uses {advice.in_use}. {advice.note}".strip()))


def _do(
    run: Callable[[Work], Advice | None], config: Config, term: Term, snapshot: Snapshot
) -> Advice | None:
    with closing(Database.open(config.store)) as database:
        return run(Work(config, Store(database, config.cluster_name), term, snapshot))
