"""Daemons without threads, on one hand-laid scheduler and one store, under a clock that the test moves."""

from sqlalchemy import Double, bindparam, event
from sqlalchemy.exc import OperationalError

from fairsteer.actuation import restore
from fairsteer.actuation.mirror import Mirror
from fairsteer.actuation.writer import Writer
from fairsteer.errors import Superseded
from fairsteer.service.health import health_of
from fairsteer.service.rescue import Rescuer
from fairsteer.service.steering import Steering
from fairsteer.service.warden import Warden
from fairsteer.settings.config import Config
from fairsteer.store.database import Database
from fairsteer.store.store import Store
from support.stage import DOMAINS, Stage, decision, priority

LEASE, AFTER = 60, 3600
POLICY = decision()


class Line:
    """One daemon's way to the scheduler. `before` is told of each call, and can stall it."""

    def __init__(self, stage):
        self.stage, self.writes, self.before = stage, [], lambda call: None

    def __getattr__(self, name):
        def call(*arguments):
            self.before(name)
            if name in ("write", "signal", "requeue"):
                self.writes.append(arguments)
            return getattr(self.stage, name)(*arguments)

        return call


class Site:
    """A full cluster on which all wait, so that each domain gets a priority and bio a cap."""

    def __init__(self, url, folder):
        self.url, self.folder, self.stage, self.skew, self._opened = url, folder, Stage(), 0, []
        for name in DOMAINS:
            self.stage.ran(name, 33, 10)
            self.stage.runs(name, 33)
            self.stage.waits(name, 4)
        self.stage.values[priority("mat")] = 7
        self.start = dict(self.stage.values)
        self.store = self.open_store()

    def clock(self):
        return self.stage.now

    def wait(self, seconds):
        self.stage.now += seconds

    def open_store(self):
        database = Database.open(self.url, create=True, durable=False)
        database.now = lambda: bindparam(None, callable_=lambda: self.stage.now + self.skew, type_=Double)
        self._opened.append(database)
        return Store(database, "c")

    def mirror(self, host):
        return Mirror(self.folder / host, "c", "00000000")

    def daemon(self, host, **settings):
        return Daemon(self, host, settings)

    def writer(self):
        return Writer(self.stage, self.store, self.clock, "admin")

    def rescuer(self, host, store=None, **how):
        return Rescuer(
            lambda: store or self.store, self.stage, self.mirror(host), self.clock, "admin", 60, **how
        )

    def health(self):
        return health_of(self.store, None, self.stage.now)

    def journal(self, **which):
        return [entry for entry in self.store.journal.entries(**which) if entry.change]

    def assert_releases_exactly(self):
        assert restore.release(self.writer()).complete
        assert self.stage.values == self.start
        assert (self.store.journal.holdings(), self.store.journal.open_entries()) == ({}, [])
        assert self.journal(action="changed by hand") == []

    def close(self):
        for database in self._opened:
            database.close()


class Daemon:
    def __init__(self, site, host, settings):
        self.site, self.store, self.line, self.log = site, site.open_store(), Line(site.stage), []
        self.cut_off = False
        levers = settings.pop("levers", ["account_priority", "gpu_caps"])
        config = Config.model_validate({"mode": "enforce", "clusters": {"c": {"levers": levers}}} | settings)
        self.steering = Steering(
            config, POLICY, self.line, self.store, site.clock, "daemon", site.mirror(host)
        )
        self.warden = Warden(self.steering, lambda level, said: self.log.append(said), site.clock)
        self.warden.leadership.member = self.warden.leadership.member._replace(name=host)
        event.listen(self.store.database.engine, "before_cursor_execute", self._reach)

    def _reach(self, *_):
        if self.cut_off:
            raise OperationalError("", None, OSError("no route to the store"))

    @property
    def leads(self):
        return self.warden.leadership.claim is not None

    def keep(self):
        self.warden.keep()
        return self

    def cycle(self):
        """Returns the outcome, or None if it does not lead or was superseded."""
        if claim := self.keep().warden.leadership.claim:
            try:
                return self.steering.cycle(claim=claim)[0].outcome
            except Superseded:
                pass
        return None

    def watch(self):
        self.keep().warden.watch()

    def die(self):
        """As the kernel does for SIGKILL: the file is closed, and nothing is tidied."""
        if file := self.warden.leadership.seat._file:
            file.close()
