"""What the API answers. The pages are made from the same records.

Moments are in ISO 8601. Shares and deviations are fractions. Amounts are in the policy's resource.
"""

from typing import Literal

from pydantic import BaseModel, ConfigDict

from fairsteer.model.cycles import Outcome
from fairsteer.model.findings import Level
from fairsteer.model.jobs import Resource
from fairsteer.model.plan import Status


class _Record(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", use_attribute_docstrings=True)


class Error(_Record):
    """Comes with every status from 400 up."""

    error: str
    """What is wrong."""
    parameter: str | None
    """The one at fault, if any is."""
    fix: str


class Alive(_Record):
    ok: bool


class Knob(_Record):
    """One field of one object in the scheduler."""

    kind: str
    """`account`, `association`, `qos`, `partition` or `job`."""
    name: str
    field: str
    """`priority`, `fairshare`, `site_factor`, `gpu_cap`, `nice`, or `run` for a loan. The values of
    `prefer` and `excluded_nodes` are text."""


class Held(Knob):
    """A value that `fairsteer release` would restore."""

    original: int | str | None
    """Null is unset."""
    value: int | str | None


class Change(Knob):
    old: int | str | None
    """Null is unset."""
    new: int | str | None
    lever: str
    domain: str
    reason: str


class Finding(_Record):
    level: Level
    check: str
    """A stable name."""
    message: str
    fix: str
    lever: str | None
    """Null concerns them all."""
    blocks: bool
    """Whether the lever is left unused."""


class _Shares(_Record):
    target_share: float
    attainable_share: float
    """What its jobs could have used of its target, plus its part of what others left."""
    delivered_share: float


class Position(_Shares):
    """A domain as the last cycle saw it."""

    name: str
    rank: int
    """1 goes first."""
    delivered_hours: float
    booked_hours: float
    """Delivered, plus what its running jobs are expected to use in the period."""
    due_hours: float
    """Still due by the period's end, at the demand expected."""
    lent_hours: float
    """How far it has booked past its due."""
    need: float
    """1 with nothing booked, 0 on target, negative when ahead."""
    short: bool
    """It is behind its due."""
    weight: float
    """The part of the cluster that it should hold for now."""
    starved: bool
    """It goes first because it has been passed over for too long."""
    passed_over: float
    """Seconds for which its oldest waiting job has been its oldest."""
    running: float
    waiting: float
    waiting_jobs: int
    arriving: float
    """How much of the cluster its recent submissions would keep busy."""
    cap: float
    """The share of capacity above which its demand earns no claim."""
    triggered: bool
    """Its demand is above `cap`."""
    reason: str


class LastCycle(_Record):
    id: int
    at: str
    outcome: Outcome
    verdict: str
    """Its line in the daemon's log."""


class Cycle(LastCycle):
    mode: str
    """`shadow` or `enforce`."""
    mae: float | None
    attainable_mae: float | None


class Adviser(_Record):
    name: str
    in_use: str | None
    """The method in service, which may be a plain fallback."""
    note: str
    made: str | None
    data_from: str | None
    data_to: str | None
    scores: dict[str, float]
    trouble: str | None
    """Why the last try failed, if it did."""


class Cluster(_Record):
    cluster: str
    healthy: bool
    problem: str | None
    mode: str | None
    """`shadow` or `enforce`. Null before the first cycle."""
    paused: bool
    age_seconds: int | None
    """Since a cycle last measured the domains."""
    stale: bool
    """Three cycles have gone by without a measurement."""


class Clusters(_Record):
    clusters: list[Cluster]


class Leader(_Record):
    """The daemon that holds the lease."""

    name: str
    """Its host and process id."""
    epoch: int
    """Goes up whenever the lease changes hands."""
    since: str


class Failsafe(_Record):
    since: str
    reason: str


class Approval(_Record):
    policy: str | None
    """The digest of the approved policy. Null before the first."""
    file_differs: bool
    """The policy file is another, or cannot be read."""
    pending: list[int]
    """The staged changes that wait for a second person."""


class ClusterStatus(Cluster):
    """What `fairsteer status` prints, and the age of the data."""

    pause_reason: str | None
    policy: str | None
    """The digest of the policy in force."""
    last_cycle: LastCycle | None
    accounting_to: str | None
    """Accounting has been read up to here."""
    mae: float | None
    """The mean distance of delivered shares from target."""
    attainable_mae: float | None
    """The mean distance of delivered shares from attainable."""
    domains: list[Position]
    held: list[Held]
    changed_by_hand: list[Knob]
    findings: list[Finding]
    advisers: list[Adviser]
    leader: Leader | None
    standbys: list[str]
    failsafe: Failsafe | None
    """Null unless the fail safe has acted, and no cycle has been healthy since."""
    caps_unattended: bool
    """GPU caps are in force that no daemon adjusts."""
    approval: Approval | None
    """Null unless policies need approval, and the server has the configuration."""


class Point(_Shares):
    """The shares from the period's start up to one moment."""

    at: str


class Share(_Shares):
    name: str
    delivered_hours: float
    course: list[Point]
    """Oldest first. Empty where the source is `records`."""


class Shares(_Record):
    cluster: str
    source: Literal["cycle", "records"] | None
    """Where no cycle has run, the records' last period is judged. Null if that cannot be done either."""
    at: str | None
    period_start: str | None
    period_end: str | None
    timezone: str
    """The policy's, by whose clock the period is given."""
    resource: Resource
    mae: float | None
    attainable_mae: float | None
    domains: list[Share]
    """Largest target first."""


class Load(_Record):
    name: str
    rank: int
    running: float
    waiting: float
    waiting_jobs: int
    starved: bool


class Job(_Record):
    job_id: str
    domain: str | None
    """Null without a policy."""
    account: str
    user: str | None
    """Null under `--hide-users`."""
    partition: str
    amount: float
    """What each of its tasks asks for."""
    tasks: int
    """For an array, those that may run at once."""
    since: str
    """When it became eligible."""
    waited_seconds: int


class Queue(_Record):
    cluster: str
    at: str | None
    """Waits are measured up to here."""
    resource: Resource
    capacity: float | None
    busy: float | None
    domains: list[Load]
    """In order of need."""
    waiting_records: int
    """How many there are to list. Held jobs, and those outside the policy's scope, are left out."""
    jobs: list[Job]
    """Longest wait first."""


class Plan(_Record):
    cluster: str
    cycle: Cycle | None
    changes: list[Change]
    """What the cycle meant to do, in order of need. The journal says what came of it."""
    last_planning_cycle: int | None
    """The newest of the last 1,000 cycles that planned anything."""


class Entry(_Record):
    """As `fairsteer history` prints it. The keys from `kind` on are null where no value is concerned."""

    id: int
    at: str
    cycle: int | None
    action: str
    actor: str
    status: Status
    detail: str
    kind: str | None = None
    name: str | None = None
    field: str | None = None
    old: int | str | None = None
    new: int | str | None = None
    lever: str | None = None
    domain: str | None = None
    reason: str | None = None


class _Page(_Record):
    cluster: str
    next_before: int | None
    """Give it as `before` for the next page. Null on the last."""


class Journal(_Page):
    changes: list[Entry]
    """Newest first."""


class Cycles(_Page):
    cycles: list[Cycle]
    """Newest first."""


class Explanation(_Record):
    """As `fairsteer explain DOMAIN` prints it."""

    subject: str
    explanation: list[str]
    domain: Position


class DomainEnergy(_Record):
    name: str
    kwh: float
    carbon_kg: float | None


class Energy(_Record):
    """Of all clusters together, in the last period with data. All is null without `reports.energy`."""

    at: str | None = None
    period_start: str | None = None
    period_end: str | None = None
    timezone: str | None = None
    basis: Literal["measured", "partly measured", "modelled"] | None = None
    method: str | None = None
    measured_share: float | None = None
    """The part of the time that a meter covers."""
    kwh: float | None = None
    carbon_kg: float | None = None
    domains: list[DomainEnergy] = []
    """The largest first."""
    warnings: list[str] = []


class KeptReport(_Record):
    id: int
    kind: Literal["closed", "scheduled"]
    name: str
    edition: int
    """Goes up when late records change a closed period."""
    clusters: list[str]
    period_start: str
    period_end: str
    made_at: str
    mae: float | None
    attainable_mae: float | None
    formats: list[str]
    domains: list[str]
    """Those that have a file of their own."""


class KeptReports(_Record):
    reports: list[KeptReport]
    """Newest first."""
