"""Scores `forecast show --series` on invented series of many kinds, against the best classic method for each.

    python benchmarks/forecast_kinds.py

Each series has one past and many futures, so that luck decides little. Tune only on seeds below 100.
"""

import argparse

import numpy as np
from scipy.signal import lfilter
from scipy.stats import gmean

from fairsteer.advisers.forecast.champion import Forecaster
from fairsteer.advisers.forecast.quantiles import filled, inside, pinball
from fairsteer.model.series import Series
from fairsteer.model.times import HOUR

FUTURES = 100


class Chance:
    """Draws futures by steps, alike in the first `known` steps. A step is an hour."""

    def __init__(self, seed, known, horizon):
        self.random, self.known = np.random.default_rng(seed), known
        self.steps = np.arange(known + horizon)
        self.hours = self.steps + self.random.integers(168)

    def draw(self, law, *given):
        past, ahead = (
            getattr(self.random, law)(*given, size=size)
            for size in (self.known, (FUTURES, len(self.steps) - self.known))
        )
        return np.hstack([np.tile(past, (FUTURES, 1)), ahead])

    def some(self, least, most):
        return least * (most / least) ** self.random.random()

    def noise(self, memory=0.0):
        return lfilter([np.sqrt(1 - memory**2)], [1, -memory], self.draw("normal"))

    def events(self, rate):
        return self.draw("random") < rate

    def wave(self, period=24):
        turn = 2 * np.pi * self.hours / period
        return np.sin(turn) + self.some(0.05, 0.6) * np.sin(2 * turn + self.some(1, 7))

    def office(self):
        return (self.hours // 24 % 7 < 5) * (0.3 + (abs(self.hours % 24 - 13) < 5))

    def levels(self, rate):
        return filled(np.where(self.events(rate) | (self.steps == 0), self.draw("normal"), np.nan))

    def late(self):
        return self.steps >= self.known - self.some(5, self.known / 3)

    def daily(self):
        return 60 + 20 * self.wave() + self.some(1, 10) * self.noise()


def jobs(c):
    """The GPUs held by jobs that come mostly in office hours, and whose run times have a long tail."""
    size = c.events(c.some(0.1, 0.6) * (0.3 + c.office())) * 2 ** c.draw("integers", 5)
    ends = np.minimum(c.steps + np.ceil(c.draw("lognormal", 1.5, 1.6)).astype(int), len(c.steps))
    freed = [np.bincount(end, each, len(c.steps) + 1)[:-1] for end, each in zip(ends, size, strict=True)]
    return (size - freed).cumsum(axis=1)


def gaps(c):
    lost = c.events(0.1) | (abs(c.steps - c.known * c.some(0.5, 0.95)) < c.known / 20)
    return np.where(lost & (c.steps < c.known), np.nan, c.daily() + 4 * c.noise(0.9))


KINDS = {
    "noise": lambda c: 50 + 5 * c.noise(),
    "wandering": lambda c: 50 + 8 * c.noise(1 - c.some(0.02, 0.3)) + c.some(0.3, 4) * c.noise(),
    "random walk": lambda c: 500 + c.noise().cumsum(axis=1),
    "trend": lambda c: 300 + c.random.choice([-0.1, 1]) * c.some(0.03, 0.5) * c.steps + 4 * c.noise(0.3),
    "growth": lambda c: 20 * np.exp(c.some(0.5, 2) * c.steps / c.known + 0.05 * c.noise(0.5)),
    "daily": Chance.daily,
    "daily, wandering": lambda c: 60 + 20 * c.wave() + c.some(3, 12) * c.noise(1 - c.some(0.02, 0.3)),
    "daily, trend": lambda c: c.daily() + c.some(0.01, 0.2) * c.steps,
    "daily, spikes": lambda c: c.daily() + 60 * c.events(0.03) * c.draw("exponential"),
    "daily, gaps": gaps,
    "weekly": lambda c: 30 + 40 * c.office() + c.some(2, 10) * c.noise(c.some(0.1, 0.9)),
    "weekly, in proportion": lambda c: (8 + 40 * c.office()) * np.exp(c.some(0.1, 0.5) * c.noise(0.5)),
    "own cycle": lambda c: 60 + 20 * c.wave(c.some(7, 60)) + c.some(1, 8) * c.noise(),
    "shifting level": lambda c: 80 + 15 * c.levels(c.some(0.003, 0.03)) + c.some(1, 5) * c.noise(),
    "daily, one shift": lambda c: 40 + c.daily() + c.random.choice([-40, 40]) * c.late(),
    "changing noise": lambda c: 90 + 4 * c.noise(0.5) * c.random.choice([0.3, 3]) ** c.late(),
    "intermittent": lambda c: c.events(c.some(0.05, 0.5)) * np.ceil(c.draw("lognormal", 1.5, 0.7)),
    "bursts": lambda c: lfilter([40], [1, -c.some(0.5, 0.95)], c.events(c.some(0.01, 0.08))) + 9 + c.noise(),
    "on and off": lambda c: 32.0 * (c.levels(c.some(0.02, 0.2)) > 0.2),
    "saturated": lambda c: np.clip(55 + 10 * c.wave() + 20 * c.noise(0.95), 0, 64).round(),
    "jobs": jobs,
}
SIZES = ((36, 12), (96, 24), (400, 48), (1200, 168))
"""The steps known, and the horizon."""
CLASSIC = ("last value", "seasonal", "smoothing", "recent quantiles")


def scores(seed, known, horizon):
    """By kinds, all in one file: our pinball loss, each classic method's, and how often our band holds."""
    paths = np.array(
        [kind(Chance([seed, known, n], known, horizon)) for n, kind in enumerate(KINDS.values())]
    )
    forecaster = Forecaster(Series(tuple(KINDS), 0, HOUR, paths[:, 0, :known]), horizon, find_cycles=True)
    origins, leads, came = np.array([known]), np.arange(1, horizon + 1), paths[..., known:]
    each = forecaster.plain.at(origins, leads, known)
    ours = forecaster.at(forecaster.champion(known), origins, leads, each)
    rivals = each[[name.startswith(CLASSIC) for name in forecaster.plain.methods]]
    return np.array([*(pinball(said, came) for said in (ours, *rivals)), inside(ours, came)]).mean(
        axis=(2, 3)
    )


def main(seeds):
    found = np.array([np.mean([scores(seed, *size) for seed in seeds], axis=0) for size in SIZES])
    ratios, held = found[:, 0] / found[:, 1:-1].min(axis=1), found[:, -1]
    rows = [*zip(KINDS, ratios.T, held.T, strict=True), ("All", gmean(ratios, axis=1), held.mean(axis=1))]
    print("| Kind |", *(f"{known:,} steps, {horizon} ahead |" for known, horizon in SIZES))
    for name, *columns in rows:
        print(f"| {name} |", *(f"{r - 1:+.0%} / {h:.0%} |" for r, h in zip(*columns, strict=True)))
    print(f"Over 2% worse than the best classic method: {(ratios > 1.02).sum()} of {ratios.size}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--seeds", type=int, nargs="+", default=range(101, 107))
    main(parser.parse_args().seeds)
