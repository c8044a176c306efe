"""Workflows in the daemon. All that it knows of one is in the comments of its jobs."""

from fairsteer.control.levers.base import Ground, Lever
from fairsteer.control.levers.deadlines import DeadlineLever
from fairsteer.settings.config import Config
from fairsteer.store.store import Store


def levers(config: Config, ground: Ground, store: Store | None) -> list[Lever]:
    settings = config.cluster.levers.workflow_deadlines
    return [DeadlineLever(ground, settings)] if settings else []
