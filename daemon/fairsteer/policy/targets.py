"""From a policy to the target vector."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fairsteer.model.shares import Vector, normalise, scale_within, vector, water_fill
from fairsteer.model.text import listed
from fairsteer.model.times import HOUR, Span
from fairsteer.policy.periods import period_at
from fairsteer.policy.schema import Domain, Policy
from fairsteer.settings.yamlfile import KeyPath, Misplaced


class Target(NamedTuple):
    """One domain's target and how it was made. All are parts of the whole cluster."""

    share: float
    base: float
    """Before carry-over and bounds."""
    carried: float
    floor: float
    ceiling: float
    parts: dict[str, float]
    """For a blend, the domain's part of each unit-sum vector, among its siblings."""


Targets = dict[str, Target]


def shares_of(targets: Targets) -> Vector:
    return vector([target.share for target in targets.values()])


def needs_past_usage(policy: Policy) -> bool:
    def any_blend(domains: Mapping[str, Domain]) -> bool:
        return any((d.parts and d.usage is None) or any_blend(d.domains) for d in domains.values())

    return policy.blend.usage > 0 and any_blend(policy.domains)


def needs_history(policy: Policy) -> bool:
    """Whether its targets depend on earlier periods at all."""
    return needs_past_usage(policy) or policy.carry_over.fraction > 0


def compute_targets(
    policy: Policy,
    period: Span,
    past_usage: Mapping[str, float] | None = None,
    owed: Mapping[str, float] | None = None,
) -> Targets:
    """`past_usage` is hours by domain; `owed` is last period's attainable less delivered share, by domain.

    It never fails: what `check_targets` would refuse in this one period is fitted as well as it can be.
    A part of a period has the whole period's shares, so awards in hours are pro rata.
    """
    divider = _Divider(policy, period_at(policy, period.start), past_usage or {}, owed or {})
    return divider.divide(policy.domains, "", 1.0)


def check_targets(policy: Policy, period: Span) -> None:
    """Raises `Misplaced` where awards or ceilings do not fit."""
    _Divider(policy, period, {}, {}, strict=True).divide(policy.domains, "", 1.0)


def keys_of(name: str) -> KeyPath:
    """Where a domain stands in the file."""
    return tuple(key for part in name.split("/") if part for key in ("domains", part))


@dataclass(frozen=True)
class _Divider:
    policy: Policy
    period: Span
    past_usage: Mapping[str, float]
    owed: Mapping[str, float]
    strict: bool = False

    def divide(self, domains: Mapping[str, Domain], prefix: str, whole: float) -> Targets:
        names, siblings = [prefix + name for name in domains], list(domains.values())
        parts = self._parts(names, siblings)
        base = self._base(names, siblings, parts, whole)
        carried = self._carried(names, base, whole)
        floor, ceiling = vector([d.floor for d in siblings]), vector([d.ceiling for d in siblings])
        bounded = scale_within(1.0, np.maximum(base + carried, 0.0), floor, ceiling)
        if bounded.sum() < 1 - 1e-9:
            self._refuse(
                names,
                f"within their ceilings, {listed(names)} take only {bounded.sum():.1%} in all; "
                "raise a ceiling, or give a share to a domain that has none",
            )
            bounded = bounded + water_fill(1 - bounded.sum(), base, ceiling - bounded)
        targets: Targets = {}
        for i, (name, domain) in enumerate(zip(names, siblings, strict=True)):
            if domain.domains:
                targets |= self.divide(domain.domains, f"{name}/", whole * float(bounded[i]))
            else:
                share, *steps = (whole * float(v[i]) for v in (bounded, base, carried, floor, ceiling))
                mine = {part: float(values[i]) for part, values in parts.items()}
                targets[name] = Target(share, steps[0], steps[1], steps[2], steps[3], mine)
        return targets

    def _refuse(self, names: list[str], problem: str) -> None:
        if self.strict:
            raise Misplaced(keys_of(names[0])[:-1], problem)

    def _parts(self, names: list[str], siblings: list[Domain]) -> dict[str, Vector]:
        """A part that is 0 for everybody says nothing, and is left out."""
        past = _rolled_up(self.past_usage, names)
        given: dict[str, list[float]] = {
            "investment": [float(np.mean(d.investment or 0.0)) for d in siblings],
            "priority": [d.priority or 0.0 for d in siblings],
            "usage": [
                past[i] if d.parts and d.usage is None else d.usage or 0.0 for i, d in enumerate(siblings)
            ],
        }
        return {p: normalise(v) for p, v in given.items() if any(v) and getattr(self.policy.blend, p)}

    def _base(
        self, names: list[str], siblings: list[Domain], parts: dict[str, Vector], whole: float
    ) -> Vector:
        weights = vector([d.share or 0.0 for d in siblings])
        for part, values in parts.items():
            weights += getattr(self.policy.blend, part) * values
        awards = vector([d.hours or 0.0 for d in siblings])
        if not awards.any() or not weights.any():
            return normalise(awards + weights)
        available = whole * (self.policy.capacity or 0.0) * self.period.seconds / HOUR
        if awards.sum() > available:
            self._refuse(
                names,
                f"the awards add up to {awards.sum():,.0f} hours, but the shortest period has "
                f"{available:,.0f} for these domains; lower the awards or correct `capacity`",
            )
            return normalise(awards)
        return vector(awards / available + (1 - awards.sum() / available) * normalise(weights))

    def _carried(self, names: list[str], base: Vector, whole: float) -> Vector:
        """What some siblings get the others give, so the larger side is scaled down to the smaller."""
        rule = self.policy.carry_over
        gap = _rolled_up(self.owed, names) / max(whole, 1e-12)
        # Their common gap has reached them already, through their parent and in proportion to `base`.
        moved = np.clip(rule.fraction * (gap - base * gap.sum()), -rule.limit, rule.limit)
        gains, losses = np.maximum(moved, 0.0), np.maximum(-moved, 0.0)
        return vector(min(gains.sum(), losses.sum()) * (normalise(gains) - normalise(losses)))


def _rolled_up(by_leaf: Mapping[str, float], names: list[str]) -> Vector:
    depth, totals = names[0].count("/") + 1, dict.fromkeys(names, 0.0)
    for leaf, value in by_leaf.items():
        if (name := "/".join(leaf.split("/")[:depth])) in totals:
            totals[name] += value
    return vector(list(totals.values()))
