"""Reads the CSV file that maps accounts to domains."""

import csv
from collections import Counter
from collections.abc import Collection, Mapping, Sequence, Set
from pathlib import Path
from typing import NamedTuple

from fairsteer.errors import InputError
from fairsteer.model.text import listed
from fairsteer.policy.matching import is_one_name
from fairsteer.policy.schema import Domain, Policy
from fairsteer.settings.fields import LONGEST_NAME
from fairsteer.settings.yamlfile import suggest
from fairsteer.textfile import read_text

MAX_BYTES = 10_000_000
_MOST_TITLE_LINES = 20
_LONGEST_HEADER = 100_000
_COLUMNS = ("account", "domain")


class Row(NamedTuple):
    line: int
    account: str
    domain: str


def with_account_map(policy: Policy, path: Path, rows: Sequence[Row], others: Set[str]) -> Policy:
    """The policy with the file's accounts added to its domains, so that it can be stored whole.

    `others` are the domains of the policy's other dated versions, whose rows are passed over.
    """
    leaves = policy.leaves()
    known, elsewhere = _spellings(leaves), _spellings(others | set(leaves))
    added: dict[str, list[str]] = {name: [] for name in leaves}
    owners = {rule.lower(): (name, "in the policy") for name, d in leaves.items() for rule in d.accounts}
    for line, account, domain in rows:
        name = known.get(domain.lower())
        if name is None and domain.lower() in elsewhere:
            continue
        if name is None:
            raise InputError(f"{path}, line {line}: {_unknown(domain, leaves)}")
        if account not in owners:
            added[name].append(account)
        owner, place = owners.setdefault(account, (name, f"on line {line}"))
        if owner != name:
            raise InputError(
                f"{path}, line {line}: {account!r} is given to {name}, and to {owner} {place}; keep one"
            )
    return policy.model_copy(update={"domains": _extended(policy.domains, "", added)})


def _spellings(leaves: Collection[str]) -> dict[str, str]:
    """A nested domain goes by its own name too, unless another has the same."""
    short = {name: name.rpartition("/")[2].lower() for name in leaves}
    uses = Counter(short.values())
    return {alias: name for name, alias in short.items() if uses[alias] == 1} | {n.lower(): n for n in leaves}


def _unknown(domain: str, leaves: Collection[str]) -> str:
    if meant := [name for name in leaves if f"/{domain.lower()}/" in f"/{name.lower()}/"]:
        return f"{domain!r} does not name one innermost domain; write one of {listed(meant)}"
    fix = suggest(domain, _spellings(leaves)) or f"add it there, or write one of {listed(leaves)}"
    return f"the policy has no domain {domain!r}; {fix}"


def read_account_map(path: Path) -> list[Row]:
    lines = read_text(path, MAX_BYTES).split("\n")
    start, delimiter, columns = _header(path, lines)
    reader = csv.reader(lines[start:], delimiter=delimiter, skipinitialspace=True, strict=True)
    rows, line = [], start + 1
    try:
        for cells in reader:
            account, domain = (_clean(cells[i]) if i < len(cells) else "" for i in columns)
            is_comment = cells and cells[0].startswith(("#", "```")) and not (account and domain)
            if (account or domain) and not is_comment and (account.lower(), domain.lower()) != _COLUMNS:
                rows.append(_checked(path, Row(line, account.lower(), domain)))
            line = start + reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{path}, line {line}: this is not valid CSV ({error}); check its quotes") from None
    return rows


def _header(path: Path, lines: list[str]) -> tuple[int, str, list[int]]:
    for number, text in enumerate(lines[:_MOST_TITLE_LINES], 1):
        for delimiter in ",;\t|":
            names = [_clean(cell).strip('"').lower() for cell in text.split(delimiter)]
            if all(column in names for column in _COLUMNS):
                # Only now is it worth parsing: a title need not be valid CSV.
                cells = next(csv.reader([text[:_LONGEST_HEADER]], delimiter=delimiter, skipinitialspace=True))
                names = [_clean(cell).lower() for cell in cells]
                if any(names.count(column) != 1 for column in _COLUMNS):
                    raise InputError(f"{path}, line {number}: name `account` and `domain` once each")
                return number, delimiter, [names.index(column) for column in _COLUMNS]
    raise InputError(f"{path}: no header names the columns `account` and `domain`; add one as the first line")


def _clean(cell: str) -> str:
    return cell.replace("\N{NO-BREAK SPACE}", " ").strip(" \t\N{ZERO WIDTH SPACE}\N{BYTE ORDER MARK}")


def _checked(path: Path, row: Row) -> Row:
    where = f"{path}, line {row.line}"
    if not row.account or not row.domain:
        alone = (row.account or row.domain)[:80]
        raise InputError(f"{where}: {alone!r} stands alone; give both an account and a domain")
    if not is_one_name(row.account.replace(" ", "_")) or len(row.account) > LONGEST_NAME:
        raise InputError(
            f"{where}: {row.account[:80]!r} is not one account; give each a row, and write it as Slurm does"
        )
    return row


def _extended(
    domains: Mapping[str, Domain], prefix: str, added: Mapping[str, list[str]]
) -> dict[str, Domain]:
    return {
        name: domain.model_copy(
            update={
                "accounts": (*domain.accounts, *added.get(prefix + name, ())),
                "domains": _extended(domain.domains, f"{prefix}{name}/", added),
            }
        )
        for name, domain in domains.items()
    }
