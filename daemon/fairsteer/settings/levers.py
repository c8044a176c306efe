"""The part of the configuration that says what fairsteer may write."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from fairsteer.settings.advisers.job_hints import JobHints
from fairsteer.settings.advisers.placement import ClassPriority, JobPlacement
from fairsteer.settings.advisers.workflow import WorkflowDeadlines
from fairsteer.settings.fields import Duration, Name, Names, Section, lower, switched, written

NOT_ON = {
    "pbs": {
        "account_priority": "domain_priority",
        "qos_priority": "domain_priority",
        "partition_priority": "queue_priority",
        "loans": "",
        "job_hints": "",
        "job_placement": "",
        "class_priority": "",
        "workflow_deadlines": "",
    },
    "slurm": {"domain_priority": "account_priority", "queue_priority": "partition_priority"},
}
"""For each scheduler, the levers that it lacks and the nearest that it has."""
ADVISED = ("workflow_deadlines", "job_hints", "job_placement", "class_priority")
"""The advisers' levers. What a user asked for goes before what a class suggests."""


class AccountPriority(Section):
    """Sets `Priority` on each domain's topmost accounts; with a scope, on its per-partition associations."""

    top: int = Field(default=1000, ge=10, le=1_000_000_000)
    """The value for the domain most in need."""


class JobSiteFactor(Section):
    """Sets `SiteFactor`, or on PBS `fairsteer_points`, on waiting jobs in scope, from the queue's head."""

    top: int = Field(default=100_000, ge=10, le=1_000_000_000)
    """The priority points for the domain most in need. They are added unweighted."""
    jobs_per_domain: int = Field(default=50, ge=1)
    """How many of each domain's waiting jobs are set."""


class Fairshare(Section):
    """Sets `Fairshare` on each domain's account, or on PBS its shares. The domains must be siblings."""

    top: int = Field(default=10_000, ge=100, le=1_000_000_000)
    """The weight that stands for the whole cluster."""


class QosPriority(Section):
    """Sets `Priority` on one QOS for each domain."""

    qos: dict[Name, Annotated[Name, BeforeValidator(lower)]]
    """Each domain's QOS."""
    top: int = Field(default=1000, ge=10, le=1_000_000_000)
    """The value for the domain most in need."""


class PartitionPriority(Section):
    """Sets `PriorityJobFactor`, never the tier, on one partition for each domain."""

    partitions: dict[Name, Name]
    """Each domain's partition."""
    top: int = Field(default=1000, ge=10, le=65_533)
    """The value for the domain most in need."""


class DomainPriority(Section):
    """On PBS, sets each domain's points in `job_sort_formula`. A hook tells which domain a job is in."""

    top: int = Field(default=1000, ge=10, le=1_000_000_000)
    """The points for the domain most in need."""


class QueuePriority(Section):
    """On PBS, sets `Priority` on one queue for each domain."""

    queues: dict[Name, Name]
    """Each domain's queue."""
    top: int = Field(default=100, ge=10, le=1023)
    """The value for the domain most in need. It must be below `preempt_queue_prio`."""


class GpuCaps(Section):
    """Sets `GrpTRES=gres/gpu` on a domain's one account subtree, or on its QOS. On PBS, sets
    `max_run_res.ngpus` for its one project, group or queue."""

    qos: dict[Name, Annotated[Name, BeforeValidator(lower)]] = {}
    """Domains that are capped through a QOS in place of an account."""


def _signal_name(value: Any) -> Any:
    return "none" if str(value).lower() == "none" else str(value).strip().upper().removeprefix("SIG")


class Loans(Section):
    """Requeues running jobs whose owners allow it, when their domain is past its due and another waits."""

    qos: Annotated[Names, AfterValidator(lambda names: tuple(map(lower, names))), Field(min_length=1)]
    """The QOS to which users submit jobs that may be recalled. No other job ever is."""
    minimum_run: Duration = written("1h")
    """How long each run of a job is left alone before it can be given notice."""
    grace: Duration = written("5m")
    """The least time from the notice to the recall."""
    most_recalls: int = Field(default=2, ge=1, le=100)
    """A job that has been restarted this often, for whatever reason, is left alone."""
    recalls_per_cycle: int = Field(default=20, ge=1, le=1000)
    """The most jobs under notice at once, and so the most that one cycle requeues."""
    signal: Annotated[Literal["URG", "USR1", "USR2", "none"], BeforeValidator(_signal_name)] = "URG"
    """What the batch script is sent as notice. A script without a trap ignores URG, but dies of the USRs."""


class Levers(Section):
    """What fairsteer may write. It touches nothing else."""

    account_priority: AccountPriority | None = None
    job_site_factor: JobSiteFactor | None = None
    fairshare: Fairshare | None = None
    qos_priority: QosPriority | None = None
    partition_priority: PartitionPriority | None = None
    domain_priority: DomainPriority | None = None
    queue_priority: QueuePriority | None = None
    gpu_caps: GpuCaps | None = None
    loans: Loans | None = None
    job_hints: JobHints | None = None
    job_placement: JobPlacement | None = None
    class_priority: ClassPriority | None = None
    workflow_deadlines: WorkflowDeadlines | None = None

    @model_validator(mode="before")
    @classmethod
    def _drop_blanks(cls, data: Any) -> Any:
        """Naming a lever turns it on, with or without settings."""
        return switched(data)

    def chosen(self) -> list[str]:
        return [name for name in type(self).model_fields if getattr(self, name) is not None]

    def on_slurm(self) -> "Levers":
        """With those of PBS replaced by the nearest of Slurm's, and only those that the simulator models."""
        data = self.model_dump(exclude_none=True, exclude=set(ADVISED))
        if queues := data.get("queue_priority"):
            queues["partitions"] = queues.pop("queues")
        return Levers.model_validate({NOT_ON["slurm"].get(name, name): data[name] for name in data})

    def named_qos(self) -> dict[str, str]:
        """Each QOS that may be written to, and the lever that names it."""
        levers = {"qos_priority": self.qos_priority, "gpu_caps": self.gpu_caps}
        return {qos: name for name, lever in levers.items() if lever for qos in lever.qos.values()}
