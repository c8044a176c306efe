"""Keeps a classifier fit for the jobs that have come since it was trained."""

from dataclasses import replace

from fairsteer.advisers.classify.features import Submissions
from fairsteer.advisers.classify.model import FUSION, RULES, Classifier
from fairsteer.advisers.classify.training import FEWEST, figures, train
from fairsteer.model.jobtable import Indices
from fairsteer.model.times import show_duration
from fairsteer.settings.advisers.classify import Classify

_NEWEST = 2000
_NOTICEABLE = 0.02
"""A Brier score near 0 can grow by any part of itself and still be good."""


def renewed(
    model: Classifier | None, jobs: Submissions, now: int, settings: Classify, since: int = 0
) -> Classifier | None:
    """What is to replace it, if anything. One that lost to the rules must beat them again to be used."""

    def again(why: str) -> Classifier:
        fresh = train(jobs, now, settings, since)
        return replace(fresh, note=f"{fresh.note}; trained again as {why}")

    if model is None:
        return train(jobs, now, settings, since)
    if model.labels != settings.labels:
        return again("the label rules changed")
    known = jobs.known_by(now)
    rows = known[jobs.submit[known] >= model.until][-_NEWEST:]
    if not model.learned and len(rows) >= (FEWEST if model.jobs >= FEWEST else 1):
        return train(jobs, now, settings, since)
    scores = _scores(model, jobs, rows) if model.learned and len(rows) >= FEWEST else {}
    wins = bool(scores) and scores["fusion_brier"] < scores["rules_brier"]
    if scores and not wins and model.in_use == FUSION:
        fresh = train(jobs, now, settings, since)
        note = f"the last model lost to the rules {_told(scores, rows)}; its successor has yet to beat them"
        return replace(fresh, in_use=RULES, note=note) if fresh.in_use == FUSION else fresh
    if not 0 <= now - model.until < settings.retrain:
        return again(f"the last was not of the past {show_duration(settings.retrain)}")
    if wins and model.in_use == RULES:
        return replace(model, in_use=FUSION, note=f"the model beat the rules {_told(scores, rows)}")
    if scores:
        past, present = model.scores["fusion_brier"], scores["fusion_brier"]
        if present > max(past * (1 + settings.drift), past + _NOTICEABLE):
            return again(f"the Brier score drifted from {past:.3f} to {present:.3f}")
    return None


def _scores(model: Classifier, jobs: Submissions, rows: Indices) -> dict[str, float]:
    return figures(jobs.label[rows], model.guesses_for(jobs, rows))


def _told(scores: dict[str, float], rows: Indices) -> str:
    ours, theirs = scores["fusion_brier"], scores["rules_brier"]
    return f"on the newest {len(rows):,} jobs, with a Brier score of {ours:.3f} against {theirs:.3f}"
