"""The run-time adviser's chores: training, and predictions for the queue after each cycle."""

import numpy as np

from fairsteer.advisers.bundle import Damaged, unpack
from fairsteer.advisers.extras import lacking
from fairsteer.advisers.runtime.answers import MODEL, RUN_TIMES, Answers
from fairsteer.advisers.runtime.history import History
from fairsteer.advisers.runtime.judging import choose
from fairsteer.advisers.runtime.predictor import FALLBACK, KIND, Predictor
from fairsteer.control.foresight import LEVELS
from fairsteer.control.meter import Meter
from fairsteer.model.advice import Advice
from fairsteer.model.text import counted
from fairsteer.model.times import Span
from fairsteer.reports.records import latest_records
from fairsteer.service.advising.chore import Chore, Work
from fairsteer.settings.config import Config

_MOST_JOBS = 30_000
"""Predicted in one go: the running jobs first, and then those that have waited longest."""


def chores(config: Config) -> list[Chore]:
    if not (settings := config.advisers.run_times):
        return []
    return [
        Chore(MODEL, train, settings.retrain, FALLBACK),
        Chore(RUN_TIMES, predict, 0, "mean of like jobs"),
    ]


def train(work: Work) -> Advice | None:
    history, span = _history(work)
    return trained(history, span, threads=work.config.advisers.training.threads) if len(history) else None


def trained(history: History, span: Span, seed: int = 0, threads: int = 1) -> Advice:
    predictor, note, scores = choose(history, span.end + 1, seed, threads)
    content = predictor.bundle(since=span.start, until=span.end, note=note, scores=scores).packed()
    return Advice(MODEL, span.end, predictor.name, note[:1].upper() + note[1:], *span, scores, content)


def predict(work: Work) -> Advice:
    history, span = _history(work)
    asks = history.alive(work.now)
    asks = asks.only(np.lexsort((history.submit[asks.job], np.isinf(history.start[asks.job])))[:_MOST_JOBS])
    model = work.store.advice.get(MODEL)
    predictor, why = in_service(model.content if model else None, history, work.now, "the stored model")
    answers = Answers(history.jobs.take(asks.job).texts("job_id"), predictor.run_times(history, asks, LEVELS))
    note = f"For {counted(len(asks.job), 'job')}" + (f"; {why}" if why else "")
    return Advice(RUN_TIMES, work.now, predictor.name, note, *span, content=answers.packed())


def in_service(model: bytes | None, history: History, now: int, source: object) -> tuple[Predictor, str]:
    """The model's trees, else the fallback and what is wrong with them, if anything."""
    why = ""
    try:
        predictor = None if model is None else Predictor.of_bundle(unpack(model, KIND, source), source)
        if predictor and predictor.trees and not (why := lacking("xgboost")):
            return predictor.checked(), ""
    except Damaged as error:
        why = str(error)
    return Predictor.plain(history, now + 1), why


def _history(work: Work) -> tuple[History, Span]:
    settings, meter = work.config.advisers.run_times, Meter.of(work.term.policy, work.store.cluster)
    assert settings is not None
    jobs, span = latest_records(work.store.jobs, meter, Span(work.now - settings.history, work.now))
    return History(jobs), span
