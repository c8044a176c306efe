"""What a replay comes to. Shares and deviations are the report's own, so the two cannot disagree."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from itertools import pairwise
from statistics import fmean
from zoneinfo import ZoneInfo

import numpy as np

from fairsteer.control.deviation import domains_of
from fairsteer.control.levers.choose import hard_ceilings
from fairsteer.control.meter import Meter
from fairsteer.control.runs import AsOf
from fairsteer.model.jobtable import JobTable, Mask
from fairsteer.model.shares import Vector
from fairsteer.model.text import counted, listed
from fairsteer.model.times import DAY, HOUR, Span, iso
from fairsteer.policy.matching import Matcher
from fairsteer.policy.timeline import Timeline
from fairsteer.reports.books import Books
from fairsteer.reports.clerk import Clerk
from fairsteer.reports.model import PeriodReport
from fairsteer.reports.quality import data_warnings, policy_warnings
from fairsteer.reports.records import RecordsInMemory
from fairsteer.reports.report import build_report
from fairsteer.whatif.fates import Fates, fates_of
from fairsteer.whatif.plant import Figures, Plant
from fairsteer.whatif.strategies import STEERED
from fairsteer.whatif.trial import CLUSTER, Replay, Trial

TOO_SHORT = (
    "the jobs cover no whole period after the first, so only the stretch in which they arrive is scored, "
    "from an empty cluster on; give a longer trace, or a policy with a shorter period"
)


@dataclass(frozen=True)
class Waits:
    """In seconds. None where there are no jobs."""

    jobs: int
    median: float | None
    p95: float | None
    mean: float | None


@dataclass(frozen=True)
class DomainScore:
    """Shares are means over the scored periods."""

    name: str
    target_share: float | None
    attainable_share: float | None
    delivered_share: float | None
    gave_up: int
    waits: Waits
    wide_waits: Waits
    plant: Figures = field(default_factory=dict)


@dataclass(frozen=True)
class Score:
    mae: float | None
    """The mean over the scored periods. None if nothing was delivered in them."""
    attainable_mae: float | None
    utilisation: float
    finished_per_day: float
    """These four cover the scored periods. What follows covers the whole replay."""
    jobs: int
    finished: int
    gave_up: int
    cancelled: int
    too_wide: int
    waits: Waits
    wide_waits: Waits
    """Of jobs that ask for more GPUs than one node has."""
    cycles: int
    writes: int
    recalls: int
    lost_share: float
    """Of all the GPU-hours that ran, those that recalled jobs had to do again."""
    domains: list[DomainScore]
    scored_from: str
    scored_to: str
    periods: list[PeriodReport]
    """Every one in which jobs arrive, scored or not."""
    warnings: list[str]
    plant: Figures = field(default_factory=dict)
    """Only on nodes of several kinds."""

    def is_scored(self, period: PeriodReport) -> bool:
        """Whether all of it is."""
        edges = (self.scored_from, period.start, period.end, self.scored_to)
        return all(a <= b for a, b in pairwise(map(datetime.fromisoformat, edges)))


def scored_span(jobs: JobTable, timeline: Timeline) -> tuple[Span, bool]:
    """The whole periods after the first. Without any, False and the longest stretch within one period.

    It depends on the trace alone, so that every strategy is scored over the same time.
    """
    submit, seconds = jobs.numbers("submit"), jobs.numbers("runtime")
    first, last = int(submit.min()), int(submit.max())
    whole = Span(timeline.term_at(first).span.end, timeline.term_at(last).span.start)
    if whole.seconds > 0:
        return whole, True
    if last - first <= seconds.max():  # One burst: by its last submission next to nothing has run.
        last = max(int((submit + seconds).max()), first + 1)
    terms = timeline.terms(Span(first, last))
    parts = (Span(max(first, term.span.start), min(last, term.span.end)) for term in terms)
    return max(parts, key=lambda part: part.seconds), False


def measure(trial: Trial, replay: Replay) -> Score:
    records, timeline = replay.records, Timeline.of(trial.decision)
    span, whole = scored_span(trial.jobs, timeline)
    first, last = (timeline.term_at(int(at)).span for at in (trial.jobs.first.min(), trial.jobs.first.max()))
    shown = Span(first.start, max(last.end, span.end))
    as_of = AsOf(max(int(records.last.max()), shown.end))
    books = Books([Clerk(RecordsInMemory(CLUSTER, records, trial.tree))], timeline, as_of)
    capacity, plant = trial.capacity, replay.plant

    def utilisation(within: Span) -> float:
        return _gpu_seconds(records, within) / (capacity * within.seconds)

    scored = build_report(books, span, utilisation).periods
    fates = fates_of(trial, replay)
    wide = trial.jobs.numbers("gpus") > trial.gpus_per_node
    used = _gpu_seconds(records, Span(0, as_of.moment))
    judged = [period for period in scored if period.mae is not None]
    zone = ZoneInfo(trial.decision.policy_at(span.start).timezone)
    return Score(
        mae=_mean([period.mae for period in judged]),
        attainable_mae=_mean([period.attainable_mae for period in judged]),
        utilisation=utilisation(span),
        finished_per_day=int(((fates.end > span.start) & (fates.end <= span.end)).sum()) * DAY / span.seconds,
        jobs=len(trial.jobs),
        finished=int(fates.finished.sum()),
        gave_up=int(fates.gave_up.sum()),
        cancelled=int(fates.cancelled.sum()),
        too_wide=int(fates.too_wide.sum()),
        waits=_waits(fates.waited[~fates.too_wide]),
        wide_waits=_waits(fates.waited[wide & ~fates.too_wide]),
        cycles=replay.cycles,
        writes=replay.writes,
        recalls=replay.recalls,
        lost_share=replay.lost_hours * HOUR / used if used else 0.0,
        domains=_domains(trial, judged, fates, wide, plant),
        scored_from=iso(span.start, zone),
        scored_to=iso(span.end, zone),
        periods=build_report(books, shown, utilisation).periods,
        warnings=[TOO_SHORT] * (not whole)
        + [
            *_warnings(trial, books, span, scored),
            *_too_wide(trial, fates),
            *(plant.warnings if plant else ()),
        ],
        plant=plant.overall(_completion(trial, fates), span, capacity) if plant else {},
    )


def _warnings(trial: Trial, books: Books, span: Span, scored: list[PeriodReport]) -> Iterator[str]:
    """Those of the report's that concern the policy. The others are about accounting, not about a replay."""
    policy = trial.decision.policy_at(span.start)
    meter, (book,) = Meter.of(policy, CLUSTER), books.of(policy, span)
    yield from data_warnings(book.tally.seen, meter)
    yield from policy_warnings(policy, [(book.matcher, set(trial.jobs.distinct("account")))])
    if outside := int((~meter.counts(trial.jobs)).sum()):
        yield f"jobs outside the policy's scope, which take GPUs but count for no domain: {outside:,}"
    if loose := sorted({name or "(none)" for period in scored for name in period.unassigned_accounts}):
        yield f"accounts in no domain, whose jobs take GPUs but count for no share: {listed(loose)}"
    if all(period.mae is None for period in scored):
        yield "no domain's job ran in the scored periods, so there are no shares; check dates and accounts"
    ceilings = hard_ceilings(policy, books.targets(trial.decision.term_at(span.start)))
    over = {
        domain.name
        for period in scored
        for domain in period.domains
        if domain.delivered_share * (period.utilisation or 0) > ceilings.get(domain.name, 1) + 0.01
    }
    if over and trial.strategy in STEERED:
        yield (
            f"{listed(sorted(over))} went over a hard ceiling: only the gpu_caps lever holds one, "
            "and it gives way to a job that could not otherwise start"
        )


def _too_wide(trial: Trial, fates: Fates) -> Iterator[str]:
    if count := int(fates.too_wide.sum()):
        job = trial.jobs[int(fates.too_wide.argmax())]
        size = f"{job.size.gpus:g} GPUs" + (f" on {job.size.nodes:g} nodes" if job.size.nodes else "")
        yield (
            f"{counted(count, 'job')} can never fit this cluster, such as {job.job_id} with {size}; "
            f"check {'--nodes-file' if trial.mix else '--nodes and --gpus-per-node'}"
        )


def _completion(trial: Trial, fates: Fates) -> Vector:
    return fates.end - np.fmax(trial.jobs.numbers("submit"), trial.jobs.numbers("eligible"))


def _gpu_seconds(records: JobTable, span: Span) -> float:
    start, end = (np.clip(records.numbers(name), span.start, span.end) for name in ("start", "end"))
    return float(np.nansum((end - start) * records.numbers("gpus")))


def _mean(values: list[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return fmean(known) if known else None


def _waits(seconds: Vector) -> Waits:
    if not len(seconds):
        return Waits(0, None, None, None)
    median, p95 = np.percentile(seconds, [50, 95]).tolist()
    return Waits(len(seconds), median, p95, float(seconds.mean()))


def _domains(
    trial: Trial, periods: list[PeriodReport], fates: Fates, wide: Mask, plant: Plant | None
) -> list[DomainScore]:
    by_name = [{domain.name: domain for domain in period.domains} for period in periods]

    def share(name: str, kind: str) -> float | None:
        return _mean([getattr(one[name], f"{kind}_share") if name in one else 0.0 for one in by_name])

    return [
        DomainScore(
            name,
            share(name, "target"),
            share(name, "attainable"),
            share(name, "delivered"),
            int((fates.gave_up & mine).sum()),
            _waits(fates.waited[mine & ~fates.too_wide]),
            _waits(fates.waited[mine & wide & ~fates.too_wide]),
            plant.of_jobs(_completion(trial, fates), mine) if plant else {},
        )
        for name, mine in _members(trial).items()
    ]


def _members(trial: Trial) -> dict[str, Mask]:
    """Each domain's jobs, by the policy that held when they were submitted."""
    submit, members = trial.jobs.numbers("submit"), dict[str, Mask]()
    for span, policy in Timeline.of(trial.decision).stretches(Span(int(submit.min()), int(submit.max()) + 1)):
        matcher = Matcher(policy, trial.tree)
        domain = domains_of(trial.jobs.arrow, matcher)
        during = (span.start <= submit) & (submit < span.end)
        for index, name in enumerate(matcher.domains):
            members[name] = members.get(name, False) | (during & (domain == index))
    return members
