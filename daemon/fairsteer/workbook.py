"""Reads the sheets of an XLSX file, within limits.

openpyxl's parts are used one by one. Its `load_workbook` gives either a formula or its value, makes an
object for every cell that a merged range covers, and unpacks without limit.
"""

import io
import re
import warnings
from bisect import bisect_right
from collections.abc import Sequence
from datetime import date
from pathlib import Path
from typing import IO, Any
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile

from openpyxl.reader.excel import ExcelReader
from openpyxl.styles.numbers import BUILTIN_FORMATS
from openpyxl.styles.stylesheet import apply_stylesheet
from openpyxl.worksheet._reader import FORMULA_TAG, WorkSheetParser

from fairsteer.errors import InputError
from fairsteer.model.text import listed
from fairsteer.sheets import Cell, Row, Sheet, check_size, clean

MAX_UNPACKED = 50_000_000
MAX_ELEMENTS = 1_000_000
_MAX_ELEMENTS_READ_WHOLE = 150_000
_NO_VALUE = "is a formula with no saved value; open the file in a spreadsheet, recalculate it and save it"


class _Archive(ZipFile):
    """Measures each part before it is parsed. Parts that are never opened, such as pictures, are free."""

    def __init__(self, path: Path) -> None:
        super().__init__(io.BytesIO(path.read_bytes()))
        self._path, self._bytes_left, self._elements_left = path, MAX_UNPACKED, MAX_ELEMENTS

    def open(self, name: Any, *args: Any, **kwargs: Any) -> IO[bytes]:
        return io.BytesIO(self._part(name, MAX_ELEMENTS))

    def read(self, name: Any, pwd: bytes | None = None) -> bytes:
        """Styles and the like come this way, and cost far more to parse than cells do."""
        return self._part(name, _MAX_ELEMENTS_READ_WHOLE)

    def _part(self, name: str, most_elements: int) -> bytes:
        info = self.getinfo(name)
        if info.compress_type not in (ZIP_STORED, ZIP_DEFLATED):
            raise ValueError("it is packed in a way that spreadsheets do not use")
        self._bytes_left -= info.file_size
        if self._bytes_left >= 0:
            with super().open(info) as part:
                data = part.read(info.file_size + 1)
            elements = data.count(b"<") - data.count(b"</")
            self._elements_left -= elements
            if b"<!DOCTYPE" in data.replace(b"\0", b""):
                raise ValueError("it declares an XML document type")
            if self._elements_left >= 0 and elements <= most_elements:
                return data
        raise InputError(
            f"{self._path}: unpacked, it is over the limit of {MAX_UNPACKED:,} bytes or {most_elements:,} "
            "XML elements; copy the table into a new workbook, or save it as CSV"
        )


class _Parser(WorkSheetParser):
    """Gives each cell as its column and a `Cell`."""

    def __init__(self, source: IO[bytes], reader: Any, is_stale: bool) -> None:
        book = reader.wb
        super().__init__(source, reader.shared_strings, True, book.epoch, book._date_formats)
        self._book, self._is_stale = book, is_stale

    def parse_cell(self, element: Any) -> Any:
        found: Any = super().parse_cell(element)
        value, formula = found["value"], element.find(FORMULA_TAG)
        is_unknown = (value is None and element.get("t") != "str") or (self._is_stale and value == 0)
        if formula is not None and is_unknown:
            cell = Cell(f"={formula.text or ''}", fault=_NO_VALUE)
        elif found["data_type"] == "e":
            cell = Cell(str(value), fault="is a spreadsheet's error; correct the cell")
        elif found["data_type"] == "d":
            cell = Cell(f"{value:%Y-%m-%d}" if isinstance(value, date) else str(value), format="date")
        elif found["data_type"] == "n" and value is not None:
            cell = self._number(float(value), found["style_id"] or 0)
        else:
            cell = Cell("" if value is None else clean(str(value).replace("_x000D_", "")))
        return found["column"] - 1, cell

    def _number(self, number: float, style: int) -> Cell:
        code = self._book._cell_styles[style].numFmtId if style else 0
        shown_as = BUILTIN_FORMATS.get(code, "") if code < 164 else self._book._number_formats[code - 164]
        text = f"{number:.15g}"
        return Cell(text.zfill(len(shown_as)) if set(shown_as) == {"0"} else text, number, shown_as)


def read_workbook(path: Path, names: Sequence[str]) -> list[Sheet]:
    """The named sheets, or else all that are visible."""
    try:
        with warnings.catch_warnings(action="ignore"), _Archive(path) as archive:
            return _sheets(path, archive, names)
    except InputError:
        raise
    except Exception as error:  # Damage surfaces from zipfile, expat and openpyxl as errors of any type.
        raise InputError(
            f"{path}: not an XLSX workbook, or a damaged one ({str(error)[:120]}); "
            "open it in a spreadsheet and save it as XLSX or CSV"
        ) from None


def _sheets(path: Path, archive: _Archive, names: Sequence[str]) -> list[Sheet]:
    if "[Content_Types].xml" not in archive.namelist():
        raise ValueError("it is an ODS or Numbers file, or another kind of zip archive")
    reader: Any = ExcelReader(archive.fp, keep_links=False)  # type: ignore[arg-type]
    reader.archive = archive
    reader.read_manifest()
    reader.read_strings()
    reader.read_workbook()
    apply_stylesheet(archive, reader.wb)
    # A program that cannot calculate saves 0 for each formula, and asks the next one to do it.
    is_stale = bool(re.search(rb'fullCalcOnLoad="(1|true)"', archive.read(reader.parser.workbook_part_name)))
    parts = {s.name: (s.state, r.target) for s, r in reader.parser.find_sheets() if "worksheet" in r.Type}
    spellings = {clean(name).casefold(): name for name in parts}
    for name in names:
        if name.casefold() not in spellings:
            raise InputError(f"{path}: it has no sheet {name!r}; write one of {listed(map(repr, parts))}")
    visible = [name for name, (state, _) in parts.items() if state in (None, "visible")]
    chosen = dict.fromkeys(spellings[name.casefold()] for name in names) or visible
    return [
        Sheet(path, name, _rows(path, _Parser(archive.open(parts[name][1]), reader, is_stale)))
        for name in chosen
    ]


def _rows(path: Path, parser: Any) -> list[Row]:
    rows: dict[int, Row] = {}
    count = 0
    for number, found in parser.parse():
        if cells := {column: cell for column, cell in found if cell.text}:
            rows[number] = Row(number, cells)
            count += len(cells)
            check_size(path, len(rows), count, max(cells) + 1)
    numbers = sorted(rows)
    for merged in parser.merged_cells.mergeCell if parser.merged_cells else ():
        column, top = merged.min_col - 1, rows.get(merged.min_row)
        if top and column in top.cells:
            below = numbers[bisect_right(numbers, merged.min_row) : bisect_right(numbers, merged.max_row)]
            count += len(below)
            check_size(path, len(rows), count, 0)
            copy = top.cells[column]._replace(is_copy=True)
            for number in below:
                rows[number].cells[column] = copy
    return [rows[number] for number in numbers]
