"""Reads and changes `resource_group`, and has the scheduler load it. Every other byte stays as it is."""

import fcntl
import os
import re
import signal
import struct
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from fairsteer.errors import SchedulerError
from fairsteer.files import save_durably
from fairsteer.model.knobs import Value
from fairsteer.schedulers.guard import last_check
from fairsteer.schedulers.pbs.runner import Runner

PLAIN_NAME = re.compile(r"\w[\w.-]{0,99}", re.ASCII)
_OURS = "\t# added by fairsteer"
"""PBS reads four words of a line, and ignores the rest."""
_LINE = re.compile(r"[ \t]*([^ \t]+)[ \t]+([-+]?\d+)[ \t]+([^ \t]+)[ \t]+([-+]?\d+)(?:[ \t]|$)", re.ASCII)
_LONGEST = 254
_BUILT_IN = ("TREEROOT", "unknown")
_FLOCK = "hhqqi"


class Entity(NamedTuple):
    line: int
    parent: str
    shares: str
    number: int


class ShareFile:
    """The text, as the scheduler reads it. Latin-1 keeps every byte."""

    def __init__(self, content: bytes) -> None:
        self.content, self._lines = content, content.decode("latin-1").split("\n")
        self.entities: dict[str, Entity] = {}
        self.skipped: list[int] = []
        self._spoilt: set[str] = set()
        for at, line in enumerate(self._lines):
            if not line.strip() or line.lstrip().startswith("#"):
                continue
            found = _LINE.match(line) if len(line) <= _LONGEST else None
            new = found and found[1] not in self.entities and found[1] not in _BUILT_IN
            if found and new and (found[3] in self.entities or found[3] in ("root", *_BUILT_IN)):
                parent = "root" if found[3] == _BUILT_IN[0] else found[3]
                self.entities[found[1]] = Entity(at, parent, found[4], int(found[2]))
            else:
                self.skipped.append(at + 1)
                self._spoilt |= {line.split()[0], *([found[3]] if found else [])}

    def shares(self, name: str) -> Value:
        """None if it has no line. Raises KeyError for one that could not be put back exactly."""
        if entity := self.entities.get(name):
            if str(int(entity.shares)) == entity.shares and int(entity.shares) >= 0:
                return int(entity.shares)
        elif PLAIN_NAME.fullmatch(name) and name not in {*self._spoilt, *_BUILT_IN, "root"}:
            return None
        raise KeyError(name)

    def changed(self, name: str, value: Value) -> "ShareFile":
        lines, entity = list(self._lines), self.entities.get(name)
        if entity is None:
            if value is not None:
                number = max((each.number for each in self.entities.values()), default=1) + 1
                lines.insert(len(lines) - (not lines[-1]), f"{name}\t{number}\troot\t{value}{_OURS}")
        elif value is not None:
            found = _LINE.match(lines[entity.line])
            assert found
            lines[entity.line] = found.string[: found.start(4)] + str(value) + found.string[found.end(4) :]
        elif lines[entity.line].endswith(_OURS) and all(e.parent != name for e in self.entities.values()):
            del lines[entity.line]
        else:
            raise SchedulerError(f"The site has made {name}'s line in resource_group its own, so it stays.")
        return ShareFile("\n".join(lines).encode("latin-1"))


@dataclass(frozen=True)
class Shares:
    runner: Runner
    folder: Path
    sched: str

    @property
    def path(self) -> Path:
        return Path(os.path.realpath(self.folder / "resource_group"))

    @property
    def _unloaded(self) -> Path:
        """It is there from before a change until after the signal, so that a crash cannot lose the signal."""
        return self.folder / ".fairsteer-reload"

    def read(self) -> ShareFile:
        try:
            file = ShareFile(self.path.read_bytes())
            if self._unloaded.exists():
                self._reload()
        except OSError as error:
            raise SchedulerError(
                f"{self.path} cannot be used ({error.strerror}). Run fairsteer as root, beside pbs_sched."
            ) from None
        return file

    def write(self, names: Collection[str], value: Value) -> None:
        before = after = self.read()
        for name in names:
            try:
                before.shares(name)
            except KeyError:
                raise SchedulerError(f"{self.path}: the line of {name!r} cannot be changed safely.") from None
            after = after.changed(name, value)
        try:
            self._scheduler()
            last_check()
            save_durably(b"", self._unloaded)
            self._replace(before, after)
            try:
                self._check(names, value)
            except SchedulerError:
                self._replace(after, before)
                raise
            finally:
                self._reload()
        except OSError as error:
            raise SchedulerError(f"{self.path} cannot be changed ({error.strerror}).") from None

    def _replace(self, old: ShareFile, new: ShareFile) -> None:
        if self.path.read_bytes() != old.content:
            raise SchedulerError(f"Somebody is editing {self.path}, so it was left alone.")
        save_durably(new.content, self.path)

    def _check(self, names: Collection[str], value: Value) -> None:
        """pbsfs reads the file with the scheduler's own code. It shows unlisted entities too."""
        shown = self.runner.ask("pbsfs", *(["-I", self.sched] if self.sched != "default" else []))
        shares = dict(re.findall(r"^(\S+?) *: Grp:.*?Shares: (-?\d+)", shown, re.MULTILINE))
        for name in names if value is not None else ():
            if shares.get(name) != str(value):
                raise SchedulerError(
                    f"pbsfs does not show {value} shares for {name}, so the file was put back."
                )

    def _reload(self) -> None:
        """A scheduler that is not running reads the file when it starts."""
        if pid := self._scheduler():
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGHUP)
        self._unloaded.unlink(missing_ok=True)

    def _scheduler(self) -> int | None:
        """The process that holds the scheduler's lock. The number inside that file can be stale."""
        for name in ("sched.lock", "sched.lock.secondary"):
            with suppress(FileNotFoundError), (self.folder / name).open("rb") as lock:
                asked = struct.pack(_FLOCK, fcntl.F_WRLCK, os.SEEK_SET, 0, 0, 0)
                kind, _, _, _, pid = struct.unpack(_FLOCK, fcntl.fcntl(lock, fcntl.F_GETLK, asked))
                if kind == fcntl.F_UNLCK:
                    continue
                with suppress(OSError):
                    if pid > 1 and Path(f"/proc/{pid}/comm").read_text().startswith("pbs_sched"):
                        return int(pid)
                raise SchedulerError(
                    "pbs_sched runs on another host, so it cannot be told to load its shares."
                )
        return None
