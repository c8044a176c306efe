import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fairsteer.control.caps import K_CHOICES, allocate, fit_caps
from fairsteer.model.shares import normalise

TARGET = np.array([39, 34, 18, 6, 2, 1]) / 100
ESTIMATE = TARGET + np.array([-0.39, -17.58, -6.1, 5.27, 9.0, 9.8]) / 100
ONES = np.ones(6)
quick = settings(derandomize=True, deadline=None, max_examples=150)


def fit(series, floor=0.0, ceiling=1.0, **options):
    return fit_caps(np.array(series).reshape(-1, 1), np.array([floor]), np.array([ceiling]), **options)


def caps_after(history, more, **options):
    return [fit(history + more[:count], **options).cap[0] for count in range(len(more) + 1)]


def test_before_there_is_history_the_cap_is_the_ceiling():
    caps = fit([], ceiling=0.4)
    assert (caps.cap.tolist(), caps.hit_rate, caps.triggered.tolist()) == ([0.4], 0, [False])


def test_a_worked_example():
    # The cap is 0.5 + 2 x 0.02 at first, and 0.3 lies 0.2 below the mean.
    caps = fit([0.5, 0.3], k=2)
    assert caps.cap[0] == pytest.approx(0.44 + 2 * np.sqrt(0.3 * 0.2**2))
    assert (caps.k, caps.hit_rate) == (2, 0)
    assert fit([0.5, 0.3], k=2, smoothing=0.5).cap[0] == pytest.approx(0.4 + 2 * np.sqrt(0.5 * 0.2**2))


def test_triggered_speaks_of_the_last_window():
    assert fit([0.2, 0.2, 0.9]).triggered[0]
    assert not fit([0.2, 0.9, 0.2]).triggered[0]
    assert fit([0.2, 0.9, 0.2, 0.2]).hit_rate == 0.25


@pytest.mark.parametrize("k", [1, 2, None])
def test_a_silent_domain_can_claim_a_third_of_the_cluster_within_two_days(k):
    caps = caps_after([0.0] * 180, [0.4] * 11, k=k)
    assert caps[0] < 0.05
    assert caps[-1] > 0.34


@pytest.mark.parametrize("k", [1, 2, None])
def test_a_spike_gains_little_however_high_and_is_soon_forgotten(k):
    after = [0.3] * 12
    modest, huge = (caps_after([0.3] * 50, [height] * 2 + after, k=k) for height in (0.45, 50.0))
    assert modest[:3] == huge[:3]
    assert sum(cap - 0.3 for cap in huge[:2]) < 0.35 * (2 * 0.15)
    assert huge[-1] <= huge[0] + 0.01


@pytest.mark.parametrize("k", [1, 2, None])
def test_a_plateau_gains_slowly_but_in_the_end(k):
    caps = caps_after([0.3] * 50, [0.6] * 10, k=k)
    assert max(caps[:3]) < 0.45
    assert caps[-1] > 0.6


def test_k_is_tuned_into_the_band():
    demand = np.random.default_rng(1).normal(0.5, 0.08, (200, 6))
    caps = fit_caps(demand, 0 * ONES, ONES)
    assert 1 < caps.k < 2
    assert 0.05 <= caps.hit_rate <= 0.15
    assert fit_caps(demand, 0 * ONES, ONES, k=1).hit_rate > 0.15


def test_k_comes_nearest_when_the_band_is_out_of_reach():
    jump = fit([0.1] * 5 + [0.9] * 12)
    assert jump.hit_rate > 0.15
    assert jump.k == 2
    once = fit([0.3] * 60 + [0.325])
    assert once.k <= 1.25
    assert once.hit_rate == 1 / 61


@quick
@given(st.lists(st.floats(0, 3), max_size=20), st.floats(0, 0.3), st.floats(0.3, 1))
def test_the_cap_keeps_its_bounds_and_tuning_picks_a_real_candidate(series, floor, ceiling):
    caps = fit(series, floor, ceiling)
    assert floor <= caps.cap[0] <= ceiling
    assert np.isclose(K_CHOICES, caps.k).any()
    assert fit(series, floor, ceiling, k=caps.k).cap == pytest.approx(caps.cap)


def test_ample_demand_reaches_the_target():
    result = allocate(ESTIMATE, TARGET, ONES, ONES, ONES)
    assert result.share == pytest.approx(TARGET)
    assert result.reclaimed == pytest.approx([0, 0, 0, 0.0527, 0.09, 0.098])
    assert result.granted == pytest.approx([0.0039, 0.1758, 0.061, 0, 0, 0])
    assert result.lent == pytest.approx(0 * ONES)


def test_demand_above_the_cap_borrows_last():
    target, ones = np.array([0.4, 0.4, 0.2]), np.ones(3)
    cap = np.array([0.2, 0.7, 1.0])
    assert allocate(target, target, np.array([9, 0.7, 0.1]), cap, ones).share == pytest.approx(
        [0.2, 0.7, 0.1]
    )
    assert allocate(target, target, np.array([9, 0.5, 0.1]), cap, ones).share == pytest.approx(
        [0.4, 0.5, 0.1]
    )


@st.composite
def situations(draw):
    count = draw(st.integers(1, 6))

    def values(top):
        value = st.one_of(st.just(0.0), st.just(1.0), st.floats(1e-4, top))
        return np.array(draw(st.lists(value, min_size=count, max_size=count)))

    return normalise(values(1)), normalise(values(1)), values(2), values(1), values(1)


@quick
@given(situations())
def test_allocation_keeps_its_limits_and_idles_nothing(situation):
    start, target, demand, cap, hard = situation
    result = allocate(*situation)
    usable = np.minimum(demand, hard)
    assert result.share.sum() == pytest.approx(min(1, usable.sum()), abs=1e-8)
    assert (result.share <= usable + 1e-9).all()
    assert (result.share >= np.minimum.reduce([usable, cap, target]) - 1e-8).all()
    assert min(result.reclaimed.min(), result.granted.min(), result.lent.min()) >= 0
    assert result.share == pytest.approx(start - result.reclaimed + result.granted + result.lent)
