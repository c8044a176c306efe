"""Wishes that cannot both hold. The stronger is kept; of two equals neither is, since a sum would hide it."""

from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

from fairsteer.advisers.hints.placing.floor import (
    GATHERS,
    NODE,
    SPREADS,
    Floor,
    avoids,
    is_fixed,
    names_of,
    subject,
)
from fairsteer.advisers.hints.placing.words import said
from fairsteer.model.hints import Intent
from fairsteer.model.jobtable import Mask


class Conflict(NamedTuple):
    first: Intent
    second: Intent
    why: str
    exclusive: bool = True
    """Meeting one breaks the other. Otherwise a node can still meet either, and both stay."""

    @property
    def dropped(self) -> list[Intent]:
        weakest = min(self.first.strength, self.second.strength)
        return [each for each in (self.first, self.second) if self.exclusive and each.strength == weakest]

    def __str__(self) -> str:
        outcome = {0: "Nodes that meet one come first", 2: "Neither is followed; say which matters more"}
        then = outcome.get(len(self.dropped)) or f'The weaker, "{said(self.dropped[0])}", is not followed'
        return f'"{said(self.first)}" and "{said(self.second)}" conflict: {self.why}. {then}.'


def settled(
    intents: Sequence[Intent], floor: Floor | None = None, candidates: Mask | None = None
) -> tuple[list[Intent], list[Conflict]]:
    """The intents to follow, and the conflicts. Of a list, only the names in conflict are dropped."""
    conflicts = [found for one, other in combinations(intents, 2) for found in _in_words(one, other)]
    kept = _without(intents, conflicts)
    if floor is not None and candidates is not None:
        fixed = [intent for intent in kept if is_fixed(intent)]
        here = [found for pair in combinations(fixed, 2) for found in _on_nodes(*pair, floor, candidates)]
        kept, conflicts = _without(kept, here), conflicts + here
    return kept, conflicts


def _in_words(one: Intent, other: Intent) -> Iterator[Conflict]:
    both = tuple(sorted(set(names_of(one)) & set(names_of(other))))
    if both and subject(one) == subject(other):
        yield Conflict(one._replace(value=both), other._replace(value=both), "they name the same")
    for gather, spread in ((one, other), (other, one)):
        together, apart = GATHERS.get(gather.name), SPREADS.get(spread.name)
        if together and apart and (together == NODE or apart != NODE):
            yield Conflict(one, other, "a group cannot be both together and apart")


def _on_nodes(one: Intent, other: Intent, floor: Floor, candidates: Mask) -> Iterator[Conflict]:
    first, second = (candidates & (floor.matching(each) ^ avoids(each)) for each in (one, other))
    if first.any() and second.any() and not (first & second).any():
        exclusive = avoids(one) or avoids(other)
        yield Conflict(one, other, "no node that this job can use meets both", exclusive)


def _without(intents: Sequence[Intent], conflicts: Sequence[Conflict]) -> list[Intent]:
    kept = []
    for intent in intents:
        dropped = [each for conflict in conflicts for each in conflict.dropped if each.name == intent.name]
        gone = {name for each in dropped for name in names_of(each)}
        if not dropped:
            kept.append(intent)
        elif rest := tuple(name for name in names_of(intent) if name not in gone):
            kept.append(intent._replace(value=rest))
    return kept
