"""What is kept of one cycle."""

from enum import StrEnum
from typing import NamedTuple

from fairsteer.model.findings import Finding


class Outcome(StrEnum):
    STEADY = "steady"
    """Nothing needed changing."""
    PLANNED = "planned"
    """Changes were planned, and not made because of shadow mode."""
    APPLIED = "applied"
    PAUSED = "paused"
    WITHHELD = "withheld"
    """The data could not be trusted, or no lever could be used."""
    FAILED = "failed"
    WRITING = "writing"
    """Its changes are being made. If the writer dies, it has failed."""


UNHEALTHY = (Outcome.WITHHELD, Outcome.FAILED)


class Cycle(NamedTuple):
    at: int
    mode: str
    outcome: Outcome
    verdict: str
    findings: tuple[Finding, ...] = ()
    digest: str | None = None
    period_start: int | None = None
    period_end: int | None = None
    capacity: float | None = None
    busy: float | None = None
    mae: float | None = None
    attainable_mae: float | None = None
    id: int = 0

    @property
    def healthy(self) -> bool:
        return self.outcome not in UNHEALTHY
