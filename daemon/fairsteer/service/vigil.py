"""How long a cluster has gone without a healthy cycle, counted through crashes and clock changes."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from pydantic import TypeAdapter, ValidationError

from fairsteer.files import save_durably
from fairsteer.model.leases import uptime

_SAVE_EVERY = 60


class _Count(NamedTuple):
    boot: str
    at: float
    """By that boot's clock."""
    seconds: float
    cycle: int
    """The newest healthy cycle that the store has shown."""


_SHAPE = TypeAdapter(_Count)


def _boot() -> str:
    with suppress(OSError):
        return Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    return ""


class Vigil:
    """The count is kept in a file, since a daemon that keeps crashing would otherwise never reach it."""

    def __init__(self, path: Path, elapsed: Callable[[], float] = uptime) -> None:
        self._path, self._elapsed, self._boot = path, elapsed, _boot()
        now = self._saved = elapsed()
        self._since, self._cycle = now, 0
        with suppress(OSError, ValidationError):
            count = _SHAPE.validate_json(path.read_bytes())
            same_clock = count.boot == self._boot and count.at <= now
            self._since, self._cycle = (count.at if same_clock else now) - count.seconds, count.cycle
        self._save()

    @property
    def seconds(self) -> float:
        return self._elapsed() - self._since

    def reset(self) -> None:
        self._since = self._elapsed()
        self._save()

    def saw(self, cycle: int) -> None:
        """Takes the number of the store's newest healthy cycle, whoever ran it."""
        if cycle != self._cycle:
            self._cycle = cycle
            self.reset()

    def keep(self) -> None:
        """What is saved outlasts a reboot."""
        if self._elapsed() > self._saved + _SAVE_EVERY:
            self._save()

    def end(self) -> None:
        """After a clean stop in good health, the next daemon counts from its own start."""
        with suppress(OSError):
            self._path.unlink()

    def _save(self) -> None:
        now = self._saved = self._elapsed()
        with suppress(OSError):
            save_durably(
                _SHAPE.dump_json(_Count(self._boot, now, now - self._since, self._cycle)), self._path
            )
