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
SIZES = (10, 1000)
_MOST_IN_COMPANY = 150


def _between(rng: Generator, low: float, high: float) -> float:
    return math.exp(rng.uniform(math.log(low), math.log(high)))


def _fork_join(rng: Generator, size: int) -> Stages:
    while True:
        width = max(2, round(size / _between(rng, 1, 6)))
        yield [[0]] * width
        yield [range(width)]


def _fan(rng: Generator, size: int) -> Stages:
    """Nearly all of it side by side, and then a short chain."""
    width = max(1, size - int(rng.integers(2, 6)))
    yield [[0]] * width
    yield [range(width)]
    while True:
        yield [[0]]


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
    "fan": _fan,
    "pipelines": _pipelines,
    "layers": _layers,
    "tree": _tree,
    "groups": _groups,
}


def generate(family: str, size: int, seconds: float, rng: Generator) -> Workflow:
    """Exactly `size` tasks of about `seconds` each. Stages differ widely, and some mix two kinds of task."""
    tasks: list[Task] = []
    links: dict[tuple[str, str], int] = {}
    rate, firsts = _between(rng, 1e3, 1e8), [0]
    stages = FAMILIES[family](rng, size)
    if rng.random() < 0.5:
        tasks.append(Task("0", seconds * rng.lognormal(-1, 1)))
    while len(tasks) < size:
        stage, start = next(stages)[: size - len(tasks)], len(tasks)
        means, spread = seconds * rng.lognormal(0, 1.3, 2), _between(rng, 0.03, 1)
        odd, skips = rng.choice([0, 0, rng.random()]), len(firsts) > 2 and rng.random() < 0.2
        data = min(seconds, 100) * rate * rng.lognormal(0, 1)
        for at, parents in zip(count(start), stage):
            tasks.append(Task(str(at), float(means[int(rng.random() < odd)]) * rng.lognormal(0, spread)))
            sources = [firsts[-1] + parent for parent in parents if start]
            for parent in sources + ([int(rng.integers(firsts[-2], firsts[-1]))] if skips else []):
                links[str(parent), str(at)] = int(data * rng.lognormal(0, 0.5))
        firsts.append(start)
    return build_workflow(family, tasks, links)


def practice(rng: Generator, own: Sequence[Workflow] = (), sizes: tuple[int, int] = SIZES) -> Episode:
    """One to three workflows, with any deadline and noise. Given `own`, half of the episodes use those."""
    seconds = _between(rng, 0.5, 2000)
    # Large workflows are rarer, as each costs as much to play as many small ones.
    size = min(_between(rng, *sizes), _between(rng, *sizes))
    number = int(rng.choice([1, 1, 2, 3])) if size < _MOST_IN_COMPANY else 1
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
