"""Which domain an account belongs to, and whether a job is in scope."""

from collections.abc import Sequence
from fnmatch import fnmatchcase
from re import sub

from fairsteer.errors import InputError
from fairsteer.model.cluster import AccountTree, lineage
from fairsteer.policy.schema import UNASSIGNED, Policy, Scope

_NOT_IN_NAMES = frozenset(" ,;\uff0c\u3001\u201c\u201d\u201e\u2018\u2019\u2010\u2011\u2013\u2014\u2212")


def is_pattern(name: str) -> bool:
    return any(sign in name for sign in "*?[")


def is_one_name(text: str) -> bool:
    """False for names run together, and for a word processor's quotes and dashes: neither would match."""
    return text.isprintable() and not _NOT_IN_NAMES.intersection(text)


class Matcher:
    """Gives each account the index of its domain. The index after the last domain is `unassigned`.

    The nearest account in the lineage that matches anything decides. There a name beats a pattern, and a
    pattern with more fixed characters beats one with fewer. A bare `*` takes only what nothing else does.
    """

    def __init__(self, policy: Policy, tree: AccountTree) -> None:
        leaves = policy.leaves()
        self.domains = list(leaves)
        self.unassigned = len(self.domains)
        self._tree = tree
        self._known: dict[str, int] = {}
        rules = [(rule.lower(), i) for i, domain in enumerate(leaves.values()) for rule in domain.accounts]
        self._names = {rule: index for rule, index in rules if not is_pattern(rule)}
        self._patterns = [(rule, index) for rule, index in rules if is_pattern(rule) and rule != "*"]
        self._rest = next((i for rule, i in rules if rule == "*"), self._names.get("root", self.unassigned))

    def index(self, account: str, project: str = "", group: str = "", queue: str = "") -> int:
        if account not in self._known:
            matches = (self._match(name) for name in lineage(account, self._tree))
            self._known[account] = next((index for index in matches if index is not None), self._rest)
        return self._known[account]

    def name(self, account: str, project: str = "", group: str = "", queue: str = "") -> str:
        index = self.index(account, project, group, queue)
        return UNASSIGNED if index == self.unassigned else self.domains[index]

    def _match(self, account: str) -> int | None:
        if account in self._names:
            return self._names[account]
        hits = [(_fixed(rule), rule, index) for rule, index in self._patterns if fnmatchcase(account, rule)]
        if not hits:
            return None
        fixed, rule, index = max(hits)
        for other_fixed, other_rule, other in hits:
            if other_fixed == fixed and other != index:
                raise InputError(
                    f"policy: account {account!r} matches {other_rule!r} in {self.domains[other]} as closely "
                    f"as {rule!r} in {self.domains[index]}; list it by name in one of these domains"
                )
        return index


def _fixed(pattern: str) -> int:
    return len(sub(r"\[[^]]*]|[*?]", "", pattern))


def in_scope(scope: Scope, partition: str, qos: str) -> bool:
    """A waiting job that names several partitions is in scope if any of them is."""
    return qos_in_scope(scope, qos) and any(partition_in_scope(scope, name) for name in partition.split(","))


def partition_in_scope(scope: Scope, name: str) -> bool:
    return _admits(name, scope.partitions, scope.exclude_partitions)


def qos_in_scope(scope: Scope, name: str) -> bool:
    return _admits(name, scope.qos, scope.exclude_qos)


def _admits(name: str, only: Sequence[str], without: Sequence[str]) -> bool:
    def listed(rules: Sequence[str]) -> bool:
        return any(fnmatchcase(name.lower(), rule.lower()) for rule in rules)

    return (not only or listed(only)) and not listed(without)
