"""The settings of job classes."""

from typing import Annotated

from pydantic import AfterValidator, Field

from fairsteer.settings.fields import Fraction, Names, PositiveDuration, Section, written

_ENDINGS = (
    *("BOOT_FAIL", "CANCELLED", "DEADLINE", "FAILED", "NODE_FAIL", "OUT_OF_MEMORY", "PREEMPTED"),
    *("REQUEUED", "REVOKED", "TIMEOUT"),
)


def _endings(states: tuple[str, ...]) -> tuple[str, ...]:
    """A slip would silently leave no job `abnormal`."""
    if wrong := [state for state in states if state.upper() not in _ENDINGS]:
        raise ValueError(f"{wrong[0]!r} is no state in which a job fails; choose from {', '.join(_ENDINGS)}")
    return tuple(sorted({state.upper() for state in states}))


class Labels(Section):
    """What class a job turned out to be. One that is neither `abnormal` nor `light` is `ai` if it had GPUs,
    and else `compute`."""

    failed_states: Annotated[Names, AfterValidator(_endings)] = ("FAILED", "OUT_OF_MEMORY")
    """The states in which a job has failed."""
    failed_within: PositiveDuration = written("10m")
    """A job that failed within this time of its start is `abnormal`."""
    short: PositiveDuration = written("10m")
    """A small job that ran no longer than this is `light`."""
    small_gpus: float = Field(default=1, ge=0)
    """A small job has at most this many GPUs."""
    small_cpus: float = Field(default=16, ge=0)
    """It also has at most this many CPUs."""


class Classify(Section):
    """Gives each waiting job a class."""

    labels: Labels = Labels()
    learn_from: PositiveDuration = written("90d")
    """A model is trained on the jobs of this much of the past."""
    most_jobs: int = Field(default=100_000, ge=1000)
    """Of those, it takes at most this many, the newest."""
    retrain: PositiveDuration = written("7d")
    """A model is replaced at this age, or sooner if the jobs drift."""
    check: PositiveDuration = written("1h")
    """How often the model is scored on the jobs that came after it."""
    drift: Fraction = written("25%")
    """The jobs have drifted when the model's Brier score is this much worse than when it was trained."""
