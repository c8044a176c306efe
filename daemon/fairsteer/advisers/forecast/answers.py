"""Training and forecasting from end to end, with the plain blend wherever the network cannot be had."""

from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from fairsteer.advisers.bundle import unpack
from fairsteer.advisers.extras import lacking
from fairsteer.advisers.forecast.champion import Forecaster
from fairsteer.advisers.forecast.learned import KIND, model_of, training_end, unfit
from fairsteer.errors import InputError
from fairsteer.model.advice import Advice
from fairsteer.model.forecast import MODEL, PLAIN
from fairsteer.model.series import Series
from fairsteer.settings.advisers.forecast import Forecast

if TYPE_CHECKING:
    from fairsteer.advisers.forecast.training import Model


class Loaded(NamedTuple):
    model: "Model | None"
    why: str = ""
    """Why there is none."""


def stored_model(advice: Advice | None) -> Loaded:
    if advice is None or not advice.content:
        return Loaded(None, advice.note if advice else "no network has been trained")
    try:
        return Loaded(model_of(unpack(advice.content, KIND)))
    except InputError as error:
        return Loaded(None, str(error))


def untrainable(series: Series, window: int) -> str:
    if why := unfit(series, window) or lacking("torch"):
        return why
    if np.count_nonzero(~np.isnan(series.values[:, : training_end(series)]), axis=1).max() < window:
        return "gaps leave too little of the earlier data to learn from"
    return ""


def learn(series: Series, horizon: int, settings: Forecast, before: "Model | None", now: int) -> Advice:
    """Fine-tunes `before` where it fits, else trains from nothing. If neither can be done, `before` stays."""
    if why := untrainable(series, settings.network.window):
        return Advice(MODEL, now, PLAIN, sentence(why), content=before.packed() if before else b"")
    from fairsteer.advisers.forecast.training import train

    if before and not _goes_on(before, series, horizon, settings):
        before = None
    model = train(series, horizon, settings.network, before)
    champion = Forecaster(series, horizon, model).champion(series.length)
    scores = champion.scores
    model = replace(model, facts=model.facts.model_copy(update={"scores": scores}))
    note = sentence(f"{'fine-tuned' if before else 'trained'}; {champion.why}")
    return Advice(
        MODEL, now, champion.in_use, note, model.facts.since, model.facts.until, scores, model.packed()
    )


def sentence(text: str) -> str:
    """A file's name or a library's stays as it is."""
    first = text.partition(" ")[0].rstrip(";,")
    return text[0].upper() + text[1:] if first.replace("-", "").isalpha() and first != "torch" else text


def _goes_on(model: "Model", series: Series, horizon: int, settings: Forecast) -> bool:
    facts = model.facts
    same = (facts.horizon, facts.settings) == (horizon, settings.network)
    fresh = (
        facts.fine_tuned < settings.fine_tunings
        and facts.until <= series.cut(0, training_end(series)).span.end
    )
    return same and fresh and Forecaster(series, horizon, model).model is not None
