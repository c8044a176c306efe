"""The rule that moves part of an unused share to the domains that ask for more than theirs."""

import math
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np

from fairsteer.model.jobtable import Mask
from fairsteer.model.shares import Vector, vector, water_fill
from fairsteer.policy.schema import Domain, Policy
from fairsteer.policy.targets import Targets
from fairsteer.reports.evidence import Evidence

HEADROOM = 1.1
"""A lowered target stays this many times the highest demand seen."""
_MOVED = 0.5
"""The part of the room between a target and the highest demand that is given up at once."""
_UNMET = 0.01
"""Unless those that gain went without this much in all, the targets have decided nothing."""

Key = Literal["share", "hours", "priority"]
TargetsOf = Callable[[Policy], Targets]


class Edit(NamedTuple):
    domain: str
    key: Key
    old: float
    new: float


@dataclass
class Draft:
    policy: Policy
    edits: list[Edit] = field(default_factory=list)
    by_hand: dict[str, float] = field(default_factory=dict)
    """The lower targets that no value in the policy's file can bring about."""


def draft(policy: Policy, evidence: Evidence, targets_of: TargetsOf, fixed: Collection[Key] = ()) -> Draft:
    """Shares move only among siblings, from the outermost inward. `fixed` are the keys that a table fills."""
    result = Draft(policy)
    for prefix, domains in _families(policy.domains, ""):
        family = _Family(prefix, domains, result.policy, targets_of(result.policy), evidence)
        give, take = family.offers()
        if min(give.sum(), take.sum()) < evidence.notable:
            continue
        edits = family.edits(give, take)
        changed = edited(result.policy, edits)
        allowed = edits and not any(edit.key in fixed for edit in edits)
        if allowed and family.is_kept(targets_of(changed), edits, give):
            result.policy = changed
            result.edits += edits
        else:
            lower = family.shares - give * min(1.0, take.sum() / give.sum())
            result.by_hand |= {family.names[i]: float(lower[i]) for i in np.flatnonzero(give)}
    return result


def edited(policy: Policy, edits: list[Edit]) -> Policy:
    values = {edit.domain: {str(edit.key): edit.new} for edit in edits}

    def within(domains: Mapping[str, Domain], prefix: str) -> dict[str, Domain]:
        return {
            name: domain.model_copy(
                update={
                    "domains": within(domain.domains, f"{prefix}{name}/"),
                    **values.get(prefix + name, {}),
                }
            )
            for name, domain in domains.items()
        }

    return policy.model_copy(update={"domains": within(policy.domains, "")})


def share_of(name: str, targets: Targets) -> float:
    if name in targets:
        return targets[name].share
    return sum(target.share for leaf, target in targets.items() if leaf.startswith(f"{name}/"))


def _families(domains: Mapping[str, Domain], prefix: str) -> Iterator[tuple[str, Mapping[str, Domain]]]:
    yield prefix, domains
    for name, domain in domains.items():
        if domain.domains:
            yield from _families(domain.domains, f"{prefix}{name}/")


def _key(domain: Domain) -> Key:
    """Of a blend's parts only the priority is the committee's to choose; the others are facts."""
    return "priority" if domain.parts else "share" if domain.hours is None else "hours"


def _round_step(most: float) -> float:
    """The largest of 1, 5, 10, 50 and so on, or of their tenths, that is no more than `most`."""
    power = 10.0 ** math.floor(math.log10(most) + 1e-9)
    return 5 * power if 5 * power <= most * (1 + 1e-9) else power


def _whole_units(total: int, weights: Vector, limits: Vector) -> Vector:
    """In proportion to `weights`. What rounding leaves over goes to the largest remainders."""
    exact = water_fill(total, weights, limits)
    units = np.floor(exact + 1e-9)
    units[np.argsort(units - exact, kind="stable")[: total - int(units.sum())]] += 1
    return vector(units)


class _Family:
    """Domains with the same parent. Shares are parts of the whole cluster."""

    def __init__(
        self, prefix: str, domains: Mapping[str, Domain], policy: Policy, targets: Targets, evidence: Evidence
    ) -> None:
        self.names, self._domains = [prefix + name for name in domains], list(domains.values())
        self._policy, self._evidence = policy, evidence
        self.shares = vector([share_of(name, targets) for name in self.names])
        self._low = self.shares.sum() * vector([domain.floor for domain in self._domains])
        self._high = self.shares.sum() * vector([domain.ceiling for domain in self._domains])
        self._free = (self._low + 1e-9 < self.shares) & (self.shares < self._high - 1e-9)
        self._keys = [_key(domain) for domain in self._domains]
        self._values = vector([getattr(d, _key(d)) or 0.0 for d in self._domains])

    def offers(self) -> tuple[Vector, Vector]:
        """The most that each may give, and may take."""
        evidence = self._evidence
        give, take, unmet = np.zeros((3, len(self.names)))
        for i, (name, share) in enumerate(zip(self.names, self.shares, strict=True)):
            record = evidence.record(name)
            above = record.demand > share + evidence.notable / 2
            if evidence.unused_for(record):
                peak = max(float(record.demand.max()), evidence.lately(name))
                give[i] = min(_MOVED * (share - peak), share - HEADROOM * peak, share - self._low[i])
            elif share > 0 and above[-1] and above.mean() > 0.5:
                take[i] = min(float(np.median(record.demand)), self._high[i]) - share
                unmet[i] = evidence.mean(record.demand - record.delivered) if take[i] > 1e-9 else 0.0
        return np.maximum(give, 0.0), np.maximum(take, 0.0) * (unmet.sum() >= _UNMET * self.shares.sum())

    def edits(self, give: Vector, take: Vector) -> list[Edit]:
        """In whole steps, as many given as taken, so that the other siblings keep their targets."""
        rates = self._rates()
        if not rates[(give > 0) | (take > 0)].all():
            return []
        grain, first = self._evidence.notable / 2, int(give.argmax())
        unit = _round_step(grain * rates[first]) / rates[first]
        blended = np.array([key == "priority" for key in self._keys])
        give = np.where(blended, np.minimum(give, _MOVED * self._values / np.maximum(rates, 1e-300)), give)
        most_given, most_taken = np.floor(give / unit + 1e-6), np.floor(take / unit + 1e-6)
        total = int(min(most_given.sum(), most_taken.sum()))
        if not total:
            return []
        units = _whole_units(total, self.shares, most_taken) - _whole_units(total, give, most_given)
        return [self._edit(i, units[i] * unit, rates[i], unit) for i in np.flatnonzero(units).tolist()]

    def _edit(self, i: int, moved: float, rate: float, unit: float) -> Edit:
        old, step = float(self._values[i]), _round_step(unit * rate)
        if self._free[i] or self._keys[i] == "priority":
            new = old + round(moved * rate / step) * step
        else:  # A bound holds it, so its value says nothing of its target.
            new = round((self.shares[i] + moved) * rate / step) * step
        return Edit(self.names[i], self._keys[i], old, float(f"{new:.10g}"))

    def _rates(self) -> Vector:
        """By how much each one's value must change for all of the cluster. 0 where that cannot be done."""
        rates = np.zeros(len(self.names))
        for key in set(self._keys):
            alike = np.array([own == key for own in self._keys])
            if key == "priority":
                rates[alike] = self._priority_rate(alike)
            elif (free := alike & self._free).any():
                rates[alike] = self._values[free].sum() / self.shares[free].sum()
        return rates

    def _priority_rate(self, alike: Mask) -> float:
        blend = self._policy.blend
        if not blend.priority or not self.shares[alike].any():
            return 0.0
        invested = any(any(domain.investment or ()) for domain in self._domains)
        weights = blend.priority + blend.usage + blend.investment * invested
        return float(self._values[alike].sum() * weights / blend.priority / self.shares[alike].sum())

    def is_kept(self, targets: Targets, edits: list[Edit], give: Vector) -> bool:
        """Whether the values bring about what was meant. Bounds and blends can make them miss."""
        moved = vector([share_of(name, targets) for name in self.names]) - self.shares
        touched = np.isin(self.names, [edit.domain for edit in edits])
        slack = self._evidence.notable / 4
        return bool(
            (np.abs(moved[~touched]) <= slack).all()
            and (-moved <= give + slack).all()
            and (np.where(give > 0, -moved, moved)[touched] > 0).all()
        )
