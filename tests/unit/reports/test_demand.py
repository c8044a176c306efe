"""The rules of demand, and what must hold for any set of jobs."""

from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fairsteer.control.deviation import judge
from fairsteer.control.runs import AsOf
from fairsteer.model.jobs import RESERVATION, Job, Size
from fairsteer.model.shares import vector
from fairsteer.model.times import HOUR, Span
from fairsteer.policy.schema import Policy
from fairsteer.policy.timeline import Decision, Timeline
from fairsteer.reports.books import Books
from fairsteer.reports.clerk import Clerk
from fairsteer.reports.records import RecordsInMemory
from fairsteer.reports.report import build_report, report_span
from support.ledger import epoch

START = epoch("2026-03-27")
PERIOD = Span(START, START + 100 * HOUR)
DOMAINS = {name: {"share": share, "accounts": [name]} for name, share in zip("abc", (6, 3, 1), strict=True)}


def record(eligible, start=None, end=None, account="a", gpus=2, **more):
    """Times are hours from the period's start."""
    ran = {"elapsed": end - start} if start is not None and end is not None else {}
    more = {k: v * HOUR if k in ("elapsed", "runtime", "timelimit") else v for k, v in (ran | more).items()}
    times = {"eligible": eligible, "start": start, "end": end}
    moments = {key: None if value is None else START + round(value * HOUR) for key, value in times.items()}
    return Job("", "", moments["eligible"] or START, account, size=Size(gpus), **moments, **more)


def books(jobs, as_of, patience=None, **rules):
    policy = Policy.model_validate({"domains": DOMAINS, **rules})
    records = RecordsInMemory("", (job._replace(job_id=str(n)) for n, job in enumerate(jobs)), None, patience)
    return Books([Clerk(records)], Timeline.of(Decision(((0, policy),))), AsOf(START + as_of * HOUR))


def judged(*jobs, as_of=500, **rules):
    all_books = books(jobs, as_of, **rules)
    return judge(all_books.of(all_books.timeline.term_at(START).policy, PERIOD), vector([0.6, 0.3, 0.1]))


RULES = {
    "ran at once": (record(10, 10, 15), 10),
    "could have run only up to the end": (record(90, 120, 150), 20),
    "had run in part before": (record(-10, -5, 15), 30),
    "waited through the period": (record(-50, 110, 140), 60),
    "is longer than the period": (record(-50, -40, 300), 200),
    "was over before": (record(-20, -10, 0), 0),
    "became eligible afterwards": (record(100, 100, 110)._replace(submit=START), 0),
    "never became eligible": (record(None, timelimit=5), 0),
    "is held or waits on something else": (record(10, timelimit=5, blocked=True), 0),
    "was cancelled within an hour": (record(10, end=11, timelimit=5, state="CANCELLED"), 0),
    "was cancelled later": (record(10, end=11.01, timelimit=5, state="CANCELLED"), 10),
    "was cancelled before the period": (record(-10, end=-1, timelimit=5), 0),
    "never ran, with a known run time": (record(10, end=12, runtime=7, timelimit=50), 14),
    "is an array that may run three tasks": (record(10, timelimit=5, tasks=3), 30),
    "ran away": (record(10, 10, elapsed=300, timelimit=5), 10),
}


@pytest.mark.parametrize("rule", RULES)
def test_the_demand_of_a_job_that(rule):
    job, hours = RULES[rule]
    assert judged(job).demand_hours.tolist() == pytest.approx([hours, 0, 0])


@pytest.mark.parametrize(
    ("user", "limit", "hours"), [("ann", 50, 3), ("ann", 2, 2), ("bo", 50, 12), ("new", 50, 6)]
)
def test_an_unknown_run_time_is_estimated_from_the_users_past_jobs(user, limit, hours):
    past = [record(-30, -30, -28, user="ann"), record(-30, -30, -26, user="ann")]
    past += [record(-30, -30, -18, "b", user="bo"), record(120, 120, 190, user="ann")]
    result = judged(*past, record(10, user=user, timelimit=limit))
    assert result.demand_hours.tolist() == result.estimated_hours.tolist() == [2 * hours, 0, 0]


def test_demand_stops_where_the_data_does():
    result = judged(record(10, timelimit=50), record(0, 16, elapsed=4, timelimit=5, account="b"), as_of=20)
    assert (result.hours.tolist(), result.demand_hours.tolist()) == ([0, 8, 0], [20, 10, 0])
    assert result.estimated_hours.tolist() == [20, 2, 0]


def test_a_job_that_gives_up_soon_was_not_cancelled():
    assert judged(record(10, runtime=5), patience=HOUR // 2).demand_hours[0] == 10
    assert judged(record(-10, runtime=5), patience=HOUR // 2).demand_hours[0] == 0


def test_the_two_gaps():
    # a asks for 20 of 100 hours. b and c would split the other 80 as 3 to 1, but b was kept waiting.
    served = [record(0, 0, hours / 2, name) for name, hours in (("a", 20), ("b", 30), ("c", 50), ("x", 7))]
    result = judged(*served, record(0, end=90, account="b", runtime=40))
    assert result.attainable == pytest.approx([0.2, 0.6, 0.2])
    assert result.delivered == pytest.approx([0.2, 0.3, 0.5])
    assert (result.mae, result.attainable_mae, result.unassigned_hours) == pytest.approx((0.8 / 3, 0.2, 7))


@pytest.mark.parametrize(("counted", "hours"), [(False, 2 * 5 + 2 * 1), (True, 8 * 20 + 2 * 1)])
def test_a_reservation_counts_in_place_of_the_jobs_on_it(counted, hours):
    reserved = record(0, 0, 20, gpus=8, state=RESERVATION, reservation="r")
    jobs = [reserved, record(2, 2, 7, reservation="r"), record(30, 30, 31, reservation="r")]
    assert judged(*jobs, count_reservations=counted).hours[0] == hours


@pytest.mark.parametrize(("start", "account", "added"), [(1, "a", 0), (2, "a", 2 * 5), (1, "b", 2 * 5)])
def test_a_job_with_only_a_reservations_id_is_in_the_one_that_began_with_it(start, account, added):
    reserved = record(1, 1, 21, "a", gpus=8, state=RESERVATION, reservation="r")
    job = record(0, start, start + 5, account, reservation="#3")
    assert sum(judged(reserved, job, count_reservations=True).hours) == 8 * 20 + added


def test_a_job_whose_end_makes_no_sense_runs_from_its_start():
    assert judged(record(98, 98, 50, elapsed=5)).hours[0] == 4


@st.composite
def jobs(draw):
    eligible, wait, length = (draw(st.integers(0, 90 * 60)) / 60 for _ in range(3))
    owner = {"account": draw(st.sampled_from("abcx")), "gpus": draw(st.integers(0, 8))}
    start = eligible + wait
    return draw(
        st.sampled_from(
            [
                record(eligible, start, start + length, **owner),
                record(eligible, start, start + length + 3, elapsed=length, **owner),
                record(eligible, start, elapsed=length + 1, **owner),
                record(eligible, end=start, timelimit=length, **owner),
            ]
        )
    )


@given(st.lists(jobs(), min_size=1, max_size=12), st.sampled_from(["1d", "17h", "3d"]), st.integers(5, 50))
def test_hours_are_conserved_and_shares_sum_to_one(records, length, window):
    rules = {"period": {"length": length, "start": "2026-01-05"}, "timezone": "Europe/Berlin"}
    all_books = books(records, 300, carry_over={"fraction": "50%"}, **rules)
    periods = build_report(all_books, report_span(all_books, None, None)).periods
    span = Span(START, START + 300 * HOUR)
    windows = all_books.windows(all_books.timeline.term_at(START).policy, span, window * HOUR)
    for index, name in enumerate([*DOMAINS, "unassigned"]):
        truth = sum(job.size.gpus * job.elapsed / HOUR for job in records if job.account == "abcx"[index])
        reported = (p.domains[index].delivered_hours if index < 3 else p.unassigned_hours for p in periods)
        assert sum(reported) == pytest.approx(truth, abs=1e-6)
        assert sum(w.hours for w in windows if w.domain == name) == pytest.approx(truth, abs=1e-6)
    for period in (period for period in periods if period.delivered_hours):
        for key in ("target_share", "attainable_share", "delivered_share"):
            assert sum(getattr(domain, key) for domain in period.domains) == pytest.approx(1)
        assert all(
            d.attainable_share * period.delivered_hours <= d.demand_hours + 1e-6 for d in period.domains
        )


@pytest.mark.parametrize(("day", "hours"), [("2026-03-29", 23), ("2026-10-25", 25)])
def test_the_day_on_which_clocks_change(day, hours):
    rules = {"period": {"length": "1d", "start": "2026-01-05"}, "timezone": "Europe/Berlin"}
    midnight = datetime.fromisoformat(day).replace(tzinfo=ZoneInfo("Europe/Berlin"))
    span = Span(int(midnight.timestamp()), int((midnight + timedelta(days=1)).timestamp()))
    (period,) = build_report(books([record(0, 0, 9000, gpus=1)], 9000, **rules), span).periods
    assert (period.delivered_hours, period.complete) == (hours, True)
