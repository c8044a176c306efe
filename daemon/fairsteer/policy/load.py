"""Reads a policy file."""

from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

from pydantic import ConfigDict

from fairsteer.errors import InputError
from fairsteer.model.text import listed
from fairsteer.model.times import HOUR, parse_date, show_duration, to_epoch
from fairsteer.policy.matching import Matcher, claim, is_one_name
from fairsteer.policy.periods import period_at
from fairsteer.policy.schema import FixedPeriod, Policy
from fairsteer.policy.tables.fold import Tables
from fairsteer.policy.tables.layout import Contribution
from fairsteer.policy.tables.settings import InvestmentTable
from fairsteer.policy.targets import check_targets, keys_of
from fairsteer.policy.timeline import Decision
from fairsteer.settings.fields import Section, ZoneName
from fairsteer.settings.yamlfile import Document, KeyPath, Misplaced, read_yaml, suggest

_MAX_CHANGES = 200
_TABLES = ("account_map", "investment_table")
_SHORT_PERIOD = 1_770_000_000
"""A moment in February 2026, whose month and quarter are as short as any: awards must fit them too."""
NO_ACCOUNT = "no account belongs to domain"


class _Outline(Section):
    """What must be known before a policy's versions can be told apart."""

    model_config = ConfigDict(extra="ignore")

    timezone: ZoneName = "UTC"
    changes: tuple[Any, ...] = ()


def load_policy(path: Path) -> Decision:
    return read_policy(path)[0]


def read_policy(path: Path) -> tuple[Decision, list[tuple[int, Contribution]]]:
    """The decision, and what each table gave it, with the date of the first version that got just that."""
    document = read_yaml(path)
    drafts = _drafts(document)
    tables = Tables(path.parent, [data for _, data, _ in drafts])
    versions: list[tuple[int, Policy]] = []
    given: list[tuple[int, Contribution]] = []
    latest: dict[str, Contribution] = {}
    for since, data, under in drafts:
        try:
            policy = _version(document, data, under, tables)
            if versions:
                _check_new_domains(versions[-1][1], policy)
        except Misplaced as fault:
            raise InputError(f"{document.locate(under + fault.path)}: {fault}") from None
        versions.append((since, policy))
        given += [(since, new) for new in tables.contributions if new != latest.get(new.setting)]
        latest, tables.contributions = {new.setting: new for new in tables.contributions}, []
    return Decision(tuple(versions)), given


def _version(document: Document, data: dict[str, Any], under: KeyPath, tables: Tables) -> Policy:
    if (table := data.get("investment_table")) is not None:
        settings = document.validate(InvestmentTable, table, (*under, "investment_table"))
        data = tables.add_investment(data, settings)
    policy = document.validate(Policy, data, under)
    _check_names(policy)
    check_targets(policy, period_at(policy, _SHORT_PERIOD))
    return tables.add_rules(policy)


def _drafts(document: Document) -> list[tuple[int, dict[str, Any], KeyPath]]:
    """The policy's data as it begins and after each change, with its date and its place in the file."""
    outline = document.validate(_Outline)
    if len(outline.changes) > _MAX_CHANGES:
        raise InputError(f"{document.locate(('changes',))}: over {_MAX_CHANGES} changes; drop old ones")
    data = _settings(document.data, "changes")
    drafts: list[tuple[int, dict[str, Any], KeyPath]] = [(0, data, ())]
    for index, change in enumerate(outline.changes):
        under = ("changes", index)
        since = _change_date(document, change, under, ZoneInfo(outline.timezone))
        if since <= drafts[-1][0]:
            where = document.locate((*under, "from"))
            raise InputError(
                f"{where}: {change['from']} is not after the change before; list them oldest first"
            )
        data = _merged(data, _settings(change, "from"))
        drafts.append((since, data, under))
    return drafts


def _settings(block: dict[str, Any], without: str) -> dict[str, Any]:
    """A table's short form is written out, so that a change can give it another file or another sheet."""
    return {
        key: {"file": value} if key in _TABLES and isinstance(value, str) else value
        for key, value in block.items()
        if key != without
    }


def _change_date(document: Document, change: Any, under: KeyPath, zone: ZoneInfo) -> int:
    if not isinstance(change, dict) or change.get("from") is None:
        raise InputError(f"{document.locate(under)}: a change needs its date; add `from: 2026-04-01`")
    if "changes" in change:
        raise InputError(
            f"{document.locate((*under, 'changes'))}: changes cannot nest; list them all at the top"
        )
    try:
        return to_epoch(parse_date(str(change["from"])), zone)
    except ValueError as error:
        raise InputError(
            f"{document.locate((*under, 'from'))}: cannot use {change['from']!r}: {error}"
        ) from None


def _merged(base: Any, change: Any) -> Any:
    """Blocks merge key by key, `null` removes a key, and anything else replaces."""
    if not isinstance(base, dict) or not isinstance(change, dict):
        return change
    merged = base | {key: _merged(base.get(key), value) for key, value in change.items()}
    return {key: value for key, value in merged.items() if value is not None}


def _check_names(policy: Policy) -> None:
    lists: dict[KeyPath, tuple[str, ...]] = {("scope", key): names for key, names in policy.scope}
    owners: dict[tuple[str, str], str] = {}
    for name, domain in policy.leaves().items():
        for kind, rules in domain.rules.items():
            keys = (*keys_of(name), f"{kind}s")
            lists[keys] = rules
            for rule in rules:
                if (owner := owners.setdefault(claim(kind, rule), name)) != name:
                    raise Misplaced(keys, f"{rule!r} is in both {owner} and {name}; keep it in one of them")
    for place, names in lists.items():
        for rule in names:
            if not is_one_name(rule):
                fix = "put plain commas between names, use plain quotes and hyphens, and write ? for a space"
                raise Misplaced(place, f"{rule!r} is not one name; {fix}")


def _check_new_domains(before: Policy, after: Policy) -> None:
    """A misspelt name in a change would otherwise make a new domain, and leave the old one as it was."""
    known = before.leaves()
    for name, domain in after.leaves().items():
        if name not in known and not domain.rules:
            fix = suggest(name, known) or "give it `accounts`, or correct its name"
            raise Misplaced(keys_of(name), f"this makes a new domain that has no accounts; {fix}")


def policy_doubts(decision: Decision) -> list[str]:
    """What is valid, but probably not meant."""
    doubts = []
    for _, policy in decision.versions:
        bare = (name for name, domain in policy.leaves().items() if not domain.rules)
        doubts += [f"domain {name} lists no accounts, so it can get nothing" for name in bare]
        if isinstance(policy.period, FixedPeriod) and policy.period.length < HOUR:
            length = show_duration(policy.period.length)
            doubts.append(f"a period lasts only {length}, as m is minutes; for months, write `period: month`")
    return list(dict.fromkeys(doubts))


def unmatched_rules(policy: Policy, matcher: Matcher, accounts: set[str]) -> list[str]:
    """Warnings for domains that none of these accounts belongs to, which is usually a misspelling."""
    matched = {matcher.name(account) for account in accounts}
    return [
        f"{NO_ACCOUNT} {name}; it lists {listed(domain.accounts) or 'none'}"
        for name, domain in policy.leaves().items()
        if name not in matched and set(domain.rules) <= {"account"}
    ]
