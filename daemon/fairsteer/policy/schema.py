"""The policy: the committee's file."""

from collections.abc import Iterator, Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, ValidationInfo, WithJsonSchema, field_validator, model_validator

from fairsteer.model.jobs import Resource
from fairsteer.model.times import HOUR, MINUTE, show_duration
from fairsteer.policy.tables.settings import AccountMap, InvestmentTable, Xdmod
from fairsteer.settings.fields import (
    Amount,
    Date,
    Factor,
    Fraction,
    LowerName,
    Name,
    Names,
    PositiveDuration,
    Section,
    Version,
    Weight,
    Weights,
    ZoneName,
    lower,
    written,
)
from fairsteer.settings.yamlfile import KeyPath, Misplaced

UNASSIGNED = "unassigned"
PARTS = ("investment", "priority", "usage")
CALENDAR_PERIODS = ("week", "month", "quarter", "year")
MAX_DOMAINS = 1000
KINDS = ("account", "project", "group", "queue")
"""What a job can be matched by, strongest first."""


class Domain(Section):
    """A research domain. Give it a `share`, or `hours`, or the parts of a blended target."""

    share: Weight | None = None
    """Its weight, relative to its siblings."""
    hours: Amount | None = None
    """An award of hours for each period. Beside siblings that have shares, this needs `capacity`."""
    investment: Weights | None = None
    """Part of a blend: research investment, as one figure or one for each year. Their mean is used."""
    priority: Weight | None = None
    """Part of a blend: policy priority."""
    usage: Weight | None = None
    """Part of a blend: past usage. Left out for all siblings, it is read from the accounting data."""
    floor: Fraction = written("0%")
    """The least that its target may be, as a part of its parent's."""
    ceiling: Fraction = written("100%")
    """The most that its target may be, as a part of its parent's."""
    hard_ceiling: bool = False
    """Also hold it to its ceiling when GPUs would idle. Needs the `gpu_caps` lever."""
    accounts: Names = ()
    """Account names or patterns, such as `mat-*`. An account covers its sub-accounts."""
    projects: Names = ()
    """PBS projects or patterns, for jobs whose account matches nothing."""
    groups: Names = ()
    """Unix groups or patterns, for jobs whose account and project match nothing."""
    queues: Names = ()
    """Queues, partitions or patterns, for jobs that match nothing else."""
    domains: "dict[Name, Domain]" = {}
    """Domains within it, which divide its target. Only the innermost have accounts."""

    @property
    def parts(self) -> list[str]:
        return [part for part in PARTS if getattr(self, part) not in (None, ())]

    @property
    def rules(self) -> dict[str, tuple[str, ...]]:
        """Its names and patterns, for each of `KINDS` that it has any of."""
        return {kind: names for kind in KINDS if (names := getattr(self, f"{kind}s"))}

    @model_validator(mode="after")
    def _check(self) -> Self:
        ways = [key for key in ("share", "hours") if getattr(self, key) is not None] + self.parts[:1]
        if not ways:
            raise Misplaced((), "it has no target; add `share`, `hours`, or `investment` and `priority`")
        if len(ways) > 1:
            raise Misplaced((ways[1],), f"`{ways[0]}` is given too; keep one of them")
        if self.floor > self.ceiling:
            raise Misplaced(
                ("floor",), f"{self.floor:.1%} is above the ceiling, {self.ceiling:.1%}; lower it"
            )
        if self.rules and self.domains:
            key = f"{next(iter(self.rules))}s"
            raise Misplaced((key,), f"it holds other domains; move its {key} into one of them")
        if self.hard_ceiling and self.domains:
            raise Misplaced(("hard_ceiling",), "it holds other domains; set this on the innermost ones")
        return self


class FixedPeriod(Section):
    """Periods of one length, one after another. Whole days follow the policy's clock."""

    length: PositiveDuration
    """How long each is."""
    start: Date
    """When one of them starts."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.length < MINUTE:
            raise Misplaced(("length",), f"{self.length}s is too short; write at least 1m, as in 14d")
        return self


class Blend(Section):
    """The weights of a blended target's parts."""

    investment: Weight = 1
    """The weight of research investment."""
    priority: Weight = 1
    """The weight of policy priority."""
    usage: Weight = 1
    """The weight of past usage."""
    lookback: PositiveDuration = written("365d")
    """How much time before a period counts as its past usage."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.lookback < HOUR:
            shown = show_duration(self.lookback)
            raise Misplaced(("lookback",), f"{shown} is under an hour (m is minutes); write days, as in 90d")
        return self


class CarryOver(Section):
    """Moves part of last period's scheduling gap into this period's target."""

    fraction: Fraction = written("0%")
    """How much of the gap is carried."""
    limit: Fraction = written("5%")
    """The most that is added to or taken from a domain, in points of its parent's target."""


class Scope(Section):
    """Which jobs count and are steered. Names may be patterns."""

    partitions: Names = ()
    """Only these partitions. Empty means all."""
    qos: Names = ()
    """Only these QOS. Empty means all."""
    exclude_partitions: Names = ()
    """Not these partitions."""
    exclude_qos: Names = ()
    """Not these QOS."""


class ClusterWeights(Section):
    """What differs on one cluster."""

    types: dict[LowerName, Factor] = {}
    """Adds to the common types, and replaces those that it names."""
    default: Factor | None = None
    """Replaces the common default."""
    shard: Factor | None = None
    """Replaces the common weight of a shard."""


class GpuWeights(Section):
    """What one GPU counts for."""

    types: dict[LowerName, Factor] = {}
    """By type, MIG slices included, as in `{h100: 2, 1g.10gb: 1/7}`."""
    default: Factor = 1
    """For other and unknown types."""
    shard: Factor = 0
    """For one shard."""
    clusters: dict[LowerName, ClusterWeights] = {}
    """By cluster. An entry overrides only what it gives."""


class Policy(Section):
    """The policy."""

    version: Version = 1
    """The version of this file's format."""
    name: str = ""
    """A title for reports."""
    resource: Annotated[Resource, BeforeValidator(lower)] = "gpu"
    """What is shared."""
    timezone: ZoneName = "UTC"
    """The clock by which periods start and end."""
    period: FixedPeriod | Literal["week", "month", "quarter", "year"] = "quarter"
    """The time over which shares are judged. Weeks start on Monday."""
    domains: dict[Name, Domain] = Field(min_length=1)
    """The domains, by name."""
    account_map: AccountMap | str | None = None
    """A table that gives domains their accounts, projects, groups or queues. Text is its `file`."""
    investment_table: InvestmentTable | str | None = None
    """A table that gives domains their `investment`, and perhaps their `priority`. Text is its `file`."""
    xdmod: Xdmod | None = None
    blend: Blend = Blend()
    carry_over: CarryOver = CarryOver()
    capacity: Annotated[Amount, Field(gt=0)] | None = None
    """The cluster's size in the resource, to turn awards in hours into shares."""
    scope: Scope = Scope()
    gpu_weights: GpuWeights = GpuWeights()
    refund_node_failures: bool = False
    """Do not count runs that ended in `NODE_FAIL` or `BOOT_FAIL`."""
    count_reservations: bool = False
    """Count a domain's reserved nodes as its use, in place of the jobs that run on them."""
    changes: Annotated[
        tuple[Any, ...], WithJsonSchema({"type": "array", "items": {"type": "object", "required": ["from"]}})
    ] = ()
    """Later decisions, oldest first. Each has `from`, a date, and the keys that change then."""

    @field_validator("account_map", "investment_table", mode="before")
    @classmethod
    def _table(cls, value: Any, info: ValidationInfo) -> Any:
        if value is None:
            return None
        model = AccountMap if info.field_name == "account_map" else InvestmentTable
        return model.model_validate({"file": value} if isinstance(value, str) else value)

    @field_validator("period", mode="before")
    @classmethod
    def _period(cls, value: Any) -> Any:
        if isinstance(value, dict):
            return FixedPeriod.model_validate(value)
        if not isinstance(value, FixedPeriod) and lower(value) not in CALENDAR_PERIODS:
            raise ValueError("write week, month, quarter, year, or {length: 14d, start: 2026-01-05}")
        return lower(value)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if len(self.leaves()) > MAX_DOMAINS:
            raise Misplaced(("domains",), f"there are over {MAX_DOMAINS:,} domains; merge some")
        _check_siblings(self.domains, ("domains",), self)
        return self

    def weights_on(self, cluster: str) -> GpuWeights:
        """The common weights with the cluster's own laid over them, and no `clusters`."""
        common = self.gpu_weights
        if not common.clusters:
            return common
        own = common.clusters.get(cluster.lower())
        given = own.model_dump(exclude_none=True) | {"types": common.types | own.types} if own else {}
        return common.model_copy(update=given | {"clusters": {}})

    def leaves(self) -> dict[str, Domain]:
        """The domains that have accounts, in the file's order. A nested one is named `parent/child`."""
        return dict(_leaves(self.domains, ""))


def _leaves(domains: Mapping[str, Domain], prefix: str) -> Iterator[tuple[str, Domain]]:
    for name, domain in domains.items():
        if domain.domains:
            yield from _leaves(domain.domains, f"{prefix}{name}/")
        else:
            yield prefix + name, domain


def _check_siblings(domains: Mapping[str, Domain], path: KeyPath, policy: Policy) -> None:
    first_name, first = next(((n, d) for n, d in domains.items() if d.hours is None), ("", None))
    spellings: dict[str, str] = {}
    for name, domain in domains.items():
        if name.lower() == UNASSIGNED or "/" in name or not name.isprintable():
            problem = f"a name cannot be {UNASSIGNED!r}, or hold / or an invisible character"
            raise Misplaced((*path, name), f"{problem}; rename it")
        if (other := spellings.setdefault(name.lower(), name)) != name:
            raise Misplaced((*path, name), f"it differs from {other} only in case; merge or rename them")
        if first and domain.hours is None and domain.parts != first.parts:
            mine, theirs = (" and ".join(d.parts or ["share"]) for d in (domain, first))
            raise Misplaced((*path, name), f"it gives {mine}, but {first_name} gives {theirs}; use the same")
        if first and domain.hours is not None and policy.capacity is None:
            message = "hours beside shares need the cluster's size; add `capacity: NUMBER` to the policy"
            raise Misplaced((*path, name, "hours"), message)
        if domain.domains:
            _check_siblings(domain.domains, (*path, name, "domains"), policy)
    floors = sum(domain.floor for domain in domains.values())
    ceilings = sum(domain.ceiling for domain in domains.values())
    if floors > 1 + 1e-9:
        raise Misplaced(path, f"the floors add up to {floors:.1%}; lower them to 100% or less")
    if ceilings < 1 - 1e-9:
        raise Misplaced(path, f"the ceilings add up to {ceilings:.1%}; raise them to 100% or more")
    if not any(_has_weight(domain, policy.blend) for domain in domains.values()):
        raise Misplaced(path, "every target is 0; give at least one domain more")


def _has_weight(domain: Domain, blend: Blend) -> bool:
    given = (any(domain.investment or ()), domain.priority, domain.usage)
    blended = any(value and getattr(blend, part) for part, value in zip(PARTS, given, strict=True))
    return bool(domain.share or domain.hours or blended)
