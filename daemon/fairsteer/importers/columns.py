"""Reads whole columns of cells at once.

Cells that repeat go through the parser for single cells, once for each distinct value. Times and
durations hardly repeat, so their commonest spellings are read here. Whatever is in doubt is marked as
not `ok`, and its row is left to the reader of single rows.
"""

from collections.abc import Callable
from datetime import timedelta
from functools import lru_cache
from typing import Any, Generic, NamedTuple, TypeVar
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from fairsteer.importers.cells import CellError
from fairsteer.importers.stamps import EARLIEST, LATEST, LOCAL_EPOCH, UNSET
from fairsteer.model.jobtable import Mask, as_mask

T = TypeVar("T")
Numbers = NDArray[np.float64]
"""NaN stands for None."""

_CLOCK = r"^(\d{1,4}-)?\d\d:[0-5]\d:[0-5]\d$"
_CLOCK_DIGITS = {1: 1, 2: 10, 4: 60, 5: 600, 7: 3600, 8: 36000} | {10 + n: 86400 * 10**n for n in range(4)}
"""The seconds that a digit stands for, by its place from the right."""


class Distinct(Generic[T]):
    """`parse` applied to the cells of each row, but called only once for each combination of them."""

    def __init__(self, parse: Callable[..., T], *columns: pa.Array, instead: T) -> None:
        """`instead` stands in for what cannot be parsed."""
        self.codes, combinations = _combinations(columns)
        self.values: list[T] = []
        self.error: CellError | None = None
        sound = np.ones(len(combinations), np.bool_)
        for index, cells in enumerate(combinations):
            try:
                self.values.append(parse(*cells))
            except CellError as error:
                self.error = self.error or error
                self.values.append(instead)
                sound[index] = False
        self.ok: Mask = np.ones(len(self.codes), np.bool_) if sound.all() else sound[self.codes]

    def texts(self, pick: Callable[[T], str] = str) -> pa.Array:
        return pa.array(list(map(pick, self.values)), pa.string()).take(self.codes)

    def numbers(self, pick: Callable[[T], Any] = lambda value: value) -> Numbers:
        return np.array(list(map(pick, self.values)), np.float64).take(self.codes)

    def mask(self, test: Callable[[T], object] = bool) -> Mask:
        return np.array([bool(test(value)) for value in self.values], np.bool_).take(self.codes)

    def objects(self) -> list[T]:
        return list(map(self.values.__getitem__, self.codes.tolist()))


def _combinations(columns: tuple[pa.Array, ...]) -> tuple[NDArray[Any], list[tuple[Any, ...]]]:
    coded = [encoded(column) for column in columns]
    codes, count = coded[0].indices.to_numpy(), len(coded[0].dictionary)
    for column in coded[1:]:
        if len(column.dictionary) > 1:
            pairs = encoded(pa.array(codes * np.int64(len(column.dictionary)) + column.indices.to_numpy()))
            codes, count = pairs.indices.to_numpy(), len(pairs.dictionary)
    if len(coded) == 1:
        return codes, list(zip(coded[0].dictionary.to_pylist()))
    examples = np.zeros(count if len(codes) else 0, np.intp)
    examples[codes] = np.arange(len(codes))
    cells = (column.dictionary.take(column.indices.take(examples)).to_pylist() for column in coded)
    return codes, list(zip(*cells, strict=True))


def encoded(column: pa.Array) -> pa.DictionaryArray:
    return column if isinstance(column, pa.DictionaryArray) else column.dictionary_encode()


def rewritten(column: pa.Array, change: Callable[[pa.Array], pa.Array]) -> pa.DictionaryArray:
    """The column with `change` applied to its distinct values, of which there may then be fewer."""
    coded = encoded(column)
    changed = change(coded.dictionary).dictionary_encode()
    return pa.DictionaryArray.from_arrays(changed.indices.take(coded.indices), changed.dictionary, safe=False)


def without_memory(lists: pa.Array) -> pa.Array:
    """Memory is not counted, and it is what makes most lists of Slurm's resources differ."""
    return pc.replace_substring_regex(lists, r",mem=[\d.]+[KMGT]?,", ",")


def blank(count: int) -> pa.DictionaryArray:
    """Stands for a column that the file lacks."""
    return pa.DictionaryArray.from_arrays(np.zeros(count, np.int32), [""], safe=False)


def part(column: pa.Array, rows: Mask) -> pa.Array:
    return column if rows.all() else column.filter(pa.array(rows))


def digits(column: pa.Array, most: int) -> Mask:
    return as_mask(pc.ascii_is_decimal(column)) & (np.diff(_offsets(column)) <= most)


def matching(column: pa.Array, pattern: str, among: Mask) -> Mask:
    """The rows of `among` that match."""
    found = np.zeros(len(column), np.bool_)
    if among.any():
        found[among] = as_mask(pc.match_substring_regex(part(column, among), pattern))
    return found


def _offsets(column: pa.Array) -> NDArray[np.int32]:
    return np.frombuffer(column.buffers()[1], np.int32, len(column) + 1, 4 * column.offset)


def seconds(column: pa.Array, parse: Callable[[str], float | None], whole: bool) -> tuple[Numbers, Mask]:
    """Durations that are mostly whole numbers, or else mostly `[D-]HH:MM:SS`, and which are ok."""
    values, ok = np.zeros(len(column)), np.ones(len(column), np.bool_)
    usual = digits(column, 9) if whole else matching(column, _CLOCK, ok)
    if usual.any():
        cells = part(column, usual)
        values[usual] = cells.cast(pa.int64()).to_numpy() if whole else _clock_seconds(cells)
    if not usual.all():
        rest = Distinct(parse, part(column, ~usual), instead=None)
        values[~usual], ok[~usual] = rest.numbers(), rest.ok
    return values, ok


def _clock_seconds(column: pa.Array) -> NDArray[np.int64]:
    offsets, data = _offsets(column), np.frombuffer(column.buffers()[2], np.uint8)
    lengths, total = np.diff(offsets), np.zeros(len(column), np.int64)
    for place, worth in _CLOCK_DIGITS.items():
        if (there := lengths >= place).any():
            total += (data.take(offsets[1:] - place, mode="clip") - ord("0")) * there * np.int64(worth)
    return total


class Times(NamedTuple):
    values: Numbers
    ok: Mask
    """Not for a local time close to a change of the clocks: other cells of its row decide what it means."""
    local: Mask


def times(column: pa.Array, zone: ZoneInfo) -> Times:
    lengths, values = np.diff(_offsets(column)), np.full(len(column), np.nan)
    if (epoch := lengths == 10).any():
        epoch &= as_mask(pc.ascii_is_decimal(column))
        values[epoch] = part(column, epoch).cast(pa.int64()).to_numpy()
    if (local := lengths == 19).any():
        values[local] = _from_local(_iso(part(column, local), pa.timestamp("s")), zone)
    if (zoned := (lengths == 20) | (lengths == 25)).any():
        values[zoned] = _iso(part(column, zoned), pa.timestamp("s", "UTC"))
    ok = (values >= EARLIEST) & (values < LATEST)
    if (short := lengths < 10).any():
        ok[short] = Distinct(str.lower, part(column, short), instead="").mask(UNSET.__contains__)
    return Times(values, ok, local)


def _iso(column: pa.Array, kind: pa.DataType) -> Numbers:
    """One bad cell fails the whole cast, so the cells around it are found by halving."""
    try:
        return np.asarray(column.cast(kind).view(pa.int64()).to_numpy(), np.float64)
    except pa.ArrowInvalid:
        shaped = as_mask(pc.match_substring_regex(column, r"^\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d"))
    values, half = np.full(len(column), np.nan), len(column) // 2
    if not shaped.all():
        values[shaped] = _iso(part(column, shaped), kind)
    elif half > 16:
        values[:half], values[half:] = _iso(column[:half], kind), _iso(column[half:], kind)
    return values


def _from_local(clock: Numbers, zone: ZoneInfo) -> Numbers:
    """Most days have one offset. The others are looked at by the quarter of an hour."""
    values, left = np.full(len(clock), np.nan), (clock >= EARLIEST) & (clock < LATEST)
    for step in (86400, 900):
        if left.any():
            spans = encoded(pa.array(clock[left].astype(np.int64) // step))
            offsets = [_steady_offset(zone, span * step, step) for span in spans.dictionary.to_pylist()]
            values[left] = clock[left] - np.array(offsets)[spans.indices.to_numpy()]
            left &= np.isnan(values)
    return values


@lru_cache(maxsize=20_000)
def _steady_offset(zone: ZoneInfo, clock: int, length: int) -> float:
    """NaN if the clocks change in that span, or repeat a part of it."""
    first = LOCAL_EPOCH + timedelta(seconds=clock)
    last = first + timedelta(seconds=length - 1)
    offsets = {zone.utcoffset(moment.replace(fold=fold)) for moment in (first, last) for fold in (0, 1)}
    return (offsets.pop() or timedelta()).total_seconds() if len(offsets) == 1 else np.nan
