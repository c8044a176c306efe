"""The settings of hints."""

from fairsteer.settings.fields import Section


class Hints(Section):
    """How hints are read."""


class JobHints(Section):
    """Turns the hints in waiting jobs' comments into soft preferences."""
