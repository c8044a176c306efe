"""A workflow's plan, from what its owner says of the cluster."""

import math
from dataclasses import dataclass

from fairsteer.advisers.workflow.planning import AtOnce, Plan, plan_workflow
from fairsteer.model.workflow import Workflow

_SEED = 0
_SURE = 0.9


@dataclass(frozen=True)
class Conditions:
    """What a plan assumes. None is no limit."""

    tasks: int | None = None
    cpus: int | None = None
    gpus: int | None = None
    noise: float = 0.2
    wait: float = 0.0
    """Seconds from when a job could start until it does."""

    @property
    def at_once(self) -> AtOnce:
        return AtOnce(*(math.inf if most is None else most for most in (self.tasks, self.cpus, self.gpus)))

    @property
    def limited(self) -> bool:
        return self.at_once != AtOnce()


@dataclass(frozen=True)
class Planned:
    workflow: Workflow
    conditions: Conditions
    start: int
    deadline: float | None
    """Seconds from `start`, and negative if it has passed."""
    plan: Plan

    @property
    def chance(self) -> float | None:
        return None if self.deadline is None else 0.0 if self.deadline < 0 else self.plan.chance

    @property
    def likely(self) -> float:
        """Seconds after which half of the draws had ended."""
        return self.plan.drawn_ends[len(self.plan.drawn_ends) // 2]

    @property
    def safe(self) -> float:
        """And nine in ten."""
        return self.plan.drawn_ends[math.ceil(_SURE * len(self.plan.drawn_ends)) - 1]


def plan(workflow: Workflow, conditions: Conditions, now: int) -> Planned:
    """Without a deadline, the order that ends soonest wins, since every draw misses one of 0."""
    deadline = workflow.deadline if workflow.due is None else workflow.due - now
    made = plan_workflow(
        workflow, max(deadline or 0, 0), conditions.at_once, conditions.noise, _SEED, conditions.wait
    )
    return Planned(workflow, conditions, now, deadline, made)
