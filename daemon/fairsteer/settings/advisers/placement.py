"""The settings of placement by class."""

from enum import StrEnum
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from fairsteer.model.classes import JobClass
from fairsteer.settings.fields import (
    AbsolutePath,
    Amount,
    Duration,
    Factor,
    Fraction,
    Name,
    Names,
    Section,
    lower,
    written,
)
from fairsteer.settings.yamlfile import Misplaced


class NodePool(StrEnum):
    GPU = "gpu"
    HIGH_CPU = "high-cpu"
    STANDARD = "standard"
    ISOLATION = "isolation"


POOLS = tuple(NodePool)
"""A pool's place in it is its code."""
_FIT = {
    JobClass.AI: (1.0, 0.2, 0.5, 0.1),
    JobClass.COMPUTE: (0.3, 1.0, 0.7, 0.1),
    JobClass.LIGHT: (0.3, 0.5, 1.0, 0.5),
    JobClass.ABNORMAL: (0.1, 0.2, 0.5, 1.0),
}


def _plain_feature(name: str) -> str:
    if not name.isascii() or not name.replace("-", "").replace("_", "").replace(".", "").isalnum():
        raise ValueError("write a feature in letters, digits and the signs - _ .")
    return name


def _plain_features(names: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(map(_plain_feature, names))


AnyClass = Annotated[JobClass, BeforeValidator(lower)]
AnyPool = Annotated[NodePool, BeforeValidator(lower)]
Unit = Annotated[Factor, Field(le=1)]
Watts = Annotated[Amount, Field(le=1_000_000)]
Rate = Annotated[Amount, Field(gt=0)]


class Hardware(Section):
    """A kind of node. The defaults are assumptions, for a server with GPUs of 300 W."""

    speed: dict[AnyClass, Annotated[Factor, Field(ge=0.01, le=100)]] = {}
    """By class, how many times as fast a job runs here as on a plain node, such as `{ai: 1.7}`."""
    idle_watts: Watts = 600
    """What the node draws while it is on and runs nothing."""
    gpu_watts: Watts = 250
    """What each GPU in use adds."""
    cpu_watts: Watts = 4
    """What each CPU in use adds."""
    off_watts: Watts = 15
    """What it draws while it is powered down."""

    @model_validator(mode="after")
    def _off_is_least(self) -> Self:
        if self.off_watts > self.idle_watts:
            message = f"it is below `off_watts`, which is {self.off_watts:g}; raise it, or lower that"
            raise Misplaced(("idle_watts",), message)
        return self


class ScoreWeights(Section):
    """How much each term of a node's score counts. Each term lies between 0 and 1, and less is better."""

    time: Factor = 0.35
    """How much longer the job is expected to take than on the quickest candidate."""
    energy: Factor = 0.25
    """How much more energy it is expected to cost than on the thriftiest."""
    load: Factor = 0.15
    """The part of the node that would be left free, or with `load: spread`, that would be in use."""
    misfit: Factor = 0.15
    """1 less the fit of the job's class to the node's pool."""
    uncertainty: Factor = 0.1
    """The classifier's doubt, times the misfit to expect if it is wrong."""

    @model_validator(mode="after")
    def _some_weight(self) -> Self:
        if not sum(self.model_dump().values()):
            raise ValueError("every weight is 0; raise at least one")
        return self


class Rebalance(Section):
    """When running jobs are worth moving, and nodes worth powering down."""

    high: Fraction = written("85%")
    """A node above this load is relieved. The daemon starts here, and adapts it every hour."""
    low: Fraction = written("30%")
    """A node below this load is emptied."""
    wait_goal: Duration = written("1h")
    """The wait by which `high` is adapted."""
    least_gain: Duration = written("30s")
    """By how much a move's worth must exceed its cost."""
    crowding: Fraction = written("5%")
    """How much slower jobs that share a node above `high` are assumed to run."""
    checkpoint: Duration = written("1h")
    """How often jobs save their work. What a job has done since counts as a cost of moving it."""
    disk_gb_per_second: Rate = 1
    """How fast a job's memory is saved."""
    network_gb_per_second: Rate = 1
    """How fast it reaches the new node."""
    warm_up: Duration = written("2m")
    """The time until it works again. Slurm makes a requeued job wait two minutes."""
    requeue: bool = False
    """Whether the daemon requeues jobs that would gain from their preferred pool. It needs the levers
    `job_placement` and `loans`, and touches only jobs that `loans` may recall."""

    @model_validator(mode="after")
    def _low_is_lower(self) -> Self:
        if self.low >= self.high:
            raise Misplaced(("low",), f"it is not below `high`, which is {self.high:.0%}; lower it")
        return self


class Placement(Section):
    """Pools, and how well each class of job fits them."""

    pools: dict[AnyPool, Annotated[Names, AfterValidator(_plain_features)]] = {}
    """The features that put a node in `gpu`, `high-cpu`, `standard` or `isolation`; by default, the pool's
    own name. A node with none of them is in `gpu` if it has GPUs, and else in `standard`."""
    fit: dict[AnyClass, dict[AnyPool, Unit]] = {}
    """Changes to the fit matrix, from 0 to 1, such as `{light: {gpu: 0.6}}`."""
    least_fit: Unit = 0.5
    """Nodes that fit less well are candidates only when no other has room."""
    penalty: Factor = 0.5
    """What such a node adds to its score, as does one that lies in the safety margin."""
    pool_worth: Duration = written("1h")
    """What a place in the best pool is worth while that is full, against the time that a job may lose
    elsewhere. While it is empty, a tenth counts. More keeps more short jobs off it."""
    likely_to_fail: Unit = 0.5
    """A job predicted `abnormal` with more confidence than this is placed so, whatever is at stake."""
    scoring: Annotated[Literal["sum", "tchebycheff"], BeforeValidator(lower)] = "sum"
    """A score is the sum of the weighted terms, or the largest of them."""
    weights: ScoreWeights = ScoreWeights()
    load: Annotated[Literal["pack", "spread"], BeforeValidator(lower)] = "pack"
    """Whether to fill nodes, which keeps whole ones free, or to even out their load."""
    priority: dict[AnyClass, Unit] = {}
    """What each class's time is worth, from 0 to 1. By default 1 for `ai` and `compute`, 0.5 for `light`
    and 0.1 for `abnormal`."""
    hardware: dict[Name, Hardware] = {}
    """By feature. A node takes the first that it has, or else the one named `default`."""
    wake: Duration = written("3m")
    """How long a node takes to power up."""
    rebalance: Rebalance = Rebalance()

    @model_validator(mode="after")
    def _one_pool_each(self) -> Self:
        seen: dict[str, NodePool] = {}
        for pool in POOLS:
            for feature in self.features_of(pool):
                if (other := seen.setdefault(feature.lower(), pool)) != pool:
                    raise Misplaced(("pools", pool), f"{feature} also marks the pool {other}; keep it in one")
        return self

    def features_of(self, pool: NodePool) -> tuple[str, ...]:
        if pool in self.pools:
            return self.pools[pool]
        taken = any(pool == name.lower() for names in self.pools.values() for name in names)
        return () if taken else (pool.value,)

    def fit_of(self, job_class: JobClass, pool: NodePool) -> float:
        return self.fit.get(job_class, {}).get(pool, _FIT[job_class][POOLS.index(pool)])

    def priority_of(self, job_class: JobClass) -> float:
        return self.priority.get(job_class, {JobClass.LIGHT: 0.5, JobClass.ABNORMAL: 0.1}.get(job_class, 1.0))


class JobPlacement(Section):
    """Gives waiting jobs a soft preference for the pool that suits their class."""

    jobs: int = Field(default=100, ge=1, le=10_000)
    """How many waiting jobs are set, from the queue's head."""
    table: AbsolutePath | None = None
    """Where the daemon keeps the table for `fairsteer_placement.lua`. slurmctld must be able to read it."""


class ClassPriority(Section):
    """Sets `PriorityJobFactor`, never the tier, on partitions by the classes of the jobs that wait there."""

    partitions: Annotated[Names, Field(min_length=2)]
    """Those that may be set."""
    top: int = Field(default=100, ge=10, le=65_533)
    """The value for a partition whose jobs all have the priority 1."""
