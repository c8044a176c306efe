"""What differs between two policies."""

from typing import Any, NamedTuple

from fairsteer.model.times import iso
from fairsteer.policy.timeline import Decision


class Difference(NamedTuple):
    key: str
    old: Any
    new: Any


def differences(old: Decision, new: Decision, moment: int) -> list[Difference]:
    """The settings that differ at `moment`, then those that differ only after a later dated change."""
    later = sorted({since for decision in (old, new) for since, _ in decision.versions if since > moment})
    found: list[Difference] = []
    reported: set[str] = set()
    for at in [moment, *later]:
        before, after = (
            _flat(d.policy_at(at).model_dump(mode="json", exclude_none=True)) for d in (old, new)
        )
        for key in dict.fromkeys([*before, *after]):
            difference = Difference(key, before.get(key), after.get(key))
            if difference.old != difference.new and repr(difference) not in reported:
                reported.add(repr(difference))
                found.append(difference if at == moment else difference._replace(key=f"{key} from {iso(at)}"))
    return found


def _flat(data: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in data.items():
        flat |= _flat(value, f"{prefix}{key}.") if isinstance(value, dict) else {prefix + key: value}
    return flat
