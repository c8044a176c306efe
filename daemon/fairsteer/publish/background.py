"""Reporting within the daemon: on a thread and connections of its own, so that no cycle ever waits for it."""

import logging
import threading
from contextlib import closing, suppress
from functools import partial
from pathlib import Path

from fairsteer.errors import FairsteerError
from fairsteer.model.text import printable
from fairsteer.model.times import iso
from fairsteer.publish.apart import draft_apart
from fairsteer.publish.courier import destination
from fairsteer.publish.publisher import Busy, News, Publisher, Trouble
from fairsteer.publish.site import Site
from fairsteer.service.lane import log
from fairsteer.service.polling import Interrupted
from fairsteer.settings.config import Config
from fairsteer.store.database import Database
from fairsteer.store.outbox import Status
from fairsteer.store.reports import Kept

_LOOK_EVERY = 30
_GRACE = 2
"""Seconds that a message on its way gets to arrive, when the daemon stops."""


class Reporter:
    def __init__(self, file: Path, store_url: str | None = None) -> None:
        self._file, self._store_url = file.absolute(), store_url
        self._site: Site | None = None
        self._woken = threading.Event()
        self._told: set[Trouble] = set()
        self._thread = threading.Thread(target=self._run, name="reports", daemon=True)

    def configure(self, config: Config) -> None:
        """The first call starts it. A report that is being made is begun again, with the new settings."""
        self._site = Site(config, self._file, self._store_url)
        self._woken.set()
        if self._thread.ident is None:
            self._thread.start()

    def stop(self) -> None:
        self._site = None
        self._woken.set()
        self._thread.join(_GRACE)

    def _run(self) -> None:
        while site := self._site:
            try:
                with suppress(Interrupted), closing(Database.open(site.config.store)) as database:
                    self._serve(site, database)
            except FairsteerError as error:
                self._tell_once([Trouble(str(error), failure=True)])
                self._rest(site, _LOOK_EVERY)
            except Exception:
                log.exception("reports: a fault in fairsteer; steering goes on, and this will be tried again")
                self._rest(site, 10 * _LOOK_EVERY)

    def _serve(self, site: Site, database: Database) -> None:
        def outdated() -> bool:
            return self._site is not site

        publisher = Publisher(site, database, partial(draft_apart, stopping=outdated), stopping=outdated)
        while not outdated():
            troubles = []
            with suppress(Busy):
                for news in publisher.round():
                    if isinstance(news, Trouble):
                        troubles.append(news)
                    else:
                        _tell(news)
            self._tell_once(troubles)
            self._rest(site, min(site.config.cycle, _LOOK_EVERY))

    def _rest(self, site: Site, seconds: int) -> None:
        self._woken.clear()
        if self._site is site:
            self._woken.wait(seconds)

    def _tell_once(self, troubles: list[Trouble]) -> None:
        """Each is logged when it first appears."""
        for trouble in (trouble for trouble in troubles if trouble not in self._told):
            _tell(trouble)
        self._told = set(troubles)


def _tell(news: News) -> None:
    level, said = describe(news)
    log.log(level, "reports: %s", printable(said))


def describe(news: News) -> tuple[int, str]:
    """Its level in the log, and its line."""
    if isinstance(news, Trouble):
        return logging.ERROR if news.failure else logging.WARNING, news.message
    if isinstance(news, Kept):
        return logging.INFO, f"kept {news.name} as report {news.id}"
    what, detail = (
        f"report {news.report_id} to {destination(news)}",
        f": {news.detail}" if news.detail else "",
    )
    if news.status is Status.PENDING:
        return logging.WARNING, f"{what}: will be tried again at {iso(news.next_at)}{detail}"
    return logging.ERROR if news.status is Status.FAILED else logging.INFO, f"{what}: {news.status}{detail}"
