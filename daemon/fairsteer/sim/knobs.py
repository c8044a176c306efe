"""The knobs of the simulated accounts, associations, QOS and partitions."""

from collections.abc import Callable, Mapping

from fairsteer.model.knobs import SHARE_OF_PARENT, Field, Kind, Knob, Value, amount, number
from fairsteer.sim.accounts import Accounts
from fairsteer.sim.limits import Limits
from fairsteer.sim.priority import Multifactor

_Setter = Callable[[int, int | None], None]
_LARGEST = {Kind.PARTITION: 65_533}


class Knobs:
    def __init__(self, accounts: Accounts, multifactor: Multifactor, limits: Limits) -> None:
        self.values: dict[Knob, Value] = {}
        self._setters: dict[Knob, tuple[_Setter, int, Value]] = {}
        self._add(Kind.ACCOUNT, accounts.number, Field.PRIORITY, multifactor.set_association, None)
        self._add(Kind.ACCOUNT, accounts.number, Field.FAIRSHARE, multifactor.fair_tree.set_share, 1)
        self._add(Kind.ACCOUNT, accounts.number, Field.GPU_CAP, limits.cap_account, None)
        users = multifactor.user_associations
        self._add(Kind.ASSOCIATION, users, Field.PRIORITY, multifactor.set_association, None)
        self._add(Kind.QOS, accounts.qos, Field.PRIORITY, multifactor.set_qos, 0)
        self._add(Kind.QOS, accounts.qos, Field.GPU_CAP, limits.cap_qos, None)
        self._add(Kind.PARTITION, accounts.partitions, Field.PRIORITY, multifactor.set_partition, 1)

    def set(self, knob: Knob, value: Value) -> bool:
        """Returns whether there is such a knob and it takes the value. None gives Slurm's default."""
        found = self._setters.get(knob)
        if found is None or not 0 <= amount(value) <= _LARGEST.get(knob.kind, SHARE_OF_PARENT - 1):
            return False
        setter, index, default = found
        value = default if value is None else value
        if value != self.values[knob]:
            self.values[knob] = value
            setter(index, number(value))
        return True

    def _add(
        self, kind: Kind, names: Mapping[str, int], field: Field, setter: _Setter, default: Value
    ) -> None:
        for name, index in names.items():
            self.values[Knob(kind, name, field)] = default
            self._setters[Knob(kind, name, field)] = (setter, index, default)
