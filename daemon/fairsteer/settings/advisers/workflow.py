"""The settings of workflows."""

from fairsteer.settings.fields import Section


class WorkflowDeadlines(Section):
    """Advances a workflow's late tasks past their owner's other jobs."""
