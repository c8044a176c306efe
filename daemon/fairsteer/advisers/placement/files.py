"""The nodes file and the jobs file, with which placement needs no cluster."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, NamedTuple

from pydantic import BeforeValidator, Field

from fairsteer.advisers.classify.request import by_request
from fairsteer.advisers.placement.fleet import PLAIN, Fleet, Task, fewest_nodes, spread
from fairsteer.errors import InputError
from fairsteer.model.classes import CLASSES, JobClass, Prediction
from fairsteer.model.cluster import Node, NodeDetail, QueuedJob, Standing
from fairsteer.model.hostlist import expand
from fairsteer.model.jobs import Size
from fairsteer.model.text import listed
from fairsteer.settings.advisers.classify import Labels
from fairsteer.settings.advisers.placement import AnyClass, Placement, Unit
from fairsteer.settings.fields import (
    Amount,
    Duration,
    Name,
    Names,
    PositiveDuration,
    Section,
    Version,
    written,
)
from fairsteer.settings.yamlfile import Document, read_yaml, suggest

MOST_NODES = 100_000
_GB = {"m": 1 / 1024, "g": 1.0, "t": 1024.0}


def gigabytes(value: object) -> float:
    text = str(value).strip().lower().removesuffix("b").removesuffix("i")
    unit = text[-1:] if text[-1:] in _GB else ""
    try:
        size = float(text.removesuffix(unit)) * _GB.get(unit, 1.0)
    except ValueError:
        size = -1
    if not 0 <= size <= 1e9:
        raise ValueError("write memory in GB, or with its unit, such as 64, 500M or 2T")
    return size


Count = Annotated[int, Field(ge=0, le=1_000_000)]
Memory = Annotated[float, BeforeValidator(gigabytes)]


class Resources(Section):
    gpus: Count = 0
    cpus: Count = 0
    memory: Memory = 0


class NodeGroup(Resources):
    features: Names = ()
    used: Resources = Resources()
    """On each of them, besides the running jobs of a jobs file."""
    closed: bool = False
    powered_down: bool = False


class NodesFile(Section):
    version: Version = 1
    nodes: dict[Annotated[str, Field(min_length=1, max_length=10_000)], NodeGroup] = Field(min_length=1)
    placement: Placement = Placement()
    power_down_after: Duration | None = None
    """In a replay, how long a node stays on once it is empty. By default, for ever."""


class JobEntry(Resources):
    """GPUs, CPUs and memory are totals over its nodes."""

    nodes: Annotated[int, Field(ge=1, le=MOST_NODES)] | None = None
    time: PositiveDuration = written("1h")
    job_class: AnyClass | None = Field(default=None, alias="class")
    confidence: Annotated[Unit, Field(ge=0.25)] = 1
    running_on: Annotated[str, Field(max_length=10_000)] = ""
    ran: Duration = written("0s")
    requeue: bool = True


class JobsFile(Section):
    version: Version = 1
    jobs: dict[Name, JobEntry] = Field(min_length=1)
    margin: Amount = 0


class Machines(NamedTuple):
    nodes: tuple[Node, ...]
    settings: Placement
    power_down_after: int | None = None
    warnings: tuple[str, ...] = ()

    def fleet(self) -> Fleet:
        return Fleet(self.nodes, self.settings)


def read_nodes(path: Path) -> Machines:
    document = read_yaml(path)
    file, nodes = document.validate(NodesFile), dict[str, Node]()
    for pattern, group in file.nodes.items():
        place = ("nodes", pattern)
        for what in Resources.model_fields:
            if getattr(group.used, what) > getattr(group, what):
                used, has = getattr(group.used, what), getattr(group, what)
                where = document.locate((*place, "used", what))
                raise InputError(f"{where}: {used:g} is more than the {has:g} that a node has; lower it")
        if not (group.gpus or group.cpus):
            raise InputError(f"{document.locate(place)}: the node has no size; give its `gpus` or `cpus`")
        size, detail = Size(group.gpus, group.cpus, 1), _detail(group)
        for name in _names(pattern, MOST_NODES - len(nodes), document.locate(place)):
            if name in nodes:
                raise InputError(f"{document.locate(place)}: node {name} is named twice; keep one")
            nodes[name] = Node(name, (), size, True, detail)
    warnings = unknown_features(list(nodes.values()), file.placement)
    return Machines(tuple(nodes.values()), file.placement, file.power_down_after, tuple(warnings))


def unknown_features(nodes: Sequence[Node], settings: Placement) -> list[str]:
    known = {feature.lower() for node in nodes for feature in node.detail.features}
    named = {"pools": [name for names in settings.pools.values() for name in names]}
    named["hardware"] = [name for name in settings.hardware if name != PLAIN]
    return [
        f"no node has the feature {listed(missing)}, which `{key}` names"
        for key, names in named.items()
        if (missing := [name for name in names if name.lower() not in known])
    ]


def _detail(group: NodeGroup) -> NodeDetail:
    used, state = Size(group.used.gpus, group.used.cpus), "powered_down" * group.powered_down
    return NodeDetail(group.features, group.memory, 0.0, used, group.used.memory, state, not group.closed)


def _names(pattern: str, most: int, where: str) -> list[str]:
    try:
        names = expand(pattern.replace(" ", ""), most) if pattern.count("[") == pattern.count("]") else []
    except ValueError:
        names = []
    if not names:
        raise InputError(
            f"{where}: cannot use {pattern[:80]!r}: write names as Slurm does, such as gpu[01-16], "
            f"for at most {MOST_NODES:,} nodes in all"
        )
    return names


def stated(job_class: JobClass, confidence: float) -> Prediction:
    """The other classes share the rest alike."""
    rest = (1 - confidence) / (len(CLASSES) - 1)
    return Prediction.of([confidence if each is job_class else rest for each in CLASSES], job_class)


def task_of(name: str, job: JobEntry, fleet: Fleet, on: tuple[int, ...] = ()) -> Task:
    total = (job.gpus, job.cpus or (0 if job.gpus else 1), job.memory)
    nodes = len(on) or job.nodes or fewest_nodes(total, fleet)
    asked = QueuedJob(name, name, "", "", "", "", Standing.READY, Size(*total[:2]), 0, timelimit=job.time)
    prediction = stated(job.job_class, job.confidence) if job.job_class else by_request(asked, Labels())
    return Task(name, spread(total, nodes), prediction, job.time, nodes, None, on, job.ran, job.requeue)


def read_jobs(path: Path, fleet: Fleet) -> list[Task]:
    """In the file's order. Running jobs take their room from `fleet`."""
    document = read_yaml(path)
    file, numbers = document.validate(JobsFile), {name: number for number, name in enumerate(fleet.names)}
    fleet.margin, tasks = file.margin, []
    for name, job in file.jobs.items():
        task = task_of(name, job, fleet, _running_on(document, name, job, numbers))
        if task.on:
            if not _has_room(fleet, task):
                where = document.locate(("jobs", name, "running_on"))
                raise InputError(f"{where}: {job.running_on} has no room for it; check its size, and `used`")
            fleet.take(task, task.on)
        tasks.append(task)
    return tasks


def _has_room(fleet: Fleet, task: Task) -> bool:
    """A job may well run on a node that takes no more."""
    return all(
        (not fleet.size[row, node] and row) or fleet.free[row, node] >= amount - 1e-6
        for node in task.on
        for row, amount in enumerate(task.need)
    )


def _running_on(document: Document, name: str, job: JobEntry, numbers: Mapping[str, int]) -> tuple[int, ...]:
    if not job.running_on:
        return ()
    where = document.locate(("jobs", name, "running_on"))
    names = list(dict.fromkeys(_names(job.running_on, MOST_NODES, where)))
    if unknown := [node for node in names if node not in numbers]:
        fix = suggest(unknown[0], list(numbers)[:1000]) or "name one that it has"
        raise InputError(f"{where}: the nodes file has no node {listed(unknown)}; {fix}")
    return tuple(numbers[node] for node in names)
