"""What a proposal would have done to the periods that it rests on."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from fairsteer.control.deviation import Deviation
from fairsteer.model.shares import vector
from fairsteer.model.text import counted, hours_of
from fairsteer.policy.targets import Targets, shares_of
from fairsteer.reports.evidence import Evidence
from fairsteer.reports.model import DomainEffect, Effect
from fairsteer.reports.report import tidy
from fairsteer.reports.wording import joined, rounded

_MOVES = 0.0025
"""Less than this part of all hours counts as none."""


def estimate(evidence: Evidence, present: Targets, proposed: Targets) -> Effect:
    """Each period's hours are handed out by each policy's targets, to nobody beyond its demand."""
    demand = vector([evidence.record(name).demand for name in present]).T * evidence.hours[:, None]

    def outcome(targets: Targets) -> list[Deviation]:
        target, none = shares_of(targets), np.zeros(len(targets))
        ideal = (
            Deviation(target, total * target, asked, none, 0.0)
            for total, asked in zip(evidence.hours, demand, strict=True)
        )
        return [Deviation(target, d.attainable * d.total, d.demand_hours, none, 0.0) for d in ideal]

    how = (
        f"An estimate: the demand of {counted(len(demand), 'period')} ({evidence.dates()}) was shared out by "
        "each policy, as a perfect scheduler would."
    )
    return effect_of(
        "estimate", how, list(present), outcome(present), outcome(proposed), evidence.present.resource
    )


def effect_of(
    method: Literal["replay", "estimate"],
    how: str,
    names: Sequence[str],
    before: Sequence[Deviation],
    after: Sequence[Deviation],
    resource: str,
) -> Effect:
    """From the same periods under each policy, in each of which something was delivered."""
    old, new = (vector([period.hours for period in run]).mean(axis=0) for run in (before, after))
    targets = [vector([period.target for period in run]).mean(axis=0) for run in (before, after)]
    mae, proposed_mae = (
        tidy(float(np.mean([period.mae or 0.0 for period in run]))) for run in (before, after)
    )
    columns = (*targets, old / old.sum(), new / new.sum(), old, new)
    domains = [DomainEffect(name, *map(tidy, row)) for name, *row in zip(names, *columns, strict=True)]
    said = who_gains(domains, resource)
    moved = float(np.abs(new / new.sum() - old / old.sum()).sum())
    if proposed_mae < mae and moved < float(np.abs(targets[1] - targets[0]).sum()) / 2:
        said += " The deviation falls mainly because the targets move toward what is asked for."
    return Effect(method, f"{how} {said}", mae, proposed_mae, domains)


def who_gains(domains: Sequence[DomainEffect], resource: str) -> str:
    least, unit = _MOVES * sum(d.delivered_hours for d in domains), hours_of(resource)

    def side(sign: int) -> str:
        gains = ((sign * (d.proposed_delivered_hours - d.delivered_hours), d.name) for d in domains)
        return joined(
            f"{name} ({rounded(gain)})" for gain, name in sorted(gains, reverse=True) if gain >= least
        )

    sides = [f"{word} go to {who}" for word, who in (("more", side(1)), ("fewer", side(-1))) if who]
    if not sides:
        return f"No domain gets noticeably more or fewer {unit}, as unused shares are lent out already."
    return f"Of a mean period's {unit}, {'; '.join(sides)}."
