"""A training that is kept in a file, round by round, and judged when it ends."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from fairsteer.advisers.bundle import Damaged, read_bundle
from fairsteer.advisers.workflow.comparison import KIND, Contestant, contestants, score_all
from fairsteer.advisers.workflow.generate import practice
from fairsteer.advisers.workflow.playing import schedules
from fairsteer.advisers.workflow.scores import Score, mean_score
from fairsteer.advisers.workflow.training import Course, Training
from fairsteer.errors import InputError
from fairsteer.files import save
from fairsteer.model.workflow import Workflow

TRAINED = "trained"
MOST_TASKS = 2000


def train(
    path: Path, course: Course, own: Sequence[Workflow], progress: Callable[[int, Score], None]
) -> dict[str, Score]:
    """Goes on from what `path` holds. Returns every method's score on episodes that it has not played."""
    if large := next((workflow for workflow in own if len(workflow.tasks) > MOST_TASKS), None):
        raise InputError(
            f"{large.name} has {len(large.tasks):,} tasks, and training takes at most {MOST_TASKS:,}; "
            "name a smaller workflow of its kind"
        )
    training = Training(course, own)
    facts = {"course": asdict(course), "workflows": [_described(workflow) for workflow in own]}

    def keep(**more: object) -> None:
        save(training.bundle(facts | more).packed(), path)

    if path.exists() and path.stat().st_size:
        _resume(training, path, facts)
    else:
        keep()
    while training.done < course.rounds:
        score = training.round()
        keep()
        progress(training.done, score)
    scores = _examine(training)
    keep(scores={name: score._asdict() for name, score in scores.items()})
    return scores


def _described(workflow: Workflow) -> dict[str, object]:
    content = repr(([task.runtime for task in workflow.tasks], workflow.edges)).encode()
    return {
        "name": workflow.name,
        "tasks": len(workflow.tasks),
        "sha256": hashlib.sha256(content).hexdigest(),
    }


def _resume(training: Training, path: Path, facts: Mapping[str, Any]) -> None:
    try:
        bundle = read_bundle(path, KIND)
    except Damaged:
        raise InputError(
            f"--output {path} exists, and is no training to go on with; name another file"
        ) from None
    if any(bundle.facts.get(key) != value for key, value in facts.items()):
        settings = ", ".join(f"{key} {value}" for key, value in bundle.facts.get("course", {}).items())
        raise InputError(
            f"--output {path} holds a training with other files or settings ({settings}); "
            "repeat those to go on with it, or name another file"
        )
    training.resume(bundle)


def _examine(training: Training) -> dict[str, Score]:
    course = training.course
    rng = np.random.default_rng([course.seed, 0, 1])
    episodes = [practice(rng, training.own) for _ in range(2 * course.episodes)]
    methods = contestants(course.seed, {}) | {TRAINED: Contestant(partial(schedules, training.network), True)}
    return {name: mean_score(scores) for name, scores in score_all(methods, episodes).items()}
