"""A workflow: tasks, the data that passes between them, and perhaps a deadline."""

import heapq
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

from fairsteer.errors import InputError
from fairsteer.model.text import listed

MOST_TASKS = 100_000
MOST_EDGES = 1_000_000
_MOST_NAMED = 12


@dataclass(frozen=True, slots=True)
class Task:
    id: str
    runtime: float
    """Expected seconds, at a speed of 1. It may be 0."""
    cpus: int = 1
    gpus: int = 0
    memory_mb: int = 0
    """0 if it is not stated."""
    command: tuple[str, ...] = ()
    """A program and its arguments. Empty in a workflow that can be planned but not run."""
    time_limit: int | None = None
    kind: str = ""
    """What tasks that do the same thing have in common, such as the program's name."""
    partition: str = ""
    """In place of the workflow's."""


class Edge(NamedTuple):
    """Both ends are positions in `Workflow.tasks`."""

    parent: int
    child: int
    bytes: int


class Charge(NamedTuple):
    """Where a workflow's jobs go. What is empty is left to the scheduler."""

    account: str = ""
    partition: str = ""
    qos: str = ""


@dataclass(frozen=True)
class Workflow:
    """Make one with `build_workflow`."""

    name: str
    tasks: tuple[Task, ...]
    """In topological order: every parent comes before its children."""
    edges: tuple[Edge, ...]
    """Sorted, with at most one for a pair of tasks."""
    deadline: float | None = None
    """Seconds from its start."""
    due: int | None = None
    """The deadline as a moment, if it was given as one."""
    charge: Charge = field(default_factory=Charge)
    notes: tuple[str, ...] = ()
    """What its reader had to assume."""

    @cached_property
    def position(self) -> Mapping[str, int]:
        return {task.id: at for at, task in enumerate(self.tasks)}

    @cached_property
    def incoming(self) -> Sequence[Sequence[Edge]]:
        """For each task, the edges from its parents."""
        found: list[list[Edge]] = [[] for _ in self.tasks]
        for edge in self.edges:
            found[edge.child].append(edge)
        return found

    @cached_property
    def outgoing(self) -> Sequence[Sequence[Edge]]:
        """For each task, the edges to its children."""
        found: list[list[Edge]] = [[] for _ in self.tasks]
        for edge in self.edges:
            found[edge.parent].append(edge)
        return found

    @property
    def gpu_hours(self) -> float:
        return sum(task.gpus * task.runtime for task in self.tasks) / 3600

    @property
    def cpu_hours(self) -> float:
        return sum(task.cpus * task.runtime for task in self.tasks) / 3600

    def descendants(self, of: int) -> list[int]:
        """Every task that waits for this one, directly or through others, in order."""
        found, unseen = set(), [of]
        while unseen:
            for edge in self.outgoing[unseen.pop()]:
                if edge.child not in found:
                    found.add(edge.child)
                    unseen.append(edge.child)
        return sorted(found)

    def with_only(self, tasks: Sequence[Task]) -> "Workflow":
        """These tasks, which it has by id, and what joins them. They keep their order where it is sound."""
        kept, ids = {task.id for task in tasks}, [task.id for task in self.tasks]
        links = {(ids[p], ids[c]): size for p, c, size in self.edges if ids[p] in kept and ids[c] in kept}
        part = build_workflow(self.name, tasks, links)
        return replace(self, tasks=part.tasks, edges=part.edges)


class GraphError(InputError):
    """Tasks that do not form a workflow. A reader adds the file, and the place of `task` in it."""

    def __init__(self, message: str, task: str | None = None) -> None:
        super().__init__(message)
        self.task = task


def build_workflow(
    name: str, tasks: Sequence[Task], links: Mapping[tuple[str, str], int], deadline: float | None = None
) -> Workflow:
    """`links` gives the bytes for each (parent, child), by id. Tasks keep their order where it is sound."""
    _check_size(len(tasks), len(links))
    given = {task.id: at for at, task in enumerate(tasks)}
    if len(given) < len(tasks):
        repeated = [id for id, times in Counter(task.id for task in tasks).items() if times > 1]
        raise GraphError(
            f"more than one task is called {_named(repeated)}. Give each its own name.", repeated[0]
        )
    _check_ends(given, links)
    order = _sorted(tasks, [(given[parent], given[child]) for parent, child in links])
    place = {tasks[old].id: new for new, old in enumerate(order)}
    edges = sorted(Edge(place[parent], place[child], size) for (parent, child), size in links.items())
    return Workflow(name, tuple(tasks[old] for old in order), tuple(edges), deadline)


def _named(ids: Sequence[str]) -> str:
    return listed([repr(id[:80]) for id in ids], _MOST_NAMED)


def _check_size(tasks: int, edges: int) -> None:
    if not tasks:
        raise GraphError("it holds no tasks. Add at least one.")
    for count, most, what in ((tasks, MOST_TASKS, "tasks"), (edges, MOST_EDGES, "dependencies")):
        if count > most:
            raise GraphError(f"it has more than the limit of {most:,} {what}. Split the workflow.")


def _check_ends(given: Mapping[str, int], links: Mapping[tuple[str, str], int]) -> None:
    for parent, child in links:
        if child not in given:
            raise GraphError(
                f"{_named([child])} is said to wait for {_named([parent])}, but there is no task "
                f"{_named([child])}. Add it, or correct the name.",
                parent,
            )
        if parent not in given:
            waiting = [other for first, other in links if first == parent]
            raise GraphError(
                f"there is no task {_named([parent])}, which is a parent of {_named(waiting)}. "
                "Add it, or correct the name.",
                child,
            )


def _sorted(tasks: Sequence[Task], pairs: Sequence[tuple[int, int]]) -> list[int]:
    children: list[list[int]] = [[] for _ in tasks]
    awaited = [0] * len(tasks)
    for parent, child in pairs:
        children[parent].append(child)
        awaited[child] += 1
    ready = [at for at, count in enumerate(awaited) if not count]
    order = []
    while ready:
        order.append(heapq.heappop(ready))
        for child in children[order[-1]]:
            awaited[child] -= 1
            if not awaited[child]:
                heapq.heappush(ready, child)
    if len(order) < len(tasks):
        ids = [tasks[at].id for at in _cycle({c: p for p, c in pairs if awaited[p] and awaited[c]})]
        if len(ids) == 1:
            raise GraphError(f"{_named(ids)} waits for itself, which is a cycle. Remove that.", ids[0])
        raise GraphError(
            f"these tasks form a cycle, each waiting for the next and the last for the first: {_named(ids)}. "
            "Remove one of those dependencies.",
            ids[0],
        )
    return order


def _cycle(stuck_parent: Mapping[int, int]) -> list[int]:
    """Every task that is stuck has a parent that is, so walking up must come round."""
    seen: dict[int, int] = {}
    at = min(stuck_parent)
    while at not in seen:
        seen[at] = len(seen)
        at = stuck_parent[at]
    return list(seen)[seen[at] :]
