"""Reads the table of research investment into a policy's blended targets.

It works on the policy's plain data, since a domain that has no target yet is not a valid `Domain`.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from functools import partial
from itertools import groupby
from operator import itemgetter
from typing import Any

from fairsteer.errors import InputError
from fairsteer.model.text import listed
from fairsteer.policy.tables.amounts import Spot, check_one_currency, check_one_scale, read_figures, readings
from fairsteer.policy.tables.investment_columns import Columns, find_columns, score, year_in
from fairsteer.policy.tables.layout import Body, Contribution, Reader
from fairsteer.policy.tables.names import DomainNames
from fairsteer.policy.tables.settings import InvestmentTable
from fairsteer.policy.targets import keys_of
from fairsteer.settings.yamlfile import Misplaced
from fairsteer.sheets import Row, Sheet

YEARS_IN_MEAN = 3
_NO_YEAR = 0


@dataclass
class _Found:
    """The cells that count, each with its domain, and an amount with its year too."""

    wants_priority: bool
    amounts: list[tuple[str, int, Spot]] = field(default_factory=list)
    priorities: list[tuple[str, Spot]] = field(default_factory=list)
    headings: list[Spot] = field(default_factory=list)
    currencies: list[Spot] = field(default_factory=list)


def domains_in(data: Any, prefix: str = "") -> Iterator[tuple[str, Mapping[str, Any]]]:
    """Every domain of a policy's plain data, outer ones too. What is malformed is left to validation."""
    domains = data.get("domains") if isinstance(data, dict) else None
    for name, domain in domains.items() if isinstance(domains, dict) else ():
        yield prefix + name, domain if isinstance(domain, dict) else {}
        yield from domains_in(domain, f"{prefix}{name}/")


def with_investment(
    data: dict[str, Any], read: Reader, settings: InvestmentTable, names: DomainNames, report: Contribution
) -> dict[str, Any]:
    given, domains = settings.columns, dict(domains_in(data))
    no_header = (
        f"no header names the columns `{given.domain or 'domain'}` and `{listed(given.amount) or 'amount'}`, "
        "or one for each year; add one, or give the headings under `columns`"
    )
    found = _Found(bool(given.priority) or all(d.get("priority") is None for d in domains.values()))
    for sheet in read(settings, partial(score, given), no_header):
        _collect(sheet, settings, names, report, found)
    check_one_scale(found.headings)
    years = _years(found, settings, report.file)
    amounts = [amount for amount in found.amounts if amount[1] in years]
    check_one_currency([*found.headings, *found.currencies, *(spot for *_, spot in amounts)])
    unused = [spot for _, year, spot in found.amounts if year not in years]
    spots = [spot for *_, spot in amounts] + [spot for _, spot in found.priorities]
    figures = read_figures(spots, settings.decimal, unused)
    sums: dict[str, dict[int, Decimal]] = {name: defaultdict(Decimal) for name, *_ in found.amounts}
    for (domain, year, _), figure in zip(amounts, figures, strict=False):
        sums[domain][year] += figure
    priorities = _priorities(found.priorities, figures[len(amounts) :])
    parts = _parts(domains, sums, priorities, years, report)
    return _filled(data, "", parts)  # type: ignore[no-any-return]


def _collect(
    sheet: Sheet, settings: InvestmentTable, names: DomainNames, report: Contribution, found: _Found
) -> None:
    columns = find_columns(sheet, settings.columns, found.wants_priority)
    header, rows = columns.header, sheet.rows[columns.first_row :]
    report.sheets += filter(None, [sheet.name])
    used = {"domain": [columns.domain], "amount": columns.amounts, "year": [columns.year]}
    for purpose, places in (used | {"priority": [columns.priority]}).items():
        if headings := [header.at(place).text for place in places if place is not None]:
            report.columns[purpose] = ", ".join(headings)
    found.headings += [Spot(sheet, header, column) for column in columns.amounts]
    if _is_bare_total(rows, columns):
        _skip_bare_total(sheet, rows[-1], report)
        rows = rows[:-1]
    values = [column for column in (*columns.amounts, columns.priority) if column is not None]
    entries = []
    for _, run in groupby(
        Body(sheet, columns.domain, values, settings, names, report).entries(rows), itemgetter(1)
    ):
        block = list(run)
        if _is_bare_total([row for row, _ in block], columns):
            _skip_bare_total(sheet, block.pop()[0], report)
        entries += block
    usual_width = max(header.width, min((row.width for row, _ in entries), default=0))
    for row, domain in entries:
        if row.width > usual_width:
            fix = "put quotes round a figure that holds a comma"
            raise sheet.fault(row, None, f"it has {row.width} fields, and the header {header.width}; {fix}")
        report.rows += 1
        _collect_row(sheet, row, domain, columns, found)
    if bare := [
        sheet.spot(r) for r, _ in entries if not any(column in r.cells for column in columns.amounts)
    ]:
        report.warnings.append(f"{sheet}: there is no amount in {listed(bare)}")


def _collect_row(sheet: Sheet, row: Row, domain: str, columns: Columns, found: _Found) -> None:
    for column, year in columns.amounts.items():
        if column in row.cells and not row.cells[column].is_copy:
            year = year or _year_of(sheet, row, columns.year)
            found.amounts.append((domain, year, Spot(sheet, row, column)))
    if columns.currency in row.cells:
        found.currencies.append(Spot(sheet, row, columns.currency))
    if columns.priority in row.cells:
        found.priorities.append((domain, Spot(sheet, row, columns.priority)))


def _is_bare_total(rows: Sequence[Row], columns: Columns) -> bool:
    """Whether the last row has no label, and holds the sums of the rows above it."""
    own = {column for column, cell in rows[-1].cells.items() if not cell.is_copy} if rows[2:] else set()
    if not own or not own <= {*columns.amounts, columns.priority}:
        return False

    def adds_up(column: int, mark: str) -> bool:
        *above, last = (readings(row.at(column).text).get(mark, Decimal(0)) for row in rows)
        return bool(last) and abs(sum(above) - last) <= abs(last) * Decimal("1e-9")

    return all(adds_up(column, "point") or adds_up(column, "comma") for column in own)


def _skip_bare_total(sheet: Sheet, row: Row, report: Contribution) -> None:
    """With a warning, since a grant can happen to equal the sum of those before it."""
    report.skip("total", sheet, row)
    fix = "label it Total, or if it is none, write its domain in it"
    report.warnings.append(f"{sheet}, {sheet.spot(row)}: taken for a total, as it sums the rows above; {fix}")


def _year_of(sheet: Sheet, row: Row, column: int | None) -> int:
    if column is None:
        return _NO_YEAR
    text = sheet.cell(row, column).text
    if year := year_in(text):
        return year
    problem = f"{text[:80]!r} is not one year" if text else "the year is blank"
    raise sheet.fault(row, column, f"{problem}; write it as 2025, FY25 or 2024/25, with a row for each year")


def _priorities(cells: Sequence[tuple[str, Spot]], figures: Sequence[Decimal]) -> dict[str, Decimal]:
    found: dict[str, Decimal] = {}
    for (domain, (sheet, row, column)), value in zip(cells, figures, strict=True):
        if value < 0:
            raise sheet.fault(row, column, f"the priority {value} is below 0; write 0 or more")
        if (first := found.setdefault(domain, value)) != value:
            problem = f"{domain} has the priority {value} here and {first} above"
            raise sheet.fault(row, column, f"{problem}; give each domain one")
    return found


def _years(found: _Found, settings: InvestmentTable, file: str) -> list[int]:
    """They depend on the table alone, never on today's date, so that a policy always means the same."""
    present = sorted({year for _, year, _ in found.amounts})
    if not present:
        raise InputError(f"{file}: it holds no amounts for the policy's domains; fill in its rows")
    if _NO_YEAR in present and (present[1:] or settings.years):
        raise InputError(
            f"{file}: some amounts have no year; add a column `Year`, or name it under `columns`"
        )
    if missing := [year for year in settings.years if year not in present]:
        problem = f"{file} has no amounts for {listed(missing)}; choose among {listed(present, 20)}"
        raise Misplaced(("investment_table", "years"), problem)
    # A column of zeros is a year that has not come yet.
    texts = ((year, row.at(column).text) for _, year, (_, row, column) in found.amounts)
    latest = max((year for year, text in texts if readings(text).get("point") != 0), default=present[-1])
    return sorted(set(settings.years)) or [y for y in present if latest - YEARS_IN_MEAN < y <= latest]


def _parts(
    domains: Mapping[str, Mapping[str, Any]],
    sums: Mapping[str, Mapping[int, Decimal]],
    priorities: Mapping[str, Decimal],
    years: Sequence[int],
    report: Contribution,
) -> dict[str, dict[str, Any]]:
    """What to add to each domain. An outer domain without rows of its own gets the sum of its inner ones."""
    parts: dict[str, dict[str, Any]] = {}
    for name, domain in domains.items():
        written = [key for key in ("share", "hours", "investment") if domain.get(key) is not None]
        sources = _sources(name, sums)
        if name in priorities and not {"share", "hours"}.intersection(written):
            if domain.get("priority") is not None:
                raise Misplaced((*keys_of(name), "priority"), f"{report.file} gives it too; keep one of them")
            parts[name] = {"priority": float(priorities[name])}
        if name in sums and written == ["investment"]:
            raise Misplaced((*keys_of(name), "investment"), f"{report.file} gives it too; keep one of them")
        if name in sums and written:
            report.warnings.append(f"{report.file}: {name} has `{written[0]}`, so its rows are not used")
        if written:
            continue
        if not sources:
            raise Misplaced(
                keys_of(name), f"{report.file} has no amount for it; add a row, with 0 for nothing"
            )
        figures = [float(sum(sums[source].get(year, 0) for source in sources)) for year in years]
        if min(figures) < 0:
            raise InputError(
                f"{report.file}: a year's sum for {name} is {min(figures):,.2f}; make it 0 or more"
            )
        if blank := [year for year in years if name in sums and year not in sums[name]]:
            report.warnings.append(
                f"{report.file}: {name} has nothing for {listed(blank)}, which counts as 0"
            )
        parts[name] = parts.get(name, {}) | {"investment": figures}
        report.domains[name] = {str(year or "amount"): figures[n] for n, year in enumerate(years)}
        report.domains[name] |= {"priority": float(priorities[name])} if name in priorities else {}
    if not parts:
        raise Misplaced(("investment_table",), "no domain uses it; remove `share` from those that should")
    return parts


def _sources(name: str, sums: Mapping[str, object]) -> list[str]:
    """The domain itself if it has rows, or else the outermost within it that have."""
    if name in sums:
        return [name]
    inside = {other for other in sums if other.startswith(f"{name}/")}
    return sorted(
        n for n in inside if not any(n.rsplit("/", up)[0] in inside for up in range(1, n.count("/") + 1))
    )


def _filled(data: Any, prefix: str, parts: Mapping[str, Mapping[str, Any]]) -> Any:
    if data is not None and not isinstance(data, dict):
        return data
    filled = {**(data or {}), **parts.get(prefix[:-1], {})}
    if isinstance(filled.get("domains"), dict):
        filled["domains"] = {n: _filled(d, f"{prefix}{n}/", parts) for n, d in filled["domains"].items()}
    return filled
