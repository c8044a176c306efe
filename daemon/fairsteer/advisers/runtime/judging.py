"""Scores predictions on jobs that came after a model was made, and picks the model to put in service."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from fairsteer.advisers.extras import lacking
from fairsteer.advisers.runtime.baselines import last_two
from fairsteer.advisers.runtime.history import Asks, History
from fairsteer.advisers.runtime.predictor import FALLBACK, TREES, Predictor, running_asks
from fairsteer.control.habits import remainder
from fairsteer.control.pressure import TAIL
from fairsteer.errors import InputError
from fairsteer.model.shares import Vector, vector
from fairsteer.model.text import counted
from fairsteer.model.times import Span

LEVELS = vector([0.1, 0.5, 0.9])
IN_SERVICE = "in service"
FEWEST_FOR_TREES, FEWEST_TO_JUDGE = 500, 20
_HELD_OUT, _TESTED = 0.2, 0.4
_MOST_ASKED = 20_000


class Score(NamedTuple):
    """Of the natural logarithm of the seconds that were left, taken as one at the least."""

    error: float
    """The median's mean absolute error."""
    pinball: float | None = None
    coverage: float | None = None
    """The part of the outcomes from the 10th to the 90th percentile."""


class Scores(NamedTuple):
    jobs: int
    methods: dict[str, Score]
    baseline: str
    """The best of the methods that go by the last two jobs."""

    def gain(self, method: str) -> float | None:
        usual = self.methods[self.baseline].error
        return 1 - self.methods[method].error / usual if usual else None


class Evaluation(NamedTuple):
    tested: Span
    in_service: list[str]
    """From each origin on."""
    note: str
    waiting: Scores
    running: Scores | None


class Choice(NamedTuple):
    predictor: Predictor
    note: str
    scores: dict[str, float] = {}


def choose(history: History, now: int, seed: int = 0, threads: int = 1) -> Choice:
    """The trees, if they beat the fallback on the latest jobs when trained on the others."""
    plain, starts = Predictor.plain(history, now), history.start[history.start < now]
    if missing := lacking("xgboost"):
        return Choice(plain, missing)
    cut = int(np.quantile(starts, 1 - _HELD_OUT)) if len(starts) else now
    asks = Asks.joined(_questions(history, Span(cut, now), now, seed))
    if min((starts < cut).sum() / (1 - _HELD_OUT), len(asks.job) / _HELD_OUT) < FEWEST_FOR_TREES:
        known = counted(len(starts), "job")
        return Choice(plain, f"{known} started so far; trees need {FEWEST_FOR_TREES}, spread over time")
    rivals = (Predictor.plain(history, cut), Predictor.trained(history, cut, seed, threads))
    found = {each.name: score(history, asks, each.run_times(history, asks, LEVELS), now) for each in rivals}
    scores = {f"{name} {key}": value for name in found for key, value in found[name]._asdict().items()}
    ours, usual = (found[name].pinball or 0.0 for name in (TREES, FALLBACK))
    if not ours < usual:
        return Choice(plain, "on the latest jobs, the trees did no better than the fallback", scores)
    note = f"on the latest jobs, its loss was {1 - ours / usual:.1%} below the per-user fallback's"
    return Choice(Predictor.trained(history, now, seed, threads), note, scores)


def score(history: History, asks: Asks, run_times: Vector, now: int) -> Score:
    """Guess and outcome are both cut at what could be seen by `now`, so a running job counts fairly."""
    ran, visible = history.seen(*asks)[0][:, None], (now - history.start[asks.job])[:, None]
    truth = history.seen(asks.job, now)[0][:, None]
    truth, guess = (np.log(np.maximum(np.minimum(each, visible) - ran, 1.0)) for each in (truth, run_times))
    miss = truth - guess
    if miss.shape[1] == 1:
        return Score(float(np.abs(miss).mean()))
    # A job that is stopped at its limit overruns it by some seconds.
    stopped = np.minimum(truth, np.log(np.maximum(history.limit[asks.job][:, None] - ran, 1.0)))[:, 0]
    inside = (guess[:, 0] <= truth[:, 0]) & (stopped <= guess[:, 2])
    pinball = np.maximum(LEVELS * miss, (LEVELS - 1) * miss).mean()
    return Score(float(np.abs(miss[:, 1]).mean()), float(pinball), float(inside.mean()))


def evaluate(
    history: History,
    now: int,
    origins: int = 3,
    seed: int = 0,
    threads: int = 1,
    tell: Callable[[str], None] = lambda _: None,
) -> Evaluation:
    """Tests on the latest jobs, in stretches. Each gets the model that was chosen at its beginning."""
    submit = history.submit[history.start < now]
    if len(submit) < FEWEST_TO_JUDGE:
        raise InputError(
            f"only {counted(len(submit), 'job')} ran; judging run times takes {FEWEST_TO_JUDGE}, so give more"
        )
    edges = sorted({*map(int, np.quantile(submit, np.linspace(1 - _TESTED, 1, origins + 1)[:-1])), now})
    parts: list[list[tuple[Asks, dict[str, Vector]]]] = [[], []]
    choices = []
    for number, (start, end) in enumerate(pairwise(edges), 1):
        tell(f"Stretch {number} of {len(edges) - 1}")
        choices.append(choice := choose(history, start, seed, threads))
        models = {FALLBACK: Predictor.plain(history, start), IN_SERVICE: choice.predictor}
        for part, asks in zip(parts, _questions(history, Span(start, end), now, seed), strict=True):
            guesses = _usual(history, asks, start)
            part.append((asks, guesses | {n: m.run_times(history, asks, LEVELS) for n, m in models.items()}))
    waiting, running = (_scores(history, part, now) for part in parts)
    assert waiting is not None
    tested = Span(edges[0], int(submit.max()))
    return Evaluation(tested, [each.predictor.name for each in choices], choices[-1].note, waiting, running)


def _questions(history: History, span: Span, now: int, seed: int) -> tuple[Asks, Asks]:
    """The jobs submitted within `span` that have started: as they were submitted, and as they ran."""
    random = np.random.default_rng(seed)
    job = np.flatnonzero((history.submit >= span.start) & (history.submit < span.end) & (history.start < now))
    if len(job) > _MOST_ASKED:
        job = random.choice(job, _MOST_ASKED, replace=False)
    return Asks(job, history.submit[job]), running_asks(history, job, now, random)


def _usual(history: History, asks: Asks, now: int) -> dict[str, Vector]:
    """Each reading, with the controller's rule for a running job and with the report's."""
    ran, limit = history.seen(*asks)[0], history.limit[asks.job]
    tails = {" or as long again": TAIL, " or half as long again": TAIL / 2}
    return {
        name + words: (ran + remainder(guess, limit, ran, tail))[:, None]
        for name, guess in last_two(history, asks, now).items()
        for words, tail in tails.items()
    }


def _scores(history: History, parts: Sequence[tuple[Asks, dict[str, Vector]]], now: int) -> Scores | None:
    asks = Asks.joined([asks for asks, _ in parts])
    if not len(asks.job):
        return None
    found = {
        name: score(history, asks, np.concatenate([guesses[name] for _, guesses in parts]), now)
        for name in parts[0][1]
    }
    best = min(
        (name for name in found if name not in (FALLBACK, IN_SERVICE)), key=lambda name: found[name].error
    )
    shown = best if history.seen(*asks)[0].any() else best.partition(" or ")[0]
    return Scores(
        len(asks.job), {shown: found[best]} | {name: found[name] for name in (FALLBACK, IN_SERVICE)}, shown
    )
