"""The answer that the daemon stores: each domain's demand and new work."""

from fairsteer.advisers.forecast.champion import plain_forecast, plain_totals
from fairsteer.advisers.forecast.jobs import History
from fairsteer.model.forecast import Band, DemandForecast, DomainForecast
from fairsteer.model.shares import Vector


def demand_forecast(
    history: History, resource: str, horizon: int, demand: Vector | None = None
) -> DemandForecast:
    """`demand` is a forecast of running and waiting, if there is a better one than the plain."""
    series, step = history.series(), history.step
    demand = plain_forecast(series.values, step, horizon) if demand is None else demand
    work = (method(history.submitted, step, horizon) for method in (plain_forecast, plain_totals))
    domains = {
        name: DomainForecast(*map(band_of, quantiles))
        for name, *quantiles in zip(history.names, demand, *work, strict=True)
    }
    return DemandForecast(series.span.end, step, resource, domains)


def band_of(quantiles: Vector) -> Band:
    return Band(*map(tuple, quantiles.round(3).T.tolist()))
