"""Retention within the daemon: on a thread and connections of its own, and only while it leads."""

import threading
import time
from collections.abc import Callable
from contextlib import closing

from fairsteer.errors import FairsteerError
from fairsteer.model.text import printable
from fairsteer.model.times import DAY, HOUR, MINUTE
from fairsteer.service.lane import log
from fairsteer.service.retention import Pruner, carry_out
from fairsteer.settings.config import Config
from fairsteer.store.database import Database

FIRST_AFTER = 10 * MINUTE
"""By then the first cycles have run, and a wrong age in the configuration may have been noticed."""
_GRACE = 2


class DailyPruning:
    def __init__(self, leads: Callable[[str], bool]) -> None:
        self._leads = leads
        self._config: Config | None = None
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._run, name="retention", daemon=True)

    def configure(self, config: Config) -> None:
        """The first call starts it. A pruning under way ends with its batch, as the ages may have changed."""
        self._config = config
        if self._thread.ident is None:
            self._thread.start()

    def stop(self) -> None:
        self._stopped.set()
        self._thread.join(_GRACE)

    def _run(self) -> None:
        rest = FIRST_AFTER
        while not self._stopped.wait(rest) and (config := self._config):
            try:
                rest = DAY if self._prune(config) else FIRST_AFTER
            except FairsteerError as error:
                log.warning("retention: put off for an hour: %s", printable(str(error)))
                rest = HOUR
            except Exception:
                log.exception(
                    "retention: a fault in fairsteer; steering goes on, and this will be tried again"
                )
                rest = DAY

    def _prune(self, config: Config) -> bool:
        """Returns whether it got to the end. A daemon may lead only some of its clusters."""
        if not (led := [name for name in config.cluster_names if self._leads(name)]):
            return False

        def goes_on(seconds: float) -> bool:
            return not self._stopped.wait(seconds) and self._config is config and all(map(self._leads, led))

        with closing(Database.open(config.store)) as database:
            for cut in Pruner(config, database, int(time.time())).cuts():
                if (cut.cluster or config.cluster_names[0]) in led and (count := carry_out(cut, goes_on)):
                    log.info("retention: %s", printable(cut.told(count)))
                if not goes_on(0):
                    return False
        return True
