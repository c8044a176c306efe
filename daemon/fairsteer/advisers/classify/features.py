"""Jobs in the order of their submission: what was known of each then, and what it turned out to be."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from fairsteer.advisers.classify.fates import BRIEF, COUNTED, FAILED, FATES, Fates, fates_of
from fairsteer.advisers.classify.history import NEVER, Columns, Ended, Lives, Submitted
from fairsteer.control.outcomes import (
    ABNORMAL,
    AI,
    COMPUTE,
    LIGHT,
    UNKNOWN,
    classes_of,
    has_failed,
    has_gpus,
    is_small,
    telling,
)
from fairsteer.model.grouping import numbered
from fairsteer.model.jobs import RESERVATION
from fairsteer.model.jobtable import Indices, JobTable, Mask, as_mask
from fairsteer.model.requests import aligned, table_of
from fairsteer.model.shares import Vector, vector
from fairsteer.model.times import DAY, HOUR
from fairsteer.settings.advisers.classify import Labels

NAMED = ("user", "account", "partition", "qos")
_CLOSE, _WIDE = (1, 3, 10, 100), (10, 100)
_LIKENESSES = {
    "user": (("cluster", "owner"), _CLOSE),
    "size": (("cluster", "owner", "gpus", "asked", "timelimit", "partition"), _CLOSE),
    "name": (("cluster", "owner", "words"), _CLOSE),
    "account": (("cluster", "account"), _WIDE),
    "cluster": (("cluster",), _WIDE),
}
"""What jobs must share to be alike in each way, and over how many of the last ones means are taken."""
_SENT = (1, 4, 16)


@dataclass(frozen=True)
class Features:
    """A row for each job."""

    names: Sequence[str]
    """Of the numbers, each as `topic.what`."""
    numbers: NDArray[np.float32]
    """NaN is unknown."""
    texts: pa.Table
    """`NAMED`, and the `words` of the job's name."""
    possible: Mask
    """A column for each class: whether a job of that size can be of it."""
    fates: NDArray[np.float32]
    """For each of `COUNTED`, how many earlier jobs had each fate."""

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, name: str) -> NDArray[np.float32]:
        return self.numbers[:, self.names.index(name)]

    def take(self, rows: Indices) -> "Features":
        texts = self.texts.take(rows)
        return Features(self.names, self.numbers[rows], texts, self.possible[rows], self.fates[rows])


class Submissions:
    def __init__(self, jobs: JobTable, labels: Labels, requests: pa.Table | None = None) -> None:
        jobs = jobs.where(~jobs.among("state", [RESERVATION]))
        keys = jobs.arrow.select(["submit", "job_id", "cluster"])
        keys = keys.append_column("digits", pc.utf8_length(keys["job_id"]))
        order = pc.sort_indices(
            keys, [(name, "ascending") for name in ("submit", "digits", "job_id", "cluster")]
        )
        self.jobs, self.labels = jobs.take(order.to_numpy()).compact(), labels
        self.requests = aligned(table_of([]) if requests is None else requests, self.jobs)
        self.submit = self.jobs.numbers("submit").astype(np.int64)
        self.label = classes_of(self.jobs, labels)

    def __len__(self) -> int:
        return len(self.jobs)

    @cached_property
    def end(self) -> NDArray[np.int64]:
        """Where a record's times disagree, the latest that they allow."""
        jobs = self.jobs
        ran_to = np.fmax(jobs.numbers("start") + np.ceil(jobs.numbers("elapsed")), self.submit)
        return np.where(jobs.has("end"), np.fmax(jobs.numbers("end"), ran_to), NEVER).astype(np.int64)

    def known_by(self, moment: int) -> Indices:
        """The jobs whose class was certain before then: they had ended, or had outlasted every rule."""
        jobs = self.jobs
        began = np.fmax(jobs.numbers("start"), self.submit) + jobs.numbers("suspended")
        outlasted = (jobs.numbers("elapsed") > telling(self.labels)) & (began + telling(self.labels) < moment)
        return np.flatnonzero((self.label != UNKNOWN) & (outlasted | (self.end < moment)))

    def features(self, rows: Indices) -> Features:
        fates = self._fates.counts(rows)
        columns = dict(self._columns(rows)) | dict(_shares(fates))
        numbers = np.array([*columns.values()], np.float32).T.copy()
        texts = self.jobs.arrow.select(NAMED).append_column("words", self.requests["words"]).take(rows)
        possible = np.ones((len(rows), UNKNOWN), np.bool_)
        possible[:, AI] = has_gpus(self.jobs)[rows]
        possible[:, COMPUTE] = ~possible[:, AI]
        possible[:, LIGHT] = self._small[rows]
        return Features([*columns], numbers, texts, possible, fates)

    def _columns(self, rows: Indices) -> Columns:
        jobs, now = self.jobs, self.submit[rows]
        gpus, cpus = jobs.numbers("gpus")[rows], self._cpus[rows]
        asked = {"gpus": gpus, "cpus": cpus, "cpus_a_gpu": cpus / np.maximum(gpus, 1)}
        asked |= {name: jobs.numbers(name)[rows] for name in ("nodes", "shards")}
        asked["memory"] = self.requests["memory"].to_numpy()[rows]
        yield from ((f"request.{name}", np.log1p(values)) for name, values in asked.items())
        yield "limit.length", np.log1p(jobs.numbers("timelimit")[rows])
        yield "limit.short", vector(jobs.numbers("timelimit")[rows] <= self.labels.short)
        turn = 2 * np.pi * (now % DAY // HOUR) / 24
        yield from (("time.sine", np.sin(turn)), ("time.cosine", np.cos(turn)))
        yield "time.weekend", vector((now // DAY + 3) % 7 >= 5)
        for topic, (_, lasts) in _LIKENESSES.items():
            yield from ((f"{topic}.{n}", v) for n, v in self._ended[topic].columns(rows, lasts))
            if lasts is _CLOSE:
                yield from ((f"{topic}.{n}", v) for n, v in self._submitted[topic].columns(rows, _SENT))

    @cached_property
    def brief(self) -> Mask:
        return self.jobs.numbers("elapsed") <= self.labels.short

    @cached_property
    def _small(self) -> Mask:
        return is_small(self.jobs.numbers("gpus"), self._cpus, self.labels)

    @cached_property
    def _cpus(self) -> Vector:
        asked = self.requests["cpus"].to_numpy()
        return np.where(asked > 0, asked, self.jobs.numbers("cpus"))

    @cached_property
    def _submitted(self) -> dict[str, Submitted]:
        arrow, words = self.jobs.arrow, self.requests["words"]
        owner = pc.if_else(pc.equal(arrow["user"], ""), arrow["account"], arrow["user"])
        for name, column in (("owner", owner), ("asked", pa.array(self._cpus)), ("words", words)):
            arrow = arrow.append_column(name, column)
        found = {}
        for topic, (shared, _) in _LIKENESSES.items():
            group = numbered(arrow, shared)[0]
            if "words" in shared:
                group = np.where(as_mask(pc.equal(words, "")), -1, group)
            found[topic] = Submitted(self._lives, group, telling(self.labels))
        return found

    @cached_property
    def _ended(self) -> dict[str, Ended]:
        return {topic: Ended(self._lives, found.group) for topic, found in self._submitted.items()}

    @cached_property
    def _fates(self) -> Fates:
        fate = fates_of(self.label, self.brief, self._small)
        return Fates(self._lives, fate, self._submitted, telling(self.labels))

    @cached_property
    def _lives(self) -> Lives:
        jobs, abnormal = self.jobs, self.label == ABNORMAL
        outcomes = {
            "abnormal": vector(abnormal),
            "brief": vector(self.brief & ~abnormal),
            "failed": vector(has_failed(jobs, self.labels)),
            "cancelled": vector(jobs.among("state", ["CANCELLED"])),
            "run_time": np.log1p(jobs.numbers("elapsed")),
        }
        request = np.log1p(jobs.numbers("gpus")) + np.log1p(self._cpus)
        start = np.where(jobs.has("start"), np.fmax(jobs.numbers("start"), self.submit), NEVER)
        return Lives(self.submit, start.astype(np.int64), self.end, jobs.has("start"), outcomes, request)

    def last_finished(self) -> Indices:
        """The class of the user's job that ended last before each, however long ago, or `UNKNOWN`."""
        user = numbered(self.jobs.arrow, ("cluster", "user"))[0]
        over = np.flatnonzero((self.label != UNKNOWN) & (self.end < NEVER))
        over = over[np.lexsort((self.end[over], user[over]))]
        at = np.searchsorted(user[over] * NEVER + self.end[over], user * NEVER + self.submit)
        same = np.append(-1, user[over])[at] == user
        return np.where(same, np.append(UNKNOWN, self.label[over])[at], UNKNOWN)


def first_job() -> Features:
    """Of a job before which there was none."""
    alone = JobTable.of_columns(1, cluster="", job_id="1", submit=0, account="")
    return Submissions(alone, Labels()).features(np.arange(1))


def _shares(fates: NDArray[np.float32]) -> Columns:
    """As if there were one more job, of no certain fate."""
    shares = (fates + 0.15) / (fates.sum(axis=2, keepdims=True) + 1)
    for at, name in enumerate(COUNTED):
        yield from ((f"{name}_{FATES[fate]}", shares[:, at, fate]) for fate in (BRIEF, FAILED))
