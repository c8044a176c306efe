"""The settings of job classes."""

from fairsteer.settings.fields import Section


class Classify(Section):
    """Gives each waiting job a class."""
