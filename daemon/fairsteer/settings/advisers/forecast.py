"""The settings of demand forecasts."""

from typing import Self

from pydantic import Field, model_validator

from fairsteer.model.times import DAY, MINUTE
from fairsteer.settings.advisers.uses import Uses
from fairsteer.settings.fields import PositiveDuration, Section, written

MOST_STEPS = 20_000


class NetworkSettings(Section):
    """The attention network. The defaults train in under a minute on one core."""

    window: int = Field(default=128, ge=8, le=2048)
    """How many steps it looks back."""
    patch: int = Field(default=8, ge=1, le=64)
    """How many steps make one token."""
    width: int = Field(default=32, ge=4, le=1024)
    """The size of a token."""
    heads: int = Field(default=2, ge=1, le=16)
    """Of each attention."""
    blocks: int = Field(default=2, ge=1, le=12)
    """Each attends over time, then across streams."""
    across_streams: bool = True
    """Whether streams attend to each other."""
    steps: int = Field(default=150, ge=1, le=1_000_000)
    """Of training from nothing."""
    fine_tune_steps: int = Field(default=30, ge=1, le=1_000_000)
    """Of each fine-tuning."""
    batch: int = Field(default=128, ge=1, le=8192)
    """Windows in one step."""
    learning_rate: float = Field(default=0.003, gt=0, le=1)
    """Fine-tuning takes a third of it."""
    seed: int = Field(default=0, ge=0, lt=2**32)
    """The same seed and data give the same model."""

    @model_validator(mode="after")
    def _divides(self) -> Self:
        if self.window % self.patch or self.width % self.heads:
            raise ValueError("make `window` a multiple of `patch`, and `width` a multiple of `heads`")
        return self


class Forecast(Section):
    """Forecasts each domain's demand."""

    step: PositiveDuration = written("30m")
    """The length of one step of the series."""
    horizon: PositiveDuration = written("7d")
    """How far ahead the stored forecast reaches."""
    history: PositiveDuration = written("91d")
    """How much of the past is used."""
    refresh_every: PositiveDuration = written("1h")
    """How often the daemon forecasts anew."""
    learn: bool = True
    """Whether the daemon trains the network. Without it, or without torch, plain methods forecast."""
    fine_tune_every: PositiveDuration = written("1d")
    """How often the network learns from new data."""
    fine_tunings: int = Field(default=6, ge=0)
    """After this many in a row, it is trained from nothing again."""
    network: NetworkSettings = NetworkSettings()
    uses: Uses = Uses()

    @property
    def steps_ahead(self) -> int:
        return -(-self.horizon // self.step)

    @model_validator(mode="after")
    def _fits(self) -> Self:
        if not MINUTE <= self.step <= min(DAY, self.horizon, self.history):
            raise ValueError("make `step` from 1m to 1d, and no longer than `horizon` or `history`")
        if max(self.history, 10 * self.horizon) > MOST_STEPS * self.step:
            raise ValueError(
                f"`history` may be {MOST_STEPS:,} steps and `horizon` a tenth of that; make `step` longer"
            )
        return self
