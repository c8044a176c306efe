"""How a scheduler puts waiting jobs in order. Only `explain` reads it, so it costs a cycle nothing."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

Member = tuple[str, str, str]
"""An account, a user and a partition, which may be empty."""


class Factor(StrEnum):
    """The parts of a job's priority that a lever can move."""

    ACCOUNT = "account"
    QOS = "qos"
    PARTITION = "partition"
    FAIRSHARE = "fairshare"
    JOB = "job"
    DOMAIN = "domain"


class Priority(NamedTuple):
    """One job's in one partition, as the scheduler last worked it out. All are points."""

    total: float
    """Before the scheduler cuts it to a whole number."""
    account: float = 0.0
    qos: float = 0.0
    partition: float = 0.0
    fairshare: float = 0.0
    job: float = 0.0
    domain: float = 0.0
    fixed: bool = False
    """An administrator has set the total, so that no factor counts."""


class Share(NamedTuple):
    """An account, or a user in one, in the fairshare tree."""

    account: str
    user: str
    partition: str
    shares: int
    usage: int
    factor: float
    """From 0 to 1. Only a user has one."""


@dataclass(frozen=True)
class Ranking:
    weights: Mapping[Factor, int] = field(default_factory=dict)
    unscaled: frozenset[Factor] = frozenset()
    """The factors whose values are not divided by the largest of their kind."""
    tiers: Mapping[str, int] = field(default_factory=dict)
    """By partition. A higher tier goes first, whatever the priorities."""
    partition_qos: Mapping[str, str] = field(default_factory=dict)
    root_priority: int = 0
    """What an account inherits if no other above it has a priority."""
    priorities: Mapping[tuple[str, str], Priority] = field(default_factory=dict)
    """By job id and partition. Empty where the scheduler shows only the totals."""
    inherited: Mapping[Member, int] | None = field(default_factory=dict)
    """The account priority that users really have, where it may not be the one that they should inherit.
    None if that can happen here and cannot be read."""
    shares: Sequence[Share] = ()
    """Empty unless asked for, readable and ranked by Fair Tree."""
    period: int = 300
    """Seconds between the scheduler's calculations of all priorities."""
    least: int = 1
    """The lowest priority that a waiting job can have."""
    hides_jobs: bool = False
    unknown: str = ""
    """Why the weights are not known, if they are not."""
    unweighed: frozenset[Factor] = frozenset()
    """The factors that order jobs here in some other way than by points."""
    doubts: tuple[str, ...] = ()
    """Sentences on what the site does that can change the order, and that is not counted."""
