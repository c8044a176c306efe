"""Which advisers take part in the daemon."""

from collections.abc import Callable

from fairsteer.control.levers.base import Ground, Lever
from fairsteer.service.advising import classify, forecast, hints, outlook, placement, runtime, workflow
from fairsteer.service.advising.chore import Chore
from fairsteer.settings.config import Config
from fairsteer.settings.levers import ADVISED
from fairsteer.store.store import Store

CHORES: list[Callable[[Config], list[Chore]]] = [
    classify.chores,
    forecast.chores,
    hints.chores,
    outlook.chores,
    placement.chores,
    runtime.chores,
]
LEVERS: dict[str, Callable[[Config, Ground, Store | None], list[Lever]]] = {
    "job_hints": hints.levers,
    "job_placement": placement.levers,
    "class_priority": placement.class_levers,
    "workflow_deadlines": workflow.levers,
}
"""By the lever's name in the configuration. There is no store before the first cycle of a new site."""


def chores(config: Config) -> list[Chore]:
    return [chore for chores_of in CHORES for chore in chores_of(config)]


def needs_details(config: Config) -> bool:
    advisers, levers = config.advisers, config.cluster.levers
    readers = (advisers.classify, advisers.placement, advisers.hints)
    return any(readers) or any(getattr(levers, name) for name in ADVISED)
