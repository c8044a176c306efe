"""Reads Open XDMoD's two hierarchy files as its own importer does.

A later row for an item or a group replaces an earlier one, and a group whose item is unknown is skipped.
"""

from collections.abc import Iterator
from typing import NamedTuple

from fairsteer.errors import InputError
from fairsteer.model.text import listed
from fairsteer.policy.tables.account_map import Entry, names_in
from fairsteer.policy.tables.layout import Contribution, Reader
from fairsteer.policy.tables.names import DomainNames
from fairsteer.policy.tables.settings import TableFile, Xdmod
from fairsteer.sheets import Row, Sheet

_DEEPEST = 30


class _Item(NamedTuple):
    abbreviation: str
    title: str
    parent: str
    row: Row


def xdmod_entries(read: Reader, settings: Xdmod, names: DomainNames, report: Contribution) -> Iterator[Entry]:
    (tree,) = read(TableFile(file=settings.hierarchy), None, "expected rows of `abbreviation,name,parent`")
    (sheet,) = read(TableFile(file=settings.group_to_hierarchy), None, "expected rows of `group,item`")
    items, doubtful = _items(tree)
    homeless, affected = [], set()
    for group, row in _groups(sheet, items, settings.match, report).items():
        domain = None
        for item in _ancestors(tree, items, row.at(1).text.lower()):
            affected |= doubtful & {item.abbreviation.lower()}
            if domain := _domain(tree, item, names):
                break
        if domain:
            report.rows += 1
            yield Entry(settings.match, group, domain, sheet, row, 0)
        else:
            report.skip("under no domain", sheet, row)
            homeless.append(group)
    if not report.rows:
        tops = listed(item.abbreviation for item in items.values() if not item.parent)
        raise InputError(
            f"{sheet}: none of its groups is under a domain; check that the two files are not swapped, "
            f"and name domains after items of the hierarchy ({tops}) or give `aliases`"
        )
    if homeless:
        report.warnings.append(f"{sheet}: no domain is above the groups {listed(homeless)}")
    if affected:
        report.warnings.append(
            f"{tree}: different items share the abbreviations {listed(sorted(affected))}; "
            "as in XDMoD, the last row counts"
        )


def _items(tree: Sheet) -> tuple[dict[str, _Item], set[str]]:
    """The items by abbreviation, and the abbreviations whose meaning a later row changed."""
    items: dict[str, _Item] = {}
    doubtful = set()
    for row in tree.rows:
        abbreviation, title, parent = (tree.cell(row, column).text for column in range(3))
        if not abbreviation:
            raise tree.fault(row, 0, f"{(title or parent)[:80]!r} has no abbreviation; give it one")
        if parent:
            items.setdefault(parent.lower(), _Item(parent, "", "", row))
        old = items.get(abbreviation.lower(), _Item("", "", "", row))
        new = _Item(abbreviation, title or old.title, parent.lower() or old.parent, row)
        if old.title and (old.title, old.parent) != (new.title, new.parent):
            doubtful.add(abbreviation.lower())
        items[abbreviation.lower()] = new
    return items, doubtful


def _groups(sheet: Sheet, items: dict[str, _Item], kind: str, report: Contribution) -> dict[str, Row]:
    groups: dict[str, Row] = {}
    unknown, repeated = [], []
    for row in sheet.rows:
        item = sheet.cell(row, 1).text
        if set(row.cells) != {0, 1} or item.lower() not in items:
            report.skip("not a group and a known item", sheet, row)
            unknown.append(f"{sheet.spot(row)} ({(item or row.at(0).text)[:80]!r})")
            continue
        for group in names_in(sheet, row, 0, kind):
            if group in groups and groups[group].at(1).text.lower() != item.lower():
                repeated.append(group)
            groups[group] = row
    if unknown:
        report.warnings.append(f"{sheet}: not a group and an item of the hierarchy: {listed(unknown)}")
    if repeated:
        report.warnings.append(f"{sheet}: {listed(repeated)} given twice; as in XDMoD, the last row counts")
    return groups


def _ancestors(tree: Sheet, items: dict[str, _Item], key: str) -> Iterator[_Item]:
    for _ in range(_DEEPEST):
        item = items[key]
        yield item
        if not (key := item.parent):
            return
    problem = f"{item.abbreviation[:80]!r} is its own ancestor, or over {_DEEPEST} levels deep"
    raise tree.fault(item.row, 2, f"{problem}; correct its parent")


def _domain(tree: Sheet, item: _Item, names: DomainNames) -> str | None:
    found = sorted(
        {name for text in (item.abbreviation, item.title) if text for name in names.meanings(text)}
    )
    if len(found) > 1:
        problem = f"{item.abbreviation[:80]!r} could be any of {listed(found)}"
        raise tree.fault(item.row, 0, f"{problem}; rename one, or choose under `aliases`")
    return found[0] if found else None
