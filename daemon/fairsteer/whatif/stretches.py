"""Cuts a history in two for tuning, and replays either part."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from fairsteer.errors import InputError
from fairsteer.model.jobtable import JobTable
from fairsteer.model.times import Span, show_duration, show_moment
from fairsteer.policy.timeline import Timeline
from fairsteer.whatif.candidates import changed
from fairsteer.whatif.measures import measure, scored_span
from fairsteer.whatif.replay import replay
from fairsteer.whatif.scale import loaded, shifted
from fairsteer.whatif.trial import Trial
from fairsteer.whatif.tune import Case, Mark, Stretch

PERIODS_EACH = 2
"""The shortest stretch that holds a whole period after its first, however it is shifted."""
_EARLIER_PARTS = (0.6, 0.55, 0.5)


@dataclass(frozen=True)
class Stretches:
    """The two share no job, and each is replayed from an empty cluster."""

    base: Trial
    """With all the jobs, and the present settings."""
    split: int
    shifts: Sequence[int]
    load: float = 1.0

    def jobs(self, stretch: Stretch) -> JobTable:
        return self.base.jobs.where((self.base.jobs.first < self.split) == (stretch == "earlier"))

    def span(self, stretch: Stretch) -> Span:
        submit = self.jobs(stretch).first
        return Span(int(submit.min()), int(submit.max()))

    def trial(self, case: Case) -> Trial:
        jobs = shifted(loaded(self.jobs(case.stretch), self.load, case.repeat), self.shifts[case.repeat])
        config = changed(self.base.config, case.changes)
        strategy = case.baseline or config.controller.strategy
        return replace(self.base, jobs=jobs, config=config, strategy=strategy, seed=case.repeat)

    def mark(self, case: Case) -> Mark | str:
        trial = self.trial(case)
        try:
            result = replay(trial)
        except InputError as error:
            if not case.changes:
                raise
            return str(error)
        score = measure(trial, result)
        if score.mae is None or score.attainable_mae is None:
            raise InputError(
                f"no job of the policy's domains ran in the scored part of the {case.stretch} stretch; check "
                "the policy's `accounts`, --nodes and --gpus-per-node"
            )
        return Mark(score.attainable_mae, score.mae, score.utilisation)

    def long_enough(self) -> bool:
        timeline = Timeline.of(self.base.decision)
        parts = self.jobs("earlier"), self.jobs("later")
        return all(
            jobs and scored_span(shifted(jobs, shift), timeline)[1] for jobs in parts for shift in self.shifts
        )


def split_history(base: Trial, shifts: Sequence[int], load: float = 1.0, at: int | None = None) -> Stretches:
    """Unless told where, it gives the search three fifths of the time, or less if the rest is too short."""
    whole = Span(int(base.jobs.first.min()), int(base.jobs.first.max()))
    splits = [whole.start + int(part * whole.seconds) for part in _EARLIER_PARTS] if at is None else [at]
    for split in splits:
        if (stretches := Stretches(base, split, shifts, load)).long_enough():
            return stretches
    timeline = Timeline.of(base.decision)
    period = max(term.span.seconds for term in timeline.terms(whole))
    first, last, cut = (show_moment(moment, timeline.zone) for moment in (*whole, splits[-1]))
    each = f"{PERIODS_EACH} of the policy's periods ({show_duration(PERIODS_EACH * period)})"
    if whole.seconds <= 2 * PERIODS_EACH * period:
        raise InputError(
            f"the jobs cover {show_duration(whole.seconds)}, from {first} to {last}, and tuning needs over "
            f"{show_duration(2 * PERIODS_EACH * period)}: {each} to search on, and as many to score on. "
            "Give a longer history, or a policy with a shorter period"
        )
    raise InputError(
        f"the jobs, from {first} to {last}, must cover {each} both before and after {cut}; "
        "give another --split, or a longer history"
    )
