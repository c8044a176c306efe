"""Turns features into the numbers that the two branches take, by what the training jobs held."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fairsteer.advisers.classify.features import NAMED, Features
from fairsteer.advisers.classify.habits import habit_logits
from fairsteer.model.grouping import grouped
from fairsteer.model.jobtable import Indices
from fairsteer.model.requests import MOST_WORDS
from fairsteer.model.shares import Vector

Matrix = NDArray[np.float32]
FIELDS = (*NAMED, "words")
_RAREST, _MOST_KNOWN = 20, 2000
_TREE_WORDS = 48
_FAR = 5.0


class Encoded(NamedTuple):
    """A row for each job."""

    numbers: Matrix
    """Standardised. NaN is unknown."""
    codes: Indices
    """For each of `NAMED`, then for `MOST_WORDS` words: a place in the vocabulary from 1 up, or 0."""
    start: Matrix
    """The logits of each fate by habit, to which a branch adds its own."""

    def take(self, rows: Indices | slice) -> "Encoded":
        return Encoded(self.numbers[rows], self.codes[rows], self.start[rows])


@dataclass(frozen=True)
class Encoder:
    names: Sequence[str]
    """The features that varied."""
    mean: Matrix
    spread: Matrix
    vocabularies: Mapping[str, Sequence[str]]
    """For each of `FIELDS`, the commonest first."""
    habits: Vector

    @classmethod
    def of(cls, features: Features, habits: Vector) -> "Encoder":
        numbers = features.numbers
        varied = np.fmax.reduce(numbers) > np.fmin.reduce(numbers)
        varied[0] |= not varied.any()
        mean, spread = (
            work(numbers[:, varied], axis=0, dtype=np.float64) for work in (np.nanmean, np.nanstd)
        )
        vocabularies = {}
        for field in FIELDS:
            texts = features.texts[field].to_pylist()
            counts = Counter(" ".join(texts).split() if field == "words" else filter(None, texts))
            vocabularies[field] = [text for text, n in counts.most_common(_MOST_KNOWN) if n >= _RAREST]
        names = [name for name, kept in zip(features.names, varied, strict=True) if kept]
        scale = np.asarray(mean, np.float32), np.asarray(spread + 1e-3, np.float32)
        return cls(names, *scale, vocabularies, habits)

    def encode(self, features: Features) -> Encoded:
        numbers = features.numbers.take([features.names.index(name) for name in self.names], axis=1)
        codes = [self._codes(features, field) for field in FIELDS]
        start = habit_logits(self.habits, features)
        return Encoded(np.clip((numbers - self.mean) / self.spread, -_FAR, _FAR), np.hstack(codes), start)

    def _codes(self, features: Features, field: str) -> Indices:
        groups, places = grouped(features.texts, field), self._places[field]
        width = MOST_WORDS if field == "words" else 1
        codes = np.zeros((len(groups), width), np.intp)
        for row, (text,) in enumerate(groups.tuples()):
            parts = text.split()[:width] if field == "words" else [text]
            codes[row, : len(parts)] = [places.get(part, 0) for part in parts]
        return codes[groups.of_row]

    @cached_property
    def _places(self) -> dict[str, dict[str, int]]:
        return {field: {t: at for at, t in enumerate(known, 1)} for field, known in self.vocabularies.items()}

    def for_trees(self, encoded: Encoded) -> Matrix:
        """Names go in by their rank, and the commonest words have a column each."""
        count, words = min(len(self.vocabularies["words"]), _TREE_WORDS), encoded.codes[:, len(NAMED) :]
        present = np.zeros((len(words), count + 1), np.float32)
        np.put_along_axis(present, np.where(words <= count, words, 0), 1, axis=1)
        parts = (encoded.numbers, encoded.start, encoded.codes[:, : len(NAMED)], present[:, 1:])
        return np.hstack(parts, dtype=np.float32)
