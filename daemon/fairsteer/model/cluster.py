"""What a scheduler looks like at one moment."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

from fairsteer.model.jobs import Job, Size
from fairsteer.model.knobs import Field, Kind, Knob, Value

AccountTree = Mapping[str, str]
"""Each account's parent. The root account is not a key."""


def lineage(account: str, tree: AccountTree) -> Iterator[str]:
    """The account, its parent and so on, short of the root."""
    seen = set()
    while account not in seen:
        yield account
        seen.add(account)
        account = tree.get(account, "root")
        if account == "root":
            return


class Standing(StrEnum):
    """Where a job in the queue stands."""

    RUNNING = "running"
    READY = "ready"
    """Waits only for resources or for jobs ahead of it."""
    CAPPED = "capped"
    """Waits on a limit on its account's or QOS's GPUs, which may be ours or the site's."""
    BLOCKED = "blocked"
    """Is held, or waits on a dependency, a begin time or another limit, or can never fit."""


class JobDetail(NamedTuple):
    """What only the advisers need to know of a job. `name` and `comment` are its owner's own text."""

    name: str = ""
    comment: str = ""
    submit: int = 0
    memory: float = 0.0
    """In GB, over all its nodes."""
    constraint: str = ""
    """The features that it requires, as its owner wrote them."""
    required: tuple[str, ...] = ()
    """The nodes that its owner asked for by name."""
    nodes: tuple[str, ...] = ()
    """Those on which it runs."""
    dependency: str = ""
    """What it still waits for, as the scheduler shows it."""
    reservation: str = ""
    array: bool = False
    heterogeneous: bool = False


class NodeDetail(NamedTuple):
    """What only the advisers need to know of a node."""

    features: tuple[str, ...] = ()
    """As the scheduler spells them."""
    memory: float = 0.0
    """In GB, as are `scratch` and `used_memory`."""
    scratch: float = 0.0
    used: Size = Size()
    used_memory: float = 0.0
    state: str = ""
    """The scheduler's own words, such as `mixed+drain`."""
    takes_jobs: bool = True


class QueuedJob(NamedTuple):
    job_id: str
    """The id under which accounting keeps it."""
    handle: str
    """The name of its job knob: the id of its array or heterogeneous job, else `job_id`."""
    account: str
    user: str
    partition: str
    """A waiting job may name several, with commas between."""
    qos: str
    standing: Standing
    size: Size
    eligible: int
    start: int | None = None
    timelimit: float | None = None
    priority: int = 0
    tasks: int = 1
    reason: str = ""
    """The scheduler's own word for why it waits."""
    restarts: int = 0
    """How often it has been requeued, by anyone. An adapter need not read this while loans are off."""
    requeueable: bool = False
    """It is a batch job that allows a requeue, runs now, and can be requeued without any other job."""
    task_id: str = ""
    """For one task of an array, its name as users know it, such as `7_3`. Read along with `restarts`."""
    project: str = ""
    group: str = ""
    """Both as the scheduler spells them, where it has limits on them."""
    tag: int = 0
    """The `domain_tag` that it was given when it was submitted."""
    detail: JobDetail = JobDetail()
    """Filled only in a snapshot that is `detailed`."""


def caps_over(job: QueuedJob, tree: AccountTree) -> list[Knob]:
    """The limits on GPUs that would bind a job, if they were set."""
    over = [(Kind.ACCOUNT, name) for name in lineage(job.account, tree)]
    over += [(Kind.QOS, job.qos.lower()), (Kind.PROJECT, job.project), (Kind.GROUP, job.group)]
    return [Knob(kind, name, Field.GPU_CAP) for kind, name in [*over, (Kind.QUEUE, job.partition)] if name]


def prefer_knob(job: QueuedJob) -> Knob:
    return Knob(Kind.JOB, job.handle, Field.PREFER)


def excluded_knob(job: QueuedJob) -> Knob:
    return Knob(Kind.JOB, job.handle, Field.EXCLUDED)


class Node(NamedTuple):
    name: str
    partitions: tuple[str, ...]
    size: Size
    up: bool = True
    """Whether it runs jobs or can take them."""
    detail: NodeDetail = NodeDetail()
    """Filled only in a snapshot that is `detailed`."""


class Traits(NamedTuple):
    """How a kind of scheduler differs, for the code that works with any."""

    name: str = "Slurm"
    partition: str = "partition"
    """Its word for one."""
    lists_accounts: bool = True
    """Otherwise an account is whatever a user types."""
    shows: frozenset[str] = frozenset({"account", "queue"})
    """The kinds of name, of those that a policy can match, which its queue shows."""
    id_suffix: str = ""
    """The end of every job id, which people leave out."""


class ShareTree(NamedTuple):
    """A fairshare tree that is no tree of accounts."""

    leaves: str
    """What its leaves name: an `account`, `group`, `queue`, `user` or `group:user`."""
    parents: Mapping[str, str]


@dataclass(frozen=True)
class Snapshot:
    taken: int
    queue: tuple[QueuedJob, ...]
    """Running and waiting jobs."""
    nodes: tuple[Node, ...]
    accounts: AccountTree
    values: Mapping[Knob, Value]
    """Every knob that exists and can be read, with what is set on the object itself."""
    reservations: tuple[Job, ...] = ()
    """Reservations in force, as open records in the state `RESERVATION`, one for each account."""
    accounting_backlog: int = 0
    """Records that the scheduler has not yet handed to accounting."""
    started: int = 0
    """When the scheduler last started, or 0 if it does not say."""
    loaded: str = ""
    """Changes whenever the scheduler reads its configuration again, which resets partitions."""
    hidden: tuple[str, ...] = ()
    """The kinds of thing, such as jobs, of which this user is shown only a part."""
    unread: frozenset[Kind] = frozenset()
    """The kinds of knob that this user cannot read at all."""
    clock_ahead: int = 0
    """Seconds by which this machine's clock is ahead of the scheduler's, if the two are far apart.
    `taken` is then by the scheduler's."""
    traits: Traits = field(default_factory=Traits)
    share_tree: ShareTree | None = None
    detailed: bool = False
    """Jobs and nodes have their `detail`, and `values` has waiting jobs' preferences, excluded nodes
    and nice values."""
    site: object = field(default=None, repr=False)
    """The adapter's own view of the site's settings, for its `inspect`."""

    @property
    def gpu_partitions(self) -> set[str]:
        """The partitions that have a node with GPUs, up or not."""
        return {name for node in self.nodes if node.size.gpus for name in node.partitions}
