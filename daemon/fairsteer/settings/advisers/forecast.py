"""The settings of demand forecasts."""

from fairsteer.settings.advisers.uses import Uses
from fairsteer.settings.fields import Section


class Forecast(Section):
    """Forecasts each domain's demand."""

    uses: Uses = Uses()
