"""What a trained model is for, and when it cannot be had or used. None of this needs torch."""

from typing import TYPE_CHECKING

import numpy as np
from pydantic import BaseModel, Field, ValidationError

from fairsteer.advisers.bundle import Bundle, Damaged
from fairsteer.advisers.extras import lacking
from fairsteer.advisers.forecast.windows import LEAST_COVERAGE, coverage
from fairsteer.errors import InputError
from fairsteer.model.series import Series
from fairsteer.model.times import DAY, show_duration
from fairsteer.settings.advisers.forecast import NetworkSettings

if TYPE_CHECKING:
    from fairsteer.advisers.forecast.training import Model

KIND = "forecast"
LONGEST_HORIZON = 10_000
_LEAST_HISTORY = 7 * DAY
_HELD_BACK = 0.2


class Facts(BaseModel, frozen=True):
    quantity: str
    step: int = Field(ge=1)
    horizon: int = Field(ge=1, le=LONGEST_HORIZON)
    channels: int = Field(ge=0, le=100)
    methods: list[str]
    settings: NetworkSettings
    since: int
    until: int
    """With `since`, the data that it has learned from. Only what came later can test it."""
    fine_tuned: int = 0
    """How often, since it was trained from nothing."""
    scores: dict[str, float] = {}

    @classmethod
    def of(
        cls, seen: Series, horizon: int, methods: list[str], settings: NetworkSettings, before: "Facts | None"
    ) -> "Facts":
        return cls(
            quantity=seen.quantity,
            step=seen.step,
            horizon=horizon,
            channels=seen.channel_count,
            methods=methods,
            settings=settings,
            since=min(before.since, seen.start) if before else seen.start,
            until=max(before.until, seen.span.end) if before else seen.span.end,
            fine_tuned=before.fine_tuned + 1 if before else 0,
        )

    def misfit(self, series: Series, horizon: int) -> str:
        """Why the model is not for this, if it is not."""
        if (self.quantity, self.channels) != (series.quantity, series.channel_count):
            return f"the model forecasts {self.quantity}, and this is {series.quantity}"
        if self.step != series.step:
            return f"the model has steps of {show_duration(self.step)}, not {show_duration(series.step)}"
        if horizon > self.horizon:
            return f"the model reaches {self.horizon:,} steps ahead, not {horizon:,}"
        return ""


def training_end(series: Series) -> int:
    return series.length - int(_HELD_BACK * series.length)


def unfit(series: Series, window: int) -> str:
    """Why the network cannot work on this series as it now stands, if it cannot."""
    if series.span.seconds < (least := max(_LEAST_HISTORY * series.dated, 2 * window * series.step)):
        had, needed = show_duration(series.span.seconds), show_duration(least)
        return f"the network needs {needed} of history, and there is {had}"
    if not (np.fmax.reduce(series.values, axis=1) > np.fmin.reduce(series.values, axis=1)).any():
        return "every stream is constant, so there is nothing to learn"
    known = coverage(series, np.array([series.length]), window)
    if known.max() < LEAST_COVERAGE:
        lately = show_duration(window * series.step)
        return (
            f"gaps leave {known.mean():.0%} of the last {lately}, and the network needs {LEAST_COVERAGE:.0%}"
        )
    return ""


def model_of(bundle: Bundle) -> "Model":
    """Raises `InputError`, with the reason, if it cannot be run."""
    try:
        facts = Facts.model_validate(bundle.facts)
    except ValidationError:
        raise Damaged("the model does not describe a network that can be built; train it again") from None
    if missing := lacking("torch"):
        raise InputError(missing)
    from fairsteer.advisers.forecast.training import Model

    return Model.of(bundle, facts)
