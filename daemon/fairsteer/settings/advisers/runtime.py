"""The settings of run-time predictions."""

from fairsteer.settings.fields import PositiveDuration, Section, written


class RunTimes(Section):
    """Predicts how long jobs run."""

    history: PositiveDuration = written("8w")
    """How far back it learns from. On a busy cluster it reads less: about the latest 200,000 records."""
    retrain: PositiveDuration = written("1d")
    """The time from one training to the next."""
    booked_hours: bool = False
    """The controller books running jobs by these predictions, not by the mean of like jobs."""
