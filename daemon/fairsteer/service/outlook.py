"""Keeps the usage windows up to date, and works out from them what the controller expects."""

import hashlib
from dataclasses import dataclass

import numpy as np

from fairsteer.control.caps import fit_caps
from fairsteer.control.steer import Outlook
from fairsteer.control.windows import HISTORY, demand_shares, window_stats
from fairsteer.model.shares import vector
from fairsteer.model.times import Span
from fairsteer.policy.estimator import estimate
from fairsteer.policy.targets import Targets, shares_of
from fairsteer.policy.timeline import Term
from fairsteer.reports.books import Books
from fairsteer.reports.clerk import Clerk
from fairsteer.settings.config import Controller
from fairsteer.store.store import Store

_FORECAST_WINDOWS = 6
_MOST_WINDOWS = 2200
"""How far back a late or imported record changes the stored windows: a year at the default length."""


@dataclass
class Lookout:
    store: Store
    settings: Controller
    _known: tuple[object, Outlook] | None = None

    def outlook(self, books: Books, term: Term, targets: Targets, capacity: float) -> Outlook:
        """The same until a window closes, an account moves, or the policy or the capacity changes."""
        length = self.settings.window
        closed = books.as_of.moment // length * length
        basis = hashlib.sha256(f"{term.policy.model_dump_json()} {length}".encode()).hexdigest()[:12]
        key = (closed, basis, capacity, term.span)
        if self._known is None or self._known[0] != key or self.store.jobs.marks().windows_basis != basis:
            self._refresh(books, term, closed, basis)
            self._known = (key, self._work_out(targets, closed, capacity))
        return self._known[1]

    def _refresh(self, books: Books, term: Term, closed: int, basis: str) -> None:
        length, marks = self.settings.window, self.store.jobs.marks()
        since = marks.windows_to if marks.windows_basis == basis else None
        since = min(since or closed - HISTORY * length, marks.changed_from or closed)
        span = Span(max(since // length * length, closed - _MOST_WINDOWS * length), closed)
        if span.seconds > 0:
            windows = books.windows(term.policy, span, length, Clerk(self.store.jobs))
            self.store.windows.replace(span, windows, basis)

    def _work_out(self, targets: Targets, closed: int, capacity: float) -> Outlook:
        windows = self.store.windows.since(closed - HISTORY * self.settings.window)
        domains, target = list(targets), shares_of(targets)
        demand = demand_shares(windows, domains, capacity)
        floor, ceiling = vector([(t.floor, t.ceiling) for t in targets.values()]).T
        caps = fit_caps(demand, floor, ceiling, k=self.settings.cap_k)
        forecast = np.minimum(demand[-_FORECAST_WINDOWS:], 1.0).mean(axis=0) if len(demand) else target
        paper = self.settings.strategy == "paper"
        return Outlook(
            caps, forecast, estimate(window_stats(windows, domains), target).shares if paper else target
        )
