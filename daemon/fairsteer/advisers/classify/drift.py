"""Whether a classifier still fits the jobs that have come since it was trained."""

from typing import NamedTuple

from fairsteer.advisers.classify.features import Submissions
from fairsteer.advisers.classify.model import FUSION, RULES, Classifier
from fairsteer.advisers.classify.training import FEWEST, figures
from fairsteer.model.text import counted
from fairsteer.model.times import show_duration
from fairsteer.settings.advisers.classify import Classify

_NEWEST = 2000
_NOTICEABLE = 0.02
"""A Brier score near 0 can grow by any part of itself and still be good."""


class Checkup(NamedTuple):
    why: str = ""
    """Why it is to be trained again. Empty if it is not."""
    scores: dict[str, float] = {}
    """On the newest jobs, if there were enough."""


def check(model: Classifier, jobs: Submissions, now: int, settings: Classify) -> Checkup:
    if model.labels != settings.labels:
        return Checkup("the label rules changed")
    if now - model.until >= settings.retrain:
        return Checkup(f"the last model was {show_duration(now - model.until)} old")
    rows = jobs.known_by(now)
    rows = rows[jobs.submit[rows] >= model.until][-_NEWEST:]
    if len(rows) < FEWEST:
        return Checkup("there are more jobs to learn from" if len(rows) and model.jobs < FEWEST else "")
    if not model.learned:
        return Checkup("there are more jobs to learn from")
    guesses = model.guesses_for(jobs, rows)
    scores = figures(jobs.label[rows], {method: guesses[method] for method in (FUSION, RULES)})
    best = FUSION if scores[f"{FUSION}_brier"] < scores[f"{RULES}_brier"] else RULES
    present, past = scores[f"{model.in_use}_brier"], model.scores[f"{model.in_use}_brier"]
    newest = f"the newest {counted(len(rows), 'job')}"
    if best != model.in_use:
        return Checkup(f"the {'model' if best == FUSION else 'rules'} did better on {newest}", scores)
    if present > max(past * (1 + settings.drift), past + _NOTICEABLE):
        return Checkup(f"the Brier score drifted from {past:.3f} to {present:.3f} on {newest}", scores)
    return Checkup("", scores)
