"""Reads a table of times and one quantity: the grid's carbon intensity, or a meter's watts."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple
from zoneinfo import ZoneInfo

import numpy as np

from fairsteer.advisers.placement.energy import Readings
from fairsteer.errors import InputError
from fairsteer.importers.notes import Notes
from fairsteer.importers.series import read_series
from fairsteer.model.shares import vector
from fairsteer.model.text import listed
from fairsteer.model.times import iso

_CONFIGURED_ZONE = ZoneInfo("UTC")
"""Whatever `--timezone` says, so that a command and the daemon read the configured tables alike."""


class Quantity(NamedTuple):
    columns: Mapping[str, float]
    """Each name that its column may have, with what one of its units is worth."""
    unit: str
    most: float


CARBON = Quantity({"carbon_intensity": 1, "carbon": 1, "intensity": 1}, "grams of CO2 per kWh", 5_000)
POWER = Quantity({"watts": 1, "kw": 1000}, "watts", 1e9)


def _key(name: str) -> str:
    return re.sub(r"[\s_-]+", "_", name.partition("(")[0].strip().lower())


def read_readings(path: Path, quantity: Quantity, zone: ZoneInfo = _CONFIGURED_ZONE) -> Readings:
    """A gap is filled from its neighbours."""
    notes = Notes()
    series = read_series(path, zone, notes, wanted=lambda name: _key(name) in quantity.columns)
    keys = [*map(_key, series.names)]
    if (key := next((name for name in quantity.columns if name in keys), None)) is None:
        wanted = f"name the one with {quantity.unit} `{next(iter(quantity.columns))}`"
        raise InputError(f"{path}: its columns with values are {listed(series.names)}; {wanted}")
    if not series.dated:
        raise InputError(f"{path}: its times only count steps; write them like 2026-03-02T08:00Z")
    values, edges = series.values[keys.index(key)], series.start + series.step * np.arange(series.length + 1)
    known = ~np.isnan(values)
    if (wrong := ((values < 0) | (values * quantity.columns[key] > quantity.most)).nonzero()[0]).size:
        raise InputError(
            f"{path}: `{key}` is {values[wrong[0]]:g} at {iso(int(edges[wrong[0]]), zone)}; "
            f"give from 0 to {quantity.most:,.0f} {quantity.unit}"
        )
    if gaps := int((~known).sum()):
        notes.warnings.append(
            f"steps with no reading, filled from their neighbours: {gaps:,} of {len(known):,}"
        )
    filled = np.interp(edges[:-1], edges[:-1][known], values[known]) * quantity.columns[key]
    return Readings(
        str(path), vector(edges), vector(filled), known, tuple(f"{path}: {w}" for w in notes.warnings)
    )
