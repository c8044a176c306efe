from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fairsteer.errors import InputError
from fairsteer.sim.cluster import SimulatedCluster
from fairsteer.sim.workload import DAY, HOUR, PAPER_ACCOUNTS, PAPER_TENANTS, TIME_LIMITS, generate

MONDAY = 1_767_571_200


def make(**changes):
    options = {"cluster": "demo", "gpus": 128, "start": MONDAY, "days": 56, "load": 1.3, "seed": 1}
    return generate(PAPER_TENANTS, **options | changes)


@pytest.fixture(scope="module")
def trace():
    return make()


def test_the_seed_decides_the_trace():
    assert make(days=3) == make(days=3) != make(days=3, seed=2)


def test_each_tenant_offers_its_share(trace):
    percent = Counter()
    for job in trace:
        percent[job.account.partition("-")[0]] += 100 * job.size.gpus * job.runtime / (128 * 56 * DAY)
    expected = {"cs": 44, "mat": 31, "chem": 21, "fusion": 13, "earth": 11, "eng": 10}
    assert percent == pytest.approx(expected, abs=0.01)


def test_most_jobs_are_small_and_a_few_hold_most_hours(trace):
    runtime, gpus = np.array([(job.runtime, job.size.gpus) for job in trace]).T
    work = np.sort(runtime * gpus)
    assert 550 < len(trace) / 8 < 850
    assert np.percentile(runtime, 10) < 600
    assert np.percentile(runtime, 99) > 36 * HOUR
    assert (np.median(gpus), gpus.max()) == (4, 32)
    assert work[-len(work) // 10 :].sum() > work.sum() / 2
    assert np.median([job.timelimit / job.runtime for job in trace]) > 2


def test_jobs_come_in_bursts_by_day_and_on_weekdays(trace):
    times = np.array([job.submit - MONDAY for job in trace])
    by_hour, by_day = np.bincount(times // HOUR % 24), np.bincount(times // DAY % 7)
    assert by_hour[14:18].sum() > 3 * by_hour[3:7].sum()
    assert by_day[:5].mean() > 1.25 * by_day[5:].mean()
    assert np.diff(times).std() > 1.5 * np.diff(times).mean()


def test_every_domain_cuts_across_institutes(trace):
    assert {job.account for job in trace} == {account for t in PAPER_TENANTS for account in t.accounts}
    for tenant in PAPER_TENANTS:
        assert len({PAPER_ACCOUNTS[account] for account in tenant.accounts}) >= 2


def test_unsteered_the_cluster_is_full_and_the_small_domains_take_too_much(trace):
    sim = SimulatedCluster(
        trace, name="demo", nodes=16, gpus_per_node=8, accounts=PAPER_ACCOUNTS, start=MONDAY, patience=3 * DAY
    )
    sim.advance(MONDAY + 56 * DAY)
    used = Counter()
    for job in sim.jobs_between(MONDAY, sim.now):
        used[job.account.partition("-")[0]] += job.size.gpus * job.elapsed / (128 * 56 * DAY)
    assert 0.92 < used.total() <= 1
    assert used["fusion"] + used["earth"] + used["eng"] > 2 * 0.09


@settings(derandomize=True, deadline=None, max_examples=25)
@given(st.integers(1, 64), st.floats(0.01, 5), st.floats(0.1, 2), st.integers(0, 10**9))
def test_any_trace_can_be_replayed(gpus, days, load, start):
    jobs = make(gpus=gpus, days=days, load=load, start=start)
    assert [job.submit for job in jobs] == sorted(job.submit for job in jobs)
    assert len({job.job_id for job in jobs}) == len(jobs)
    assert sum(job.size.gpus * job.runtime for job in jobs) <= gpus * days * DAY * load + 1e-3
    for job in jobs:
        assert start <= job.submit < start + days * DAY
        assert 60 <= job.runtime < job.timelimit
        assert job.timelimit in TIME_LIMITS
        assert 1 <= job.size.gpus <= gpus
        assert job.start is None


@pytest.mark.parametrize(
    "bad", [{"days": 0}, {"gpus": 0}, {"load": float("nan")}, {"days": 1e9}, {"seed": -1}]
)
def test_impossible_requests_are_refused(bad):
    with pytest.raises(InputError):
        make(**bad)
