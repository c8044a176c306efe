"""What differs between two policies."""

from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

from fairsteer.model.times import show_moment
from fairsteer.policy.schema import KINDS
from fairsteer.policy.timeline import Decision

_UNSET = {"floor": 0, "ceiling": 1, "hard_ceiling": False, **{f"{kind}s": [] for kind in KINDS}}


class Difference(NamedTuple):
    key: str
    old: Any
    new: Any


def differences(old: Decision, new: Decision, moment: int) -> list[Difference]:
    """The settings that differ at `moment`, then those that differ only at other times."""
    dates = sorted({since for decision in (old, new) for since, _ in decision.versions[1:]})
    zone = ZoneInfo(new.policy_at(moment).timezone)
    times = [(moment, "")]
    times += [(at, f" from {show_moment(at, zone)}") for at in dates if at > moment]
    times += [(at - 1, f" before {show_moment(at, zone)}") for at in reversed(dates) if at <= moment]
    found: list[Difference] = []
    reported: set[str] = set()
    for at, when in times:
        before, after = (
            _flat(d.policy_at(at).model_dump(mode="json", exclude_none=True)) for d in (old, new)
        )
        for key in dict.fromkeys([*before, *after]):
            difference = Difference(key, before.get(key), after.get(key))
            if (
                difference.old != difference.new
                and not _is_unset(difference)
                and repr(difference) not in reported
            ):
                reported.add(repr(difference))
                found.append(difference._replace(key=key + when))
    return found


def _is_unset(difference: Difference) -> bool:
    """A domain that comes or goes is not listed with the bounds that it never set."""
    name, values = difference.key.rpartition(".")[2], (difference.old, difference.new)
    return None in values and name in _UNSET and _UNSET[name] in values


def _flat(data: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in data.items():
        flat |= _flat(value, f"{prefix}{key}.") if isinstance(value, dict) else {prefix + key: value}
    return flat
