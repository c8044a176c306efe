"""Whether steering is why a job waits: the answer, its figures and its sentences."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

from fairsteer.control.cap_owner import Limit, Limits
from fairsteer.control.line import Line, Verdict, line_of
from fairsteer.control.points import Scales, factor_of, in_force
from fairsteer.model.cluster import QueuedJob, Snapshot, Standing, caps_over
from fairsteer.model.knobs import Field, Kind, Knob
from fairsteer.model.loans import LOANS, RECALL
from fairsteer.model.plan import Holding, Status
from fairsteer.model.ranking import Factor, Ranking
from fairsteer.model.text import counted
from fairsteer.model.times import show_duration
from fairsteer.schedulers.base import Scheduler
from fairsteer.service import waiting_words as words
from fairsteer.store.store import Store

_MOST_WRITES = 5000
_UNWEIGHTED = {None, Factor.JOB, Factor.DOMAIN}
"""Points that are known even where the weights are not, and that count as soon as they are written."""


@dataclass(frozen=True)
class Figures:
    """The keys that `explain JOB --format json` adds. None is "not known" or "does not apply"."""

    state: str
    verdict: Verdict | None = None
    scheduler_reason: str | None = None
    partition: str | None = None
    priority: int | None = None
    priority_without_steering: int | None = None
    points_from_steering: int | None = None
    points_by_factor: Mapping[str, int] = field(default_factory=dict)
    points_to_come: int | None = None
    fairshare_points_at_most: int | None = None
    jobs_in_line: int | None = None
    place: int | None = None
    place_without_steering: int | None = None
    jobs_put_ahead: int | None = None
    jobs_put_behind: int | None = None
    points_to_pass: int | None = None
    free_gpus: float | None = None
    gpu_limit: int | None = None
    gpu_limit_set_by: str | None = None
    recalled: bool = False
    exact: bool = True


def explain_wait(
    job: QueuedJob, snapshot: Snapshot, scheduler: Scheduler, store: Store
) -> tuple[Figures, list[str]]:
    """The first sentence is the answer."""
    figures = Figures("waiting", Verdict.NO, job.reason or None, recalled=_was_recalled(job, store))
    if job.standing is Standing.BLOCKED:
        if figures.recalled and job.reason == "BeginTime":
            return replace(figures, verdict=Verdict.YES), [words.RECALLED, words.COOLING]
        return figures, [words.blocked(job, snapshot.traits)]
    holdings = store.journal.holdings()
    held = in_force(holdings.values(), snapshot)
    ranking = scheduler.ranking(snapshot, shares=any(knob.field == Field.FAIRSHARE for knob in held))
    lately = _written_since(store, snapshot.taken - ranking.period) if ranking.period else set()
    scales = Scales(snapshot, ranking, held, lately)
    line = line_of(job, snapshot, ranking.tiers, scales, Limits(snapshot, ranking, held))
    factors = set(map(factor_of, held)) - _UNWEIGHTED
    weightless = bool(factors if ranking.unknown else factors & ranking.unweighed)
    gap = _gap(ranking, snapshot.traits.name, weightless, scales.unknown_points) if held or lately else ""
    doubts = list(_doubts(job, snapshot, ranking, held, lately))
    figures = replace(
        _with_line(figures, line, ranking, points_known=not (weightless or scales.unknown_points)),
        verdict=Verdict.YES if figures.recalled else _verdict(line, ranking, gap),
        fairshare_points_at_most=scales.unknown_points or None,
        exact=not (gap or doubts or ranking.hides_jobs),
    )
    answer = words.answer(figures.verdict, job, line, gap, line_seen=not ranking.hides_jobs)
    said = [words.RECALLED if figures.recalled else answer]
    said += words.limit(job, line.limit, counts_known=not ranking.hides_jobs)
    if figures.points_from_steering is not None:
        said += words.priority(line.points)
    elif scales.unknown_points:
        said.append(words.bounded(line.points, scales.unknown_points))
    if not ranking.hides_jobs:
        said += words.place(job, line, snapshot.traits, compared=figures.place_without_steering is not None)
    if figures.points_to_come:
        said.append(words.coming(figures.points_to_come, ranking.period))
    return figures, [*said, *doubts, *_state(job, snapshot, store, holdings, bool(held))]


def _with_line(figures: Figures, line: Line, ranking: Ranking, points_known: bool) -> Figures:
    points, limit = line.points, line.limit or Limit(False)
    figures = replace(
        figures,
        partition=line.partition,
        priority=points.now,
        points_to_come=round(points.coming) if ranking.priorities else None,
        gpu_limit=limit.gpus if limit.knob else None,
        gpu_limit_set_by=("fairsteer" if limit.ours else "site") if line.limit else None,
    )
    if points_known:
        figures = replace(
            figures,
            priority_without_steering=points.unsteered,
            points_from_steering=points.now - points.unsteered,
            points_by_factor={f.value: round(n) for f, n in points.by_factor.items() if round(n)},
        )
    if ranking.hides_jobs:
        return figures
    figures = replace(figures, jobs_in_line=line.length, place=line.place, free_gpus=line.free_gpus)
    if not points_known:
        return figures
    return replace(
        figures,
        place_without_steering=line.unsteered_place,
        jobs_put_ahead=line.put_ahead,
        jobs_put_behind=line.put_behind,
        points_to_pass=line.to_pass,
    )


def _gap(ranking: Ranking, scheduler: str, weightless: bool, unknown_points: int) -> str:
    """What keeps the two orders from being compared."""
    if ranking.hides_jobs:
        return f"{scheduler} does not show you other people's jobs, so its place in line is not known"
    if weightless:
        if not ranking.unknown:
            return f"steering has changed queue order or shares, which {scheduler} does not count in points"
        return "fairsteer cannot see how this cluster weighs priorities"
    return "steering has changed fairshare, whose effect cannot be worked out here" if unknown_points else ""


def _verdict(line: Line, ranking: Ranking, gap: str) -> Verdict:
    if not gap:
        return line.verdict
    if line.limit:
        return Verdict.PARTLY if line.limit.ours else Verdict.NO
    return Verdict.NO if line.place == 1 and not ranking.hides_jobs else Verdict.UNKNOWN


def _was_recalled(job: QueuedJob, store: Store) -> bool:
    """Not if somebody else has requeued it since. Restarts are 0 where they cannot be read."""
    last = store.journal.entries(1, lever=LOANS, name=job.job_id, action=RECALL, status=Status.APPLIED)
    return any(entry.change and job.restarts in (0, entry.change.new) for entry in last)


def _written_since(store: Store, since: int) -> set[Factor]:
    entries = store.journal.entries(_MOST_WRITES, since, status=Status.APPLIED)
    factors = {factor_of(entry.change.knob) for entry in entries if entry.change}
    return {factor for factor in factors if factor and factor not in _UNWEIGHTED}


def _doubts(
    job: QueuedJob, snapshot: Snapshot, ranking: Ranking, held: Mapping[Knob, Holding], lately: set[Factor]
) -> Iterator[str]:
    yield from ranking.doubts
    if lately if not ranking.priorities else Factor.FAIRSHARE in lately:
        yield (
            f"fairsteer changed priorities within the last {show_duration(ranking.period)}, and Slurm may "
            "not have worked them out again yet. Ask again after that time."
        )
    if not ranking.priorities and "," in job.partition:
        yield "Slurm shows one priority for all of this job's partitions here, so the figures are estimates."
    if ranking.inherited is None and Factor.ACCOUNT in map(factor_of, held):
        parents = (Knob(Kind.ACCOUNT, name, Field.PRIORITY) for name in set(snapshot.accounts.values()))
        if ranking.root_priority or any(snapshot.values.get(knob) and knob not in held for knob in parents):
            yield "Some jobs may lack a priority that the site set for them, so the figures are estimates."
    if {"accounts", "users"} & set(snapshot.hidden):
        yield "Slurm hides some accounts' settings from you, so the points without steering are an estimate."


def why_idle(store: Store) -> str:
    """By the store, since the asker's copy of the configuration may not be the daemon's."""
    if store.jobs.marks().paused is not None:
        return "paused"
    last = store.cycles.last()
    return "only watching (shadow mode)" if last and last.mode == "shadow" else ""


def _state(
    job: QueuedJob, snapshot: Snapshot, store: Store, holdings: Mapping[Knob, Holding], is_set: bool
) -> Iterator[str]:
    idle = why_idle(store)
    if idle and is_set:
        yield f"fairsteer is {idle}, but what it set earlier still counts."
    elif not is_set:
        yield f"fairsteer {f'is {idle}, and ' if idle else ''}has nothing set in {snapshot.traits.name}."
    objects = {(Kind.JOB, job.handle), *(knob[:2] for knob in caps_over(job, snapshot.accounts))}
    for name in job.partition.split(","):
        objects |= {(Kind.PARTITION, name), (Kind.ASSOCIATION, f"{job.account}/{job.user}/{name}")}
    by_hand = sum(
        (knob.kind, knob.name) in objects
        and (h.yielded or snapshot.values.get(knob, h.written) not in (h.written, h.original))
        for knob, h in holdings.items()
    )
    if by_hand:
        yield f"Staff have changed {counted(by_hand, 'setting')} for it by hand. That is not counted here."
