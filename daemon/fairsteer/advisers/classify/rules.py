"""The plain fallback. It needs no extra and no training."""

from dataclasses import dataclass

import numpy as np

from fairsteer.advisers.classify.features import Features
from fairsteer.advisers.classify.request import stated_chances
from fairsteer.advisers.classify.scores import Guesses
from fairsteer.control.outcomes import ABNORMAL, AI, COMPUTE, LIGHT, UNKNOWN
from fairsteer.model.jobtable import Indices
from fairsteer.model.shares import Vector

CASES = 8 * UNKNOWN
_TRUST = 10
"""The stated chances weigh as much as this many jobs."""


def recent_share(features: Features, outcome: str) -> Vector:
    """Among the user's last three finished jobs of the same size or, without any, of any size."""
    alike, any_size = features[f"size.{outcome}_3"], features[f"user.{outcome}_3"]
    return np.where(np.isnan(alike), any_size, alike).astype(np.float64)


def heavy_class(features: Features) -> Indices:
    return np.where(features.possible[:, AI], AI, COMPUTE)


def by_rules(features: Features) -> Indices:
    abnormal, brief = (recent_share(features, outcome) for outcome in ("abnormal", "brief"))
    short = (features["limit.short"] > 0) | (abnormal + brief > 0.5)
    found = np.where(features.possible[:, LIGHT] & short, LIGHT, heavy_class(features))
    return np.where(abnormal > 0.5, ABNORMAL, found)


@dataclass(frozen=True)
class TrackRecord:
    """Gives chances to a method that only names a class, by what came of the same answer before."""

    counts: Vector
    """A row for each answer in each case that `_case` tells apart, and a column for each class."""

    @classmethod
    def of(cls, chosen: Indices, features: Features, label: Indices) -> "TrackRecord":
        counts = np.bincount(_case(chosen, features) * UNKNOWN + label, minlength=CASES * UNKNOWN)
        return cls(counts.reshape(CASES, UNKNOWN).astype(np.float64))

    def guesses(self, chosen: Indices, features: Features) -> Guesses:
        weights = self.counts[_case(chosen, features)] + _TRUST * stated_chances(chosen, features.possible)
        return Guesses(chosen, weights / weights.sum(axis=1, keepdims=True))


NO_RECORD = TrackRecord(np.zeros((CASES, UNKNOWN)))


def _case(chosen: Indices, features: Features) -> Indices:
    """By the kind of size, and by whether the last ten finished jobs of that size all went alike."""
    steady = (features["size.abnormal_10"] % 1 == 0) & (features["size.brief_10"] % 1 == 0)
    case: Indices = 8 * chosen + 4 * steady + 2 * features.possible[:, AI] + features.possible[:, LIGHT]
    return case
