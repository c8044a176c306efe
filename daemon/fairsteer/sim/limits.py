"""Limits on the GPUs that an account, a QOS or one user in a QOS may hold."""

import numpy as np

from fairsteer.model.jobtable import Indices, Mask
from fairsteer.sim.accounts import Accounts, numbers_of
from fairsteer.sim.site import Site
from fairsteer.sim.trace import Integers

_NO_LIMIT = 2**50
USER_LAYER, QOS_LAYER = 0, 1
"""The layers after these are those of the account tree."""


class Limits:
    """Everything that can have a limit has a counter, and each association has one counter in each layer."""

    def __init__(self, accounts: Accounts, site: Site) -> None:
        self._accounts = accounts
        self._unlimited = len(accounts.number)
        self._first_qos = self._unlimited + 1
        users = numbers_of((a.qos, a.user) for a in accounts.associations)
        first_user = self._first_qos + len(accounts.qos)
        user_of = np.array([users[a.qos, a.user] for a in accounts.associations], dtype=np.intp)
        self._counters = np.vstack([first_user + user_of, self._first_qos + accounts.qos_of, accounts.layers])
        self._charged: list[list[int]] = self._counters.T.tolist()
        self._checked = self._charged
        self._caps = [_NO_LIMIT] * first_user + [site.user_gpus.get(qos, _NO_LIMIT) for qos, _ in users]
        self._room = np.array(self._caps, dtype=np.int64)
        self._room_of = self._room.data
        self.in_force = sum(cap != _NO_LIMIT for cap in self._caps)
        """How many limits are set."""

    def cap_account(self, account: int, gpus: int | None) -> None:
        self._cap(account, gpus)

    def cap_qos(self, qos: int, gpus: int | None) -> None:
        """As in Slurm, a cap on a job's QOS takes the place of those on its accounts."""
        if self._cap(self._first_qos + qos, gpus):
            members = self._accounts.qos_of == qos
            own = self._accounts.layers[:, members]
            self._counters[QOS_LAYER + 1 :, members] = own if gpus is None else self._unlimited
            self._checked = self._counters.T.tolist()

    def hold(self, association: int, gpus: int) -> None:
        """The association takes GPUs, or gives them back if negative."""
        room = self._room_of
        for counter in self._charged[association]:
            room[counter] -= gpus

    def binding(self, association: int, gpus: int) -> int | None:
        """The first layer whose limit the job would pass."""
        room = self._room_of
        for layer, counter in enumerate(self._checked[association]):
            if room[counter] < gpus:
                return layer
        return None

    def allow(self, layer: int, association: Indices, gpus: Integers) -> Mask:
        """Which of many jobs are within their limit in one layer."""
        room: Integers = self._room[self._counters[layer]][association]
        return gpus <= room

    def allow_all(self, association: Indices, gpus: Integers) -> Mask:
        """Which of many jobs are within all their limits."""
        room: Integers = self._room[self._counters].min(axis=0)[association]
        return gpus <= room

    def _cap(self, counter: int, gpus: int | None) -> bool:
        """Returns whether the cap came or went."""
        old, new = self._caps[counter], _NO_LIMIT if gpus is None else gpus
        self._caps[counter] = new
        self._room_of[counter] += new - old
        change = (new != _NO_LIMIT) - (old != _NO_LIMIT)
        self.in_force += change
        return bool(change)
