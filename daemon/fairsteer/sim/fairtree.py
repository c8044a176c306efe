"""Slurm's Fair Tree, with GPUs as the only thing billed."""

from typing import NamedTuple

import numpy as np

from fairsteer.model.jobtable import Indices
from fairsteer.model.shares import Vector
from fairsteer.sim.accounts import Accounts, numbers_of
from fairsteer.sim.site import Site
from fairsteer.sim.trace import Integers

_GROUP = 2**32


class _Level(NamedTuple):
    nodes: Indices
    above: Indices
    """The place of each node's parent in the level before."""
    carried: Indices
    """The places of users from higher up, who are carried down to the last level."""


class FairTree:
    """The tree's nodes are numbered: accounts, then users, then the root. Every user has one share."""

    def __init__(self, accounts: Accounts, site: Site, tick: int) -> None:
        users = numbers_of((a.account, a.user) for a in accounts.associations)
        self._users = [users[a.account, a.user] for a in accounts.associations]
        self._user_of = np.array(self._users, dtype=np.intp)
        first, root = len(accounts.number), len(accounts.number) + len(users)
        by_user = dict(zip(self._users, accounts.paths, strict=True))
        paths = [[root, *path, first + user] for user, path in by_user.items()]
        parents = [accounts.number.get(parent, root) for parent in accounts.tree.values()]
        self._parent = np.array([*parents, *(path[-2] for path in paths), root], dtype=np.intp)
        self._payers = np.array([node for path in paths for node in path], dtype=np.intp)
        self._spenders = np.repeat(np.arange(len(paths)), [len(path) for path in paths] or 0)
        self._levels = _levels(paths)
        self._tops = None if site.user_fairshare else np.array([path[1] for path in paths], dtype=np.intp)
        self._shares = np.append(np.ones(root), 0.0)
        self._weigh_shares()
        self._tick, self._period = tick, site.calc_period
        self._decay = 0.5 ** (site.calc_period / site.half_life) if site.half_life else 1.0
        self._usage, self._held, self._extra = np.zeros((3, len(users)))
        self._held_of, self._extra_of = self._held.data, self._extra.data
        self._points = site.fairshare_weight * (1 - np.arange(len(users)) / max(len(users), 1))

    def set_share(self, account: int, share: int | None) -> None:
        """It counts from the next calculation."""
        self._shares[account] = 1 if share is None else share
        self._reshared = True

    def hold(self, association: int, gpus: int, now: int) -> None:
        """The association takes GPUs, or gives them back if negative.

        A calculation charges what is held then for the whole period, and `_extra` puts that right.
        """
        user = self._users[association]
        self._held_of[user] += gpus
        self._extra_of[user] -= gpus * (now - self._tick)

    def calculate(self, tick: int) -> None:
        """Decays and charges usage, period by period, up to `tick`."""
        if self._reshared:
            self._weigh_shares()
        if tick == self._tick:
            return
        quiet, self._tick = (tick - self._tick) // self._period - 1, tick
        usage, steady, decay = self._usage, self._held * self._period, self._decay
        usage *= decay
        usage += steady + self._extra
        self._extra.fill(0.0)
        if quiet:
            usage *= decay**quiet
            usage += steady * (quiet if decay == 1 else (1 - decay**quiet) / (1 - decay))

    def reset(self) -> None:
        self._usage.fill(0.0)

    def points(self) -> Vector:
        """For each association, the weight times its user's rank over the number of users.

        Walking the tree depth first, with tied accounts merged, orders each level by the place of a node's
        parent and then by its own level fairshare. Both are packed into one integer, so a level is one sort.
        """
        if not self._levels:
            return self._points
        strain = self._strain()
        if self._tops is not None:
            keys = strain[self._tops]
            return self._points[np.sort(keys).searchsorted(keys)[self._user_of]]
        ahead = np.zeros(1, dtype=np.intp)
        for depth, (nodes, above, carried) in enumerate(self._levels):
            keys = ahead[above] * _GROUP + strain[nodes] if depth else strain[nodes]
            if len(carried):
                _tie_with_best(keys, carried)
            ordered = keys.copy()
            ordered.sort()
            ahead = ordered.searchsorted(keys)
        return self._points[ahead[self._user_of]]

    def _strain(self) -> Integers:
        """One over each node's level fairshare, as an integer that sorts the same way.

        It has single precision, so that rounding in the sums does not break a tie.
        """
        usage = np.bincount(self._payers, self._usage[self._spenders], len(self._parent))
        strain: Vector = usage / (usage[self._parent] + 1e-300) * self._per_share
        strain[self._shareless] = np.inf
        return strain.astype(np.float32).view(np.int32).astype(np.int64)

    def _weigh_shares(self) -> None:
        shares = self._shares
        self._per_share = np.bincount(self._parent, shares)[self._parent] / np.maximum(shares, 1)
        self._shareless = np.flatnonzero(shares == 0)
        self._reshared = False


def _tie_with_best(keys: Integers, carried: Indices) -> None:
    """A user who ties with an account has the rank of that account's best user."""
    groups = keys[carried] // _GROUP * _GROUP
    keys[carried] = groups + _GROUP - 1
    ordered = np.sort(keys)
    keys[carried] = ordered[ordered.searchsorted(groups)]


def _levels(paths: list[list[int]]) -> list[_Level]:
    """The last level has every user, in order."""
    levels, before = [], {path[0]: 0 for path in paths}
    for depth in range(1, max(map(len, paths), default=0)):
        steps = (path[depth - 1 : depth + 1] if depth < len(path) else path[-1:] * 2 for path in paths)
        parents = {node: parent for parent, node in steps}
        above = [before[parent] for parent in parents.values()]
        carried = [place for place, (node, parent) in enumerate(parents.items()) if node == parent]
        levels.append(_Level(*(np.array(part, dtype=np.intp) for part in (list(parents), above, carried))))
        before = numbers_of(parents)
    return levels
