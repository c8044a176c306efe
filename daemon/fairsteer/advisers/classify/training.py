"""Trains a classifier on what was known at a moment, and decides whether it or the rules are to be used."""

from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from fairsteer.advisers.classify.encoding import Encoder
from fairsteer.advisers.classify.fates import fates_of
from fairsteer.advisers.classify.features import Features, Submissions
from fairsteer.advisers.classify.forgetting import with_newcomers
from fairsteer.advisers.classify.fusion import Fusion, Logits
from fairsteer.advisers.classify.habits import fit_habits
from fairsteer.advisers.classify.model import FUSION, RULES, Branches, Classifier, Learned
from fairsteer.advisers.classify.network import fit_network
from fairsteer.advisers.classify.rules import TrackRecord, by_rules
from fairsteer.advisers.classify.scores import Guesses, Scores
from fairsteer.advisers.classify.trees import fit_trees
from fairsteer.advisers.extras import lacking
from fairsteer.control.outcomes import LIGHT
from fairsteer.model.grouping import numbered
from fairsteer.model.jobtable import Indices, Mask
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
    brief: Mask

    @classmethod
    def of(cls, jobs: Submissions, rows: Indices) -> "Examples":
        return cls(jobs.features(rows), jobs.label[rows], jobs.submit[rows], jobs.brief[rows])

    def take(self, rows: Indices) -> "Examples":
        return Examples(self.features.take(rows), self.label[rows], self.submit[rows], self.brief[rows])

    def weights(self) -> Vector:
        """Old jobs count for less. So does each of a user's many jobs in one hour, as they fare alike."""
        burst = numbered(self.features.texts.append_column("hour", [self.submit // HOUR]), ("user", "hour"))[
            0
        ]
        age = np.minimum((self.submit[-1] - self.submit) / _HALF_LIFE, 5)
        return vector(0.5**age / np.cbrt(np.bincount(burst)[burst]))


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
        logits.append(branches.logits(branches.encoder.encode(later), later.possible))
        ruled.append(_record(earlier).guesses(by_rules(later), later))
    held = examples.take(np.arange(cuts[0], count))
    by_branch = Logits(*map(np.concatenate, zip(*logits, strict=True)))
    fusion = Fusion.of(by_branch, held.label, held.weights())
    guesses = {FUSION: fusion.guesses(by_branch)[-1], RULES: Guesses.joined(ruled)}
    scores = figures(held.label, guesses)
    in_use, note = _choice(scores, len(held.label))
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
    features, weight = examples.features, examples.weights()
    fate = fates_of(examples.label, examples.brief, features.possible[:, LIGHT])
    encoder = Encoder.of(features, fit_habits(features, fate, weight))
    more, rows = with_newcomers(features, seed)
    given = (encoder, encoder.encode(more), fate[rows], weight[rows], seed)
    return Branches(encoder, fit_network(*given), fit_trees(*given))


def _choice(scores: dict[str, float], held: int) -> tuple[str, str]:
    """By the Brier score, as in the daemon's checks: a few jobs of a rare class can turn macro-F1."""
    brier, rules_brier = (scores[f"{method}_brier"] for method in (FUSION, RULES))
    wins = brier < rules_brier
    return FUSION if wins else RULES, (
        f"the model {'beat' if wins else 'did not beat'} the rules on {counted(held, 'held-out job')},"
        f" with a Brier score of {brier:.3f} against {rules_brier:.3f}"
    )
