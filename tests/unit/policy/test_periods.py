from itertools import pairwise

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from fairsteer.model.times import DAY, Span
from fairsteer.policy.periods import period_at
from fairsteer.policy.schema import Policy
from fairsteer.policy.timeline import Decision, Timeline
from support.ledger import TWO, decide, epoch

FORTNIGHT = {"length": "14d", "start": "2026-01-05"}
PERIODS = st.sampled_from(
    ["week", "month", "quarter", "year", FORTNIGHT]
    + [{"length": length, "start": "2026-01-05T02:30"} for length in ("1d", "36h")]
)
ZONES = [
    "UTC",
    "Europe/Berlin",
    "America/Sao_Paulo",
    "America/St_Johns",
    "Pacific/Apia",
    "Australia/Lord_Howe",
]


def policy(period, zone="UTC", name=""):
    return Policy.model_validate(
        {"period": period, "timezone": zone, "name": name, "domains": {"a": {"share": 1}}}
    )


def decision(period, name):
    return Decision(((0, policy(period, name=name)),))


def span(start, end):
    return Span(epoch(start), epoch(end))


@pytest.mark.parametrize(
    ("period", "moment", "start", "end"),
    [
        ("week", "2026-03-29T12:00", "2026-03-22T23:00", "2026-03-29T22:00"),
        ("month", "2026-02-28T23:00", "2026-02-28T23:00", "2026-03-31T22:00"),
        ("quarter", "2026-12-31T22:59:59", "2026-09-30T22:00", "2026-12-31T23:00"),
        ("year", "2026-12-31T23:00", "2026-12-31T23:00", "2027-12-31T23:00"),
        (FORTNIGHT, "2026-04-01", "2026-03-29T22:00", "2026-04-12T22:00"),
        (FORTNIGHT, "2026-01-01", "2025-12-21T23:00", "2026-01-04T23:00"),
    ],
)
def test_periods_follow_the_policys_clock(period, moment, start, end):
    assert period_at(policy(period, "Europe/Berlin"), epoch(moment)) == span(start, end)


@given(PERIODS, st.sampled_from(ZONES), st.integers(epoch("2005-01-01"), epoch("2040-01-01")))
@example("month", "America/St_Johns", epoch("2009-11-01T02:45"))  # Clocks went from 00:01 back to 23:01.
@example({"length": "1d", "start": "2010-01-01"}, "Pacific/Apia", epoch("2011-12-30T09:00"))  # A lost day.
def test_periods_tile_time(period, zone, moment):
    rules = policy(period, zone)
    found = period_at(rules, moment)
    assert found.start <= moment < found.end
    assert period_at(rules, found.start) == period_at(rules, found.end - 1) == found
    assert period_at(rules, found.end).start == found.end


def test_dated_changes_add_up_and_split_their_period(tmp_path):
    changes = """
changes:
  - from: 2026-01-07
    domains: {a: {share: 3}, c: {share: 1, accounts: [c]}}
  - from: 2026-01-19
    domains: {b: null}
"""
    terms = Timeline.of(decide(tmp_path, TWO + changes)).terms(span("2026-01-06", "2026-01-20"))
    assert [term.span.start for term in terms] == [epoch(f"2026-01-{day:02}") for day in (5, 7, 12, 19)]
    after = {"a": 3, "b": 1, "c": 1}
    given_shares = [{name: d.share for name, d in term.policy.domains.items()} for term in terms]
    assert given_shares == [{"a": 1, "b": 1}, after, after, {"a": 3, "c": 1}]
    assert terms[-1].policy.domains["a"].accounts == ("a",)


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("month", "month", [("01-01", "old"), ("02-01", "new"), ("03-01", "new")]),
        ("month", "year", [("01-01", "old"), ("02-01", "new")]),
        ("year", "month", [("01-01", "old"), ("02-01", "new"), ("03-01", "new")]),
    ],
)
def test_a_new_policy_takes_over_the_open_period_and_no_closed_one(old, new, expected):
    timeline = Timeline(
        [(epoch("2026-01-20"), decision(old, "old")), (epoch("2026-02-10"), decision(new, "new"))]
    )
    terms = timeline.terms(span("2026-01-01", "2026-04-01"))
    assert [(t.span.start, t.policy.name) for t in terms] == [(epoch(f"2026-{d}"), n) for d, n in expected]


@given(st.lists(st.tuples(st.integers(0, 90 * DAY), PERIODS), min_size=2, max_size=5))
def test_a_timeline_tiles_time_and_keeps_its_past(changes):
    start = epoch("2026-01-01")
    changes = sorted(changes, key=lambda change: change[0])
    decisions = [(start + after, decision(period, str(n))) for n, (after, period) in enumerate(changes)]
    whole, (last, newest) = Span(start, start + 100 * DAY), decisions[-1]
    timeline = Timeline(decisions)
    terms = timeline.terms(whole)
    assert all(a.span.start < a.span.end == b.span.start for a, b in pairwise(terms))
    assert all(timeline.term_at(term.span.end - 1) == term for term in terms)
    assert timeline.term_at(last).digest == newest.digest
    assert all(term in terms for term in Timeline(decisions[:-1]).terms(whole) if term.span.end <= last)
