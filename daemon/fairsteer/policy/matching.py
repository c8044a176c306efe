"""Which domain a job belongs to, and whether it is in scope."""

from collections.abc import Sequence
from fnmatch import fnmatchcase

from fairsteer.model.cluster import AccountTree, QueuedJob, lineage
from fairsteer.model.knobs import domain_tag
from fairsteer.policy.rulebook import rulebook
from fairsteer.policy.schema import KINDS, UNASSIGNED, Policy, Scope

_NOT_IN_NAMES = frozenset(" ,;\uff0c\u3001\u201c\u201d\u201e\u2018\u2019\u2010\u2011\u2013\u2014\u2212")


def is_one_name(text: str) -> bool:
    """False for names run together, and for a word processor's quotes and dashes: neither would match."""
    return text.isprintable() and not _NOT_IN_NAMES.intersection(text)


def claim(kind: str, rule: str) -> tuple[str, str]:
    """What only one domain can have. A bare `*` is the same claim in every kind."""
    return ("", rule) if rule == "*" else (kind, rule.lower())


class Matcher:
    """Gives each job the index of its domain. The index after the last domain is `unassigned`.

    The account decides if it or one above it matches anything, the nearest first. Otherwise the project
    does, then the group, then the queue. A bare `*` takes only what nothing else does.
    """

    def __init__(self, policy: Policy, tree: AccountTree) -> None:
        leaves = policy.leaves()
        self.domains = list(leaves)
        self.unassigned = len(self.domains)
        books = {
            kind: rulebook(kind, tuple((name, getattr(d, f"{kind}s")) for name, d in leaves.items()))
            for kind in KINDS
        }
        self.fields = frozenset(kind for kind, book in books.items() if book.names or book.has_patterns)
        """The kinds of name for which the policy has any rule."""
        self._accounts, self._projects, self._groups, self._queues = books.values()
        self._tree = tree
        self._known: dict[str, int | None] = {}
        stars = (book.names["*"] for book in books.values() if "*" in book.names)
        self._rest = next(stars, self._accounts.names.get("root", self.unassigned))

    def index(self, account: str, project: str = "", group: str = "", queue: str = "") -> int:
        """Of a waiting job's several queues, the first that matches anything decides."""
        if account not in self._known:
            self._known[account] = self._accounts.first(lineage(account, self._tree))
        index = self._known[account]
        if index is None and project:
            index = self._projects.first([project])
        if index is None and group:
            index = self._groups.first([group])
        if index is None and queue:
            index = self._queues.first(queue.split(","))
        return self._rest if index is None else index

    def name(self, account: str, project: str = "", group: str = "", queue: str = "") -> str:
        index = self.index(account, project, group, queue)
        return UNASSIGNED if index == self.unassigned else self.domains[index]

    def name_of(self, job: QueuedJob) -> str:
        return self.name(job.account, job.project, job.group, job.partition)

    def outline(self) -> dict[str, object]:
        """The rules as plain data, for a hook that gives each new job its `domain_tag`. It has no queues."""
        tags = [*map(domain_tag, self.domains), 0]
        books = {"account": self._accounts, "project": self._projects, "group": self._groups}
        outline: dict[str, object] = {
            kind: {
                "names": {name: tags[domain] for name, domain in book.names.items()},
                "patterns": [[rule, tags[domain]] for rule, domain in book.patterns()],
            }
            for kind, book in books.items()
        }
        return outline | {"rest": tags[self._rest]}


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
