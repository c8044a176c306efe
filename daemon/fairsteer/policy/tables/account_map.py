"""Reads the table that maps accounts, projects, groups or queues to domains."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from fairsteer.model.text import listed
from fairsteer.policy.matching import claim, is_one_name
from fairsteer.policy.schema import KINDS, Domain, Policy
from fairsteer.policy.tables.layout import Body, Contribution, Reader, columns_for, one_column
from fairsteer.policy.tables.names import DomainNames
from fairsteer.policy.tables.settings import AccountMap, MapColumns
from fairsteer.settings.fields import LONGEST_NAME
from fairsteer.sheets import MAX_ROWS, Row, Sheet

_SEPARATORS = re.compile(r"[,;|\n]")
_PLACEHOLDERS = {"", "-", "\u2013", "\u2014", "?", "n/a", "(none)"}


class Entry(NamedTuple):
    """One name that a table gives to a domain."""

    kind: str
    name: str
    domain: str
    sheet: Sheet
    row: Row
    column: int


def map_entries(
    read: Reader, settings: AccountMap, names: DomainNames, report: Contribution
) -> Iterator[Entry]:
    given = settings.columns
    wanted = " or ".join(f"`{name}`" for kind in KINDS if (name := getattr(given, kind))) or "`account`"
    no_header = (
        f"no header names the columns {wanted} and `{given.domain or 'domain'}`; "
        "add one, or give the headings under `columns`"
    )
    for sheet in read(settings, partial(_score, given), no_header):
        header = sheet.rows[0]
        domain, kinds = one_column(sheet, header, "domain", given.domain) or 0, _kinds(sheet, given)
        report.sheets += filter(None, [sheet.name])
        report.columns |= {key: header.at(c).text for key, c in {"domain": domain, **kinds}.items()}
        if "project" in kinds and not given.project:
            report.warnings += _slurm_has_no_projects(header.at(kinds["project"]).text, report.file)
        for row, owner in Body(sheet, domain, kinds.values(), settings, names, report).entries(
            sheet.rows[1:]
        ):
            report.rows += 1
            for kind, column in kinds.items():
                for name in names_in(sheet, row, column, kind):
                    yield Entry(kind, name, owner, sheet, row, column)


def _slurm_has_no_projects(heading: str, file: str) -> list[str]:
    """Many Slurm centres call their accounts projects."""
    advice = f"if it holds Slurm accounts, write `columns: {{account: {heading}}}`"
    return [] if "pbs" in heading.lower() else [f"{file}: {heading!r} is read as PBS projects; {advice}"]


def _score(given: MapColumns, texts: Sequence[str]) -> int:
    domain = columns_for("domain", texts, given.domain)
    if not domain:
        return 0
    named = [kind for kind in KINDS if getattr(given, kind)]
    return sum(bool({*columns_for(k, texts, getattr(given, k))} - {*domain}) for k in named or KINDS)


def _kinds(sheet: Sheet, given: MapColumns) -> dict[str, int]:
    """Beside accounts, a column of projects or groups holds titles more often than a scheduler's names."""
    header = sheet.rows[0]
    kinds = [kind for kind in KINDS if getattr(given, kind)]
    if not kinds:
        domain = {*columns_for("domain", header.texts, given.domain)}
        kinds = [kind for kind in KINDS if {*columns_for(kind, header.texts)} - domain]
        if "account" in kinds:
            kinds = ["account"]
        elif len(kinds) > 1:
            fix = f"name those that count under `columns`, as in `{{{kinds[0]}: HEADING}}`"
            raise sheet.fault(header, None, f"jobs could be matched by any of {listed(kinds)}; {fix}")
    return {kind: one_column(sheet, header, kind, getattr(given, kind)) or 0 for kind in kinds}


def names_in(sheet: Sheet, row: Row, column: int, kind: str) -> Iterator[str]:
    cell = sheet.cell(row, column)
    if cell.format == "date" or re.fullmatch(r"\d([.,]\d+)?[Ee]\+\d+", cell.text):
        made = "a date" if cell.format == "date" else "a rounded number"
        fix = "format the column as text, and type it again"
        raise sheet.fault(row, column, f"the spreadsheet made this {kind} {made}, {cell.text}; {fix}")
    for part in _SEPARATORS.split(re.sub(r"^(\d{2,})[.,]00?$", r"\1", cell.text)):
        name = re.sub(r"^(\d+)\.00?$", r"\1", part.strip().lower())
        if name in _PLACEHOLDERS:
            continue
        if not is_one_name(name) or len(name) > LONGEST_NAME or name.startswith(("=", "#")):
            fix = "put commas between names, use plain hyphens, and write ? for a space"
            raise sheet.fault(row, column, f"{part.strip()[:80]!r} is not one {kind}; {fix}")
        yield name


def with_entries(policy: Policy, entries: Iterable[Entry], report: Contribution) -> Policy:
    """The policy with a table's names added to its domains, so that it can be stored whole."""
    leaves = policy.leaves()
    written = {claim(k, r): name for name, d in leaves.items() for k, rs in d.rules.items() for r in rs}
    firsts: dict[tuple[str, str], Entry] = {}
    added: dict[str, dict[str, list[str]]] = {name: {} for name in leaves}
    for entry in entries:
        key = claim(entry.kind, entry.name)
        first = firsts.setdefault(key, entry)
        if (owner := written.get(key, first.domain)) != entry.domain:
            there = f"at {first.sheet.name} {first.sheet.spot(first.row)}".replace("  ", " ")
            other = f"{owner} {'in the policy' if key in written else there}"
            problem = f"{entry.name!r} is given to {entry.domain}, and to {other}; keep one"
            raise entry.sheet.fault(entry.row, entry.column, problem)
        if len(firsts) > MAX_ROWS:
            raise entry.sheet.fault(entry.row, entry.column, f"over {MAX_ROWS:,} names; use patterns")
        if first is entry and key not in written:
            added[entry.domain].setdefault(f"{entry.kind}s", []).append(entry.name)
    report.domains = {name: {k: len(v) for k, v in kinds.items()} for name, kinds in added.items() if kinds}
    if not firsts:
        report.warnings.append(f"{report.file} gives no domain anything; check its rows")
    return policy.model_copy(update={"domains": _extended(policy.domains, "", added)})


def _extended(
    domains: Mapping[str, Domain], prefix: str, added: Mapping[str, Mapping[str, list[str]]]
) -> dict[str, Domain]:
    return {
        name: domain.model_copy(
            update={key: (*getattr(domain, key), *more) for key, more in added.get(prefix + name, {}).items()}
            | {"domains": _extended(domain.domains, f"{prefix}{name}/", added)}
        )
        for name, domain in domains.items()
    }
