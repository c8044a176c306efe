"""Makes up workflows to train and tune on. The shapes are generic, and copy no published workflow."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import count

import numpy as np
from numpy.random import Generator

from fairsteer.advisers.workflow.scenario import Episode, Request, stream
from fairsteer.model.workflow import Task, Workflow, build_workflow

Stages = Iterator[Sequence[Sequence[int]]]
"""Stage by stage, each task's parents, as positions in the stage before."""
SIZES = (10, 300)


def _between(rng: Generator, low: float, high: float) -> float:
    return math.exp(rng.uniform(math.log(low), math.log(high)))


def _fork_join(rng: Generator, size: int) -> Stages:
    while True:
        width = max(2, round(size / _between(rng, 1, 6)))
        yield [[0]] * width
        yield [range(width)]


def _pipelines(rng: Generator, size: int) -> Stages:
    while True:
        depth = int(rng.integers(2, 7))
        width = max(2, round(size / depth / _between(rng, 1, 3)))
        yield [[0]] * width
        yield from ([[at] for at in range(width)] for _ in range(depth - 1))
        yield [range(width)]


def _layers(rng: Generator, size: int) -> Stages:
    before = 1
    while True:
        width = max(1, round(size / _between(rng, 2, 16)))
        yield [rng.integers(before, size=rng.integers(1, 4)).tolist() for _ in range(width)]
        before = width


def _tree(rng: Generator, size: int) -> Stages:
    while True:
        fan, width = int(rng.integers(2, 12)), max(2, round(size / _between(rng, 1.5, 4)))
        yield [[0]] * width
        while width > 1:
            yield [range(at, min(at + fan, width)) for at in range(0, width, fan)]
            width = math.ceil(width / fan)


def _groups(rng: Generator, size: int) -> Stages:
    """Forks and joins side by side."""
    groups = max(2, round(_between(rng, 1, size**0.5)))
    yield [[0]] * groups
    while True:
        each = max(1, round(size / groups / _between(rng, 1.5, 5)))
        yield [[at // each] for at in range(groups * each)]
        yield [range(at * each, (at + 1) * each) for at in range(groups)]


FAMILIES: Mapping[str, Callable[[Generator, int], Stages]] = {
    "fork-join": _fork_join,
    "pipelines": _pipelines,
    "layers": _layers,
    "tree": _tree,
    "groups": _groups,
}


def generate(family: str, size: int, seconds: float, rng: Generator) -> Workflow:
    """Exactly `size` tasks of about `seconds` each. A stage's tasks are alike, and stages differ widely."""
    tasks: list[Task] = []
    links: dict[tuple[str, str], int] = {}
    rate, first = _between(rng, 1e3, 2e7), 0
    stages = FAMILIES[family](rng, size)
    if rng.random() < 0.5:
        tasks.append(Task("0", seconds * rng.lognormal(-1, 1)))
    while len(tasks) < size:
        stage, start = next(stages)[: size - len(tasks)], len(tasks)
        mean, spread = seconds * rng.lognormal(0, 1.2), _between(rng, 0.03, 1)
        data = min(seconds, 100) * rate * rng.lognormal(0, 1)
        for at, parents in zip(count(start), stage):
            tasks.append(Task(str(at), mean * rng.lognormal(0, spread)))
            for parent in parents if start else ():
                links[str(first + parent), str(at)] = int(data * rng.lognormal(0, 0.5))
        first = start
    return build_workflow(family, tasks, links)


def practice(rng: Generator, own: Sequence[Workflow] = (), sizes: tuple[int, int] = SIZES) -> Episode:
    """One to three workflows, with any deadline and noise. Given `own`, half of the episodes use those."""
    seconds, size = _between(rng, 2, 2000), _between(rng, *sizes)
    number = int(rng.choice([1, 1, 2, 3])) if size < sizes[1] / 2 else 1
    if own and rng.random() < 0.5:
        workflows = [own[int(rng.integers(len(own)))]] * number
    else:
        families = rng.choice(list(FAMILIES), number)
        workflows = [generate(str(family), round(size), seconds, rng) for family in families]
    requests = [Request(workflow, _between(rng, 1.3, 8)) for workflow in workflows]
    return stream(requests, float(rng.uniform(0, 0.35)), rng)


def practices(seed: int, number: int, sizes: tuple[int, int] = SIZES) -> list[Episode]:
    rng = np.random.default_rng(seed)
    return [practice(rng, sizes=sizes) for _ in range(number)]
