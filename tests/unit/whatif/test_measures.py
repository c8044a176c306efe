"""Scores of replays that are written out by hand, and their means."""

from dataclasses import replace

import pytest
from scipy import stats

from fairsteer.model.jobs import Job, Size
from fairsteer.model.jobtable import JobTable
from fairsteer.model.times import DAY, HOUR, Span
from fairsteer.policy.schema import Policy
from fairsteer.policy.timeline import Decision, Timeline
from fairsteer.whatif.compare import Outcome, Run
from fairsteer.whatif.figures import OVERALL, estimate, summarise
from fairsteer.whatif.measures import TOO_SHORT, Waits, measure, scored_span
from fairsteer.whatif.trial import CLUSTER, Replay, Trial

T = 1_767_571_200
DOMAINS = {"x": {"share": 3, "accounts": ["x"]}, "y": {"share": 1, "accounts": ["y"]}}
DAILY = Decision(
    ((0, Policy.model_validate({"period": {"length": "1d", "start": "2026-01-05"}, "domains": DOMAINS})),)
)


def job(job_id, hour, hours, gpus, **more):
    at = T + hour * HOUR
    return Job(CLUSTER, job_id, at, job_id[0], eligible=at, size=Size(gpus), runtime=hours * HOUR, **more)


def run(job, start, end):
    times = {"start": T + start * HOUR, "end": T + end * HOUR, "elapsed": (end - start) * HOUR}
    return job._replace(runtime=None, **times)


def score(jobs, records, **more):
    return measure(Trial(JobTable.of(jobs), DAILY, "fifo", 2, 2), Replay(JobTable.of(records), **more))


@pytest.fixture(scope="module")
def four_days():
    """On the second day y takes half while x starves. On the third only x asks."""
    jobs = [job("y0", 0, 5, 4), job("y1", 24, 24, 2), job("x1", 24, 24, 2), job("x2", 24, 24, 4)]
    jobs += [
        job("x3", 48, 12, 1),
        job("x4", 72, 1, 1),
        job("x5", 24, 9, 9),
        job("y2", 2, 1, 1, end=T + 4 * HOUR),
    ]
    records = [
        run(jobs[0], 0, 5),
        run(jobs[1], 24, 48),
        run(jobs[2], 24, 48),
        jobs[3]._replace(end=T + 34 * HOUR),
    ]
    records += [run(jobs[4], 50, 62), run(jobs[5], 72, 73), jobs[6]._replace(blocked=True), jobs[7]]
    return score(jobs, records)


def test_deviations_are_means_over_the_whole_periods_after_the_first(four_days):
    assert [four_days.is_scored(period) for period in four_days.periods] == [False, True, True, False]
    assert (four_days.mae, four_days.attainable_mae) == pytest.approx((0.25, 0.125))
    assert four_days.utilisation == pytest.approx((96 + 12) / 192)
    assert four_days.finished_per_day == 1.5
    x = four_days.domains[0]
    assert (x.target_share, x.attainable_share, x.delivered_share) == (0.75, 0.875, 0.75)
    assert four_days.warnings[0].startswith("1 job can never fit this cluster, such as x5 with 9 GPUs")


def test_a_job_that_gave_up_counts_with_its_wait_and_one_that_cannot_fit_does_not(four_days):
    s = four_days
    assert (s.jobs, s.finished, s.gave_up, s.cancelled, s.too_wide) == (8, 5, 1, 1, 1)
    assert s.domains[0].waits == Waits(4, HOUR, pytest.approx(8.8 * HOUR), 3 * HOUR)
    assert s.wide_waits == Waits(2, 5 * HOUR, 9.5 * HOUR, 5 * HOUR)
    assert [domain.gave_up for domain in s.domains] == [1, 0]


def test_a_recalled_job_is_one_job_with_all_its_waits():
    first = job("x1", 0, 10, 2)
    again = first._replace(submit=T + 5 * HOUR, eligible=T + 5 * HOUR)
    result = score([first], [run(first, 1, 5), run(again, 8, 15)], recalls=1, lost_hours=2.0)
    assert (result.finished, result.waits.jobs, result.waits.mean) == (1, 1, 4 * HOUR)
    assert result.lost_share == pytest.approx(1 / 11)
    assert TOO_SHORT in result.warnings


@pytest.mark.parametrize(
    ("hours", "scored", "whole"),
    [((0, 48), (24, 48), True), ((5, 47), (24, 47), False), ((2, 9), (2, 9), False), ((3, 3), (3, 5), False)],
)
def test_a_short_trace_is_scored_while_its_jobs_arrive(hours, scored, whole):
    jobs = JobTable.of(job(f"x{n}", hour, 2, 1) for n, hour in enumerate(hours))
    assert scored_span(jobs, Timeline.of(DAILY)) == (Span(*(T + h * HOUR for h in scored)), whole)


def test_an_interval_is_students():
    values = [3.0, 4.5, 4.0, 9.0]
    expected = stats.t.interval(0.95, 3, loc=5.125, scale=stats.sem(values))
    assert estimate([*values, None]).interval == pytest.approx(expected)
    assert (estimate([2.0]), estimate([None, None])) == ((2.0, None), (None, None))


def test_differences_are_paired_so_that_what_the_repeats_share_drops_out(four_days):
    outcomes = [
        Outcome(Run("p", strategy, n * DAY), replace(four_days, mae=noise + lead), None, None)
        for strategy, lead in (("fifo", 0.01), ("steer", 0.0))
        for n, noise in enumerate((0.1, 0.3, 0.2))
    ]
    first, second = summarise(outcomes)
    assert first.differences == {}
    assert second.estimates[OVERALL]["mae"].margin > 0.2
    assert second.differences[OVERALL]["mae"] == pytest.approx((-0.01, 0))
