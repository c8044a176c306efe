import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fairsteer.model.shares import mae, normalise, rmse, scale_within, vector, water_fill, water_level

AMOUNTS = st.just(0.0) | st.floats(1e-3, 1e6)


def pour(total, weights, limits):
    """Water-filling as it is done by hand: fill whoever would overflow, and share the rest again."""
    given_, hungry = [0.0] * len(weights), set(range(len(weights)))
    while hungry:
        level = total / sum(weights[i] for i in hungry)
        full = {i for i in hungry if level * weights[i] >= limits[i]}
        for i in full or hungry:
            given_[i] = min(limits[i], level * weights[i])
        total -= sum(limits[i] for i in full)
        hungry = hungry - full if full else set()
    return given_


@pytest.mark.parametrize(
    ("weights", "limits", "expected"),
    [
        ([6, 3, 1], [100, 100, 100], [60, 30, 10]),
        ([6, 3, 1], [20, 100, 100], [20, 60, 20]),
        ([6, 3, 1], [20, 45, 100], [20, 45, 35]),
        ([6, 3, 1], [20, 10, 5], [20, 10, 5]),
        ([1, 0, 0], [40, 10, 100], [40, 10, 50]),
        ([0, 0], [100, 100], [50, 50]),
    ],
)
def test_water_filling_known_values(weights, limits, expected):
    assert water_fill(100, weights, limits) == pytest.approx(expected)


@given(AMOUNTS, st.lists(st.tuples(st.floats(1e-3, 100), AMOUNTS), min_size=1, max_size=8))
def test_water_filling_agrees_with_doing_it_by_hand(total, pairs):
    weights, limits = zip(*pairs, strict=True)
    assert water_fill(total, weights, limits) == pytest.approx(pour(total, weights, limits), abs=1e-6)


@given(AMOUNTS, st.lists(st.tuples(AMOUNTS, AMOUNTS), min_size=1, max_size=8))
def test_water_filling_loses_nothing_and_overfills_nobody(total, pairs):
    weights, limits = vector(pairs).T
    result = water_fill(total, weights, limits)
    assert result.sum() == pytest.approx(min(total, limits.sum()))
    assert np.all((result >= 0) & (result <= limits + 1e-9))


def test_a_floor_is_paid_for_by_the_others_in_proportion():
    result = scale_within(1, vector([60, 30, 10]), vector([0, 0, 0.4]), np.ones(3))
    assert result == pytest.approx([0.4, 0.2, 0.4])


def test_normalise_and_errors():
    assert normalise([3, 1]).tolist() == [0.75, 0.25]
    assert normalise([0, 0]).tolist() == [0.5, 0.5]
    assert mae([1, 2], [4, -2]) == 3.5
    assert rmse([0, 0], [1, 7]) == 5


@given(st.lists(st.tuples(st.floats(0.01, 1), st.floats(0, 100)), min_size=1, max_size=8), st.floats(0, 1))
def test_the_water_level_is_that_of_the_fill(entries, part):
    weights, limits = zip(*entries, strict=True)
    total = part * sum(limits)
    filled = np.minimum(water_level(total, weights, limits) * np.array(weights), limits)
    assert filled == pytest.approx(water_fill(total, weights, limits), abs=1e-6)
