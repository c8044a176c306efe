"""The part of the configuration for the advisers. Each is off until it is named."""

from typing import Any

from pydantic import Field, model_validator

from fairsteer.settings.advisers.classify import Classify
from fairsteer.settings.advisers.forecast import Forecast
from fairsteer.settings.advisers.hints import Hints
from fairsteer.settings.advisers.placement import Placement
from fairsteer.settings.advisers.runtime import RunTimes
from fairsteer.settings.fields import PositiveDuration, Section, switched, written


class Training(Section):
    """Bounds on the processes in which the daemon trains and runs models."""

    timeout: PositiveDuration = written("30m")
    """A process that takes longer is stopped, and the model before it stays in use."""
    memory_gb: float = Field(default=4, ge=0.25)
    """So is one that holds more memory."""
    threads: int = Field(default=2, ge=1, le=256)
    """How many cores one may use."""


class Advisers(Section):
    """Naming an adviser turns it on. Only a lever writes to the scheduler."""

    forecast: Forecast | None = None
    run_times: RunTimes | None = None
    classify: Classify | None = None
    placement: Placement | None = None
    hints: Hints | None = None
    training: Training = Training()

    @model_validator(mode="before")
    @classmethod
    def _drop_blanks(cls, data: Any) -> Any:
        return switched(data)
