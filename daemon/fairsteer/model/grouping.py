"""Finds the rows of a table that are alike."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fairsteer.model.jobtable import Indices


@dataclass(frozen=True)
class Groups:
    of_row: Indices
    """Each row's group. Groups are numbered in the order in which they first appear."""
    keys: pa.Table
    """One row for each group."""

    def __len__(self) -> int:
        return int(self.keys.num_rows)

    def tuples(self) -> list[tuple[Any, ...]]:
        return list(zip(*(column.to_pylist() for column in self.keys.columns), strict=True))

    def each(self, work: Callable[..., Any], kind: type) -> NDArray[Any]:
        """`work(*values)` for every row, worked out once for each group."""
        return np.array([work(*key) for key in self.tuples()], dtype=kind)[self.of_row]

    def total(self, values: NDArray[Any]) -> NDArray[np.float64]:
        return np.bincount(self.of_row, weights=values, minlength=len(self)).astype(np.float64)


def grouped(table: pa.Table, *names: str) -> Groups:
    codes, count = numbered(table, names)
    firsts = np.zeros(count, dtype=np.intp)
    firsts[codes[::-1]] = np.arange(len(codes))[::-1]
    return Groups(codes, table.select(list(names)).take(pa.array(firsts)))


def numbered(table: pa.Table, names: Sequence[str]) -> tuple[Indices, int]:
    """A number for each row, the same for rows that are alike, and how many numbers there are."""
    codes, count, dense = np.zeros(table.num_rows, dtype=np.intp), min(table.num_rows, 1), True
    for name in names:
        more, kinds = _encoded(table[name].combine_chunks())
        if kinds > 1:
            if count * kinds >= 2**62:
                codes, count = _encoded(pa.array(codes))
            codes, count, dense = codes * kinds + more, count * kinds, count == 1
    return (codes, count) if dense else _encoded(pa.array(codes))


def _encoded(values: pa.Array) -> tuple[Indices, int]:
    encoded = values.dictionary_encode(null_encoding="encode")
    return encoded.indices.to_numpy().astype(np.intp), len(encoded.dictionary)
