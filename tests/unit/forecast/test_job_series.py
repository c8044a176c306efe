import json

import numpy as np
import pytest

from fairsteer.advisers.forecast.demand import demand_forecast
from fairsteer.advisers.forecast.jobs import Source, history_of
from fairsteer.control.meter import Meter
from fairsteer.model.forecast import DemandForecast
from fairsteer.model.jobs import Job, Size
from fairsteer.model.jobtable import JobTable
from fairsteer.model.times import HOUR, Span
from fairsteer.policy.matching import Matcher
from fairsteer.policy.schema import Policy

T0 = 1_767_225_600


def job(account, gpus, submit, start=None, end=None, **more):
    submit, start, end = (None if at is None else T0 + round(at * HOUR) for at in (submit, start, end))
    elapsed = end - start if start and end else 0
    return Job("", "1", submit, account, "u", "", "", submit, start, end, elapsed, size=Size(gpus), **more)


def history(jobs, hours, matcher=None, gaps=(), piece=1000):
    source = Source(JobTable.of(jobs).pieces(piece), Meter(), matcher)
    return history_of([source], Span(T0, T0 + hours * HOUR), HOUR, gaps)


def test_series_by_hand():
    found = history([job("b", 4, 0.5, 1, 2.5), job("a", 2, 2), job("a", 8, 0, blocked=True)], 4)
    assert found.names == ("a", "b")
    assert found.running.tolist() == [[0, 0, 0, 0], [0, 4, 2, 0]]
    assert found.waiting.tolist() == [[0, 0, 2, 2], [2, 0, 0, 0]]
    assert found.closing.tolist() == [[0, 0, 2, 2], [4, 4, 0, 0]]
    # The waiting job is taken to run as long as the one that ended.
    assert found.submitted.tolist() == [[0, 0, 3, 0], [6, 0, 0, 0]]


def test_a_policy_gives_every_domain_a_stream_and_unassigned_only_if_used():
    domains = {"x": {"share": 1, "accounts": ["a*"]}, "idle": {"share": 1, "accounts": ["z"]}}
    matcher = Matcher(Policy.model_validate({"version": 1, "period": "week", "domains": domains}), {})
    jobs = [job("a1", 1, 0, 0, 1), job("a2", 2, 0, 0, 1)]
    assert history(jobs, 1, matcher).running.tolist() == [[3], [0]]
    assert history([*jobs, job("q", 1, 0, 0, 1)], 1, matcher).names == ("x", "idle", "unassigned")


def test_missing_accounting_is_a_gap_and_not_idleness():
    found = history([job("a", 1, 0, 0, 3)], 3, gaps=[Span(T0 + HOUR, T0 + 2 * HOUR)])
    assert np.isnan(found.series().values).tolist() == [[False, True, False]]


@pytest.mark.parametrize("seed", range(5))
def test_what_happens_to_jobs_after_the_cut_changes_nothing(seed):
    rng = np.random.default_rng(seed)
    lives = (rng.exponential([15, 3, 6], (200, 3)).cumsum(axis=1) + 0.01).tolist()
    whole = [job(f"a{n % 3}", 1 + n % 4, *life) for n, life in enumerate(lives)]
    as_seen = [
        job(f"a{n % 3}", 1 + n % 4, *(at if at <= 24 else None for at in life))
        for n, life in enumerate(lives)
        if life[0] <= 24
    ]
    one, other = history(whole, 24), history(as_seen, 24, piece=17)
    for name in ("running", "waiting", "submitted", "details", "closing"):
        assert getattr(one, name) == pytest.approx(getattr(other, name)), name
    # Nor does a later cut revise what a model is given.
    assert history(whole, 40).series().cut(0, 24).channels == pytest.approx(one.series().channels)


def test_the_stored_answer_comes_back_whole_or_not_at_all():
    answer = demand_forecast(history([job("a", 2, n, n, n + 1) for n in range(48)], 48), "gpu", 168)
    assert (answer.start, answer.end) == (T0 + 48 * HOUR, T0 + 216 * HOUR)
    assert answer.domains["a"].submitted_total.p50[-1] == pytest.approx(2 * 168)
    content = answer.to_bytes()
    assert DemandForecast.from_bytes(content) == answer
    disordered = json.loads(content)
    disordered["domains"]["a"]["demand"]["p10"][3] = 1e9
    for damaged in (
        b"",
        b"[]",
        content[:-9],
        content.replace(b"2.0", b"NaN"),
        json.dumps(disordered).encode(),
    ):
        assert DemandForecast.from_bytes(damaged) is None
