"""What demand forecasts are used for."""

from fairsteer.settings.fields import Section


class Uses(Section):
    """Those that did not help in replays are off. docs/outlook.md has the figures."""

    expected_work: bool = False
    """The controller goes by the forecast of each domain's new work, not by its recent rate."""
    caps: bool = False
    """A domain's demand cap is the forecast's 90th percentile. Only the `paper` strategy acts on caps."""
    projection: bool = True
    """Where a domain is heading rests on the work that it has and will submit, as well as on its pace."""
    warnings: bool = True
    """A domain that is heading for a miss is a finding."""
    capacity: bool = False
    """`status` and reports tell when demand is expected to exceed the cluster."""
