"""The forecast in service: the mixture of methods that did best in a rolling back-test."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from fairsteer.advisers.forecast.blend import (
    Trial,
    mixed,
    mixture,
    share_of,
    stretch_of,
    stretched,
)
from fairsteer.advisers.forecast.learned import unfit
from fairsteer.advisers.forecast.plain import Drifts, Plain
from fairsteer.advisers.forecast.quantiles import Steps, between, probes_for
from fairsteer.advisers.forecast.windows import LEAST_COVERAGE, coverage
from fairsteer.model.forecast import LEARNED, PLAIN
from fairsteer.model.series import Series
from fairsteer.model.shares import Vector, vector
from fairsteer.model.text import listed

if TYPE_CHECKING:
    from fairsteer.advisers.forecast.training import Model

_LEAST_GAIN = 0.01
_LEAST_TRIAL = 24
"""Steps that a model must not have learned from, to be tested on."""


class Champion(NamedTuple):
    weights: Vector
    """Of the plain methods: streams by quantiles by probes by methods."""
    stretch: Vector
    """Of the band: streams by probes."""
    share: Vector | None = None
    """The network's, for each probe, if it is in service."""
    why: str = ""
    gain: float | None = None
    """The part of the plain blend's pinball loss that the network saved, if it was tried."""

    @property
    def in_use(self) -> str:
        return PLAIN if self.share is None else LEARNED

    @property
    def scores(self) -> dict[str, float]:
        return {} if self.gain is None else {"gain": self.gain}


class Forecaster:
    """`why` says why there is no model, if there is none. A model knows only the calendar's cycles."""

    def __init__(
        self,
        series: Series,
        horizon: int,
        model: "Model | None" = None,
        why: str = "",
        kind: type[Plain] = Plain,
        find_cycles: bool = False,
    ) -> None:
        why = model.facts.misfit(series, horizon) if model else why
        model = None if why else model
        self.series, self.horizon = series, horizon
        self.plain = kind(
            series,
            probes_for(model.facts.horizon if model else horizon),
            find_cycles=find_cycles and not model,
        )
        if model and model.facts.methods != self.plain.methods:
            model, why = None, "the model is from another release of fairsteer; train it again"
        self.model, self._why = model, why
        self._blends: dict[int, Champion] = {}

    def forecast(self) -> tuple[Vector, Champion]:
        """Streams by steps by quantiles, from the end of the series on. A stream with no value stays 0."""
        champion = self.champion(self.series.length)
        said = self.at(champion, np.array([self.series.length]), np.arange(1, self.horizon + 1))
        return np.nan_to_num(said[:, 0]), champion

    def champion(self, known: int) -> Champion:
        """As chosen when the first `known` steps had been seen."""
        plain = self._blend(known)
        return self._challenged(plain, self.model, known) if self.model else plain

    def weights(self, known: int) -> Vector:
        return self._blend(known).weights

    def _blend(self, known: int) -> Champion:
        if known not in self._blends:
            trial = self._trial(0, known)
            weights = mixture(trial, self.plain.prior(known))
            past = mixed(trial.forecasts, weights, trial.probes, trial.probes)
            self._blends[known] = Champion(weights, stretch_of(past, trial), why=self._why)
        return self._blends[known]

    def at(self, champion: Champion, origins: Steps, leads: Steps, plain: Vector | None = None) -> Vector:
        """Streams by origins by leads by quantiles. `plain` spares working out the plain methods again."""
        plain, probes = (
            self.plain.at(origins, leads, int(origins.min())) if plain is None else plain,
            self.plain.probes,
        )
        said, parts = mixed(plain, champion.weights, probes, leads), between(probes, leads)
        if self.model and champion.share is not None:
            said = _shared(
                said,
                self.model.at(self.series, origins, leads, plain, champion.weights),
                parts @ champion.share,
            )
        return self.plain.finished(stretched(said, (champion.stretch @ parts.T)[:, None]), origins)

    def _challenged(self, plain: Champion, model: "Model", known: int) -> Champion:
        """Both sides are fixed where the model's data ends, and judged on what came after."""
        series, probes = self.series, self.plain.probes
        if why := unfit(series.cut(0, known), model.facts.settings.window):
            return plain._replace(why=why)
        first = max(-((series.start - model.facts.until) // series.step), known // 2)
        if known - first < _LEAST_TRIAL:
            return plain._replace(
                why="too little of this data is newer than the model's, so it cannot be tested"
            )
        trial = self._trial(first, known)
        weights = self.weights(first)
        fallback = mixed(trial.forecasts, weights, probes, probes)
        learned = self.plain.bounded(
            model.at(series, trial.origins, probes, trial.forecasts, weights), trial.origins
        )
        learned = np.where(np.isfinite(learned), learned, fallback)
        share, gain = share_of(trial._replace(forecasts=np.stack([fallback, learned])))
        if gain < _LEAST_GAIN:
            return plain._replace(why="the network did not beat it on recent data", gain=gain)
        stretch = stretch_of(self.plain.bounded(_shared(fallback, learned, share), trial.origins), trial)
        stretch = plain.stretch + (stretch - plain.stretch) * share
        why = f"with it, the loss on recent data was {gain:.0%} below the plain blend's"
        thin = coverage(series, np.array([known]), model.facts.settings.window)[:, 0] < LEAST_COVERAGE
        if thin.any():
            why += f"; gaps leave {listed(np.array(series.names)[thin])} with the plain blend"
        return Champion(plain.weights, stretch, share, why, gain)

    def _trial(self, first: int, known: int) -> Trial:
        """Over the recent past, leaving out the first steps, at which no method knew much."""
        probes = self.plain.probes
        first = max(first, known - max(1344, 4 * int(probes[-1])), known // 4, 1)
        count = int(np.clip(6000 // len(self.series.names), 40, 240))
        origins = np.unique(np.linspace(first, max(known - 1, 1), count).astype(np.intp))
        forecasts, outcomes = (
            self.plain.at(origins, probes, known),
            self.series.outcomes(origins, probes, known),
        )
        return Trial(forecasts, np.where(np.isnan(forecasts[0, ..., 1]), np.nan, outcomes), origins, probes)


def plain_forecast(values: Vector, step: int, horizon: int) -> Vector:
    """From streams by steps, with NaN for gaps, to streams by `horizon` by p10, p50 and p90."""
    return _next(Plain, values, step, horizon)


def plain_totals(values: Vector, step: int, horizon: int) -> Vector:
    """The same for the sum of the next 1, 2, ... `horizon` values, which must not be negative."""
    seen = np.cumsum(~np.isnan(values), axis=1)
    usual = np.nancumsum(values, axis=1) / np.maximum(seen, 1)
    sums = np.cumsum(np.pad(np.where(np.isnan(values), usual, values), ((0, 0), (1, 0))), axis=1)
    more = _next(Drifts, sums, step, horizon) - sums[:, -1, None, None]
    return vector(np.maximum.accumulate(np.maximum(more, 0.0), axis=1))


def _next(kind: type[Plain], values: Vector, step: int, horizon: int) -> Vector:
    if not values.size:
        return np.zeros((len(values), horizon, 3))
    return Forecaster(Series(("",) * len(values), 0, step, vector(values)), horizon, kind=kind).forecast()[0]


def _shared(plain: Vector, learned: Vector, share: Vector) -> Vector:
    return np.where(np.isfinite(learned), plain + (learned - plain) * share[:, None], plain)
