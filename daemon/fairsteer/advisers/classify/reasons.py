"""The main reasons for each prediction, in words.

A model's reason is a topic of features which, if it were as for the average job, would most lower the chance
of the class that was picked.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from fairsteer.advisers.classify.encoding import Encoded, Encoder
from fairsteer.advisers.classify.features import NAMED, Features
from fairsteer.advisers.classify.habits import HABIT_TOPICS, habit_logits
from fairsteer.advisers.classify.model import FUSION, Classifier, Learned
from fairsteer.advisers.classify.rules import recent_share
from fairsteer.advisers.classify.scores import Guesses
from fairsteer.control.outcomes import ABNORMAL, AI, LIGHT
from fairsteer.model.shares import Vector
from fairsteer.model.text import counted
from fairsteer.model.times import show_duration

MOST = 3
_LEAST = 0.02
_WHOSE = {
    "user": "this user's {}",
    "size": "this user's {} of this size",
    "name": "this user's {} of this name",
    "account": "this account's {}",
    "cluster": "the cluster's {}",
}
_CODES = {"who": slice(0, 2), "where": slice(2, len(NAMED)), "words": slice(len(NAMED), None)}
_TOPICS = ("request", "limit", "time", *_WHOSE, *_CODES)


class Reason(NamedTuple):
    topic: str
    text: str
    effect: float | None = None
    """How much of the confidence it accounts for. None for a rule."""


def reasons(model: Classifier, features: Features, guesses: Guesses) -> Iterator[list[Reason]]:
    """For each job, at least one."""
    if model.in_use != FUSION or not model.learned:
        yield from _by_rule(features, guesses)
        return
    effects = _effects(model.learned, features, guesses)
    for row, order in enumerate(np.argsort(-effects, axis=1, kind="stable")[:, :MOST]):
        main = [(_TOPICS[at], float(effects[row, at])) for at in order if effects[row, at] >= _LEAST]
        found = [Reason(topic, _said(features, row, topic), round(effect, 3)) for topic, effect in main]
        found = _without_echoes(found)
        yield found or [Reason("request", f"{_said(features, row, 'request')}, and nothing else stands out")]


def _without_echoes(found: list[Reason]) -> list[Reason]:
    """A user's last jobs are often the very ones of this size or name."""
    first: dict[str, Reason] = {}
    for reason in found:
        first.setdefault(re.sub(" of this (size|name)", "", reason.text), reason)
    return [*first.values()]


def _effects(learned: Learned, features: Features, guesses: Guesses) -> Vector:
    encoder = learned.branches.encoder
    jobs = encoder.encode(features)
    blanked = (_without(topic, features, jobs, encoder) for topic in _TOPICS)
    without = (learned.guesses(each, features.possible)[FUSION].chances for each in blanked)
    return np.array([guesses.confidence - Guesses(guesses.chosen, p).confidence for p in without]).T


def _without(topic: str, features: Features, jobs: Encoded, encoder: Encoder) -> Encoded:
    mine = np.array([name.startswith(f"{topic}.") for name in encoder.names])
    codes = jobs.codes.copy()
    codes[:, _CODES.get(topic, slice(0))] = 0
    start = habit_logits(encoder.habits, features, topic) if topic in HABIT_TOPICS else jobs.start
    return Encoded(np.where(mine & ~np.isnan(jobs.numbers), 0, jobs.numbers), codes, start)


def _by_rule(features: Features, guesses: Guesses) -> Iterator[list[Reason]]:
    short = recent_share(features, "abnormal") + recent_share(features, "brief") > 0.5
    for row, chosen in enumerate(guesses.chosen):
        history = "user" if np.isnan(features["size.abnormal_3"][row]) else "size"
        past = Reason(history, _past(features, row, history, 3))
        request = Reason("request", _said(features, row, "request"))
        if chosen == ABNORMAL:
            yield [past]
        elif chosen == LIGHT and not short[row]:
            yield [Reason("limit", _said(features, row, "limit")), request]
        else:
            yield [past, request] if chosen == LIGHT else [request, past]


def _plain(features: Features, row: int, name: str) -> float:
    """A feature before it was log-scaled."""
    return round(float(np.expm1(np.float64(features[name][row]))), 3)


def _said(features: Features, row: int, topic: str) -> str:
    if topic in _WHOSE:
        return _past(features, row, topic, 10) + _latest(features, row, topic)
    if topic == "request":
        gpus, cpus = (_plain(features, row, f"request.{name}") for name in ("gpus", "cpus"))
        gpu = counted(gpus, "GPU") if gpus >= 1 else "part of a GPU" * bool(features.possible[row, AI])
        return f"it asks for {gpu or 'no GPU'}" + (f" and {counted(cpus, 'CPU')}" if cpus else "")
    if topic == "limit":
        limit = _plain(features, row, "limit.length")
        return (
            "it has no time limit" if np.isnan(limit) else f"its time limit is {show_duration(round(limit))}"
        )
    return {
        "time": "the time at which it was submitted",
        "who": "what this user's and account's jobs usually do",
        "where": "what jobs in this partition and QOS usually do",
        "words": "the words of its name",
    }[topic]


def _past(features: Features, row: int, topic: str, last: int) -> str:
    count = min(round(_plain(features, row, f"{topic}.ended_week")), last)
    if not count:
        return f"none of {_WHOSE[topic].format('jobs')} finished in the week before"
    abnormal, brief = (
        round(features[f"{topic}.{name}_{last}"][row] * count) for name in ("abnormal", "brief")
    )
    parts = {"failed early": abnormal, "ran briefly": brief, "ran long": count - abnormal - brief}
    if count == 1:
        return f"{_WHOSE[topic].format('one finished job')} {max(parts, key=parts.__getitem__)}"
    told = ", ".join(f"{number} {what}" for what, number in parts.items() if number)
    return f"of {_WHOSE[topic].format(f'last {count} finished jobs')}, {told}"


def _latest(features: Features, row: int, topic: str) -> str:
    """The model goes most by the latest jobs, which the last ten may belie."""
    if f"{topic}.sent_open_old_4" not in features.names:
        return ""
    if features[f"{topic}.sent_open_old_4"][row] >= 0.5:
        return ", and the latest were still in the queue or running"
    for outcome, what in (("abnormal", "failed early"), ("brief", "ran briefly")):
        if features[f"{topic}.{outcome}_1"][row] == 1 and features[f"{topic}.{outcome}_10"][row] <= 0.5:
            return f"; the last {what}"
    return ""
