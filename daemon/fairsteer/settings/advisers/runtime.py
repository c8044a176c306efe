"""The settings of run-time predictions."""

from fairsteer.settings.fields import Section


class RunTimes(Section):
    """Predicts how long jobs run."""
