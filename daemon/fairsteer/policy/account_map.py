"""Reads the CSV file that maps accounts to domains."""

import csv
from collections.abc import Iterator, Mapping
from pathlib import Path

from fairsteer.errors import InputError
from fairsteer.policy.schema import Domain, Policy
from fairsteer.settings.yamlfile import suggest
from fairsteer.textfile import read_text

MAX_BYTES = 10_000_000
_MOST_TITLE_LINES = 20


def with_account_map(policy: Policy, path: Path) -> Policy:
    """The policy with the file's accounts added to its domains, so that it can be stored whole."""
    leaves = list(policy.leaves())
    short = [name.rpartition("/")[2].lower() for name in leaves]
    known = {alias: name for alias, name in zip(short, leaves, strict=True) if short.count(alias) == 1}
    known |= {name.lower(): name for name in leaves}
    added: dict[str, list[str]] = {name: [] for name in leaves}
    first: dict[str, tuple[int, str]] = {}
    for line, account, domain in _rows(path):
        where = f"{path}, line {line}"
        if not account or not domain:
            raise InputError(
                f"{where}: {account or domain!r} stands alone; give both an account and a domain"
            )
        if domain.lower() not in known:
            fix = suggest(domain, known) or "add it to the policy, or use a domain that has no others inside"
            raise InputError(f"{where}: the policy has no domain {domain!r}; {fix}")
        name = known[domain.lower()]
        earlier, owner = first.setdefault(account.lower(), (line, name))
        if owner != name:
            raise InputError(
                f"{where}: {account!r} is given to {name}, and to {owner} on line {earlier}; keep one"
            )
        if earlier == line:
            added[name].append(account.lower())
    return policy.model_copy(update={"domains": _extended(policy.domains, "", added)})


def _rows(path: Path) -> Iterator[tuple[int, str, str]]:
    lines = read_text(path, MAX_BYTES).splitlines()
    try:
        for number, text in enumerate(lines[:_MOST_TITLE_LINES], 1):
            for delimiter in ",;\t|":
                names = [cell.strip().lower() for cell in next(csv.reader([text], delimiter=delimiter), [])]
                if "account" in names and "domain" in names:
                    columns = (names.index("account"), names.index("domain"))
                    reader = csv.reader(
                        lines[number:], delimiter=delimiter, skipinitialspace=True, strict=True
                    )
                    for cells in reader:
                        account, domain = (cells[i].strip() if i < len(cells) else "" for i in columns)
                        if account or domain:
                            yield number + reader.line_num, account, domain
                    return
    except csv.Error as error:
        raise InputError(f"{path}: this is not valid CSV ({error}); check its quotes") from None
    raise InputError(f"{path}: no header names the columns `account` and `domain`; add one as the first line")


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
