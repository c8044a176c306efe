"""Figures as offices write them: with currencies, thousands separators and either decimal mark."""

import re
from collections.abc import Sequence
from decimal import Decimal
from typing import NamedTuple

from fairsteer.sheets import Row, Sheet

_CURRENCY = re.compile(
    r"(?:US|CA|AU|NZ|HK|[ACRS])?\$|[€£¥₹₩₪₽₺]|(?<![a-z])(?:zł|kr\.?)|"
    r"(?:USD|EUR|GBP|CHF|CAD|AUD|NZD|SEK|NOK|DKK|PLN|CZK|JPY|CNY|INR|KRW|SGD|BRL|ZAR)(?![a-z])",
    re.I,
)
_SAME = {"$": "USD", "US$": "USD", "€": "EUR", "£": "GBP", "₹": "INR"}
_SCALES = {
    "": 0,
    "%": 0,
    "k": 3,
    "thousand": 3,
    "m": 6,
    "mn": 6,
    "mio": 6,
    "million": 6,
    "bn": 9,
    "billion": 9,
}
_FIGURE = re.compile(r"(-?) *([\d.,' ]*\d(?:e[+-]?\d\d?)?)(?:[.,]-)? *([a-z%]*)\.?", re.A)
_SIGNS = str.maketrans(
    {"\u2212": "-", "\u2013": "-", "\u2014": "-", "\u2019": "'", "\u202f": " ", "\u2009": " "}
)
_SCALE = re.compile(
    r"(?P<thousands>\bk\b|thousand|\b000s?\b|\b[kt](usd|eur))|(?P<millions>\bm\b|million|mio\b|\bm(usd|eur))",
    re.I,
)
_MARKS = {"point": (".", ","), "comma": (",", ".")}
_LARGEST = 10**15


class Spot(NamedTuple):
    sheet: Sheet
    row: Row
    column: int


def currency(text: str) -> str:
    sign = found[0].upper() if (found := _CURRENCY.search(text.replace("[$", "["))) else ""
    return _SAME.get(sign, sign)


def readings(text: str) -> dict[str, Decimal]:
    """What the text is worth with each decimal mark under which it is a figure at all."""
    bare = _CURRENCY.sub("", text.translate(_SIGNS), count=1).strip().lower()
    if bare == "-" or re.fullmatch(r"0([.,]0+)?", bare):
        return dict.fromkeys(_MARKS, Decimal(0))
    if bare.startswith("(") and bare.endswith(")"):
        bare = f"-{bare[1:-1].strip()}"
    figure = _FIGURE.fullmatch(bare) if len(bare) < 50 else None
    if not figure or figure[3] not in _SCALES:
        return {}
    found = {}
    for name, (mark, other) in _MARKS.items():
        grouped = rf"[1-9]\d{{0,2}}(?P<s>[{other}' ])(?:(?:\d{{3}}(?P=s))*|(?:\d\d,)+)\d{{3}}"
        if re.fullmatch(rf"{grouped}(?:[{mark}]\d+)?|\d*(?:[{mark}]\d+)?(?:e.+)?", figure[2]):
            digits = re.sub(f"[{other}' ]", "", figure[2]).replace(mark, ".")
            found[name] = Decimal(figure[1] + digits).scaleb(_SCALES[figure[3]])
    if re.fullmatch(r"[$£] ?[1-9]\d{0,2},\d{3}", text):
        del found["comma"]
    return found


def read_figures(spots: Sequence[Spot], decimal: str | None, others: Sequence[Spot]) -> list[Decimal]:
    """A figure such as 1,200 is read as the rest and the `others` show, and refused if they do not."""
    options = [_options(spot) for spot in spots]
    more = [readings(cell.text) for _, row, column in others if (cell := row.at(column)).number is None]
    shown = {mark for found in (*options, *more) if len(found) == 1 for mark in found}
    marks = [decimal] if decimal else list(shown) if len(shown) == 1 else list(_MARKS)
    figures = []
    for (sheet, row, column), found in zip(spots, options, strict=True):
        values, text = sorted({found[mark] for mark in marks if mark in found}), row.at(column).text[:80]
        if not values:
            raise sheet.fault(row, column, f"{text!r} does not fit `decimal: {decimal}`; correct one of them")
        if len(values) > 1:
            either = " or ".join(f"{value.normalize():f}" for value in values)
            fix = "set `decimal: point` or `decimal: comma` for the table"
            raise sheet.fault(row, column, f"{text!r} could be {either}; {fix}")
        if not values[0].is_finite() or abs(values[0]) > _LARGEST:
            raise sheet.fault(row, column, f"{text!r} is over 1e15; write a smaller number")
        figures.append(values[0])
    return figures


def _options(spot: Spot) -> dict[str, Decimal]:
    cell = spot.sheet.cell(spot.row, spot.column)
    if cell.number is not None:
        return dict.fromkeys(_MARKS, Decimal(cell.text).scaleb(2 if "%" in cell.format else 0))
    if found := readings(cell.text):
        return found
    fix = "write one number, such as 1200.50, or 0 for nothing"
    raise spot.sheet.fault(spot.row, spot.column, f"{cell.text[:80]!r} is not a number; {fix}")


def check_one_currency(spots: Sequence[Spot]) -> None:
    signs = [currency(row.at(column).text) or currency(row.at(column).format) for _, row, column in spots]
    _check_alike([(spot, sign) for spot, sign in zip(spots, signs, strict=True) if sign])


def check_one_scale(headings: Sequence[Spot]) -> None:
    scales = [_SCALE.search(row.at(column).text) for _, row, column in headings]
    units = [str(scale.lastgroup) if scale else "plain units" for scale in scales]
    _check_alike(list(zip(headings, units, strict=True)))


def _check_alike(units: Sequence[tuple[Spot, str]]) -> None:
    for (sheet, row, column), unit in units:
        if unit != units[0][1]:
            problem = f"{row.at(column).text[:80]!r} is in {unit}, but earlier figures are in {units[0][1]}"
            raise sheet.fault(row, column, f"{problem}; convert them to one unit")
