"""The settings of hints."""

from fairsteer.settings.fields import Section


class Hints(Section):
    """How hints are read."""
