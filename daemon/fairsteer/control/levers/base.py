"""What all levers share."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, NamedTuple

from fairsteer.control.queue import Queue
from fairsteer.model.findings import Finding, Level
from fairsteer.model.knobs import Kind, Knob, Value, amount
from fairsteer.model.plan import Holding, Position
from fairsteer.model.text import listed
from fairsteer.policy.matching import partition_in_scope, qos_in_scope
from fairsteer.policy.timeline import Term

AT_ONCE = 2**40
"""A `Wish.span` so wide that `guards.max_step` never holds the change back."""


class Wish(NamedTuple):
    """The value that a lever wants on a knob, before the guards have had their say."""

    knob: Knob
    value: Value
    lever: str
    domain: str
    reason: str
    span: int
    """The lever's whole range, of which one step may take a part."""


@dataclass(frozen=True)
class Ground:
    """What levers stand on."""

    term: Term
    queue: Queue
    holdings: Mapping[Knob, Holding]

    @property
    def values(self) -> Mapping[Knob, Value]:
        return self.queue.snapshot.values

    def original(self, knob: Knob) -> Value:
        """The site's own value, whatever fairsteer has put there since."""
        holding = self.holdings.get(knob)
        return holding.original if holding and not holding.yielded else self.values.get(knob)

    @cached_property
    def roots(self) -> dict[str, list[str]]:
        """For each domain, its accounts whose parent lies outside it."""
        matcher = self.queue.matcher
        roots: dict[str, list[str]] = {name: [] for name in matcher.domains}
        for account, parent in sorted(self.queue.snapshot.accounts.items()):
            domain = matcher.name(account)
            if domain in roots and (parent == "root" or matcher.name(parent) != domain):
                roots[domain].append(account)
        return roots

    @cached_property
    def partitions(self) -> set[str]:
        return {name for node in self.queue.snapshot.nodes for name in node.partitions}

    @cached_property
    def other_partitions(self) -> list[str]:
        """The partitions outside the scope."""
        return sorted(
            name for name in self.partitions if not partition_in_scope(self.term.policy.scope, name)
        )

    @cached_property
    def other_qos(self) -> list[str]:
        """The QOS outside the scope."""
        names = {knob.name for knob in self.values if knob.kind == Kind.QOS}
        return sorted(name for name in names if not qos_in_scope(self.term.policy.scope, name))


class Lever(ABC):
    name: ClassVar[str]
    acts_when_idle: ClassVar[bool] = False
    """Whether it has anything to do while no job waits."""
    looks_at_jobs: ClassVar[bool] = False
    """Whether its knobs or wishes depend on the queue, and not only on the positions."""
    by_account: ClassVar[bool] = False
    """Whether it tells domains apart by their accounts alone."""

    def __init__(self, ground: Ground, top: int = 0) -> None:
        self.ground = ground
        self.top = top

    @cached_property
    def knobs(self) -> dict[Knob, str]:
        """The only knobs that it may touch, each with its domain."""
        return {knob: domain for knob, domain in self.candidates() if knob in self.ground.values}

    @property
    def missed(self) -> list[str]:
        """The domains for which it has no knob."""
        covered = set(self.knobs.values())
        return [name for name in self.ground.queue.matcher.domains if name not in covered]

    @abstractmethod
    def candidates(self) -> Iterable[tuple[Knob, str]]: ...

    @abstractmethod
    def check(self) -> Iterable[Finding]:
        """What is wrong with using it on this account tree, under this policy."""

    def wishes(self, positions: Sequence[Position]) -> Iterable[Wish]:
        """Most urgent first. By default, evenly spaced values in the order of need."""
        by_domain = {position.domain: position for position in positions}
        count = len(positions)
        for knob, domain in self.in_order(by_domain):
            position = by_domain[domain]
            value = round(self.top * (count + 1 - position.rank) / count)
            reason = f"{domain} is number {position.rank} of {count}: it {position.reason}"
            yield self.wish(knob, value, reason)

    def wish(self, knob: Knob, value: int, reason: str) -> Wish:
        """Coming down from a site's value far above `top` in steps of `top` could take days."""
        span = max(self.top, amount(self.ground.original(knob)))
        return Wish(knob, value, self.name, self.knobs[knob], reason, span)

    def in_order(self, positions: Mapping[str, Position]) -> list[tuple[Knob, str]]:
        return sorted(self.knobs.items(), key=lambda item: positions[item[1]].rank)

    def finding(self, level: Level, check: str, message: str, fix: str) -> Finding:
        return Finding(level, check, message, fix, self.name)

    def leak(self, partitions: Sequence[str], qos: Sequence[str]) -> Iterable[Finding]:
        word = self.ground.queue.snapshot.traits.partition
        outside = [f"{word} {name}" for name in partitions] + [f"QOS {name}" for name in qos]
        if outside:
            message = f"it would also reorder jobs in {listed(outside)}, outside the policy's scope"
            yield self.finding(Level.HARM, "scope", message, "use the job_site_factor lever in its place")
