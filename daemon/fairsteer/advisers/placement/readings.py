"""Reads a table of times and one quantity: the grid's carbon intensity, or a meter's watts."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple
from zoneinfo import ZoneInfo

from fairsteer.advisers.placement.energy import Readings
from fairsteer.errors import InputError
from fairsteer.importers.cells import CellError
from fairsteer.importers.notes import Notes
from fairsteer.importers.stamps import Stamps
from fairsteer.model.shares import vector
from fairsteer.policy.tables.amounts import readings
from fairsteer.sheets import Row, Sheet, read_sheets


class Quantity(NamedTuple):
    columns: Mapping[str, float]
    """Each name that its column may have, with what one of its units is worth."""
    unit: str
    most: float


CARBON = Quantity({"carbon_intensity": 1, "carbon": 1, "intensity": 1}, "grams of CO2 per kWh", 5_000)
POWER = Quantity({"watts": 1, "kw": 1000}, "watts", 1e9)
_TIME = ("time", "timestamp", "datetime", "date")


def read_readings(path: Path, quantity: Quantity, zone: ZoneInfo) -> Readings:
    """In any order. A row with no value is skipped, and the values of one moment are averaged."""

    def score(texts: Sequence[str]) -> int:
        keys = set(map(_key, texts))
        return 2 * bool(keys & set(_TIME) and keys & set(quantity.columns))

    wanted = f"no header names the columns `time` and `{next(iter(quantity.columns))}`; add one"
    (sheet,) = read_sheets(path, score=score, no_header=wanted)
    header, *rows = sheet.rows
    keys = [_key(text) for text in header.texts]
    when, what = (keys.index(next(n for n in names if n in keys)) for names in (_TIME, quantity.columns))
    rows = [row for row in rows if what in row.cells]
    stamps, found = Stamps(zone, Notes()), dict[int, list[float]]()
    for row, value in zip(rows, _values(sheet, rows, what), strict=True):
        if not 0 <= (value := value * quantity.columns[keys[what]]) <= quantity.most:
            fix = f"give {quantity.unit}, from 0 to {quantity.most:,.0f}"
            raise sheet.fault(row, what, f"{row.at(what).text[:80]!r} is out of range; {fix}")
        if len(row.texts) > len(keys):
            raise sheet.fault(row, None, "it has more cells than the header; write decimals with a point")
        found.setdefault(_moment(sheet, row, when, stamps), []).append(value)
    if len(found) < 2:
        raise InputError(f"{path}: it has readings for fewer than two times; add more rows")
    times = sorted(found)
    return Readings(str(path), vector(times), vector([sum(found[t]) / len(found[t]) for t in times]))


def _key(text: str) -> str:
    """Without a unit or a zone in brackets."""
    return re.sub(r"[\s_-]+", "_", text.partition("(")[0].strip().lower())


def _moment(sheet: Sheet, row: Row, column: int, stamps: Stamps) -> int:
    text = sheet.cell(row, column).text
    try:
        moment = stamps.read(text, "time")
    except CellError:
        moment = None
    if moment is None:
        raise sheet.fault(row, column, f"{text[:80]!r} is no time, or not just one; write it like 2026-03-02T08:00Z")
    return moment


def _values(sheet: Sheet, rows: Sequence[Row], column: int) -> list[float]:
    """A figure such as 1,200 is read as the others show, and refused if they do not."""
    cells = [sheet.cell(row, column) for row in rows]
    options = [readings(cell.text) if cell.number is None else {} for cell in cells]
    shown = {mark for found in options if len(found) == 1 for mark in found}
    values = []
    for row, cell, found in zip(rows, cells, options, strict=True):
        meant = {float(value) for mark, value in found.items() if len(shown) != 1 or mark in shown}
        if cell.number is None and len(meant) != 1:
            problem = "could have a decimal or a thousands mark" if meant else "is not a number"
            raise sheet.fault(row, column, f"{cell.text[:80]!r} {problem}; write it like 1200 or 164.5")
        values.append(meant.pop() if cell.number is None else cell.number)
    return values
