"""What sheets are made of."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from operator import attrgetter
from typing import Literal

Kind = Literal[
    "name", "prose", "moment", "duration", "flag", "count", "amount", "change", "share", "gap", "fine", "any"
]
"""A `moment` is given in ISO 8601 and a `duration` in seconds. A `change` is an amount with a sign."""

_getter = cache(attrgetter)

Value = str | float | None


@dataclass(frozen=True)
class Column:
    title: str
    kind: Kind
    field: str = ""
    """Of the record that a row shows."""


@dataclass(frozen=True)
class Table:
    columns: Sequence[Column]
    rows: Sequence[Sequence[Value]]
    charted: int = 0
    """So many of the first rows are drawn above the table, by their columns of shares."""


@dataclass(frozen=True)
class Line:
    """Text across the sheet's width."""

    text: str
    style: Literal["title", "heading", "plain", "note", "code"] = "plain"


@dataclass(frozen=True)
class Fact:
    label: str
    kind: Kind
    value: Value


Block = Table | Line | Fact


@dataclass(frozen=True)
class Page:
    """A sheet to read from top to bottom."""

    name: str
    about: str
    blocks: Sequence[Block]
    widths: Sequence[float]
    """Of its columns, in digits."""

    @property
    def empty(self) -> bool:
        return not self.blocks


@dataclass(frozen=True)
class Listing:
    """A sheet of one table with its header in the first row, as filters and pivot tables want it."""

    name: str
    about: str
    table: Table

    @property
    def empty(self) -> bool:
        return not self.table.rows


Sheet = Page | Listing


def values_of(record: object, columns: Iterable[Column]) -> tuple[Value, ...]:
    return tuple([_getter(column.field)(record) for column in columns])


def table_of(records: Iterable[object], columns: Sequence[Column]) -> Table:
    return Table(columns, [values_of(record, columns) for record in records])
