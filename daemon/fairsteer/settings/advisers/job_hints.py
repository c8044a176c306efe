"""The settings of the lever that carries out hints."""

from pydantic import Field

from fairsteer.settings.fields import Duration, Section, written


class JobHints(Section):
    """Sets `Prefer`, and for a time `ExcNodeList`, on waiting jobs whose comment holds a `hint:`."""

    wait: Duration = written("2h")
    """Nodes that a hint excludes are allowed again once the job has been eligible for this long. With `0s`,
    none is ever excluded."""
    weak_wait: Duration = written("30m")
    """The same, if it is shorter, for nodes that only a weak wish excludes, such as "ideally"."""
    jobs_per_user: int = Field(default=50, ge=1, le=10_000)
    """How many of one person's waiting jobs have their hints read, oldest first."""
    most_jobs: int = Field(default=500, ge=1, le=10_000)
    """The same for all together. People take turns."""
    changes_per_job: int = Field(default=6, ge=2, le=100)
    """After so many writes to a job, changes to its hint are not followed."""
    others_jobs: bool = False
    """Let a hint name other people's jobs to be near or to avoid, which shows its writer where they run."""
