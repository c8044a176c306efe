"""How a value gets into a cell. No string is ever left for the spreadsheet to interpret."""

import math
import re
from collections.abc import Callable
from datetime import datetime, timedelta
from functools import cache
from typing import Any

from xlsxwriter import Workbook
from xlsxwriter.format import Format
from xlsxwriter.worksheet import Worksheet

from fairsteer.model.text import printable
from fairsteer.model.times import DAY
from fairsteer.reports.workbook.parts import Kind

MOST_CHARACTERS = 32_767
"""In a cell, counted in UTF-16."""
TEXT_KINDS = ("name", "prose")
DATE, DATE_AND_TIME = "yyyy-mm-dd", "yyyy-mm-dd hh:mm"
_NUMBER_FORMATS: dict[Kind, str] = {
    "moment": DATE_AND_TIME,
    "duration": '[h]" h "mm" min"',
    "count": "#,##0",
    "amount": "#,##0.0",
    "change": "+#,##0.0;-#,##0.0;0.0",
    "share": "0.0%",
    "gap": "+0.0%;-0.0%;0.0%",
    "fine": "0.00000",
}
_DAY_ZERO = datetime.fromisoformat("1899-12-30")
_UNFIT = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")
_WITHIN_ESCAPE = re.compile("(?<=_)(?=x[0-9A-Fa-f]{4}_)")

Put = Callable[[int, int, Any], None]


def fit_text(text: str) -> str:
    """What XML cannot hold is spelt out, as in the text report, and what a cell cannot hold is cut."""
    text = _UNFIT.sub(lambda found: printable(found[0]), text)
    units = text.encode("utf-16-le")
    if len(units) <= 2 * MOST_CHARACTERS:
        return text
    return units[: 2 * (MOST_CHARACTERS - 1)].decode("utf-16-le", "ignore") + "…"


def wall_clock(moment: str) -> datetime:
    """A spreadsheet knows no zones."""
    return datetime.fromisoformat(moment).replace(tzinfo=None)


class Cells:
    def __init__(self, book: Workbook) -> None:
        self.style: Callable[..., Format] = cache(lambda **look: book.add_format({"valign": "top", **look}))

    def writer(self, sheet: Worksheet, kind: Kind, **look: object) -> Put:
        """For a whole column, so that as little as possible is decided cell by cell."""
        if kind in TEXT_KINDS:
            return self._text_writer(sheet, look)
        if kind == "flag":
            put = self._text_writer(sheet, {"align": "right", **look})
            return lambda row, column, flag: put(row, column, "yes" if flag else "no")
        style = self.style(**{"num_format": _NUMBER_FORMATS.get(kind, "General"), **look})
        days = cache(lambda moment: (wall_clock(moment) - _DAY_ZERO) / timedelta(days=1))

        def put_number(row: int, column: int, value: Any) -> None:
            number = days(value) if kind == "moment" else value / DAY if kind == "duration" else value
            if math.isfinite(number):
                sheet.write_number(row, column, number, style)

        return put_number

    def _text_writer(self, sheet: Worksheet, look: dict[str, object]) -> Put:
        """The quote prefix keeps `=1+1` or `007` text even after somebody edits the cell.

        Excel reads `_x000D_` as one character, and escaping that is not understood by every reader.
        All of them leave it alone when it is split over two runs of text.
        """
        style = self.style(**{"text_wrap": True, "quote_prefix": True, **look})
        runs_of = cache(lambda text: _WITHIN_ESCAPE.split(fit_text(text)))

        def put_text(row: int, column: int, text: str) -> None:
            runs = runs_of(text)
            if len(runs) > 1:
                sheet.write_rich_string(row, column, *(part for run in runs for part in (style, run)), style)
            elif text:
                sheet.write_string(row, column, runs[0], style)

        return put_text
