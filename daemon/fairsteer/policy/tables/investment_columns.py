"""Which columns of an investment table hold what."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from fairsteer.policy.tables.layout import columns_for, heading, one_column
from fairsteer.policy.tables.settings import InvestmentColumns
from fairsteer.sheets import Row, Sheet

_YEAR = re.compile(
    r"(?<![\d.,])(?:(?:fy|ay|cy)[ ']?)?(?P<long>(?:19|20)\d\d)"
    r"(?: ?[-/\u2013] ?(?P<end>(?:19|20)?\d\d))?(?!\d)"
    r"|\bfy[ ']?(?P<short>\d\d)(?:[-/\u2013](?P<short_end>\d\d))?(?!\d)",
    re.I,
)
_DATE = re.compile(r"(?P<first>\d{4})([-/.])\d\d?\2\d\d?([ T].*)?|\d\d?([-/.])\d\d?\4(?P<last>\d{4})( .*)?")


class Columns(NamedTuple):
    header: Row
    first_row: int
    """The index of the first row below the header."""
    domain: int
    amounts: dict[int, int | None]
    """Each column of amounts, with its year if its heading or its sheet's name gives one."""
    year: int | None
    priority: int | None
    currency: int | None


def year_in(text: str) -> int | None:
    """The one year that the text names. A year such as 2024/25 goes by its end, as FY25 does."""
    if date := _DATE.fullmatch(text):
        return int(date["first"] or date["last"])
    found = list(_YEAR.finditer(text[:200]))
    if len(found) != 1:
        return None
    start = int(found[0]["long"] or f"20{found[0]['short']}")
    end = found[0]["end"] or found[0]["short_end"]
    return start if not end else start + 1 if str(start + 1).endswith(end) else None


def _year_columns(texts: Sequence[str]) -> list[int]:
    """Those headed by a year alone, or by a year and a word for money: not `Staff 2024`."""
    rests = {c: _DATE.sub("", t) and _YEAR.sub(" ", t[:200]) for c, t in enumerate(texts) if t and year_in(t)}
    return [c for c, rest in rests.items() if heading(rest) in ("", "0") or columns_for("amount", [rest])]


def _amount_columns(given: InvestmentColumns, texts: Sequence[str]) -> list[int]:
    if given.amount:
        return [column for name in given.amount for column in columns_for("amount", texts, name)]
    return (not given.year and _year_columns(texts)) or columns_for("amount", texts)


def score(given: InvestmentColumns, texts: Sequence[str]) -> int:
    return len(_amount_columns(given, texts)) if columns_for("domain", texts, given.domain) else 0


def find_columns(sheet: Sheet, given: InvestmentColumns, wants_priority: bool) -> Columns:
    header, first_row = _header(sheet, given)
    year = one_column(sheet, header, "year", given.year) if given.year else None
    named = [one_column(sheet, header, "amount", name) or 0 for name in given.amount]
    columns = named or ([] if given.year else _year_columns(header.texts))
    columns = columns or [one_column(sheet, header, "amount", None) or 0]
    amounts = {column: None if given.year else year_in(header.at(column).text) for column in columns}
    if len(amounts) > 1:
        _check_years(sheet, header, amounts)
    elif not amounts[columns[0]]:
        year = one_column(sheet, header, "year", given.year)
        amounts = {columns[0]: year_in(sheet.name) if year is None else None}
    domain = one_column(sheet, header, "domain", given.domain) or 0
    priority = one_column(sheet, header, "priority", given.priority) if wants_priority else None
    currency = next(iter(columns_for("currency", header.texts)), None)
    return Columns(header, first_row, domain, amounts, year, priority, currency)


def _header(sheet: Sheet, given: InvestmentColumns) -> tuple[Row, int]:
    """A heading such as `Investment` may stand over a second row that holds the years."""
    top, below = sheet.rows[0], sheet.rows[1] if sheet.rows[1:] else Row(0, {})
    own = {column: cell for column, cell in below.cells.items() if not cell.is_copy}
    has_domain = any(column in own for column in columns_for("domain", top.texts, given.domain))
    if not has_domain and not given.amount and _year_columns(below.texts) and not _year_columns(top.texts):
        return Row(below.number, top.cells | own, top.width), 2
    return top, 1


def _check_years(sheet: Sheet, header: Row, amounts: dict[int, int | None]) -> None:
    seen: dict[int, str] = {}
    fix = "list the columns that count under `columns`, as in `{amount: [Spent 2024, Spent 2025]}`"
    for column, year in amounts.items():
        text = header.at(column).text[:80]
        if year is None:
            raise sheet.fault(header, column, f"{text!r} names no single year; {fix}")
        if year in seen:
            raise sheet.fault(header, column, f"{text!r} and {seen[year]!r} are both for {year}; {fix}")
        seen[year] = text
