"""The figures of several replays as means, with intervals over the repeats."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from statistics import fmean
from typing import NamedTuple

from fairsteer.model.intervals import margin
from fairsteer.whatif.compare import Outcome
from fairsteer.whatif.measures import DomainScore, Score, Waits

OVERALL = ""
"""Stands in place of a domain's name."""
Figures = dict[str, dict[str, float | None]]
"""For `OVERALL` and each domain, each figure by its name."""


class Estimate(NamedTuple):
    mean: float | None
    margin: float | None = None
    """Half the width of the 95% interval. None with fewer than two values."""

    @property
    def interval(self) -> tuple[float, float] | None:
        if self.mean is None or self.margin is None:
            return None
        return self.mean - self.margin, self.mean + self.margin


Estimates = dict[str, dict[str, Estimate]]


@dataclass(frozen=True)
class Result:
    """One strategy under one policy."""

    policy: str
    strategy: str
    outcomes: list[Outcome]
    estimates: Estimates
    differences: Estimates
    """From the first result, repeat by repeat. Empty for that one, and without the domains that it lacks."""

    @property
    def placement(self) -> str | None:
        return self.outcomes[0].run.placement


def estimate(values: Sequence[float | None]) -> Estimate:
    """Student's interval, over the values that are known."""
    known = [value for value in values if value is not None]
    return Estimate(fmean(known) if len(known) > 1 else next(iter(known), None), margin(known))


def figures_of(score: Score) -> Figures:
    return {OVERALL: _flat(score)} | {domain.name: _flat(domain) for domain in score.domains}


def _flat(record: Score | DomainScore) -> dict[str, float | None]:
    flat: dict[str, float | None] = {}
    for name, value in vars(record).items():
        if isinstance(value, Waits):
            kind = name.removesuffix("waits")
            flat.setdefault(f"{kind}jobs", value.jobs)
            flat |= {f"{kind}wait_{part}": getattr(value, part) for part in ("median", "p95", "mean")}
        elif isinstance(value, dict):
            flat |= value
        elif not isinstance(value, str | list):
            flat[name] = value
    return flat


def summarise(outcomes: Sequence[Outcome]) -> list[Result]:
    """`outcomes` are in the order of `Question.runs`, so the repeats of any two results pair up."""
    groups = [list(group) for _, group in groupby(outcomes, key=lambda o: (*o.run[:2], o.run.placement))]
    first, results = [figures_of(outcome.score) for outcome in groups[0]], list[Result]()
    for group in groups:
        own = [figures_of(outcome.score) for outcome in group]
        differences = _estimates(list(map(_less, own, first))) if results else {}
        results.append(Result(*group[0].run[:2], group, _estimates(own), differences))
    return results


def _less(one: Figures, other: Figures) -> Figures:
    def difference(a: float | None, b: float | None) -> float | None:
        return None if a is None or b is None else a - b

    return {
        domain: {name: difference(value, other[domain][name]) for name, value in figures.items()}
        for domain, figures in one.items()
        if domain in other
    }


def _estimates(repeats: list[Figures]) -> Estimates:
    names = {domain: figures for repeat in repeats for domain, figures in repeat.items()}
    return {
        domain: {name: estimate([r[domain][name] for r in repeats if domain in r]) for name in figures}
        for domain, figures in names.items()
    }
