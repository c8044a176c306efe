"""Slurm's multifactor priority."""

import numpy as np

from fairsteer.model.jobtable import Indices
from fairsteer.model.shares import Vector
from fairsteer.sim.accounts import Accounts, numbers_of
from fairsteer.sim.fairtree import FairTree
from fairsteer.sim.site import Site
from fairsteer.sim.trace import Integers

_UNSET = -1
_NUDGE = 1e-6
"""Keeps a sum that should be a whole number from being cut to the one below."""


class Multifactor:
    """Nothing is worked out until a priority is asked for, so writes and quiet spells cost little."""

    def __init__(self, accounts: Accounts, site: Site, start: int) -> None:
        self.tick = start - start % site.calc_period
        """The moment of the last calculation, up to which ages and usage count."""
        self.fair_tree = FairTree(accounts, site, self.tick)
        self.version = 0
        """Goes up whenever priorities may have moved."""
        names = [f"{a.account}/{a.user}/{a.partition}" for a in accounts.associations]
        self.user_associations = {
            name: len(accounts.number) + 1 + number for name, number in numbers_of(names).items()
        }
        own = np.array([self.user_associations[name] for name in names], dtype=np.intp)
        self._lineage = [*accounts.layers, own]
        self._association = np.full(len(accounts.number) + 1 + len(self.user_associations), float(_UNSET))
        self._qos, self._partition = np.zeros(len(accounts.qos)), np.ones(len(accounts.partitions))
        self._qos_of, self._partitions_of = accounts.qos_of, _partitions_of(accounts)
        self._site, self._max_age, self._rate = site, site.max_age, site.age_weight / site.max_age
        self._set: Vector | None = None
        self._fair: Vector | float | None = None
        self._base: Vector | None = None
        self.is_behind = False
        """Whether a priority has been written since the last calculation."""
        self._written: Vector | None = None

    def set_association(self, number: int, value: int | None) -> None:
        """`number` is an account's, or one of `user_associations`."""
        self._store(self._association, number, _UNSET if value is None else value)

    def set_qos(self, number: int, value: int | None) -> None:
        self._store(self._qos, number, value or 0)

    def set_partition(self, number: int, value: int | None) -> None:
        self._store(self._partition, number, value or 0)

    def calculate(self, tick: int) -> None:
        self.tick, self.version = tick, self.version + 1
        self.catch_up()
        if self._site.fairshare_weight:
            self.fair_tree.calculate(tick)
            self._fair = self._base = None

    def catch_up(self) -> None:
        """Makes what has been written count for all jobs."""
        if self.is_behind:
            self._set = self._base = None
            self.is_behind, self.version = False, self.version + 1

    def head_start(self, association: int) -> float:
        """What a job that is submitted now gains, or loses, by writes that waiting jobs have yet to feel."""
        if not self.is_behind or self._set is None:
            return 0.0
        if self._written is None:
            self._written = self._from_knobs()
        return float(self._written[association] - self._set[association])

    def of_jobs(self, association: Indices, site_factor: Vector, eligible: Vector) -> Integers:
        points = np.minimum(np.maximum(self.tick - eligible, 0.0), float(self._max_age))
        points *= self._rate
        points += self._by_association()[association]
        points += site_factor
        return np.maximum(points, 1.0).astype(np.int64)

    def of_job(self, association: int, site_factor: float, eligible: int) -> int:
        """The same as `of_jobs`, and far quicker for one."""
        age = self.tick - eligible
        age = 0 if age < 0 else age if age < self._max_age else self._max_age
        points: float = age * self._rate + self._by_association().item(association) + site_factor
        return int(points) if points > 1 else 1

    def _store(self, values: Vector, number: int, value: int) -> None:
        if self._set is None:
            self._set = self._from_knobs()
        values[number] = value
        self.is_behind, self._written = True, None

    def _by_association(self) -> Vector:
        if self._base is None:
            if self._set is None:
                self._set = self._from_knobs()
            if self._fair is None:
                self._fair = self.fair_tree.points() if self._site.fairshare_weight else 0.0
            self._base = self._set + self._fair
        return self._base

    def _from_knobs(self) -> Vector:
        """Each kind of priority is divided by the largest of its kind."""
        site, inherited = self._site, np.zeros(len(self._qos_of))
        for layer in self._lineage:
            own = self._association[layer]
            np.putmask(inherited, own >= 0, own)
        partition = self._partition[self._partitions_of].max(axis=0)
        points = inherited * _unit(site.association_weight, self._association) + _NUDGE
        points += self._qos[self._qos_of] * _unit(site.qos_weight, self._qos)
        points += partition * _unit(site.partition_weight, self._partition)
        return points


def _unit(weight: int, values: Vector) -> float:
    return weight / max(values.item(values.argmax()), 1.0)


def _partitions_of(accounts: Accounts) -> Indices:
    """A column for each association. A job that names several partitions has the best of their factors."""
    named = [[accounts.partitions[name] for name in a.partition.split(",")] for a in accounts.associations]
    most = max(map(len, named), default=1)
    return np.array([[row[place % len(row)] for row in named] for place in range(most)], dtype=np.intp)
