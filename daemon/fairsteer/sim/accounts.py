"""The simulated account tree, with the priorities and GPU caps that are set on it."""

from collections.abc import Iterable

import numpy as np

from fairsteer.errors import InputError
from fairsteer.model.cluster import AccountTree
from fairsteer.model.knobs import Field, Kind, Knob, Value
from fairsteer.model.shares import Vector

ROOT = "root"


class Accounts:
    """Accounts are numbered, so that a whole queue can look up its values in one step."""

    def __init__(self, tree: AccountTree, used: Iterable[str]) -> None:
        """An account in `used` that the tree lacks hangs under the root."""
        root = next((parent for parent in tree.values() if parent not in tree), ROOT)
        self.tree = {**{name: root for name in used if name != root}, **tree}
        self.number = {name: number for number, name in enumerate([*self.tree, root])}
        self._lineage = [self._ancestry(name) for name in self.number]
        self.values: dict[Knob, Value] = {
            Knob(Kind.ACCOUNT, name, field): None
            for name in self.tree
            for field in (Field.PRIORITY, Field.GPU_CAP)
        }
        self.in_use = np.zeros(len(self.number))
        """The GPUs that each account's own jobs hold."""
        self.refresh()

    def refresh(self) -> None:
        """Works out what `values` mean for each account. Due after any change to them."""
        priorities, caps = self._set_values(Field.PRIORITY), self._set_values(Field.GPU_CAP)
        inherited = [next((priorities[a] for a in line if a in priorities), 0) for line in self._lineage]
        self.factor: Vector = np.array(inherited, dtype=np.float64) / max(*inherited, 1)
        self.has_caps = bool(caps)
        self._caps = np.array(list(caps.values()), dtype=np.float64)
        self._under = np.array([[name in line for name in caps] for line in self._lineage], dtype=np.bool_)

    def room(self) -> Vector:
        """The GPUs that each account may still take under its own cap and those of its ancestors."""
        left = self._caps - self.in_use @ self._under
        room: Vector = np.where(self._under, left, np.inf).min(axis=1, initial=np.inf)
        return room

    def _set_values(self, field: Field) -> dict[str, int]:
        return {k.name: value for k, value in self.values.items() if k.field == field and value is not None}

    def _ancestry(self, name: str) -> list[str]:
        line = [name]
        while (parent := self.tree.get(line[-1])) is not None:
            if parent in line:
                raise InputError(f"account {parent!r} is its own ancestor: give it another parent")
            line.append(parent)
        return line
