"""The advisers' levers in a cycle. A fault in one costs only its own advice."""

import logging
from collections.abc import Iterable, Sequence
from typing import ClassVar

from fairsteer.control.levers.base import AT_ONCE, Ground, Lever, Wish
from fairsteer.errors import StoreError
from fairsteer.model.findings import Finding, Level
from fairsteer.model.knobs import Knob
from fairsteer.model.plan import Position
from fairsteer.service.advising.registry import LEVERS
from fairsteer.settings.config import Config
from fairsteer.settings.levers import ADVISED
from fairsteer.store.store import Store

log = logging.getLogger("fairsteer")
_FAULT = "a fault in fairsteer; steering goes on without %s"


class _Contained(Lever):
    acts_when_idle: ClassVar[bool] = True

    def __init__(self, inner: Lever) -> None:
        super().__init__(inner.ground, inner.top)
        self.name = inner.name  # type: ignore[misc]
        self._inner, self._knobs, self._findings = inner, inner.knobs, list(inner.check())

    def candidates(self) -> Iterable[tuple[Knob, str]]:
        return self._knobs.items()

    def check(self) -> Iterable[Finding]:
        return self._findings

    def wishes(self, positions: Sequence[Position]) -> Iterable[Wish]:
        if not (self._inner.acts_when_idle or any(position.waiting_jobs for position in positions)):
            return []
        try:
            return [wish for wish in self._inner.wishes(positions) if wish.knob in self.knobs]
        except Exception:
            log.exception(_FAULT, self.name)
            return [self._given_back(knob) for knob in self.knobs if knob in self.ground.holdings]

    def _given_back(self, knob: Knob) -> Wish:
        return Wish(knob, self.ground.original(knob), self.name, "", "its adviser failed", AT_ONCE)


def advised_levers(config: Config, ground: Ground, store: Store | None) -> tuple[list[Lever], list[Finding]]:
    levers: list[Lever] = []
    findings = []
    for name in (name for name in ADVISED if getattr(config.cluster.levers, name)):
        if not ground.queue.snapshot.detailed:
            said = "it needs details of jobs and nodes that only Slurm's commands give"
            findings.append(Finding(Level.NO_EFFECT, "details", said, "set `slurm.via: commands`", name))
            continue
        try:
            levers += [_Contained(lever) for lever in LEVERS[name](config, ground, store)]
        except StoreError:
            raise
        except Exception:
            log.exception(_FAULT, name)
            said = "its adviser failed, so what it had set is given back"
            findings.append(Finding(Level.NO_EFFECT, "adviser", said, "report the trace in the log", name))
    return levers, findings
