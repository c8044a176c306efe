"""Reads a policy file."""

from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

from fairsteer.errors import InputError
from fairsteer.model.times import parse_date, to_epoch
from fairsteer.policy.account_map import with_account_map
from fairsteer.policy.matching import Matcher
from fairsteer.policy.periods import period_at
from fairsteer.policy.schema import Policy
from fairsteer.policy.targets import compute_targets
from fairsteer.policy.timeline import Decision
from fairsteer.settings.yamlfile import Document, KeyPath, read_yaml

_MAX_CHANGES = 200
_SHORT_PERIOD = 1_770_000_000
"""A moment in February 2026, whose month and quarter are as short as any: awards must fit them too."""


def load_policy(path: Path) -> Decision:
    document = read_yaml(path)
    first = document.validate(Policy)
    if len(first.changes) > _MAX_CHANGES:
        raise InputError(f"{document.locate(('changes',))}: over {_MAX_CHANGES} changes; drop old ones")
    data = {key: value for key, value in document.data.items() if key != "changes"}
    versions = [(0, _finish(document, data, ()))]
    for index, change in enumerate(first.changes):
        under = ("changes", index)
        since = _change_date(document, change, under, ZoneInfo(first.timezone))
        if since <= versions[-1][0]:
            where = document.locate((*under, "from"))
            raise InputError(
                f"{where}: {change['from']} is not after the change before; list them oldest first"
            )
        data = _merged(data, {key: value for key, value in change.items() if key != "from"})
        versions.append((since, _finish(document, data, under)))
    return Decision(tuple(versions))


def _change_date(document: Document, change: Any, under: KeyPath, zone: ZoneInfo) -> int:
    if not isinstance(change, dict) or "from" not in change:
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


def _finish(document: Document, data: Any, under: KeyPath) -> Policy:
    policy = document.validate(Policy, data, under)
    if policy.account_map is not None:
        policy = with_account_map(policy, document.path.parent / policy.account_map)
    _check_accounts(document, policy, under)
    try:
        compute_targets(policy, period_at(policy, _SHORT_PERIOD))
    except InputError as error:
        where = document.locate((*under, "domains"))
        raise InputError(f"{where}: {str(error).removeprefix('policy: ')}") from None
    return policy


def _check_accounts(document: Document, policy: Policy, under: KeyPath) -> None:
    owners: dict[str, str] = {}
    for name, domain in policy.leaves().items():
        keys = (*under, *(key for part in name.split("/") for key in ("domains", part)), "accounts")
        for rule in domain.accounts:
            if any(sign.isspace() or sign in ",;\u201c\u201d\u2018\u2019" for sign in rule):
                raise InputError(
                    f"{document.locate(keys)}: {rule!r} is not one account; "
                    "put plain commas between names, and use straight quotes"
                )
            if owners.setdefault(rule.lower(), name) != name:
                raise InputError(
                    f"{document.locate(keys)}: {rule!r} is in both {owners[rule.lower()]} and {name}; "
                    "keep it in one of them"
                )


def unmatched_rules(policy: Policy, matcher: Matcher, accounts: set[str]) -> list[str]:
    """Warnings for domains that none of these accounts belongs to, which is usually a misspelling."""
    matched = {matcher.name(account) for account in accounts}
    return [
        f"no account belongs to domain {name}; it lists {', '.join(domain.accounts[:5]) or 'none'}"
        for name, domain in policy.leaves().items()
        if name not in matched
    ]
