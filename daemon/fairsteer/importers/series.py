"""Reads a table with a `time` column and a column for each stream."""

import math
import re
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np
from numpy.typing import NDArray

from fairsteer.errors import InputError
from fairsteer.importers.cells import CellError
from fairsteer.importers.notes import Notes
from fairsteer.importers.stamps import EARLIEST, UNSET, Stamps
from fairsteer.model.series import Series
from fairsteer.model.shares import Vector, vector
from fairsteer.model.text import counted, listed
from fairsteer.model.times import DAY, HOUR, MINUTE, show_duration
from fairsteer.policy.tables.amounts import readings
from fairsteer.sheets import Cell, Limits, Row, Sheet, read_sheets

LIMITS = Limits(size=50_000_000, rows=250_000, cells=2_500_000)
_TIME = ("time", "timestamp", "datetime", "date")
_MISSING = UNSET | {"nan", "-", "#n/a"}
_BARE_DATE = re.compile(r"((?:19|20)\d\d)(0[1-9]|1[0-2])([0-3]\d)")
_LARGEST = 1e18
_ROUND_STEPS = np.array(
    [*(MINUTE * np.array([1, 2, 5, 10, 15, 20, 30])), *(HOUR * np.arange(1, 25)), 7 * DAY]
)


def read_series(
    path: Path, zone: ZoneInfo, notes: Notes, step: int | None = None, wanted: Callable[[str], bool] = bool
) -> Series:
    """Rows are put on an even grid that ends with the last. Without `step`, it is their usual spacing.

    Beside `wanted` columns others are not read, unless times repeat: they may then tell the rows apart.
    """
    missing = "no header names a `time` column and a stream; begin the file with a line such as time,physics"
    (sheet,) = read_sheets(path, (), _header_score, missing, LIMITS)
    header, *rows = sheet.rows
    rows = [row for row in rows if row.cells != header.cells]
    if not rows:
        raise InputError(f"{sheet}: there is only a header; add a row for each time")
    clock, columns = _columns(sheet, header, rows)
    times, dated = _times(sheet, rows, clock, Stamps(zone, notes))
    if len(np.unique(times)) == len(times):
        columns = {name: column for name, column in columns.items() if wanted(name)} or columns
    values = _values(sheet, rows, list(columns.values()))
    step = step or _usual_step(times)
    start, values = _on_grid(times, values, step, notes)
    empty = np.isnan(values).all(axis=1)
    if empty.all():
        raise InputError(f"{sheet}: no stream has any value; fill in at least one")
    if empty.any():
        notes.warnings.append(f"left out, as they have no value: {listed(np.array(list(columns))[empty])}")
    names = tuple(name for name, row in zip(columns, values, strict=True) if not np.isnan(row).all())
    return Series(names, start, step, values[~empty], dated=dated)


def _header_score(texts: Sequence[str]) -> int:
    named = [text.lower() for text in texts if text]
    return int(len(named) > 1 and any(name in named for name in _TIME))


def _columns(sheet: Sheet, header: Row, rows: Sequence[Row]) -> tuple[int, dict[str, int]]:
    """The column of the times, and that of each stream. One with no name before the times is an index."""
    lowered = [text.lower() for text in header.texts]
    clock = next(lowered.index(name) for name in _TIME if name in lowered)
    columns: dict[str, int] = {}
    for column, cell in header.cells.items():
        if column != clock and columns.setdefault(cell.text, column) != column:
            raise sheet.fault(header, column, f"{cell.text[:80]!r} names two columns; rename one")
    for row in rows:
        if stray := [column for column in row.cells.keys() - header.cells.keys() if column > clock]:
            problem = f"{row.at(stray[0]).text[:80]!r} is in a column with no name"
            raise sheet.fault(row, stray[0], f"{problem}; name it, or quote numbers that have a comma")
    return clock, columns


def _times(sheet: Sheet, rows: Sequence[Row], column: int, stamps: Stamps) -> tuple[NDArray[np.int64], bool]:
    """Also whether they are moments. Small whole numbers only count the steps."""
    texts = [sheet.cell(row, column).text for row in rows]
    if all(map(_BARE_DATE.fullmatch, texts)):
        texts = [_BARE_DATE.sub(r"\1-\2-\3", text) for text in texts]
    if all(text.isascii() and text.isdigit() and len(text) < 10 and int(text) < EARLIEST for text in texts):
        return np.array(list(map(int, texts))), False
    times = []
    for row, text in zip(rows, texts, strict=True):
        try:
            moment = stamps.read(text[:10] if text.isdigit() and len(text) in (13, 16, 19) else text, "")
        except CellError as error:
            raise sheet.fault(
                row, column, str(error).replace("; for sacct, set SLURM_TIME_FORMAT=%s", "")
            ) from None
        if moment is None:
            raise sheet.fault(row, column, "the time is missing; fill it in, or remove the row")
        times.append(moment)
    return np.array(times), True


def _values(sheet: Sheet, rows: Sequence[Row], columns: Sequence[int]) -> Vector:
    """Streams by rows. A figure such as 1,200 is read as the others show, and refused if they do not."""
    try:
        values = vector([[_plainly(row.at(column)) for row in rows] for column in columns])
    except ValueError:
        values = _as_offices_write(sheet, rows, columns)
    for stream, line in np.argwhere(np.abs(values) > _LARGEST)[:1]:
        row, column = rows[line], columns[stream]
        raise sheet.fault(
            row, column, f"{row.at(column).text[:80]!r} is too large; leave the cell empty for a gap"
        )
    return values


def _plainly(cell: Cell) -> float:
    if cell.fault:
        raise ValueError(cell.fault)
    return (
        math.nan
        if cell.text.lower() in _MISSING
        else float(cell.text)
        if cell.number is None
        else cell.number
    )


def _as_offices_write(sheet: Sheet, rows: Sequence[Row], columns: Sequence[int]) -> Vector:
    @cache
    def options(cell: Cell) -> dict[str, float]:
        if cell.number is not None or cell.text.lower() in _MISSING:
            return dict.fromkeys(("point", "comma"), _plainly(cell._replace(fault="")))
        return {mark: float(value) for mark, value in readings(cell.text).items()}

    spots = [(row, column) for row in rows for column in columns]
    for row, column in spots:
        if row.at(column).fault or not options(row.at(column)):
            problem = f"{sheet.cell(row, column).text[:80]!r} is not a number"
            raise sheet.fault(row, column, f"{problem}; write one, empty the cell, or remove the column")
    shown = {mark for row, column in spots if len(found := options(row.at(column))) == 1 for mark in found}
    values = []
    for row, column in spots:
        found = options(row.at(column))
        either = sorted({value for mark, value in found.items() if len(shown) != 1 or mark in shown})
        if len(either) > 1:
            problem = f"{row.at(column).text!r} could be {either[0]:g} or {either[1]:g}"
            raise sheet.fault(row, column, f"{problem}; save the file without thousands separators")
        values.append(either[0])
    return vector(values).reshape(len(rows), -1).T


def _usual_step(times: NDArray[np.int64]) -> int:
    """Where rows come a little early or late, the round length that they keep to."""
    spaces = np.sort(np.diff(np.unique(times)))
    if not len(spaces):
        return HOUR
    lengths, counts = np.unique(spaces, return_counts=True)
    if counts[0] > 1 and not (lengths % lengths[0]).any() and counts[0] >= len(spaces) / 5:
        return int(lengths[0])
    middle = spaces[(len(spaces) - 1) // 2]
    usual = float(spaces[np.abs(spaces - middle) <= middle / 3].mean())
    nearest = int(_ROUND_STEPS[np.abs(_ROUND_STEPS - usual).argmin()])
    return nearest if abs(nearest - usual) < usual / 20 else round(usual)


def _on_grid(times: NDArray[np.int64], values: Vector, step: int, notes: Notes) -> tuple[int, Vector]:
    """A row stands for the time until the next is due, and goes to the step that holds the middle of that."""
    lasts = min(step, _usual_step(times))
    end = int(times.max()) + lasts
    back = (times.max() - times + lasts // 2) // step
    kept = back < min(LIMITS.rows, LIMITS.cells // len(values))
    if not kept.all():
        notes.warnings.append(f"{counted((~kept).sum(), 'row')} too far before the last were left out")
    length = int(back[kept].max()) + 1
    at, values = length - 1 - back[kept], values[:, kept]
    if shared := len(at) - len(np.unique(at)):
        said = f"{counted(shared, 'row')} fell in the same step of {show_duration(step)} as another"
        notes.warnings.append(f"{said}, and their mean was taken")
    sums, counts = (
        np.stack([np.bincount(at, row, length) for row in each])
        for each in (np.nan_to_num(values), ~np.isnan(values))
    )
    return end - step * length, vector(sums / np.where(counts > 0, counts, np.nan))
