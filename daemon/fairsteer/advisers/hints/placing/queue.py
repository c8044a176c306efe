"""The hints in a queue, and what each one makes of its job's knobs."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import NamedTuple

from fairsteer.advisers.hints.placing.fitting import own_choice
from fairsteer.advisers.hints.placing.floor import Floor
from fairsteer.advisers.hints.placing.placer import Choice, Placer
from fairsteer.model.cluster import QueuedJob, Snapshot, Standing, excluded_knob, prefer_knob
from fairsteer.model.hints import WEAK, Intent, Reading, hint_in
from fairsteer.model.hostlist import compress, expand
from fairsteer.model.jobtable import Mask
from fairsteer.model.knobs import Knob, Value
from fairsteer.settings.advisers.job_hints import JobHints

_NOT_YET = ("Dependency", "BeginTime", "JobHeldUser", "JobHeldAdmin")
"""Why a job may wait, whichever nodes it is allowed. Its wait for the hint has not begun."""
_NO_NODES = ("BadConstraints", "PartitionConfig", "PartitionNodeLimit")


class Hinted(NamedTuple):
    job: QueuedJob
    reading: Reading
    choice: Choice | None = None
    left_alone: str = ""
    """Why there is no choice."""


def cannot_start(job: QueuedJob) -> bool:
    """Slurm sees more of a request than fairsteer does. It looks at such a job anew when it is changed."""
    return job.reason in _NO_NODES


def hinted_jobs(queue: Sequence[QueuedJob], settings: JobHints) -> dict[QueuedJob, str]:
    """The waiting jobs whose hints are read, each person's oldest first, with their hints."""
    by_user: dict[str, dict[str, tuple[QueuedJob, str]]] = {}
    for job in queue:
        if (
            job.detail.comment
            and job.standing is not Standing.RUNNING
            and (text := hint_in(job.detail.comment))
        ):
            by_user.setdefault(job.user, {})[job.handle] = (job, text)
    lines = [
        sorted(jobs.values(), key=lambda pair: (pair[0].detail.submit, int(pair[0].handle)))
        for _, jobs in sorted(by_user.items())
    ]
    turns = zip_longest(*(line[: settings.jobs_per_user] for line in lines))
    return dict([pair for turn in turns for pair in turn if pair][: settings.most_jobs])


@dataclass(frozen=True)
class HintedQueue:
    snapshot: Snapshot
    floor: Floor
    settings: JobHints
    original: Callable[[Knob], Value]
    """What a job's owner set."""

    def place(self, readings: Mapping[QueuedJob, Reading]) -> Iterator[Hinted]:
        snapshot, others = self.snapshot, self.settings.others_jobs
        placer = Placer(self.floor, snapshot.queue, snapshot.taken, others_jobs=others)
        for job, reading in readings.items():
            if why := reading.refusal or own_choice(job) or self._unreadable(job):
                yield Hinted(job, reading, left_alone=why)
            else:
                yield Hinted(job, reading, self._choose(placer, job, reading.intents))

    def _choose(self, placer: Placer, job: QueuedJob, intents: Sequence[Intent]) -> Choice:
        own, earlier = _nodes(self.original(excluded_knob(job))), self._earlier(job)
        choice = placer.place(job, intents, own, earlier)
        firm = [intent for intent in choice.scores.intents if intent.strength > WEAK]
        waited = 0 if job.reason in _NOT_YET else self.snapshot.taken - job.eligible
        if choice.excluded and len(firm) < len(choice.scores.intents) and waited >= self.settings.weak_wait:
            return choice._replace(excluded=placer.place(job, firm, own, earlier).excluded)
        return choice

    def _unreadable(self, job: QueuedJob) -> str:
        known = all(knob in self.snapshot.values for knob in (prefer_knob(job), excluded_knob(job)))
        return (
            ""
            if known
            else "its preference or its excluded nodes cannot be read, or differ between its tasks"
        )

    def _earlier(self, job: QueuedJob) -> Mask:
        return ~self.floor.called(_nodes(self.snapshot.values[excluded_knob(job)]))

    def lifted_at(self, job: QueuedJob) -> int | None:
        """When it may have every node again. None while its wait has not begun."""
        if cannot_start(job) or not self.settings.wait:
            return self.snapshot.taken
        return None if job.reason in _NOT_YET else job.eligible + self.settings.wait

    def values(self, job: QueuedJob, choice: Choice) -> dict[Knob, str]:
        """Its owner's own preference stays, and so do the nodes that they excluded."""
        values, lifted = {}, self.lifted_at(job)
        if choice.prefer and self.original(prefer_knob(job)) is None and not cannot_start(job):
            values[prefer_knob(job)] = choice.prefer
        if choice.excluded and (lifted is None or lifted > self.snapshot.taken):
            own = _nodes(self.original(excluded_knob(job)))
            values[excluded_knob(job)] = compress([*own, *choice.excluded])
        return values


def _nodes(value: Value) -> list[str]:
    return expand(str(value)) if value else []
