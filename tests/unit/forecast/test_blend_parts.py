"""The filters, the seasons and the weighing of evidence, where the right answer is known."""

import numpy as np
import pytest
from scipy.signal import lfilter

from fairsteer.advisers.forecast.blend import Trial, mixture, share_of, stretch_of
from fairsteer.advisers.forecast.champion import plain_forecast
from fairsteer.advisers.forecast.filters import filtered
from fairsteer.advisers.forecast.samples import snapped
from fairsteer.advisers.forecast.seasons import seasonal_part
from fairsteer.model.times import HOUR

BAND = np.array([-1.2816, 0, 1.2816])


def noise(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


def trial_of(medians, outcomes, probes):
    forecasts = np.array([np.broadcast_to(each, outcomes.shape)[..., None] + BAND for each in medians])
    return Trial(forecasts, outcomes, np.arange(outcomes.shape[1]), np.array(probes))


@pytest.mark.parametrize("memory", [0.0, 0.8, 1.0])
def test_filters_come_near_the_true_law_of_a_stream_that_forgets_at_some_pace(memory):
    values, leads = lfilter([1], [1, -memory], noise(16, 800)), np.array([1, 5, 20])
    said = filtered(values, np.array([799]), leads)[:, 0]
    deviation = np.sqrt([(memory ** (2 * np.arange(lead))).sum() for lead in leads])
    assert np.abs((said[..., 1] - values[:, -1:] * memory**leads) / deviation).mean() < 0.15
    assert (said[..., 2] - said[..., 0]).mean(axis=0) == pytest.approx(np.ptp(BAND) * deviation, rel=0.2)


def test_noise_has_next_to_no_season_and_a_slope_has_none():
    assert seasonal_part(noise(40, 400), [24, 168], 400).std() < 0.15  # Plain means would have 0.65.
    assert seasonal_part(np.arange(400.0)[None], [24, 168], 400) == pytest.approx(0, abs=1e-9)


@pytest.mark.parametrize("begins", [0, 61, 130])
def test_one_week_is_enough_to_foresee_the_days_off(begins):
    hours = begins + np.arange(200 + 168)
    usual = 20 + (hours // 24 % 7 < 5) * (10 + 30 * (abs(hours % 24 - 13) < 5))
    said = plain_forecast(usual[:200] + noise(1, 200), HOUR, 168)
    assert np.abs(said[0, :, 1] - usual[200:]).mean() < 3.5  # Days off lie 19 below the rest.


@pytest.mark.parametrize("shift", [-40, 40])
def test_a_new_level_is_kept_with_its_daily_wave(shift):
    steps = np.arange(700 + 72)
    usual = 100 + 20 * np.sin(steps * 2 * np.pi / 24) + shift * (steps >= 680)
    said = plain_forecast(usual[:700] + 2 * noise(3, 700), HOUR, 72)
    assert np.abs(said[..., 1] - usual[700:]).mean() < 2.5


def test_a_band_takes_in_a_bound_only_if_the_stream_rests_on_it():
    values = np.array([np.arange(100.0) % 2 * 10, np.linspace(-0.1, 10, 100)])
    values[:, 0] = np.nan
    said = snapped(np.tile([0.3, 5, 9.8], (2, 1, 1, 1)), values, np.array([99]))
    assert said[:, 0, 0].tolist() == [[0, 5, 10], [0.3, 5, 9.8]]


def test_the_same_record_moves_the_weights_less_where_its_outcomes_overlap():
    outcomes, prior = noise(1, 240, 1), np.array([[[3.0, 0.0]]])
    near, far = (mixture(trial_of([1.0, 0.0], outcomes, [lead]), prior)[0, 1, 0, 1] for lead in (1, 120))
    assert far < 0.5 < 0.7 < near


def test_each_stream_gets_the_stretch_that_it_needs():
    trial = trial_of([0.0], noise(2, 1000, 1) * np.array([0.7, 1.6])[:, None, None], [1])
    assert stretch_of(trial.forecasts[0], trial)[:, 0] == pytest.approx([0.7, 1.6], rel=0.2)


def test_a_challenger_gets_no_share_of_a_lead_with_few_separate_outcomes():
    share, gain = share_of(trial_of([2.0, 0.0], noise(3, 200, 2), [1, 48]))
    assert share[0] > 0.8 and share[1] == 0 and gain > 0.4


def test_one_lucky_spell_earns_a_challenger_no_share():
    outcomes = noise(3, 200, 1) + 5 * (np.arange(200) > 150)[:, None]
    challenger = np.where(np.arange(200) > 175, 5.0, 0.3)[:, None]
    share, gain = share_of(trial_of([0.0, challenger], outcomes, [1]))
    assert (share[0], gain) == (0, 0)


@pytest.mark.parametrize("gap", [1395, 1500, 2500])
def test_filters_remember_a_stream_through_a_long_gap(gap):
    values, origins, leads = 50 + 5 * noise(4, 4000), np.array([3999]), np.array([1, 48])
    values[1:, -gap:] = np.nan
    said = filtered(values, origins, leads)
    assert np.abs(said[..., 1] - 50).max() < 10 and np.ptp(said, axis=-1).min() > 8
    assert said[:1] == pytest.approx(filtered(values[:1], origins, leads), rel=1e-9)
