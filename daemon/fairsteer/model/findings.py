"""What `doctor` finds."""

from dataclasses import dataclass
from enum import StrEnum


class Level(StrEnum):
    OK = "ok"
    WARNING = "warning"
    NO_EFFECT = "no effect"
    HARM = "harm"
    BROKEN = "broken"


@dataclass(frozen=True)
class Finding:
    level: Level
    check: str
    """A stable name, for scripts."""
    message: str
    fix: str = ""
    lever: str | None = None
    """The lever that it concerns. None concerns them all."""

    @property
    def blocks(self) -> bool:
        """Whether the daemon leaves the lever unused."""
        return self.level not in (Level.OK, Level.WARNING)
