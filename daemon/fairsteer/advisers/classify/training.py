"""Trains a classifier on what was known at a moment, and decides whether it or the rules are to be used."""

from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from fairsteer.advisers.classify.encoding import Encoder
from fairsteer.advisers.classify.features import Features, Submissions
from fairsteer.advisers.classify.fusion import Fusion
from fairsteer.advisers.classify.model import FUSION, RULES, Branches, Classifier, Learned
from fairsteer.advisers.classify.network import fit_network
from fairsteer.advisers.classify.rules import TrackRecord, by_rules
from fairsteer.advisers.classify.scores import Guesses, Scores, squared_errors
from fairsteer.advisers.classify.trees import fit_trees
from fairsteer.advisers.extras import lacking
from fairsteer.model.grouping import numbered
from fairsteer.model.jobtable import Indices
from fairsteer.model.shares import Vector, vector
from fairsteer.model.text import counted
from fairsteer.model.times import DAY, HOUR
from fairsteer.settings.advisers.classify import Classify, Labels

FEWEST = 200
_FOLDS = (0.6, 0.8, 1.0)
"""The jobs between two of these are predicted by branches that were trained on those before the first."""
_HALF_LIFE = 30 * DAY


class Examples(NamedTuple):
    """In the order of submission."""

    features: Features
    label: Indices
    submit: Indices

    @classmethod
    def of(cls, jobs: Submissions, rows: Indices) -> "Examples":
        return cls(jobs.features(rows), jobs.label[rows], jobs.submit[rows])

    def take(self, rows: Indices) -> "Examples":
        return Examples(self.features.take(rows), self.label[rows], self.submit[rows])

    def weights(self) -> Vector:
        """Old jobs count for less. So does each of a user's many jobs in one hour, as they fare alike."""
        burst = numbered(self.features.texts.append_column("hour", [self.submit // HOUR]), ("user", "hour"))[
            0
        ]
        age = np.minimum((self.submit[-1] - self.submit) / _HALF_LIFE, 5)
        return vector(0.5**age / np.sqrt(np.bincount(burst)[burst]))


def train(jobs: Submissions, until: int, settings: Classify, since: int = 0) -> Classifier:
    """On the jobs submitted from `since` on whose class was certain before `until`."""
    rows = jobs.known_by(until)
    rows = rows[jobs.submit[rows] >= since][-settings.most_jobs :]
    if not len(rows):
        return Classifier(jobs.labels, "no earlier job has a known class", until=until)
    return replace(fit(Examples.of(jobs, rows), jobs.labels), until=until)


def fit(examples: Examples, labels: Labels, seed: int = 0) -> Classifier:
    count = len(examples.label)
    plain = Classifier(labels, "", record=_record(examples), jobs=count, since=int(examples.submit[0]))
    if why_not := _too_little(examples.label) or lacking("torch", "xgboost"):
        return replace(plain, note=why_not)
    cuts = [round(part * count) for part in _FOLDS]
    logits, ruled = [], []
    for first, stop in pairwise(cuts):
        earlier, later = examples.take(np.arange(first)), examples.features.take(np.arange(first, stop))
        branches = _branches(earlier, seed)
        logits.append(branches.logits(branches.encoder.encode(later)))
        ruled.append(_record(earlier).guesses(by_rules(later), later))
    held, by_branch = (
        examples.take(np.arange(cuts[0], count)),
        [*map(np.concatenate, zip(*logits, strict=True))],
    )
    fusion = Fusion.of(by_branch, held.label, held.weights())
    guesses = {FUSION: fusion.guesses(by_branch)[-1], RULES: Guesses.joined(ruled)}
    scores = figures(held.label, guesses)
    in_use, note = _choice(held.label, guesses, scores, count - cuts[-2])
    learned = Learned(_branches(examples, seed), fusion)
    return replace(plain, learned=learned, in_use=in_use, note=note, scores=scores)


def figures(label: Indices, guesses: dict[str, Guesses]) -> dict[str, float]:
    scores = {method: Scores.of(label, found) for method, found in guesses.items()}
    names = ("macro_f1", "brier", "ece")
    return {f"{method}_{name}": getattr(found, name) for method, found in scores.items() for name in names}


def _too_little(label: Indices) -> str:
    if len(label) < FEWEST:
        return f"learning takes {FEWEST} jobs of a known class, and there are {len(label)}"
    return "all the jobs to learn from are of one class" if (label == label[0]).all() else ""


def _record(examples: Examples) -> TrackRecord:
    return TrackRecord.of(by_rules(examples.features), examples.features, examples.label)


def _branches(examples: Examples, seed: int) -> Branches:
    encoder = Encoder.of(examples.features)
    given = (encoder, encoder.encode(examples.features), examples.label, examples.weights(), seed)
    return Branches(encoder, fit_network(*given), fit_trees(*given))


def _choice(
    label: Indices, guesses: dict[str, Guesses], scores: dict[str, float], newest: int
) -> tuple[str, str]:
    """The model must be no worse at picking classes, and give better chances for the newest jobs."""
    f1, rules_f1 = (scores[f"{method}_macro_f1"] for method in (FUSION, RULES))
    brier, rules_brier = (squared_errors(label, guesses[m])[-newest:].mean() for m in (FUSION, RULES))
    wins = f1 >= rules_f1 and brier < rules_brier
    return FUSION if wins else RULES, (
        f"the model {'beat' if wins else 'did not beat'} the rules on {counted(len(label), 'held-out job')}:"
        f" macro-F1 {f1:.3f} against {rules_f1:.3f}, and on the newest half a Brier score of {brier:.3f}"
        f" against {rules_brier:.3f}"
    )
