"""The other clusters under the same policy, as the store last saw them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from fairsteer.control.deviation import Book
from fairsteer.control.meter import Meter
from fairsteer.control.pressure import faded
from fairsteer.control.steer import Elsewhere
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
    arriving: Mapping[str, float]

    @classmethod
    def of(cls, store: Store, clerk: Clerk, books: Books, term: Term) -> "Peer":
        tally, _, _ = clerk.tally_now(Meter.of(term.policy, store.cluster), term.span, books.as_of)
        book = Book(tally, books.matcher(clerk, term.policy), term.span, books.as_of)
        last = store.cycles.last(measured=True)
        capacity = (last.capacity if last else None) or 0.0
        fading = faded(books.as_of.moment - last.at) if last else 0.0
        arriving = {position.domain: position.arriving * fading for position in store.cycles.positions(last)}
        return cls(store.cluster, book, store.jobs.marks(), capacity, arriving)

    def prospects(self, time_left: int) -> Elsewhere:
        committed, at_most = self.book.ahead(time_left)
        arriving = [self.arriving.get(name, 0.0) for name in self.book.matcher.domains]
        return Elsewhere(self.capacity, committed.tolist(), at_most.tolist(), arriving)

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
