from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from fairsteer.model.shares import mae, normalise, rmse
from fairsteer.policy.estimator import G_CHOICES, WindowStats, estimate, fit_mix, loss_weights

TARGET = np.array([39, 34, 18, 6, 2, 1]) / 100
WEIGHTINGS = ["policy", "uniform", "inverse-variance"]


def noisy(windows=60, seed=0):
    rng = np.random.default_rng(seed)
    jobs = rng.poisson(20, (windows, 6))
    runtime = jobs * np.array([9, 4, 7, 3, 2, 5]) * rng.lognormal(0, 0.2, jobs.shape)
    long_jobs = rng.binomial(jobs, [0.3, 0.35, 0.1, 0.15, 0.05, 0.02])
    usage = rng.dirichlet([2, 3, 9, 9, 20, 20], windows) * 500
    return WindowStats(jobs.astype(float), runtime, long_jobs.astype(float), usage)


def steady(runtime, long_fraction, windows=12):
    jobs = np.full((windows, len(runtime)), 10.0)
    return WindowStats(jobs, jobs * runtime, jobs * long_fraction, jobs)


def test_the_errors_of_the_papers_estimate():
    shares = TARGET + np.array([-0.39, -17.58, -6.1, 5.27, 9.0, 9.8]) / 100
    assert round(100 * mae(shares, TARGET), 2) == 8.02
    # These rounded differences give 9.585, which the paper prints as 9.59.
    assert 100 * rmse(shares, TARGET) == pytest.approx(9.59, abs=0.006)


def test_scores_of_a_worked_example():
    # Scaled, the domains are (0, 1), (1, 0) and (0.5, 1), and the system is (0.5, 2/3), or 3 to 4.
    result = estimate(steady([2, 6, 4], [0.3, 0.1, 0.3]), normalise([1, 1, 1]))
    assert result.similarity == pytest.approx(normalise([0.8, 0.6, 1.1 / np.sqrt(1.25)]))
    assert result.intensity == pytest.approx(normalise([0.5, 0.5, 0.75]))


@pytest.mark.parametrize("weighting", WEIGHTINGS)
@pytest.mark.parametrize("a", [0, 0.1631, 0.9, 1])
def test_a_planted_mix_is_recovered(a, weighting):
    scores = estimate(noisy(), TARGET)
    result = estimate(noisy(), a * scores.similarity + (1 - a) * scores.intensity, weighting)
    assert (result.a, result.b, result.mae) == pytest.approx((a, 1 - a, 0), abs=1e-5)
    assert (result.g is None) == (weighting != "policy")


def test_the_fit_agrees_with_the_closed_form():
    rng = np.random.default_rng(2)
    for _ in range(100):
        s, w, target, weights = rng.dirichlet(np.full(6, rng.choice([1, 1000])), 4)
        exact = np.clip(weights @ ((s - w) * (target - w)) / (weights @ (s - w) ** 2), 0, 1)
        assert fit_mix(s, w, target, weights) == pytest.approx(exact, abs=1e-5)


def test_loss_weights_stop_at_the_previous_window():
    usage = np.array([[10.0, 0], [0, 0], [0, 5], [999, 1]])
    assert loss_weights(usage, np.array([0.5, 0.5]), "policy", 0.4) == pytest.approx([0.62, 0.38])


def test_inverse_variance_trusts_the_steady_domain():
    usage = np.array([[2.0, 3, 5], [4, 4, 2], [0, 0, 0]])
    weights = loss_weights(usage, normalise([1, 1, 1]), "inverse-variance", None)
    assert weights == pytest.approx(normalise([1 / 0.1**2, 1 / 0.05**2, 1 / 0.15**2]))


def test_g_leans_away_from_a_history_that_misleads():
    # The plain error is least under even weights, so g goes where the blend is most even.
    stats = steady([2, 6, 4], [0.3, 0.1, 0.3])
    lopsided = replace(stats, usage=stats.usage * [1, 0, 0])
    target = np.array([0.33, 0.28, 0.39])
    assert estimate(lopsided, target).g == 0.8
    assert estimate(replace(stats, usage=stats.usage / target), target).g < 0.55


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("fold", range(3))
def test_a_fold_is_chosen_without_its_own_windows_or_later_ones(fold, seed):
    stats, other = noisy(seed=seed), noisy(seed=99)
    scores = estimate(stats, TARGET)
    target = np.random.default_rng(seed).dirichlet(200 * (scores.similarity + scores.intensity) + 1)
    before = estimate(stats, target).folds
    first = before[fold].first
    for name in ("jobs", "runtime", "long_jobs", "usage"):
        getattr(stats, name)[first:] = 50 * getattr(other, name)[first:, ::-1]
    after = estimate(stats, target).folds
    assert after[:fold] == before[:fold]
    assert (after[fold].a, after[fold].g) == (before[fold].a, before[fold].g)
    assert after[fold].mae != before[fold].mae


def test_validation_shows_a_change_that_the_fit_hides():
    stats = steady([9, 7, 4, 3, 2, 1], [0.5, 0.5, 0.2, 0.1, 0.05, 0], windows=20)
    same = estimate(stats, TARGET)
    assert (same.validation_mae, same.validation_rmse) == pytest.approx((same.mae, same.rmse))
    stats.runtime[16:], stats.long_jobs[16:] = stats.runtime[0, ::-1], stats.long_jobs[0, ::-1]
    changed = estimate(stats, TARGET)
    assert changed.validation_mae > 1.5 * changed.mae


@pytest.mark.parametrize("weighting", WEIGHTINGS)
@pytest.mark.parametrize("windows", [0, 1, 30])
def test_without_jobs_all_are_equal(windows, weighting):
    result = estimate(WindowStats(*np.zeros((4, windows, 6))), TARGET, weighting)
    assert result.shares == pytest.approx([1 / 6] * 6)
    assert (result.a, result.validation_mae, result.validation_rmse) == (0.5, None, None)


def test_too_few_windows_are_not_validated():
    assert estimate(noisy(9), TARGET).validation_mae is None
    assert estimate(noisy(10), TARGET).validation_mae > 0


def test_one_domain_gets_everything():
    result = estimate(steady([3], [0.1]), np.ones(1))
    assert (result.shares.tolist(), result.mae, result.validation_mae) == ([1], 0, 0)


def test_equal_features_share_equally_among_those_with_jobs():
    stats = steady([0.1 * 3, 0.3, 0], [0.1, 0.1, 0])
    stats.jobs[:, 2] = 0
    assert estimate(stats, normalise([5, 3, 2])).shares == pytest.approx([0.5, 0.5, 0])


@pytest.mark.filterwarnings("error::RuntimeWarning")
@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.data(), st.integers(0, 14), st.integers(1, 5), st.sampled_from(WEIGHTINGS))
def test_any_history_gives_shares(data, windows, domains, weighting):
    jobs, hours, long_jobs, usage = data.draw(
        arrays(float, (4, windows, domains), elements=st.integers(0, 9))
    )
    target = normalise(data.draw(arrays(float, domains, elements=st.integers(0, 9))))
    result = estimate(WindowStats(jobs, jobs * hours, np.minimum(jobs, long_jobs), usage), target, weighting)
    assert result.shares.sum() == pytest.approx(1)
    assert result.shares.min() >= 0
    assert 0 <= result.a <= 1
    assert result.g in (*G_CHOICES, None)
    assert result.shares == pytest.approx(result.a * result.similarity + result.b * result.intensity)
