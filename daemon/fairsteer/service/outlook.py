"""Keeps the usage windows up to date, and works out from them what the controller expects."""

import hashlib
from dataclasses import dataclass

from fairsteer.control.levers.choose import hard_ceilings
from fairsteer.control.outlook import Outlook
from fairsteer.control.windows import HISTORY
from fairsteer.model.times import Span
from fairsteer.policy.targets import Targets
from fairsteer.policy.timeline import Term
from fairsteer.reports.books import Books
from fairsteer.reports.clerk import Clerk
from fairsteer.settings.config import Controller
from fairsteer.store.store import Store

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
            windows = self.store.windows.since(closed - HISTORY * length)
            ceilings = hard_ceilings(term.policy, targets)
            self._known = (key, Outlook.of(windows, targets, ceilings, capacity, self.settings))
        return self._known[1]

    def _refresh(self, books: Books, term: Term, closed: int, basis: str) -> None:
        length, marks = self.settings.window, self.store.jobs.marks()
        since = marks.windows_to if marks.windows_basis == basis else None
        since = min(since or closed - HISTORY * length, marks.changed_from or closed)
        span = Span(max(since // length * length, closed - _MOST_WINDOWS * length), closed)
        if span.seconds > 0:
            windows = books.windows(term.policy, span, length, Clerk(self.store.jobs))
            self.store.windows.replace(span, windows, basis)
