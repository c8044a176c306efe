"""The simulated account tree, and the names that the jobs use, all numbered."""

from collections.abc import Hashable, Iterable, Sequence
from typing import TypeVar

import numpy as np

from fairsteer.errors import InputError
from fairsteer.model.cluster import AccountTree
from fairsteer.sim.site import Site
from fairsteer.sim.trace import PARTITION, QOS, Association

ROOT = "root"
Key = TypeVar("Key", bound=Hashable)


def numbers_of(keys: Iterable[Key]) -> dict[Key, int]:
    return {key: number for number, key in enumerate(dict.fromkeys(keys))}


class Accounts:
    def __init__(self, tree: AccountTree, associations: Sequence[Association], site: Site) -> None:
        """An account that jobs use and the tree lacks hangs under the root."""
        root = next((parent for parent in tree.values() if parent not in tree), ROOT)
        self.tree = {**{a.account: root for a in associations if a.account != root}, **tree}
        self.associations = associations
        self.number = numbers_of(self.tree)
        self.qos = numbers_of([QOS, *site.qos, *site.user_gpus, *(a.qos for a in associations)])
        used = [name for a in associations for name in a.partition.split(",")]
        self.partitions = numbers_of([*site.partitions, *used] or [PARTITION])
        paths = {name: self._path(name) for name in [*self.tree, root]}
        self.paths = [paths[a.account] for a in associations]
        """For each association, its accounts from the top down, without the root."""
        depth = max(map(len, self.paths), default=0)
        padded = [path + [len(self.tree)] * (depth - len(path)) for path in self.paths]
        self.layers = np.array(padded, dtype=np.intp).reshape(len(padded), depth).T.copy()
        """`paths` with a row for each depth. The number after the last account fills the gaps."""
        self.qos_of = np.array([self.qos[a.qos] for a in associations], dtype=np.intp)

    def _path(self, name: str) -> list[int]:
        path: list[int] = []
        while name in self.tree:
            if self.number[name] in path:
                raise InputError(f"account {name!r} is its own ancestor: give it another parent")
            path.append(self.number[name])
            name = self.tree[name]
        return path[::-1]
