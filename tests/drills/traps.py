"""Holds the daemon at an exact step of a write, from outside: in a Slurm command, or in PostgreSQL."""

import contextlib
import os
import signal
from dataclasses import dataclass
from pathlib import Path

from drills.waiting import until
from fairsteer.testbed.processes import Process

WRAPPED = ("sacctmgr", "scontrol", "sacct")
STEPS = ("before the intent", "after the intent", "in the command", "after the command", "before the outcome")
_LOCK = 4242
# A deferred trigger runs within COMMIT. The intent then lands even though its sender never hears of it.
_TRIGGERS = {
    "before the intent": "TRIGGER trap BEFORE INSERT ON journal FOR EACH ROW WHEN (NEW.status = 'intended'",
    "after the intent": "CONSTRAINT TRIGGER trap AFTER INSERT ON journal INITIALLY DEFERRED "
    "FOR EACH ROW WHEN (NEW.status = 'intended'",
    "before the outcome": "TRIGGER trap BEFORE UPDATE ON journal FOR EACH ROW WHEN (NEW.status = 'applied'",
}
_COMMANDS = {
    ("account", "priority"): "sacctmgr*modify*name=*{name}*Priority=*",
    ("account", "gpu_cap"): "sacctmgr*modify*name=*{name}*GrpTRES=*",
    ("partition", "priority"): "scontrol*update*PartitionName={name}*",
    ("job", "site_factor"): "scontrol*update*SiteFactor=*",
}


@dataclass
class Desk:
    """The folder through which wrapper.sh is told to hold one command of one daemon."""

    folder: Path

    def arm(self, side, pattern):
        (self.folder / "held").unlink(missing_ok=True)
        (self.folder / "draft").write_text(f"{pattern}\n")
        (self.folder / "draft").rename(self.folder / side)
        return self

    def wait(self):
        """Returns the command that is held."""
        held = self.folder / "held"
        until(lambda: held.exists() and held.read_text().endswith("\n"), "a command is held")
        pid, command = held.read_text().split(" ", 1)
        self._process = Process.find(int(pid))
        return command

    def kill(self):
        """As systemd does with what a dead service leaves behind."""
        if self._process and self._process.alive:
            os.killpg(self._process.pid, signal.SIGKILL)

    def let_go(self):
        """Returns once the command has ended."""
        self.disarm()
        until(lambda: not (self._process and self._process.alive), "the command ends")

    def disarm(self):
        for name in ("before", "after", "sprung"):
            (self.folder / name).unlink(missing_ok=True)


class Tripwire:
    """A trigger in the drill's database, which makes one statement wait for a lock that the test holds."""

    def __init__(self, store, step, knob):
        self._store, self._holder = store, store.connect()
        kind, name, field = knob
        which = f"NEW.kind = '{kind}' AND NEW.field = '{field}' AND NEW.name LIKE '{name or '%'}'"
        which += f" AND NEW.id > {max((entry['id'] for entry in store.journal()), default=0)}"
        self._holder.execute(f"SELECT pg_advisory_lock({_LOCK})")
        store.execute(
            "CREATE OR REPLACE FUNCTION trip() RETURNS trigger LANGUAGE plpgsql AS "
            f"'BEGIN PERFORM pg_advisory_xact_lock_shared({_LOCK}); RETURN NEW; END'; "
            f"CREATE {_TRIGGERS[step]} AND {which}) EXECUTE FUNCTION trip()"
        )

    def _waiting(self):
        return self._store.rows(f"SELECT 1 FROM pg_locks WHERE objid = {_LOCK} AND NOT granted")

    def wait(self):
        until(self._waiting, "a statement is held")

    def kill(self):
        """The statement's session ends by itself when it finds its client gone."""

    def let_go(self):
        self._holder.close()
        until(lambda: not self._waiting(), "the statement goes on")

    def disarm(self):
        self._holder.close()
        with contextlib.suppress(Exception):
            self._store.execute("SET lock_timeout = '20s'; DROP TRIGGER trap ON journal")


def set_trap(store, desk, step, knob):
    """For the next write of `knob`. A knob without a name stands for any of its kind."""
    if step in _TRIGGERS:
        return Tripwire(store, step, knob)
    kind, name, field = knob
    side = "before" if step == "in the command" else "after"
    return desk.arm(side, _COMMANDS[kind, field].format(name=name))
