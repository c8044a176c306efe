"""What the configured levers would touch, for a scheduler to check against its own settings."""

from collections.abc import Mapping
from dataclasses import dataclass

from fairsteer.model.jobs import Resource
from fairsteer.model.knobs import Knob


@dataclass(frozen=True)
class Reach:
    resource: Resource
    knobs: Mapping[str, Mapping[Knob, str]]
    """For each lever, its knobs and the domain of each."""
    top: Mapping[str, int]
    """For each priority lever, the largest value that it writes."""
    partitions: frozenset[str]
    """The partitions in the policy's scope."""
    accept_preemption: bool = False
    loan_qos: frozenset[str] = frozenset()
    """The QOS whose jobs may be recalled. Empty while loans are off."""
    matches: frozenset[str] = frozenset()
    """The kinds of name by which the policy matches jobs."""
    rules: Mapping[str, object] | None = None
    """`Matcher.outline`, if a lever depends on jobs being matched when they are submitted."""
    prefers_at_submit: bool = False
    """Whether a submit filter gives jobs a preference."""
