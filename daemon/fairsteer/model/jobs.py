"""One allocation record from accounting. Times are seconds since the epoch, durations are seconds."""

from typing import Literal, NamedTuple

Resource = Literal["gpu", "cpu", "node", "billing"]
AMOUNT_OF = {"gpu": "gpus", "cpu": "cpus", "node": "nodes", "billing": "billing"}
"""The field of `Size` that holds each resource."""
JobKey = tuple[str, str, int]

RESERVATION = "RESERVATION"
"""The state of a record that stands for reserved nodes, not for a job."""
NUMBERED = "#"
"""Before a reservation's id. Accounting gives no name if the job starts in the reservation's first second."""
NODE_FAILURES = ("NODE_FAIL", "BOOT_FAIL")


class Size(NamedTuple):
    """What a job holds or, before it starts, asks for."""

    gpus: float = 0.0
    """The total over all types."""
    cpus: float = 0.0
    nodes: float = 0.0
    billing: float = 0.0
    shards: float = 0.0
    gpu_types: str = ""
    """The part of `gpus` whose type is known, as `a100=2,1g.10gb=1`, in lower case."""

    def typed_gpus(self) -> dict[str, float]:
        pairs = (item.rpartition("=") for item in self.gpu_types.split(",") if item)
        return {name: float(count) for name, _, count in pairs}


class Job(NamedTuple):
    """One run of a job: a requeued or resized job has a record for each."""

    cluster: str
    """Empty when the source does not say."""
    job_id: str
    """Slurm's JobIDRaw where the source has it."""
    submit: int
    account: str
    """In lower case, as Slurm keeps it."""
    user: str = ""
    partition: str = ""
    qos: str = ""
    eligible: int | None = None
    """None for a job that never became eligible. A source without this time gives `submit`."""
    start: int | None = None
    """None for a job that has not started."""
    end: int | None = None
    """None while the job runs or waits."""
    elapsed: float = 0.0
    """Time run, without time suspended. It gives the hours where it disagrees with `end - start`."""
    suspended: float = 0.0
    timelimit: float | None = None
    state: str = ""
    """The first word, in upper case."""
    size: Size = Size()
    tasks: int = 1
    """For a waiting array row, the number of tasks that its throttle lets run at once."""
    runtime: float | None = None
    """The true run time of a job that never ran, which only a trace can know."""
    blocked: bool = False
    """It waits, or last waited, for something other than free resources, so it is not demand."""
    reservation: str = ""
    project: str = ""
    """PBS's project, in lower case."""
    group: str = ""
    """The Unix group, in lower case."""

    @property
    def key(self) -> JobKey:
        return (self.cluster, self.job_id, self.submit)


class Rejected(NamedTuple):
    """A row of a file that could not be read."""

    source: str
    line: int
    text: str
    problem: str

    def __str__(self) -> str:
        joint = "," if self.problem.startswith("column ") else ":"
        return f"{self.source}, line {self.line}{joint} {self.problem}"
