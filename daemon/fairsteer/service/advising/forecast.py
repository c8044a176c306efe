"""The daemon's forecasts: one chore trains the network, and another stores the latest forecast."""

from typing import TYPE_CHECKING

from fairsteer.model.advice import Advice
from fairsteer.model.forecast import DEMAND, MODEL, PLAIN
from fairsteer.service.advising.chore import Chore, Work
from fairsteer.settings.advisers.forecast import Forecast
from fairsteer.settings.config import Config

if TYPE_CHECKING:
    from fairsteer.advisers.forecast.jobs import History


def chores(config: Config) -> list[Chore]:
    """The forecast comes first, so that a new site has one before any training."""
    if (settings := config.advisers.forecast) is None:
        return []
    learning = [Chore(MODEL, retrain, settings.fine_tune_every, PLAIN)] if settings.learn else []
    return [Chore(DEMAND, forecast, settings.refresh_every), *learning]


def retrain(work: Work) -> Advice | None:
    from fairsteer.advisers.forecast.answers import learn, stored_model

    settings, history = _history(work)
    before = stored_model(work.store.advice.get(MODEL)).model
    return learn(history.series(), settings.steps_ahead, settings, before, work.now)


def forecast(work: Work) -> Advice | None:
    from fairsteer.advisers.forecast.answers import Loaded, sentence, stored_model
    from fairsteer.advisers.forecast.champion import Forecaster
    from fairsteer.advisers.forecast.demand import demand_forecast

    settings, history = _history(work)
    series = history.series()
    loaded = stored_model(work.store.advice.get(MODEL)) if settings.learn else Loaded(None, "`learn` is off")
    demand, champion = Forecaster(series, settings.steps_ahead, *loaded).forecast()
    answer = demand_forecast(history, work.term.policy.resource, settings.steps_ahead, demand)
    note = sentence(champion.why)
    return Advice(DEMAND, work.now, champion.in_use, note, *series.span, champion.scores, answer.to_bytes())


def _history(work: Work) -> tuple[Forecast, "History"]:
    from fairsteer.service.forecasting import history_until

    settings = work.config.advisers.forecast or Forecast()
    end = min(work.now, work.store.jobs.marks().polled_to or work.now)
    return settings, history_until(end - end % settings.step, [work.store.jobs], work.term.policy, settings)
