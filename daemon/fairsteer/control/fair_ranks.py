"""The Fair Tree factors that users would have if some accounts had other shares.

Usage is shown cut to whole numbers, and the order of tied accounts is not shown at all. So this does not
rank the tree afresh: it keeps the order that the scheduler reports, and sorts again only the siblings of an
account whose shares differ.
"""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import pairwise

from fairsteer.model.cluster import AccountTree, lineage
from fairsteer.model.knobs import SHARE_OF_PARENT
from fairsteer.model.ranking import Member, Share

_PRINTED = 1e-6


class _TooClose(Exception):
    """Two siblings' order depends on digits that are not shown."""


def factors_with(
    shares: Mapping[str, int], rows: Sequence[Share], tree: AccountTree
) -> dict[Member, float] | None:
    """`shares` are by account. None if `rows` are not a whole ranking, or do not settle the order."""
    users = sorted((row for row in rows if row.user), key=lambda row: -row.factor)
    if not users or any(abs(f - u.factor) > _PRINTED for u, f in zip(users, _factors(users), strict=True)):
        return None
    try:
        ordered = _Tree(shares, rows, tree).users_below("root")
    except _TooClose:
        return None
    if len(ordered) != len(users):
        return None
    return {(u.account, u.user, u.partition): f for u, f in zip(ordered, _factors(ordered), strict=True)}


def _factors(users: Sequence[Share]) -> list[float]:
    """A user's rank over the number of users. Neighbours that are tied now stay tied."""
    found: list[float] = []
    for place, user in enumerate(users):
        tied = place and user.factor == users[place - 1].factor
        found.append(found[-1] if tied else 1 - place / len(users))
    return found


class _Tree:
    def __init__(self, shares: Mapping[str, int], rows: Sequence[Share], tree: AccountTree) -> None:
        lifted = {row.account for row in rows if not row.user and row.shares == SHARE_OF_PARENT}

        def holder(account: str) -> str:
            return next((name for name in lineage(account, tree) if name not in lifted), "root")

        self._children: dict[str, list[Share]] = defaultdict(list)
        for row in rows:
            if row.user:
                self._children[holder(row.account)].append(row)
            elif row.account != "root" and row.account not in lifted:
                changed = row._replace(shares=shares.get(row.account, row.shares))
                self._children[holder(tree.get(row.account, "root"))].append(changed)
        self._resorted = {holder(tree.get(name, "root")) for name in shares}
        self._above = {"root", *(name for each in self._resorted for name in lineage(each, tree))}

    def users_below(self, account: str) -> list[Share]:
        """Best first."""
        blocks = [(c, [c] if c.user else self.users_below(c.account)) for c in self._children[account]]
        if account not in self._above:
            return sorted((user for _, users in blocks for user in users), key=lambda user: -user.factor)
        blocks = sorted((b for b in blocks if b[1]), key=lambda b: (-b[1][0].factor, -b[1][-1].factor))
        if account in self._resorted:
            blocks.sort(key=lambda block: -_level(block[0]))
            for (first, ahead), (second, behind) in pairwise(blocks):
                tied_now = ahead[-1].factor == behind[0].factor
                if first.usage and second.shares and not tied_now and _level(first, 1) < _level(second):
                    raise _TooClose
        return [user for _, users in blocks for user in users]


def _level(row: Share, unseen: int = 0) -> float:
    """In proportion to Slurm's level fairshare, among siblings."""
    if row.shares == SHARE_OF_PARENT or (row.shares and not row.usage):
        return math.inf
    return row.shares / (row.usage + unseen) if row.shares else 0.0
