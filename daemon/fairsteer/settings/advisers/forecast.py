"""The settings of demand forecasts."""

from fairsteer.settings.fields import Section


class Forecast(Section):
    """Forecasts each domain's demand."""
