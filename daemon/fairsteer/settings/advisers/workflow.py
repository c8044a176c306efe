"""The settings of workflows."""

from pydantic import Field

from fairsteer.settings.fields import Duration, Section, written


class WorkflowDeadlines(Section):
    """Advances a workflow's late tasks past their owner's other jobs, by raising `Nice` on those."""

    lead: Duration = written("30m")
    """How long before it must start, to meet its sub-deadline, a task counts as late. Allow two cycles."""
    margin: int = Field(default=100, ge=1, le=1_000_000_000)
    """How many priority points behind the task the other jobs go. Allow what age adds in a cycle."""
