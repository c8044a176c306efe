"""The settings of placement by class."""

from fairsteer.settings.fields import Section


class Placement(Section):
    """Pools, and how well each class of job fits them."""


class JobPlacement(Section):
    """Gives waiting jobs a soft preference for the pool that suits their class."""
