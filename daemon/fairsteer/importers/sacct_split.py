"""Finds the cells of a sacct row where splitting at the delimiter is not enough."""

import re
from collections.abc import Iterator, Mapping, Sequence

from fairsteer.errors import InputError
from fairsteer.importers.cells import BadRow, column_key, shown
from fairsteer.importers.header import MAKE_A_DUMP, Header
from fairsteer.importers.sacct_names import FREE_TEXT, LISTS

_MAX_TRIES = 2000
_RESOURCE = re.compile(r"(cpu|mem|node|billing|energy|vmem|pages|(?:gres|license|bb|fs|ic)/[^=\s]+)=\S+")
_FREE_TEXT, _LISTS = frozenset(map(column_key, FREE_TEXT)), frozenset(map(column_key, LISTS))
_UNHARMED_BY_A_CUT = frozenset({"state", "reason", "nodelist"})
_STATES = {"OUT_OF_ME+": "OUT_OF_MEMORY"}


class Surplus:
    """Hands the surplus cells of a row back to the columns that can hold the delimiter."""

    def __init__(self, header: Header, used: Sequence[int]) -> None:
        self._delimiter, self._used = header.delimiter, frozenset(used)
        keys = [] if header.quoted or header.spans else [column_key(name) for name in header.names]
        self._width, commas = len(header.names), header.delimiter == ","
        self.free = [index for index, key in enumerate(keys) if key in _FREE_TEXT]
        self._resources = {index for index, key in enumerate(keys) if commas and "tres" in key}
        lists = {index for index, key in enumerate(keys) if commas and key in _LISTS}
        # Columns with nothing that is read between them act as one.
        unread = {
            sum(at < index for at in used): index for index in sorted({*self.free, *lists} - self._used)
        }
        self._open = {*unread.values(), *(lists & self._used)}
        self._names = " or ".join(
            header.names[index] for index in sorted({*self.free, *lists, *self._resources})
        )

    def readings(self, cells: list[str]) -> list[list[str]]:
        """Each way to make the header's number of cells."""
        if len(cells) == self._width:
            return [cells]
        found = self._search(cells, set()) if self._resources else []
        found = found or (self._search(cells, self._open) if self._open else [])
        if not found and not "".join(cells[self._width :]).strip():
            return [cells[: self._width]]
        return found

    def ambiguous(self) -> BadRow:
        return BadRow(
            f"there is a {self._delimiter!r} inside {self._names}, so the columns between them cannot be told"
            " apart. Make the dump with -P and without free text."
        )

    def _search(self, cells: list[str], open_columns: set[int]) -> list[list[str]]:
        ways: list[tuple[list[str], int]] = [([], 0)]
        wide = sorted(open_columns | self._resources)
        for column in wide:
            longer = []
            for read, at in ways:
                first = at + column - len(read)
                most = len(cells) - first - (self._width - 1 - column)
                for count in self._counts(cells, first, column, most):
                    if column != wide[-1] or count == most:
                        cell = (
                            self._delimiter.join(cells[first : first + count]) if column in self._used else ""
                        )
                        longer.append(([*read, *cells[at:first], cell], first + count))
                    if len(longer) > _MAX_TRIES:
                        raise self.ambiguous()
            ways = longer
        return [[*read, *cells[at:]] for read, at in ways]

    def _counts(self, cells: list[str], first: int, column: int, most: int) -> Iterator[int]:
        """How many cells a column can have. A list of resources names each once, and takes all it can."""
        if column not in self._resources:
            last = column == max(self._open | self._resources)
            return iter(range(most if last else 1, most + 1))
        names: set[str] = set()
        for cell in cells[first : first + min(most, 100)]:
            if not (item := _RESOURCE.fullmatch(cell)) or item[1] in names:
                break
            names.add(item[1])
        count = max(len(names), 1)
        return iter(range(1 if column + 1 in self._resources else count, count + 1))


def fixed_cells(line: str, header: Header) -> list[str]:
    """The cells under the dashes. A line that does not keep to them is one cell. Slurm counts in bytes."""
    for text in (line.encode().decode("latin_1"), line):
        gaps = (text[last : last + 1] for _, last in header.spans)
        if not "".join(gaps).strip() and not text[header.spans[-1][1] :].strip():
            cells = [text[first:last].strip(" ") for first, last in header.spans]
            return cells if text is line else [c.encode("latin_1").decode(errors="replace") for c in cells]
    return [line]


def uncut(cells: list[str], header: Header, at: Mapping[str, int], place: str) -> list[str] | None:
    """The cells, or None for a step. Slurm ends with `+` a value that it cut to fit its column."""
    if any(re.match(r"[\d_+]+\.", cells[at[value]]) for value in ("raw_id", "job_id")):
        return None
    cells = cells.copy()
    for value, index in at.items():
        cell, (first, last) = cells[index], header.spans[index]
        if not cell.endswith("+") or len(cell.encode()) < last - first:
            continue
        if value in _UNHARMED_BY_A_CUT:
            cells[index] = _STATES.get(cell, cell)
        elif value == "reqtres" and "alloctres" in at and cells[at["alloctres"]]:
            cells[index] = ""
        else:
            raise InputError(
                f"{place}, column {header.names[index]}: sacct cut {shown(cell)} short to fit its fixed-width"
                f" column. {MAKE_A_DUMP}"
            )
    return cells
