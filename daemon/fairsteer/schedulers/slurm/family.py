"""Which associations a write has to read, so that it need not list those of thousands of accounts."""

from collections import defaultdict
from collections.abc import Collection

from fairsteer.model.cluster import AccountTree
from fairsteer.schedulers.slurm.writes import is_plain_name

_MOST_NAMED = 200


def passes_priority_down(release: str) -> bool:
    return bool(release) and not "23.11" <= release < "25.11"


class Family:
    """The account tree as of the last snapshot, and the Slurm release. Both are unknown before the first."""

    def __init__(self, tree: AccountTree | None = None, release: str = "") -> None:
        self._known = tree is not None
        self._passes_priority_down = passes_priority_down(release)
        self._children: dict[str, list[str]] = defaultdict(list)
        for name, parent in (tree or {}).items():
            self._children[parent].append(name)

    def to_remind(self, accounts: Collection[str]) -> set[str] | None:
        """The sub-accounts that may miss a new priority on these accounts, or None if any might.

        Slurm 23.11 to 24.11 tell slurmctld only about an account's own users; the others keep the old
        priority until it restarts. Clearing a sub-account's priority, where it is unset already, changes
        no setting but sends its users what they inherit now.
        """
        if not self._known:
            return None
        found: set[str] = set()
        waiting = [] if self._passes_priority_down else [account.lower() for account in accounts]
        while waiting:
            children = set(self._children.get(waiting.pop(), ())) - found
            found |= children
            waiting += children
        return found


def selection(names: Collection[str] | None) -> list[str]:
    """The accounts to ask for, given accounts or associations. None of them means all."""
    accounts = sorted({name.partition("/")[0].lower() for name in names or ()})
    return accounts if len(accounts) <= _MOST_NAMED and all(map(is_plain_name, accounts)) else []
