"""The other clusters under the same policy, as the store last saw them."""

from collections.abc import Iterable
from dataclasses import dataclass

from fairsteer.control.deviation import Book
from fairsteer.control.meter import Meter
from fairsteer.model.findings import Finding, Level
from fairsteer.model.times import iso
from fairsteer.policy.timeline import Term
from fairsteer.reports.books import Books
from fairsteer.reports.clerk import Clerk
from fairsteer.settings.config import Config
from fairsteer.store.jobs import Marks
from fairsteer.store.store import Store


@dataclass(frozen=True)
class Peer:
    name: str
    book: Book
    marks: Marks
    capacity: float

    @classmethod
    def of(cls, store: Store, clerk: Clerk, books: Books, term: Term) -> "Peer":
        tally, _, _ = clerk.tally_now(Meter.of(term.policy, store.cluster), term.span, books.as_of)
        book = Book(tally, books.matcher(clerk, term.policy), term.span, books.as_of)
        last = store.cycles.last(measured=True)
        return cls(store.cluster, book, store.jobs.marks(), (last.capacity if last else None) or 0.0)

    def has_read(self, earliest: int, term: Term) -> bool:
        """Whether the store holds all of its past that this period's targets can depend on."""
        first, last = self.marks.polled_from, self.marks.polled_to
        return (
            first is not None and last is not None and first <= max(earliest, 1) and last >= term.span.start
        )

    def findings(self, now: int, config: Config) -> Iterable[Finding]:
        polled = self.marks.polled_to
        if polled is None or now - polled > config.guards.max_data_age + config.cycle:
            since = f"since {iso(polled)}" if polled else "yet"
            message = f"cluster {self.name} has not been read {since}, so the shares lack its latest use"
            yield Finding(
                Level.WARNING, "other-cluster", message, f"see `fairsteer status --cluster {self.name}`"
            )
