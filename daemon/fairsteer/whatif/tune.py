"""Chooses settings on the earlier part of a history, and scores the choice on the later part.

Replays are made by a function that is passed in. Every contender is replayed at the same shifts, so
contenders are compared shift by shift.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from statistics import fmean, stdev
from typing import Literal, NamedTuple

from scipy.special import stdtrit

from fairsteer.errors import InputError
from fairsteer.whatif.candidates import Changes
from fairsteer.whatif.trial import Strategy

SHIFTS, FEWEST_SHIFTS = 8, 4
UTILISATION_MARGIN = 0.01
SMALLEST_GAIN = 0.0002
"""Below this, a gain is not worth a change, however steady it is."""
FALSE_ALARM = 0.05
"""The chance that noise alone gets any of the candidates recommended."""

Stretch = Literal["earlier", "later"]
Verdict = Literal["keep", "held", "unclear", "failed"]


class Case(NamedTuple):
    """One replay."""

    stretch: Stretch
    repeat: int
    baseline: Strategy | None
    """None for fairsteer's controller, under the present settings with `changes`."""
    changes: Changes


class Mark(NamedTuple):
    attainable_mae: float
    mae: float
    utilisation: float


Scorer = Callable[[list[Case]], Sequence[Mark | str]]
"""Gives a reason in place of a mark where the changes cannot be used."""


@dataclass(frozen=True)
class Contender:
    baseline: Strategy | None = None
    changes: Changes = field(default_factory=dict)
    marks: tuple[Mark, ...] = ()
    unusable: str | None = None

    @property
    def mean(self) -> Mark:
        return Mark(*map(fmean, zip(*self.marks, strict=True)))

    def keeps_busy(self, fairtree: "Contender") -> bool:
        return self.mean.utilisation >= fairtree.mean.utilisation - UTILISATION_MARGIN


class Gain(NamedTuple):
    mean: float
    noise: float

    @property
    def clear(self) -> bool:
        return self.mean > self.noise


@dataclass(frozen=True)
class Search:
    candidates: Sequence[Changes]
    shifts: int

    @property
    def tries(self) -> int:
        """The candidates, and one mix of the best if they concern several settings."""
        return len(self.candidates) + (len({key for changes in self.candidates for key in changes}) > 1)

    @property
    def replays(self) -> int:
        """At most. Beside the tries, two contenders run on the earlier stretch and four on the later."""
        return (self.tries + 2 + 4) * self.shifts


@dataclass(frozen=True)
class Round:
    """The contenders on one stretch."""

    present: Contender
    fairtree: Contender
    others: Sequence[Contender]
    tries: int = 1
    """How many had a chance to look good by luck."""

    def gain(self, other: Contender) -> Gain:
        pairs = zip(self.present.marks, other.marks, strict=True)
        return self._gain([before.attainable_mae - after.attainable_mae for before, after in pairs])

    def improves(self, other: Contender) -> bool:
        """Where the present settings leave too many GPUs idle, curing that is the improvement."""
        if other.unusable or not other.keeps_busy(self.fairtree):
            return False
        if self.gain(other).clear or self.present.keeps_busy(self.fairtree):
            return self.gain(other).clear
        pairs = zip(self.present.marks, other.marks, strict=True)
        return self._gain([after.utilisation - before.utilisation for before, after in pairs]).clear

    def winners(self) -> list[Contender]:
        """The best first."""
        return sorted(filter(self.improves, self.others), key=lambda other: other.mean.attainable_mae)

    def _gain(self, gains: list[float]) -> Gain:
        """A one-sided paired t-test, with Bonferroni's correction."""
        factor = float(stdtrit(len(gains) - 1, 1 - FALSE_ALARM / self.tries))
        return Gain(fmean(gains), max(SMALLEST_GAIN, factor * stdev(gains) / len(gains) ** 0.5))


@dataclass(frozen=True)
class Tuning:
    changes: Changes
    """Empty if the present settings stay."""
    earlier: Round
    later: Round
    """Its `others` are `fairtree-reset` and then, if there are changes, the recommendation."""
    replays: int

    @property
    def recommended(self) -> Contender:
        """On the later stretch."""
        return self.later.others[-1] if self.changes else self.later.present

    @property
    def verdict(self) -> Verdict:
        later, chosen = self.later, self.recommended
        if not self.changes:
            return "keep"
        if later.improves(chosen):
            return "held"
        usable = not chosen.unusable and chosen.keeps_busy(later.fairtree)
        return "unclear" if usable and later.gain(chosen).mean > 0 else "failed"


def plan_search(candidates: Sequence[Changes], shifts: int | None, budget: int | None) -> Search:
    """To fit the budget it gives up shifts, unless their number was asked for, and then candidates."""
    if shifts is not None and shifts < FEWEST_SHIFTS:
        raise InputError(
            f"--shifts {shifts} is too few to tell a gain from noise; give {FEWEST_SHIFTS} or more"
        )
    counts = [shifts] if shifts else range(SHIFTS, FEWEST_SHIFTS - 1, -1)
    searches = [Search(candidates, count) for count in counts]
    searches += [Search(candidates[:size], counts[-1]) for size in range(len(candidates) - 1, 0, -1)]
    for search in searches:
        if budget is None or search.replays <= budget:
            return search
    raise InputError(
        f"--budget {budget} is too small: trying even one candidate takes {searches[-1].replays} replays. "
        f"All {len(candidates)} take {Search(candidates, counts[-1]).replays}"
    )


def tune(search: Search, score: Scorer) -> Tuning:
    def run(stretch: Stretch, *contenders: Contender) -> list[Contender]:
        return _scored(stretch, contenders, search.shifts, score)

    bases = (Contender(), Contender("fairtree"))
    present, fairtree, *tried = run("earlier", *bases, *(Contender(None, one) for one in search.candidates))
    earlier = Round(present, fairtree, tried, search.tries)
    mix = {key: value for winner in reversed(earlier.winners()) for key, value in winner.changes.items()}
    if len(mix) > 1:
        earlier = Round(present, fairtree, tried + run("earlier", Contender(None, mix)), search.tries)
    changes = next((winner.changes for winner in earlier.winners()), {})
    chosen = [Contender(None, changes)] if changes else []
    present, fairtree, *others = run("later", *bases, Contender("fairtree-reset"), *chosen)
    replays = (2 * len(bases) + len(earlier.others) + len(others)) * search.shifts
    return Tuning(changes, earlier, Round(present, fairtree, others), replays)


def _scored(stretch: Stretch, contenders: Sequence[Contender], shifts: int, score: Scorer) -> list[Contender]:
    cases = [Case(stretch, shift, one.baseline, one.changes) for one in contenders for shift in range(shifts)]
    results, scored = score(cases), []
    for place, one in enumerate(contenders):
        own = results[place * shifts : (place + 1) * shifts]
        reason = next((result for result in own if isinstance(result, str)), None)
        marks = tuple(result for result in own if isinstance(result, Mark))
        scored.append(Contender(one.baseline, one.changes, () if reason else marks, reason))
    return scored
