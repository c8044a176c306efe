"""Folds the tables that a policy names into the policy, so that it can be stored whole."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from fairsteer.policy.schema import Policy
from fairsteer.policy.tables.account_map import map_entries, with_entries
from fairsteer.policy.tables.investment import domains_in, with_investment
from fairsteer.policy.tables.layout import Contribution, Reader
from fairsteer.policy.tables.names import DomainNames
from fairsteer.policy.tables.settings import AccountMap, InvestmentTable
from fairsteer.policy.tables.xdmod import xdmod_entries
from fairsteer.settings.yamlfile import Misplaced, suggest


class Tables:
    """The tables of one policy file. Rows for a domain that exists only at other dates are passed over."""

    def __init__(self, folder: Path, versions: Sequence[Mapping[str, Any]]) -> None:
        self._read = Reader(folder)
        domains = [pair for data in versions for pair in domains_in(data)]
        self._every_domain = {name for name, _ in domains}
        self._every_leaf = {name for name, domain in domains if not domain.get("domains")}
        self.contributions: list[Contribution] = []

    def add_investment(self, data: dict[str, Any], settings: InvestmentTable) -> dict[str, Any]:
        domains = [name for name, _ in domains_in(data)]
        if not domains:
            return data
        names = _names("investment_table", domains, settings.aliases, self._every_domain)
        return with_investment(
            data, self._read, settings, names, self._report("investment_table", settings.file)
        )

    def add_rules(self, policy: Policy) -> Policy:
        """A name that the policy or its map gives to a domain is an exception to XDMoD's hierarchy."""
        leaves = list(policy.leaves())
        if isinstance(table := policy.account_map, AccountMap):
            report = self._report("account_map", table.file)
            names = _names("account_map", leaves, table.aliases, self._every_leaf)
            policy = with_entries(policy, map_entries(self._read, table, names, report), report)
        if xdmod := policy.xdmod:
            report = self._report("xdmod", xdmod.group_to_hierarchy)
            names = _names("xdmod", leaves, xdmod.aliases, self._every_leaf)
            taken = {
                r.lower() for domain in policy.leaves().values() for r in domain.rules.get(xdmod.match, ())
            }
            entries = []
            for entry in xdmod_entries(self._read, xdmod, names, report):
                if entry.name in taken:
                    report.skip("named in the policy or its map", entry.sheet, entry.row)
                else:
                    entries.append(entry)
            report.rows = len(entries)
            policy = with_entries(policy, entries, report)
        return policy

    def _report(self, setting: str, file: str) -> Contribution:
        self.contributions.append(Contribution(setting, str(self._read.folder / file)))
        return self.contributions[-1]


def _names(setting: str, domains: list[str], aliases: Mapping[str, str], every: set[str]) -> DomainNames:
    names = DomainNames(domains, aliases, every)
    for text, name in aliases.items():
        if not names.knows(text):
            fix = suggest(name, domains) or "write the name of a domain that this table can fill"
            raise Misplaced((setting, "aliases", text), f"there is no such domain as {name!r}; {fix}")
    return names
