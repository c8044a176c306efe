"""What forecasts say of the open period: what each domain could use, and when the cluster is short."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, field
from typing import NamedTuple
from zoneinfo import ZoneInfo

import numpy as np
from pydantic import ConfigDict, TypeAdapter, ValidationError

from fairsteer.advisers.bundle import Bundle, Damaged, unpack
from fairsteer.advisers.runtime.answers import RUN_TIMES, Answers
from fairsteer.advisers.runtime.history import History
from fairsteer.advisers.runtime.predictor import Predictor
from fairsteer.control.deviation import domains_of
from fairsteer.control.foresight import FRESH, LEVELS, MEAN, Ahead, expected_rest
from fairsteer.control.meter import Meter
from fairsteer.control.runs import LEFT, total_by
from fairsteer.model.advice import Advice
from fairsteer.model.forecast import DEMAND, DemandForecast
from fairsteer.model.jobtable import JobTable
from fairsteer.model.shares import Vector, vector
from fairsteer.model.times import DAY, HOUR, Span, iso
from fairsteer.policy.matching import Matcher
from fairsteer.reports.books import Books
from fairsteer.reports.model import Crowding, Spell
from fairsteer.reports.records import Records, latest_records

OUTLOOK = "outlook"
"""The name of the advice that holds a `Foresight`."""
_HISTORY, _LEAST_HISTORY, _STEP, _HORIZON = 28 * DAY, DAY, 4 * HOUR, 7 * DAY
"""For a forecast that is made on the spot."""
_MOST_HOURS = 1e12

Shelved = Callable[[str, str], Advice | None]
"""From a cluster and a name to what the store holds."""


@dataclass(frozen=True)
class Foresight:
    __pydantic_config__ = ConfigDict(allow_inf_nan=False)

    made: int
    basis: str
    """It holds only for these clusters, this policy and this period."""
    could_use: dict[str, float]
    """The hours that each domain will have had by the period's end, if none of its jobs waits any longer."""
    crowding: Crowding | None
    misses: dict[str, str] = field(default_factory=dict)
    """For the daemon's findings: each domain that is heading for one, and its prospect."""

    def to_bytes(self) -> bytes:
        return Bundle(OUTLOOK, asdict(self)).packed()

    @classmethod
    def stored(cls, advice: Advice | None, books: Books) -> "Foresight | None":
        """None unless it is whole, and holds for these books at their moment."""
        if advice is None:
            return None
        try:
            found = TypeAdapter(cls).validate_python(unpack(advice.content, OUTLOOK).facts)
        except (Damaged, ValidationError):
            return None
        sound = all(0 <= hours <= _MOST_HOURS for hours in found.could_use.values())
        fresh = 0 <= books.as_of.moment - found.made <= FRESH
        return found if sound and fresh and found.basis == basis_of(books) else None


def basis_of(books: Books) -> str:
    term = books.timeline.term_at(books.as_of.moment)
    clusters = sorted(clerk.records.cluster for clerk in books.clerks)
    return " ".join(map(str, (term.digest, term.policy.resource, term.span.end, *clusters)))


class Parts(NamedTuple):
    """Of one cluster, with an entry for each domain."""

    in_hand: Vector
    """The hours that the jobs which run or wait could use before the period ends."""
    to_come: Vector
    """Those of the jobs that are yet to be submitted."""
    demand: Ahead


def foresee(books: Books, capacity: float, shelved: Shelved = lambda *_: None) -> Foresight | None:
    """By stored advice where that is sound, else by the plain methods. None with under a day of records."""
    now = books.as_of.moment
    term = books.timeline.term_at(now)
    found = [
        parts_of(books, clerk.records, books.matcher(clerk, term.policy), capacity, shelved)
        for clerk in books.clerks
    ]
    if not (parts := [part for part in found if part]):
        return None
    hours = sum(book.hours[:-1] for book in books.of(term.policy, term.span))
    could_use = vector(hours + sum(part.in_hand + part.to_come for part in parts)).round(6).tolist()
    short = crowding([part.demand for part in parts], capacity, now, ZoneInfo(term.policy.timezone))
    return Foresight(now, basis_of(books), dict(zip(term.policy.leaves(), could_use, strict=True)), short)


def parts_of(
    books: Books, records: Records, matcher: Matcher, capacity: float, shelved: Shelved
) -> Parts | None:
    now = books.as_of.moment
    term = books.timeline.term_at(now)
    meter, left = Meter.of(term.policy, records.cluster), term.span.end - now
    jobs, span = latest_records(records, meter, Span(now - _HISTORY, now))
    for forecast in _forecasts(shelved(records.cluster, DEMAND), jobs, meter, matcher, span):
        work = Ahead.of(forecast, "submitted_total", matcher.domains, capacity, now)
        demand = Ahead.of(forecast, "demand", list(forecast.domains), capacity, now)
        if work and demand and forecast.resource == meter.resource:
            answers = Answers.of(shelved(records.cluster, RUN_TIMES), now)
            return Parts(*_work(History(jobs), meter, matcher, Span(now, now + left), answers, work), demand)
    return None


def _forecasts(
    advice: Advice | None, jobs: JobTable, meter: Meter, matcher: Matcher, span: Span
) -> Iterator[DemandForecast]:
    if advice and (stored := DemandForecast.from_bytes(advice.content)):
        yield stored
    if span.seconds >= _LEAST_HISTORY:
        # These load scipy.signal, which a report without forecasts should not wait for.
        from fairsteer.advisers.forecast.demand import demand_forecast
        from fairsteer.advisers.forecast.jobs import Source, history_of

        past = history_of([Source([jobs], meter, matcher)], span, _STEP)
        yield demand_forecast(past, meter.resource, _HORIZON // _STEP)


def _work(
    history: History, meter: Meter, matcher: Matcher, rest: Span, answers: Answers | None, work: Ahead
) -> tuple[Vector, Vector]:
    now, asks, jobs = rest.start, history.alive(rest.start), history.jobs
    started = history.start <= now
    lost = ~jobs.has("start") & (jobs.flags("blocked") | (jobs.among("state", LEFT) & ~jobs.has("end")))
    asks = asks.only((started | ((jobs.numbers("eligible") <= now) & ~lost))[asks.job])
    jobs = jobs.take(asks.job)
    ran = history.seen(*asks)[0]
    most = np.minimum(history.limit[asks.job] - ran, rest.seconds)
    seconds = expected_rest(
        (answers or Answers([], np.zeros((0, len(LEVELS))))).of_jobs(jobs.texts("job_id")), ran, most
    )
    unknown = np.isnan(seconds)
    guesses = Predictor.plain(history, now).run_times(history, asks.only(unknown), LEVELS)
    seconds[unknown] = np.nan_to_num(expected_rest(guesses, ran[unknown], most[unknown]))
    width = meter.amounts(jobs) * np.where(started[asks.job], 1.0, jobs.numbers("tasks"))
    in_hand = total_by(domains_of(jobs.arrow, matcher), width * seconds / HOUR, matcher.unassigned + 1)[:-1]
    return in_hand, work.rate(rest.seconds) * rest.seconds / HOUR


def crowding(demands: Sequence[Ahead], capacity: float, now: int, zone: ZoneInfo) -> Crowding:
    """Domains are taken to stray from their forecasts independently of each other."""
    until = min(each.start + each.step * each.quantiles.shape[1] for each in demands)
    step = max(HOUR, *(each.step for each in demands))
    starts = range(now, max(min(until, now + 52 * _HORIZON), now + 1), step)
    found = np.stack([np.concatenate([each.within(at, step) for each in demands]) for at in starts])
    means = found @ MEAN
    total = means.sum(axis=1)
    high = total + np.sqrt(np.square(found[..., 2] - means).sum(axis=1))
    edges = np.flatnonzero(np.diff(total > capacity, prepend=False, append=False)).reshape(-1, 2).tolist()
    spells = [
        Spell(
            iso(starts[first], zone),
            iso(min(starts[end - 1] + step, until), zone),
            *(
                round(float(each), 1)
                for each in (total[first:end].mean(), total[first:end].max(), high[first:end].max())
            ),
        )
        for first, end in edges
    ]
    return Crowding(
        capacity,
        iso(now, zone),
        iso(until, zone),
        round(float(total.max()), 1),
        round(float(high.max()), 1),
        spells,
    )
