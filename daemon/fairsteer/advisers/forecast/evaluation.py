"""Replays the last stretch of a series, to score each forecaster on what it had not seen."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from fairsteer.advisers.forecast.answers import untrainable
from fairsteer.advisers.forecast.champion import Champion, Forecaster
from fairsteer.advisers.forecast.quantiles import Steps, filled, inside, mean_of, pinball
from fairsteer.errors import InputError
from fairsteer.model.forecast import LEARNED, PLAIN
from fairsteer.model.series import Series
from fairsteer.model.shares import Vector
from fairsteer.settings.advisers.forecast import NetworkSettings

if TYPE_CHECKING:
    from fairsteer.advisers.forecast.training import Model

IN_SERVICE = "in service"
_MOST_WINDOWS = 25_000
_CHOICES = 3
"""How often in each stage the champion is chosen anew."""


class Score(NamedTuple):
    """Each for every lead, and NaN where no outcome lies so far ahead."""

    pinball: Vector
    mae: Vector
    inside: Vector


class Evaluation(NamedTuple):
    tested_from: int
    leads: Steps
    scores: dict[str, Score]
    in_use: str
    """At the last origin."""
    why: str


def evaluated(series: Series, horizon: int, settings: NetworkSettings | None) -> Evaluation:
    """Without `settings`, no network is tried."""
    stages = stages_of(series)
    first = int(stages[0][0]) if stages else series.length
    seen = ~np.isnan(series.values)
    if not (seen[:, :first].any(axis=1) & seen[:, first:].any(axis=1)).any():
        raise InputError(
            "there is too little data to test on: no stream has values both early and late in it"
        )
    leads = np.unique(np.geomspace(1, min(horizon, series.length - first), 6).round().astype(np.intp))
    replay = Replay(series, horizon, leads)
    said = replay.plain_methods() | dict.fromkeys((PLAIN, IN_SERVICE), replay.service())
    why = untrainable(series.cut(0, first), settings.window) if settings else "the network was not tried"
    if settings and not why:
        from fairsteer.advisers.forecast.training import train_in_stages

        models = train_in_stages(series, horizon, settings, stages)
        said |= {LEARNED: replay.network(models), IN_SERVICE: replay.service(models)}
    scores, last = {name: replay.score(forecasts) for name, forecasts in said.items()}, replay.champions[-1]
    return Evaluation(series.cut(0, first).span.end, leads, scores, last.in_use, why or last.why)


def stages_of(series: Series) -> list[Steps]:
    """The origins of the last three tenths, in three runs. A model is fine-tuned between them."""
    first = max(series.length * 7 // 10, 1)
    count = min(series.length - first, _MOST_WINDOWS // len(series.names))
    origins = np.linspace(first, series.length - 1, count).round().astype(np.intp)
    return [stage for stage in np.array_split(origins, 3) if len(stage)]


def score(series: Series, origins: Steps, leads: Steps, forecasts: Vector) -> Score:
    outcomes = series.outcomes(origins, leads, series.length)
    outcomes[np.isnan(filled(series.values)[:, origins - 1])] = np.nan
    held = np.where(np.isnan(outcomes), np.nan, inside(forecasts, outcomes))
    each = (pinball(forecasts, outcomes), np.abs(forecasts[..., 1] - outcomes), held)
    return Score(*(mean_of(values, (0, 1)) for values in each))


class Replay:
    """Every forecast is streams by the origins of all stages by leads by quantiles."""

    def __init__(self, series: Series, horizon: int, leads: Steps) -> None:
        self.series, self.leads, self.stages = series, leads, stages_of(series)
        self.origins = np.concatenate(self.stages)
        self.champions: list[Champion] = []
        self._forecaster = Forecaster(series, horizon)
        parts = [origins for stage in self.stages for origins in _parts_of(stage)]
        self._plain = np.concatenate([self._forecaster.plain.at(o, leads, int(o[0])) for o in parts], axis=2)

    def plain_methods(self) -> dict[str, Vector]:
        return dict(zip(self._forecaster.plain.methods, self._plain, strict=True))

    def service(self, models: Sequence["Model | None"] = ()) -> Vector:
        """With the model that each stage had, or with none."""
        said = []
        for stage, model in zip(self.stages, models or [None] * len(self.stages), strict=True):
            self._forecaster.model = model
            for origins, plain in self._parts(stage):
                self.champions.append(self._forecaster.champion(int(origins[0])))
                said.append(self._forecaster.at(self.champions[-1], origins, self.leads, plain))
        return np.concatenate(said, axis=1)

    def network(self, models: Sequence["Model"]) -> Vector:
        """Whether or not it would be in service, and uncalibrated. Where it declines, the blend stands in."""
        said = []
        for stage, model in zip(self.stages, models, strict=True):
            self._forecaster.model = model
            for origins, plain in self._parts(stage):
                whole = np.ones(len(self._forecaster.plain.probes))
                alone = Champion(self._forecaster.weights(int(origins[0])), stretch=whole[None], share=whole)
                said.append(self._forecaster.at(alone, origins, self.leads, plain))
        return np.concatenate(said, axis=1)

    def score(self, forecasts: Vector) -> Score:
        return score(self.series, self.origins, self.leads, forecasts)

    def _parts(self, stage: Steps) -> Iterator[tuple[Steps, Vector]]:
        for origins in _parts_of(stage):
            yield origins, self._plain[:, :, np.searchsorted(self.origins, origins)]


def _parts_of(stage: Steps) -> list[Steps]:
    return np.array_split(stage, min(_CHOICES, len(stage)))
