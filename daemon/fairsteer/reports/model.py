"""What a report holds. Every format is made from these records, and the JSON is these records as they are.

Moments are in ISO 8601, by the policy's clock. Shares, gaps and errors are fractions. Durations are seconds.
"""

from dataclasses import dataclass, field
from typing import Literal

NOTABLE = 0.005
"""A gap below this is not put into words."""


@dataclass(frozen=True)
class DomainReport:
    name: str
    delivered_hours: float
    target_share: float
    attainable_share: float
    delivered_share: float
    demand_gap: float
    """Attainable less target: it did not ask, or took up what others left."""
    scheduling_gap: float
    """Delivered less attainable: it asked, and was served too little or too much."""
    demand_hours: float
    estimated_demand_hours: float
    target_hours: float
    """Its target share of the hours delivered. With the next two, it adds up to `delivered_hours`."""
    demand_gap_hours: float
    scheduling_gap_hours: float


@dataclass(frozen=True)
class TargetReport:
    """How one domain's target was made. The shares are parts of the whole cluster."""

    name: str
    basis: Literal["share", "hours", "blend"]
    given: float | None
    """The weight or the hours that the policy states. None for a blend."""
    parts: dict[str, float]
    """For a blend, its part of the `investment`, `priority` and `usage` of its siblings."""
    base: float
    """Before carry-over and bounds."""
    carried: float
    floor: float
    ceiling: float
    hard_ceiling: bool
    share: float


@dataclass(frozen=True)
class Balance:
    """What was promised and delivered over one stretch of time."""

    measured_from: str
    measured_to: str
    mae: float | None
    """None where nothing was delivered, as there are no shares then."""
    attainable_mae: float | None
    rmse: float | None
    delivered_hours: float
    unassigned_hours: float
    unassigned_accounts: list[str]
    """Most hours first."""
    utilisation: float | None
    """Known where the daemon watched, or the cluster's size is stated."""
    domains: list[DomainReport]


@dataclass(frozen=True)
class PeriodReport(Balance):
    start: str
    end: str
    complete: bool
    policy: str
    resource: str
    blend: dict[str, float]
    """The weight of each part of a blended target. Empty where no target is blended."""
    targets: list[TargetReport]


@dataclass(frozen=True)
class Capacity:
    amount: float
    source: Literal["watched", "stated", "peak"]
    """The daemon saw it, an option or the policy gave it, or it is the most that was seen in use."""


Prospect = Literal["on_course", "ahead", "overshot", "within_reach", "needs_demand", "out_of_reach"]


@dataclass(frozen=True)
class Heading:
    name: str
    target_share: float
    delivered_share: float
    heading_share: float
    """Where it ends the period, going by the outlook's `basis`."""
    low_share: float
    high_share: float
    """About eight times in ten, it ends between these two."""
    best_share: float
    """Where it ends if it gets all that is left of the period, as far as a hard ceiling allows."""
    needed_hours: float
    """What it still needs to end on target, at the cluster's recent pace. Never below 0."""
    expected_demand_hours: float
    """What it will ask for in the rest of the period, if it goes on asking as it has."""
    reachable: bool
    prospect: Prospect
    """`overshot`: it ends above its target even if it gets nothing more. `needs_demand`: it can reach its
    target only by asking for more than it has."""
    likely_miss: bool
    """Even `high_share` is too far below its target to be on course."""


@dataclass(frozen=True)
class Spell:
    """A stretch in which more is expected to run or wait than there is room for."""

    start: str
    end: str
    mean_demand: float
    peak_demand: float
    high_demand: float
    """The 90th percentile at its highest."""


@dataclass(frozen=True)
class Crowding:
    """The outlook for capacity. Amounts are of the policy's resource."""

    capacity: float
    start: str
    end: str
    peak_demand: float
    high_demand: float
    spells: list[Spell]


@dataclass(frozen=True)
class Outlook:
    """Of the period that is open."""

    start: str
    end: str
    seconds_left: int
    pace_from: str
    """The recent pace is measured from here."""
    domains: list[Heading]
    basis: Literal["pace", "forecast"] = "pace"
    crowding: Crowding | None = None
    """Only with a forecast."""


@dataclass(frozen=True)
class Step:
    start: str
    end: str
    period: int
    """Its place in the report's `periods`."""
    v: float | None
    """The sum of squares of share less target, for the shares from the period's start to this step's end."""
    in_use: float
    """The mean over the step, in the policy's resource, with unassigned use."""
    waiting: float
    """Likewise, what jobs that were ready to run asked for."""
    utilisation: float | None


@dataclass(frozen=True)
class Course:
    """The range over time."""

    window: int = 0
    """The length of the stretches in which loans and cap hits are counted."""
    step: int = 0
    """A whole number of windows. A period's last step may be shorter."""
    steps: list[Step] = field(default_factory=list)


@dataclass(frozen=True)
class Waits:
    """From being ready to run until starting, for the jobs that started within the range."""

    jobs: int
    median: float | None
    p95: float | None
    mean: float | None
    withdrawn: int
    """Jobs that waited for over an hour, and left the queue within the range without running."""


@dataclass(frozen=True)
class Use:
    """Of one account or user."""

    name: str
    hours: float
    share: float
    """Of its domain's hours."""


@dataclass(frozen=True)
class ClassHours:
    """By what its jobs turned out to do. All but `failed` add up to the hours delivered."""

    ai: float = 0.0
    compute: float = 0.0
    light: float = 0.0
    abnormal: float = 0.0
    unknown: float = 0.0
    """Of reservations, and of jobs that had not yet run long enough to tell."""
    failed: float = 0.0
    """Of the jobs, in any class, that ended in a failed state."""


@dataclass(frozen=True)
class ClassRules:
    """The label rules by which jobs were put in classes."""

    failed_states: tuple[str, ...]
    failed_within: int
    short: int
    small_gpus: float
    small_cpus: float


@dataclass(frozen=True)
class DomainDetail:
    name: str
    verdict: list[str]
    """In plain sentences, for its lead."""
    lent_hours: float
    """By how much it was below its target, summed over the windows in which it was."""
    borrowed_hours: float
    cap_hits: int
    """The windows in which it asked for more than the cap that follows from its past demand."""
    windows: int
    waits: Waits
    accounts: list[Use]
    """All that have hours, most first."""
    users: list[Use]
    """Those with the most hours."""
    other_users: int
    other_users_hours: float
    changes: int
    """Values that fairsteer wrote for it, the next two included."""
    limits_set: int
    recalls: int
    step_hours: list[float]
    """This and the next two have an entry for each of the course's steps."""
    step_shares: list[float | None]
    """From the period's start to the step's end. None before any hours, or where the policy lacks it."""
    step_targets: list[float | None]
    classes: ClassHours = ClassHours()


@dataclass(frozen=True)
class Event:
    at: str
    cluster: str
    action: str
    """`policy`, `pause`, `resume`, `rollback`, `release`, `failsafe`, `recover`, `restore`, or a step of
    an approval, as in the journal."""
    actor: str
    detail: str


@dataclass(frozen=True)
class Steering:
    """What fairsteer did within the range."""

    first_cycle: str | None
    last_cycle: str | None
    cycles: int
    enforcing_cycles: int
    outcomes: dict[str, int]
    """Cycles, by outcome."""
    changes: dict[str, int]
    """Values written, by lever."""
    failed_changes: int
    events: list[Event]
    """The newest, oldest first."""
    earlier_events: int


@dataclass(frozen=True)
class Suggestion:
    kind: str
    domain: str | None
    finding: str
    """What the figures show, in a sentence or two."""
    advice: str
    figures: dict[str, float]
    audience: Literal["committee", "staff"] = "committee"
    hours: float = 0.0
    """At stake, over the periods that it rests on."""


@dataclass(frozen=True)
class DomainEffect:
    name: str
    target_share: float
    proposed_target_share: float
    delivered_share: float
    proposed_delivered_share: float
    delivered_hours: float = 0.0
    """This and the next are for a mean period."""
    proposed_delivered_hours: float = 0.0


@dataclass(frozen=True)
class Effect:
    """The same past demand, under the present policy and under the proposed one."""

    method: Literal["replay", "estimate"]
    description: str
    """How it was worked out, in a sentence or two."""
    mae: float
    proposed_mae: float
    domains: list[DomainEffect]


@dataclass(frozen=True)
class Proposal:
    summary: str
    diff: str
    """A unified diff of the policy."""
    effect: Effect
    """From a replay where there was one, else the estimate."""
    estimate: Effect | None = None
    starts: str | None = None
    """When it takes effect."""
    file: str | None = None
    """The policy file to which the diff applies. None where it is against the stored policy."""


@dataclass(frozen=True)
class Revision:
    """A closed period whose figures have changed since its report was kept."""

    start: str
    end: str
    kept_at: str
    hours: dict[str, tuple[float, float]]
    """Each domain that changed, with its hours as kept and as they are now."""
    note: str


@dataclass(frozen=True)
class Origin:
    program: str = ""
    sources: list[str] = field(default_factory=list)
    """The files, or the store."""
    clusters: list[str] = field(default_factory=list)
    data_from: str | None = None
    data_to: str | None = None
    policies: list[str] = field(default_factory=list)
    """The versions that judge the periods, oldest first."""
    command: str = ""
    """Makes the same report again."""
    users_hidden: bool = False


@dataclass(frozen=True)
class DomainEnergy:
    name: str
    kwh: float
    carbon_kg: float | None


@dataclass(frozen=True)
class Energy:
    basis: str
    """`measured`, `partly measured` or `modelled`."""
    method: str
    measured_share: float
    """The part of the time that a meter covers."""
    kwh: float
    carbon_kg: float | None
    domains: list[DomainEnergy]


@dataclass(frozen=True)
class Report:
    title: str
    resource: str
    policy_timezone: str
    as_of: str | None
    """None where there is no data."""
    periods: list[PeriodReport]
    warnings: list[str]
    timezone: str = "UTC"
    """In which times without an offset were read."""
    domain: str | None = None
    """The one domain, or the one that holds them, to which the report is narrowed."""
    verdict: list[str] = field(default_factory=list)
    summary: Balance | None = None
    """All the periods together: hours are summed, and shares are parts of the sum. None without periods."""
    outlook: Outlook | None = None
    capacity: Capacity | None = None
    course: Course = Course()
    details: list[DomainDetail] = field(default_factory=list)
    """For each of the summary's domains, in its order."""
    class_rules: ClassRules | None = None
    earlier: list[PeriodReport] = field(default_factory=list)
    """The few periods before the range, oldest first."""
    steering: Steering | None = None
    """None where the report is from files, which cannot tell."""
    energy: Energy | None = None
    suggestions: list[Suggestion] = field(default_factory=list)
    proposal: Proposal | None = None
    revisions: list[Revision] = field(default_factory=list)
    origin: Origin = Origin()
