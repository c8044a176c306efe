import numpy as np
import pytest

from fairsteer.advisers.forecast.champion import plain_forecast, plain_totals
from fairsteer.advisers.forecast.quantiles import inside, pinball, quantiles_of
from fairsteer.model.times import DAY, HOUR


def daily(streams, steps, seed=0, noise=1.0):
    rng = np.random.default_rng(seed)
    wave = 50 + 20 * np.sin(np.arange(steps) * 2 * np.pi / 24 + rng.uniform(0, 6, (streams, 1)))
    return wave + rng.normal(0, noise, wave.shape)


def test_quantiles_are_numpys_and_skip_gaps():
    rng = np.random.default_rng(0)
    samples = np.where(rng.random((30, 25)) < 0.4, np.nan, rng.normal(size=(30, 25)))
    expected = np.nanquantile(samples, [0.1, 0.5, 0.9], axis=1, method="weibull").T
    assert quantiles_of(samples) == pytest.approx(expected)


def test_pinball_loss_by_hand():
    assert pinball(np.array([1.0, 2.0, 6.0]), np.array(4.0)) == pytest.approx((0.3 + 1.0 + 0.2) / 3)


def test_a_daily_wave_is_followed_and_its_interval_holds_four_in_five():
    values = daily(12, 24 * 22)
    forecast = plain_forecast(values[:, :-48], HOUR, 48)
    assert np.abs(forecast[..., 1] - values[:, -48:]).mean() < 1.0  # The noise alone gives 0.8.
    assert 0.74 < inside(forecast, values[:, -48:]).mean() < 0.86


def test_a_random_walk_stays_put_and_its_interval_widens():
    values = 500 + np.random.default_rng(1).normal(size=(10, 600)).cumsum(axis=1)
    forecast = plain_forecast(values, HOUR, 25)
    assert np.abs(forecast[:, 0, 1] - values[:, -1]).mean() < 0.3
    widths = (forecast[..., 2] - forecast[..., 0]).mean(axis=0)
    assert widths[[0, 24]] == pytest.approx([2.56, 2.56 * 5], rel=0.25)


def test_a_constant_stays_exactly_so():
    assert plain_forecast(np.full((1, 100), 7.0), HOUR, 30) == pytest.approx(np.full((1, 30, 3), 7.0))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(24))
def test_any_series_gives_finite_ordered_quantiles(seed):
    rng = np.random.default_rng(seed)
    shape = (rng.integers(1, 4), (1, 2, 3, 9, 60, 300)[seed % 6])
    values = rng.exponential(10.0 ** rng.integers(-9, 13), shape) * (rng.random(shape) < rng.random() * 2)
    values[rng.random(shape) < rng.random() ** 2] = np.nan
    step, horizon = rng.choice([1, 60, 777, HOUR, DAY, 31 * DAY]), rng.choice([1, 2, 50, 400])
    for method in (plain_forecast, plain_totals):
        forecast = method(values, int(step), int(horizon))
        assert forecast.shape == (shape[0], horizon, 3)
        assert np.isfinite(forecast).all() and (np.diff(forecast) >= 0).all() and (forecast >= 0).all()


def test_totals_are_right_where_a_sum_of_medians_is_nothing():
    rng = np.random.default_rng(2)
    values = 10.0 * (rng.random((100, 24 * 35)) < 0.1)
    totals = plain_totals(values[:, :-168], HOUR, 168)
    assert totals[:, -1, 1].mean() == pytest.approx(168, rel=0.1)
    assert 0.7 < inside(totals, values[:, -168:].cumsum(axis=1))[:, 24:].mean() < 0.9


@pytest.mark.parametrize("known", [24 * 7, 24 * 14, 24 * 14 + 4])
def test_a_line_goes_on_as_a_season_first_comes_round(known):
    line = 10 + 0.5 * np.arange(known + 24)
    assert plain_forecast(line[None, :known], HOUR, 24)[0, :, 1] == pytest.approx(line[known:], abs=0.5)


@pytest.mark.parametrize("weeks", [2, 3])
def test_a_clear_weekly_pattern_is_followed_whatever_suits_the_other_streams(weeks):
    steps = np.arange(168 * weeks + 24)
    wave = daily(1, len(steps), noise=0)[0]
    values = np.array([wave + 60 * (steps // 24 % 7 < 5), 10 + 0.5 * steps, wave, wave + 0.2 * steps])
    errors = np.abs(plain_forecast(values[:, :-24], HOUR, 24)[..., 1] - values[:, -24:])
    assert errors.mean(axis=1).max() < 3  # Monday lies 60 above Sunday.
