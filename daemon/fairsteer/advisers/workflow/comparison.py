"""Runs every method on the same episodes, checks each schedule, and names the winner."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fairsteer.advisers.bundle import read_bundle
from fairsteer.advisers.extras import lacking
from fairsteer.advisers.workflow.baselines import baselines
from fairsteer.advisers.workflow.engine import Method, simulate
from fairsteer.advisers.workflow.scenario import DEADLINES, NOISES, Episode, Request, Schedule, stream
from fairsteer.advisers.workflow.scores import Score, checked_score, mean_score
from fairsteer.model.workflow import Workflow

KIND = "workflows"
SHIPPED = {
    name: Path(__file__).with_name("models") / f"{name}.safetensors" for name in ("gat-ppo", "plain-ppo")
}
CONDITIONS = len(DEADLINES) * len(NOISES)
_USUAL_TASKS = 30_000
"""By default each method runs about so many, which keeps a comparison under a minute."""
_TASKS_AT_ONCE = 10_000


class Contestant(NamedTuple):
    run: Callable[[Sequence[Episode]], list[Schedule]]
    learned: bool


class Trial(NamedTuple):
    workflow: int
    round: int
    deadline: str
    episode: Episode


class Result(NamedTuple):
    trial: Trial
    scores: Mapping[str, Score]


def cannot_learn() -> str:
    return lacking("torch", "gymnasium")


def contestants(seed: int, models: Mapping[str, Path]) -> dict[str, Contestant]:
    found = {name: Contestant(partial(_each, method), False) for name, method in baselines(seed).items()}
    for name, path in models.items():
        bundle = read_bundle(path, KIND)
        from fairsteer.advisers.workflow.network import network_of
        from fairsteer.advisers.workflow.playing import schedules

        found[name] = Contestant(partial(schedules, network_of(bundle, path)), True)
    return found


def _each(method: Method, episodes: Sequence[Episode]) -> list[Schedule]:
    return [simulate(episode, method) for episode in episodes]


def _copies(workflow: Workflow) -> int:
    return min(3, max(1, 300 // len(workflow.tasks)))


def usual_rounds(workflows: Sequence[Workflow]) -> int:
    fit = _USUAL_TASKS // sum(_copies(each) * (len(each.tasks) + len(each.edges) // 20) for each in workflows)
    return max(rounds for rounds in (1, 3, 6, 9, 18, 27) if rounds <= max(fit, 1))


def trials(workflows: Sequence[Workflow], rounds: int, seed: int) -> Iterator[Trial]:
    """In a round, up to three copies of each workflow arrive, on machines of their own.

    Three rounds give it every deadline and every noise, and nine every pair of them.
    """
    for at, workflow in enumerate(workflows):
        requests = {name: Request(workflow, stretch) for name, stretch in DEADLINES.items()}
        for number in range(rounds):
            deadline = list(DEADLINES)[(number + at) % len(DEADLINES)]
            noise = NOISES[(number + number // len(DEADLINES) + at // len(DEADLINES)) % len(NOISES)]
            rng = np.random.default_rng([seed, at, number])
            yield Trial(at, number, deadline, stream([requests[deadline]] * _copies(workflow), noise, rng))


def score_all(methods: Mapping[str, Contestant], episodes: Sequence[Episode]) -> dict[str, list[Score]]:
    return {name: list(map(checked_score, episodes, each.run(episodes))) for name, each in methods.items()}


def compare(
    methods: Mapping[str, Contestant], planned: Sequence[Trial], progress: Callable[[int], None]
) -> list[Result]:
    results: list[Result] = []
    for batch in _batches(planned):
        scores = score_all(methods, [trial.episode for trial in batch])
        results += [Result(t, {name: scores[name][at] for name in methods}) for at, t in enumerate(batch)]
        progress(len(results))
    return results


def _batches(planned: Sequence[Trial]) -> Iterator[Sequence[Trial]]:
    first = tasks = 0
    for end, trial in enumerate(planned, 1):
        tasks += trial.episode.tasks
        if tasks >= _TASKS_AT_ONCE or end == len(planned):
            yield planned[first:end]
            first, tasks = end, 0


def summary(results: Sequence[Result]) -> dict[str, Score]:
    return {name: mean_score([result.scores[name] for result in results]) for name in results[0].scores}
