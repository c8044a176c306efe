"""The run-time model, on jobs whose true distribution is known."""

import numpy as np
import pytest

from fairsteer.advisers.bundle import Damaged, unpack
from fairsteer.advisers.runtime import curves, judging
from fairsteer.advisers.runtime.baselines import last_two
from fairsteer.advisers.runtime.history import Asks, History
from fairsteer.advisers.runtime.judging import IN_SERVICE, LEVELS, choose, evaluate
from fairsteer.advisers.runtime.predictor import KIND, Predictor
from fairsteer.model.jobtable import NO_JOBS, JobTable
from fairsteer.model.times import DAY, HOUR
from support.stage import START


def jobs_of(start, seconds, now=np.inf, **more):
    """As accounting shows them at `now`."""
    start, seconds = START + np.asarray(start, float).round(), np.asarray(seconds, float).round()
    columns = {"user": "u", "state": "COMPLETED", "gpus": 1.0, "submit": start} | more
    return JobTable.of_columns(
        len(start),
        cluster="",
        job_id=np.arange(len(start)).astype(str),
        account="a",
        eligible=start,
        start=start,
        end=np.where(start + seconds < now, start + seconds, np.nan),
        elapsed=np.clip(now - start, 0, seconds),
        **columns,
    )


def workload(count, seed=0):
    """Each user has a few jobs, so only a model that learns across users finds that width tells."""
    random = np.random.default_rng(seed)
    gpus = random.choice([1.0, 8.0], count)
    seconds = np.where(gpus > 1, 3 * HOUR, 100) * np.exp(0.5 * random.normal(size=count))
    users = random.integers(count // 3, size=count).astype(str)
    return np.arange(count) * 600, seconds, {"gpus": gpus, "user": users}


def last_job(history, now, levels=LEVELS):
    asks = Asks(np.array([len(history) - 1]), np.array([float(now)]))
    return Predictor.plain(history, now).run_times(history, asks, levels)[0]


@pytest.fixture(scope="module")
def trees():
    pytest.importorskip("xgboost")
    start, seconds, more = workload(700)
    return choose(History(jobs_of(start, seconds, **more)), START + 700 * 600)


@pytest.mark.parametrize("seed", range(5))
def test_quantiles_are_in_order_and_between_the_time_run_and_the_limit(seed):
    random = np.random.default_rng(seed)
    hazards, ran = np.exp(random.normal(-1, 4, (200, curves.STEPS))), np.exp(random.uniform(-3, 18, 200))
    limit = np.where(random.random(200) < 0.5, np.inf, ran * random.uniform(1, 50, 200))
    found = curves.quantiles(hazards, ran, limit, LEVELS)
    assert np.isfinite(found).all()
    assert (np.diff(np.column_stack([ran, found, limit])) >= 0).all()


def test_counts_agree_with_a_sum_job_by_job():
    random = np.random.default_rng(0)
    until, weight = random.uniform(0, 29.9, (2, 1, 50))
    ends, lived = curves.counts(until, until > 10, weight)
    assert lived[0] == pytest.approx(weight[0] @ curves.lived(np.zeros(50), until[0]))
    assert ends.sum() == pytest.approx(weight[until > 10].sum())


def test_jobs_that_timed_out_do_not_teach_that_jobs_end_at_that_time():
    """All were stopped after an hour. The next has a limit of two days."""
    start, limit = np.arange(61) * 2 * HOUR, np.append(np.full(60, HOUR), 2 * DAY).astype(float)
    now = START + 120 * HOUR
    stopped = last_job(History(jobs_of(start, [HOUR] * 61, timelimit=limit, state="TIMEOUT")), now)
    ended = last_job(History(jobs_of(start, [HOUR - 60] * 61, timelimit=limit)), now)
    assert stopped[1] > 2 * HOUR
    assert ended[1] == pytest.approx(HOUR, rel=0.35)


def test_a_new_owner_with_a_long_limit_is_not_taken_for_the_sites_many_short_jobs():
    users, limit = np.array(["busy"] * 200 + ["new"]), np.append(np.full(200, 1800.0), 12 * HOUR)
    history = History(jobs_of(np.arange(201) * 600, [400] * 201, user=users, timelimit=limit))
    low, _, high = last_job(history, START + 200 * 600)
    assert low < 400 < 4 * HOUR < high <= 12 * HOUR


def test_jobs_that_still_run_count_as_at_least_that_long():
    """A quarter failed at once, and only those have ended."""
    now = START + 10 * HOUR
    seconds = np.where(np.arange(41) % 4 == 1, 30, 5 * DAY)
    low, middle, _ = last_job(History(jobs_of([*range(40), 10 * HOUR], seconds, now)), now)
    assert low < 100 < 5 * HOUR < middle


def test_a_job_that_outlives_the_short_ones_is_expected_to_be_a_long_one():
    start, seconds = np.arange(60) * DAY, np.where(np.arange(60) % 4 == 3, 10 * HOUR, 60)
    history, began = History(jobs_of(start, seconds)), START + 59 * DAY
    assert last_job(history, began)[1] < 300
    assert last_job(history, began + HOUR)[1] == pytest.approx(10 * HOUR, rel=0.35)


def test_the_trees_are_chosen_where_they_learn_what_the_fallback_cannot(trees):
    assert trees.predictor.name == "xgboost"
    assert trees.scores["xgboost pinball"] < 0.8 * trees.scores["per-user pinball"]
    assert 0.7 < trees.scores["xgboost coverage"] < 0.97


def test_the_trees_are_not_used_where_they_lose(monkeypatch):
    pytest.importorskip("xgboost")
    monkeypatch.setattr(Predictor, "trained", lambda *_: Worse(curves.UNINFORMED, b"trees"))

    class Worse(Predictor):
        def _corrected(self, evidence, limit):
            return evidence.hazards * 30

    start, seconds, more = workload(700)
    choice = choose(History(jobs_of(start, seconds, **more)), START + 700 * 600)
    assert (choice.predictor.name, "no better" in choice.note) == ("per-user", True)


def test_changing_the_future_changes_neither_a_model_nor_a_prediction(trees):
    start, seconds, more = workload(700)
    now = START + 600 * 600
    over = START + start + seconds.round() < now
    longer = np.where(over, seconds, seconds * 3 + 1)
    histories = [
        History(jobs_of(start, seconds, **more)),
        History(jobs_of(start, longer, state=np.where(over, "COMPLETED", "NODE_FAIL"), **more)),
        History(jobs_of(start, seconds, now, **more)[:601]),
    ]
    asks = Asks(np.arange(560, 601)[~over[560:601]], np.full((~over[560:601]).sum(), float(now)))
    assert len(asks.job) > 5
    models = [Predictor.trained(history, now) for history in histories]
    assert len({model.trees for model in models}) == 1
    first, *others = (m.run_times(h, asks, LEVELS) for m, h in zip(models, histories, strict=True))
    assert all(np.array_equal(first, other) for other in others)


def test_a_job_of_no_length_does_not_see_its_own_end():
    guesses = [last_job(History(jobs_of([0, DAY], [HOUR, own])), START + DAY) for own in (0, DAY)]
    assert np.array_equal(*guesses)


def test_a_saved_model_predicts_the_same_and_a_spoilt_one_is_refused(trees):
    start, seconds, more = workload(50, seed=1)
    history, model = History(jobs_of(start, seconds, **more)), trees.predictor
    asks, bundle = history.alive(START + 20_000), unpack(model.bundle().packed(), KIND)
    same = Predictor.of_bundle(bundle).run_times(history, asks, LEVELS)
    assert len(same) and np.array_equal(same, model.run_times(history, asks, LEVELS))
    for arrays in ({"site": model.site * np.nan}, {"trees": bundle.arrays["trees"][:200]}):
        with pytest.raises(Damaged, match="train it again"):
            Predictor.of_bundle(bundle._replace(arrays=bundle.arrays | arrays)).checked()


def test_without_xgboost_or_with_few_jobs_the_fallback_serves_and_says_why(monkeypatch):
    monkeypatch.setattr(judging, "lacking", lambda _: "")
    for jobs in (NO_JOBS, jobs_of([0], [60]), jobs_of([0] * 900, [60] * 900)):
        choice = choose(History(jobs), START + DAY)
        assert (choice.predictor.name, "trees need 500" in choice.note) == ("per-user", True)
    monkeypatch.setattr(judging, "lacking", lambda name: f"{name} is not installed")
    start, seconds, more = workload(700)
    found = evaluate(History(jobs_of(start, seconds, **more)), START + 9 * DAY)
    assert (found.in_service, found.note) == (["per-user"] * 3, "xgboost is not installed")
    assert found.waiting.methods[IN_SERVICE] == found.waiting.methods["per-user"]


def test_the_baseline_goes_by_jobs_that_have_ended():
    history = History(jobs_of([0, 10, 20, 30, 5000], [1600, 100, 400, DAY, 1]))
    found = last_two(history, Asks(np.array([4]), np.array([START + 5000.0])), START)
    assert {name: round(guess[0]) for name, guess in found.items()} == {
        "mean of the last two to end": 1000,
        "mean of the last two submitted that have ended": 250,
        "geometric mean of the last two to end": 800,
        "geometric mean of the last two submitted that have ended": 200,
    }
