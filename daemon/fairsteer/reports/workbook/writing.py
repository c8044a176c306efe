"""Lays sheets out, on the screen and on paper."""

import io
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

from rich.cells import cell_len
from xlsxwriter import Workbook
from xlsxwriter.worksheet import Worksheet

from fairsteer.reports.pages.svg import EDGE, INK, MUTED, PALE, STRONG
from fairsteer.reports.workbook.cells import DATE, TEXT_KINDS, Cells, fit_text, wall_clock
from fairsteer.reports.workbook.parts import Column, Fact, Line, Listing, Page, Sheet, Table, Value

MOST_ROWS = 1_048_576
_BAND = "#e9eff6"
_BARS = (PALE, EDGE, STRONG)
"""From light to dark, so that they differ in greyscale and to a colour-blind reader."""
_LINES: dict[str, tuple[int, dict[str, object]]] = {
    "title": (18, {"bold": True, "font_color": INK}),
    "heading": (13, {"bold": True, "font_color": INK}),
    "plain": (11, {}),
    "note": (10, {"font_color": MUTED}),
    "code": (10, {"font_name": "Courier New"}),
}
_A4, _LINE_HEIGHT, _TALLEST_ROW = 9, 1.36, 409
"""The last is in points."""
_PORTRAIT_WIDTH = 145


def write_workbook(sheets: Sequence[Sheet], title: str, as_of: str | None) -> bytes:
    """The file's date is the report's, so the same report gives the same bytes."""
    file = io.BytesIO()
    with Workbook(file, {"in_memory": True}) as book:
        created = wall_clock(as_of or "2000-01-01")
        book.set_properties({"title": fit_text(title)[:255], "author": "fairsteer", "created": created})
        cells = Cells(book)
        for sheet in sheets:
            if isinstance(sheet, Page):
                _write_page(book, cells, sheet)
            else:
                for part in _within_limit(sheet):
                    _write_listing(book, cells, part)
    return file.getvalue()


def _within_limit(listing: Listing) -> Iterator[Listing]:
    """Rows that a sheet cannot hold go on in another."""
    rows, most = listing.table.rows, MOST_ROWS - 1
    for number, first in enumerate(range(0, len(rows), most), 1):
        name = f"{listing.name} {number}" if first else listing.name
        yield Listing(name, listing.about, replace(listing.table, rows=rows[first : first + most]))


def _add_sheet(book: Workbook, name: str, widths: Sequence[float]) -> Worksheet:
    sheet = book.add_worksheet(name)
    for at, width in enumerate(widths):
        sheet.set_column(at, at, width)
    sheet.set_paper(_A4)
    if sum(widths) > _PORTRAIT_WIDTH:
        sheet.set_landscape()
    sheet.set_margins(0.5, 0.5, 0.5, 0.7)
    sheet.fit_to_pages(1, 0)
    sheet.set_footer("&L&9&A&R&9Page &P of &N")
    sheet.ignore_errors({"number_stored_as_text": "A1:XFD1048576"})
    return sheet


def _write_listing(book: Workbook, cells: Cells, listing: Listing) -> None:
    table = listing.table
    widths = [_width(column, {row[at] for row in table.rows}) for at, column in enumerate(table.columns)]
    sheet = _add_sheet(book, listing.name, widths)
    _write_table(sheet, cells, table, 0, widths, filtered=True)
    sheet.autofilter(0, 0, len(table.rows), len(widths) - 1)
    sheet.freeze_panes(1, int(table.columns[0].kind == "name"))
    sheet.repeat_rows(0)
    sheet.hide_gridlines(2)


def _width(column: Column, values: set[Value]) -> float:
    """A number that does not fit would be shown as ####."""
    known = [value for value in values if value is not None]
    if column.kind in TEXT_KINDS:
        longest = max((cell_len(str(value)[:200]) for value in known), default=0)
        needed = min(1.1 * longest + 1, 42 if column.kind == "name" else 64)
    elif column.kind == "moment":
        needed = 11 if _whole_days(known) else 16
    elif column.kind == "duration":
        needed = 14
    else:
        needed = len(f"{max((abs(float(value)) for value in known), default=0):+,.1f}")
    return max(needed, *map(len, column.title.split()), len(column.title) / 2.2, 8) + 3


def _whole_days(moments: Sequence[Value]) -> bool:
    return all(str(moment)[11:19] == "00:00:00" for moment in moments if moment)


def _height(text: str, width: float, size: int = 11) -> float:
    """In points. Not every spreadsheet fits a row to its text on opening, and none to merged cells."""
    across = (width - 1) * 11 / size
    lines = sum(math.ceil(cell_len(line) / across) or 1 for line in text.split("\n"))
    return min(lines * size * _LINE_HEIGHT + 3, _TALLEST_ROW)


def _write_table(
    sheet: Worksheet, cells: Cells, table: Table, top: int, widths: Sequence[float], filtered: bool = False
) -> None:
    """A filter's button lies over the bottom of its header."""
    pairs = list(zip(table.columns, widths, strict=False))
    sheet.set_row(top, max(_height(column.title, 0.85 * width) for column, width in pairs) + 14 * filtered)
    header = {"bold": True, "bg_color": _BAND, "font_color": INK, "bottom": 1, "bottom_color": MUTED}
    for at, column in enumerate(table.columns):
        side = "left" if column.kind in (*TEXT_KINDS, "moment") else "right"
        after_number = at > 0 and table.columns[at - 1].kind not in (*TEXT_KINDS, "moment")
        look: dict[str, object] = {"align": side, "indent": int(side == "left" and after_number)}
        cells.writer(sheet, "name", **header, **look)(top, at, column.title)
        values = [row[at] for row in table.rows]
        if column.kind == "moment" and _whole_days(values):
            look["num_format"] = DATE
        put = cells.writer(sheet, column.kind, bottom=1, bottom_color=_BAND, **look)
        for row, value in enumerate(values, top + 1):
            if value is not None:
                put(row, at, value)
    for row, height in _tall_rows(table, widths).items():
        sheet.set_row(top + 1 + row, height)


def _tall_rows(table: Table, widths: Sequence[float]) -> dict[int, float]:
    heights: dict[int, float] = {}
    for at, column in enumerate(table.columns):
        if column.kind in TEXT_KINDS:
            texts = {str(row[at]) for row in table.rows}
            needs = {text: height for text in texts if (height := _height(text, widths[at])) > _height("", 9)}
            for number, row in enumerate(table.rows if needs else ()):
                if row[at] in needs:
                    heights[number] = max(heights.get(number, 0), needs[str(row[at])])
    return heights


def _write_page(book: Workbook, cells: Cells, page: Page) -> None:
    sheet, row = _add_sheet(book, page.name, page.widths), 0
    sheet.hide_gridlines(2)
    for block in page.blocks:
        if isinstance(block, Line):
            row += block.style == "heading"
            _write_line(sheet, cells, block, row, page.widths)
            row += 1
        elif isinstance(block, Fact) and block.value not in (None, ""):
            _write_fact(sheet, cells, block, row, page.widths)
            row += 1
        elif isinstance(block, Table) and block.rows:
            if block.charted:
                _draw(book, sheet, block, row, page.widths)
            else:
                sheet.set_row(row, 8)
            _write_table(sheet, cells, block, row + 1, page.widths)
            row += 2 + len(block.rows)


def _write_line(sheet: Worksheet, cells: Cells, line: Line, row: int, widths: Sequence[float]) -> None:
    size, look = _LINES[line.style]
    sheet.merge_range(row, 0, row, len(widths) - 1, "", cells.style())
    narrowing = {"code": 0.75, "title": 0.9, "heading": 0.9}.get(line.style, 1)
    sheet.set_row(row, _height(line.text, sum(widths) * narrowing, size))
    cells.writer(sheet, "prose", font_size=size, align="left", **look)(row, 0, line.text)


def _write_fact(sheet: Worksheet, cells: Cells, fact: Fact, row: int, widths: Sequence[float]) -> None:
    """Values stand to the left on a sheet that has no table for them to line up with."""
    text = str(fact.value) if fact.kind in TEXT_KINDS else ""
    sheet.set_row(row, max(_height(fact.label, widths[0]), _height(text, widths[1])))
    cells.writer(sheet, "name", font_color=MUTED)(row, 0, fact.label)
    cells.writer(sheet, fact.kind, align="left" if len(widths) == 2 else "right")(row, 1, fact.value)


def _draw(book: Workbook, sheet: Worksheet, table: Table, row: int, widths: Sequence[float]) -> None:
    """In one tall row above the table's header. The bars lie flat, to leave room for long names."""
    chart, header = book.add_chart({"type": "bar"}), row + 1
    first, last = header + 1, header + table.charted
    shares = [at for at, column in enumerate(table.columns) if column.kind == "share"]
    names = [fit_text(str(cells[0])) for cells in table.rows[: table.charted]]
    for at, colour in zip(shares, _BARS, strict=True):
        series = {
            "name": [sheet.name, header, at],
            "categories": [sheet.name, first, 0, last, 0],
            "categories_data": names,
            "values": [sheet.name, first, at, last, at],
            "fill": {"color": colour},
            "border": {"color": STRONG if colour == STRONG else EDGE},
            "gap": 60,
        }
        chart.add_series(series)
    font = {"size": 9, "color": INK}
    grid = {"visible": True, "line": {"color": _BAND}}
    chart.set_y_axis({"num_font": font, "line": {"color": MUTED}, "reverse": True, "interval_unit": 1})
    chart.set_x_axis(
        {"num_font": font, "num_format": "0.0%", "line": {"none": True}, "major_gridlines": grid, "min": 0}
    )
    chart.set_legend({"position": "top", "font": font})
    chart.set_chartarea({"border": {"none": True}})
    points = 65 + 24 * table.charted
    chart.set_size({"width": 7 * sum(widths), "height": points * 4 / 3 - 6})
    sheet.set_row(row, points)
    sheet.insert_chart(row, 0, chart, {"description": "Each domain's target, attainable and delivered share"})
