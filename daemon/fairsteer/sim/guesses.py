"""Predicts the classes of simulated jobs from those whose class has shown in the replay."""

from collections.abc import Hashable

from fairsteer.model.classes import CLASSES, JobClass, Prediction

_KEPT = (0.99, 0.85)
"""How much of what is known stays with each job learnt: of all jobs of a width, and of a user's."""
_TRUST = 1.0
"""For how many of a user's own jobs all those of the width count."""


class Guesses:
    """The recent classes of the user's jobs of that width, drawn toward everybody's."""

    def __init__(self) -> None:
        self._seen: dict[Hashable, list[float]] = {}

    def learn(self, user: str, gpus: int, code: int) -> None:
        for key, kept in zip((gpus, (user, gpus)), _KEPT, strict=True):
            counts = self._seen[key] = [kept * count for count in self._seen.get(key, [0.0] * len(CLASSES))]
            counts[code] += 1

    def predict(self, user: str, gpus: int) -> Prediction:
        chances = [float(each is JobClass.AI) for each in CLASSES]
        for key in (gpus, (user, gpus)):
            if counts := self._seen.get(key):
                total = sum(counts) + _TRUST
                chances = [min((n + _TRUST * p) / total, 1.0) for n, p in zip(counts, chances, strict=True)]
        return Prediction.of(chances)
