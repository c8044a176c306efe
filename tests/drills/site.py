"""One drill's fairsteer: its files, its store, its daemons, and the check that ends the drill."""

import os
import re
import signal
import subprocess
import sys
import time
from contextlib import suppress
from functools import partial
from pathlib import Path

import psycopg
import yaml
from psycopg.rows import dict_row

from drills import audit
from drills.traps import WRAPPED, Desk, set_trap
from drills.waiting import until
from fairsteer.testbed.processes import Process
from support import cli

CAP, PRIORITY = ("account", "bio", "gpu_cap"), ("account", "ai", "priority")
PARTITION, SITE_FACTOR = ("partition", "p-ai", "priority"), ("job", "", "site_factor")
POLICY = {
    "version": 1,
    "period": {"length": "3650d", "start": "2026-01-01"},
    "domains": {
        "ai": {"share": 55, "accounts": ["ai"]},
        "mat": {"share": 30, "accounts": ["mat"]},
        "bio": {"share": 10, "accounts": ["bio"], "ceiling": "25%", "hard_ceiling": True},
        "geo": {"share": 5, "accounts": ["geo"]},
    },
}
ALL_LEVERS = {
    "account_priority": {"top": 100_000},
    "gpu_caps": {},
    "partition_priority": {"partitions": {name: f"p-{name}" for name in POLICY["domains"]}, "top": 60_000},
    "job_site_factor": {"jobs_per_domain": 2},
}
LEVERS = {name: ALL_LEVERS[name] for name in ("account_priority", "gpu_caps")}


def _none(faults):
    faults = list(faults)
    assert not faults, "\n".join(faults)


class Tables:
    def __init__(self, url):
        self.url, self._reader = url, None

    def connect(self):
        address = self.url.replace("+psycopg", "", 1)
        return psycopg.connect(address, autocommit=True, row_factory=dict_row, connect_timeout=60)

    def execute(self, statement):
        with self.connect() as connection:
            connection.execute(statement)

    def rows(self, query):
        with suppress(psycopg.OperationalError):  # PostgreSQL has been restarted.
            if self._reader:
                return self._reader.execute(query, prepare=False).fetchall()
        self._reader = self.connect()
        return self._reader.execute(query).fetchall()

    def close(self):
        if self._reader:
            self._reader.close()

    def journal(self, where="true"):
        return self.rows(f"SELECT * FROM journal WHERE {where} ORDER BY id")


class Daemon:
    def __init__(self, desk, pid, status):
        self.desk, self.name, self.status = desk, desk.folder.name, status
        self.process = Process.find(pid)

    def log(self):
        return (self.desk.folder / "log").read_text()

    def says(self, pattern, since=0):
        """Waits for a line of the log, from the character `since` on, and returns it."""

        def look():
            gone = self.status() is not None
            found = re.search(f"^.*(?:{pattern}).*$", self.log()[since:], re.MULTILINE)
            assert found or not gone, f"{self.name} has exited without saying {pattern!r}"
            return found

        return until(look, f"{self.name} says {pattern!r}")[0]

    def next_says(self, pattern):
        return self.says(pattern, len(self.log()))

    def writes(self):
        """Waits for a cycle that makes changes, all of which take."""
        return self.next_says(r"INFO .*cycle \d+ \(enforce\): made [1-9]")

    def send(self, number):
        self.process.send(number)

    def kill(self):
        assert self.status() is None, f"{self.name} had exited by itself"
        self.send(signal.SIGKILL)
        until(lambda: self.status() is not None, "it is dead", pause=0.005)

    def stop(self):
        self.send(signal.SIGTERM)
        until(lambda: self.status() is not None, f"{self.name} stops")
        assert self.status() == 0


class Site:
    def __init__(self, folder, cluster, users, launcher, url):
        self.folder, self.cluster, self.users, self.launcher = folder, cluster, users, launcher
        self.store, self.daemons, self.traps = Tables(url), [], []
        self.config, self.policy = folder / "fairsteer.yaml", folder / "policy.yaml"
        self.start_values, self.start_settings = cluster.values(), cluster.settings()
        self._earlier_refusals = len(users.refusals)
        self._over = {job for (job, _), record in cluster.records().items() if record.end}
        (folder / "bin").mkdir()
        (folder / "trace").touch()
        for name in WRAPPED:
            (folder / "bin" / name).symlink_to(Path(__file__).with_name("wrapper.sh"))
        self.configure()

    def configure(self, levers=LEVERS, timeout="60s", policy=(), **more):
        """The steps are so small that every cycle has priorities to write."""
        env = self.cluster.bed.env
        env |= {"DRILL_REAL": env["PATH"].partition(":")[0], "DRILL_TRACE": str(self.folder / "trace")}
        env["PATH"] = f"{self.folder / 'bin'}:{env['PATH']}"
        # The default overlap of an hour would hide any gap in polling.
        cluster = {"slurm": {"environment": env, "timeout": timeout}, "levers": levers}
        cluster["polling"] = {"chunk": "3650d", "overlap": "5s"}
        settings = {"mode": "enforce", "cycle": "1s", "store": self.store.url, "guards": {"max_step": "0.1%"}}
        self.config.write_text(yaml.safe_dump(settings | {"clusters": {"testbed": cluster}} | more))
        self.policy.write_text(yaml.safe_dump(POLICY | dict(policy), sort_keys=False))

    def desk(self):
        """For the daemon that is started next."""
        folder = self.folder / f"daemon{len(self.daemons) + 1}"
        folder.mkdir(exist_ok=True)
        (folder / "log").touch()
        return Desk(folder)

    def launch(self, elsewhere=False, **env):
        """One that is `elsewhere` has its own state folder, as on another host.

        Variables must be there when Python starts, so with any, the daemon is not forked.
        """
        desk, argv = self.desk(), ["run", "--config", str(self.config)]
        own, log = {"DRILL_DESK": str(desk.folder)}, desk.folder / "log"
        if elsewhere:
            own["STATE_DIRECTORY"] = str(desk.folder / "state")
        if env:
            with log.open("a") as file:
                files = {"stdin": subprocess.DEVNULL, "stdout": file, "stderr": file}
                command = [sys.executable, "-m", "fairsteer", *argv]
                child = subprocess.Popen(command, env=os.environ | own | env, **files)
            self.daemons.append(Daemon(desk, child.pid, child.poll))
        else:
            pid = self.launcher.start(argv, own, log)
            self.daemons.append(Daemon(desk, pid, partial(self.launcher.status, pid)))
        return self.daemons[-1]

    def steering(self, **env):
        """A daemon that has set a priority and has a cap in force."""
        daemon = self.launch(**env)
        daemon.says(r"INFO .*cycle \d+ \(enforce\): made [1-9]")
        assert self.is_set(CAP) and self.is_set(PRIORITY)
        return daemon

    def is_set(self, knob):
        return self.cluster.values()[knob] != self.start_values[knob]

    def trap(self, desk, step, knob):
        self.traps.append(set_trap(self.store, desk, step, knob))
        return self.traps[-1]

    def fairsteer(self, *args):
        return cli.run(*args, "--config", self.config)

    def commands(self, daemon=None):
        """The writes that the wrappers have seen, in order."""
        lines = (line.split(" ", 1) for line in (self.folder / "trace").read_text().split("\n")[:-1])
        return [what for who, what in lines if not daemon or who == daemon.name]

    def settle(self):
        """Lets a daemon catch up, and stops all. Returns the jobs that it had the chance to see.

        They stop in a pause, since otherwise they would lift their caps and leave less to check.
        """
        for trap in self.traps:
            trap.disarm()
        assert self.fairsteer("pause").code == 0
        if all(daemon.status() is not None for daemon in self.daemons):
            self.launch()
        accepted = set(self.users.accepted)

        def accounted():
            """slurmctld reports new jobs every five seconds, and until then they are in no backlog."""
            found = {} if self.cluster.backlog() else self.cluster.records()
            return accepted <= {job for job, _ in found} and found

        seen = until(accounted, "accounting has every job that Slurm accepted", pause=0.2)
        since = int(time.time())
        healthy = f"at > {since} AND at <= extract(epoch FROM now()) AND outcome = 'paused'"
        until(lambda: self.store.rows(f"SELECT 1 FROM cycles WHERE {healthy}"), "a cycle succeeds", pause=0.2)
        # A write to a job that has started since is settled when the job ends.
        unsure = "kind = 'job' AND status IN ('intended', 'unconfirmed')"
        until(lambda: not self.store.journal(unsure), "writes to running jobs are settled", pause=0.2)
        for daemon in reversed(self.daemons):
            if daemon.status() is None:
                daemon.stop()
        return accepted, seen

    def faults(self, accepted, seen, by_hand={}):  # noqa: B006
        """What is wrong with the jobs, their records, the journal and the holdings."""
        stored, accounted = self.store.rows("SELECT * FROM jobs"), self.cluster.records()
        yield from audit.records(seen, stored, accounted)
        ours = {key: record for key, record in accounted.items() if key[0] not in self._over}
        refusals = self.users.refusals[self._earlier_refusals :]
        yield from audit.jobs(ours, accepted - self._over, self.users.accepted, refusals)
        entries, now = self.store.journal(), self.cluster.values()
        yield from audit.journal(entries, self.start_values, now, by_hand)
        yield from audit.holdings(self.store.rows("SELECT * FROM holdings"), self.start_values, now, by_hand)
        yield from audit.commands(self.commands(), entries)
        yield from (f"{each.name} logged a traceback" for each in self.daemons if "Traceback" in each.log())

    def unrestored(self):
        return list(audit.restored(self.start_settings, self.cluster.settings(), self.cluster.site_factors()))

    def check(self, by_hand={}, undo=lambda: None):  # noqa: B006
        """Ends every drill. `by_hand` are values that an administrator set, and `undo` takes back whatever
        else the drill did as one. Returns what `release` warned of."""
        _none(self.faults(*self.settle(), by_hand))
        assert self.is_set(CAP), "no cap is in force"
        released = self.fairsteer("release")
        assert released.code == 0, released
        if by_hand:
            now = self.cluster.values()
            assert {knob: now[knob] for knob in by_hand} == by_hand
            assert self.fairsteer("release", "--force").code == 0
        undo()
        _none(self.unrestored())
        _none(audit.journal(self.store.journal(), self.start_values, self._kept(), by_hand))
        return released.err

    def _kept(self):
        """The values of the objects that fairsteer still knew at the end."""
        gone = {audit.knob_of(row) for row in self.store.rows("SELECT * FROM holdings")}
        return {knob: value for knob, value in self.cluster.values().items() if knob not in gone}

    def close(self):
        for daemon in self.daemons:
            if daemon.status() is None:
                daemon.kill()
            daemon.desk.disarm()
        self.store.close()
        for daemon in self.daemons[-4:]:
            print(f"--- {daemon.name}\n{daemon.log()[-6000:]}")
