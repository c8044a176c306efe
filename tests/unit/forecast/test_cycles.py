"""Cycles that follow no calendar."""

import numpy as np
import pytest

from fairsteer.advisers.forecast.cycles import own_cycles
from fairsteer.model.times import HOUR, iso
from support import cli
from support.stage import START


def wave(period, steps, noise=1.0):
    return (
        50
        + 20 * np.sin(np.arange(steps) * 2 * np.pi / period)
        + np.random.default_rng(0).normal(0, noise, steps)
    )


def test_only_clear_cycles_that_are_no_known_season_are_found():
    chance = np.random.default_rng(1)
    others = [wave(24, 600), chance.normal(size=600), np.arange(600.0), np.full(600, np.nan)]
    assert own_cycles(np.array([*others, *chance.normal(size=(20, 600)).cumsum(axis=1)]), [24]) == [0] * 24
    assert own_cycles(np.array([wave(17, 600) + np.arange(600), wave(50, 600, 4)]), [24]) == [17, 50]


@pytest.mark.parametrize("period", [17, 50, 10.4])
def test_show_follows_such_a_cycle(tmp_path, period):
    values, path = wave(period, 540), tmp_path / "load.csv"
    path.write_text(
        "time,a\n" + "".join(f"{iso(START + n * HOUR)},{value:.2f}\n" for n, value in enumerate(values[:500]))
    )
    said = cli.data("forecast", "show", "--series", path, "--horizon", 40)["series"]["a"]
    assert np.abs(np.array(said["p50"]) - values[500:]).mean() < 1.5
