"""The settings of job classes."""

from pydantic import Field

from fairsteer.settings.fields import Names, PositiveDuration, Section, written


class Labels(Section):
    """What class a job turned out to be. One that is neither `abnormal` nor `light` is `ai` if it had GPUs,
    and else `compute`."""

    failed_states: Names = ("FAILED", "OUT_OF_MEMORY")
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
