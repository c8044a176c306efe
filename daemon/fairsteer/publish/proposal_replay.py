"""Replays the latest periods under the present policy and the proposed one, where that can be done."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fairsteer.control.deviation import Deviation, judge
from fairsteer.control.meter import Meter
from fairsteer.control.runs import GAVE_UP, AsOf
from fairsteer.errors import InputError
from fairsteer.model.jobtable import JobTable
from fairsteer.model.text import counted
from fairsteer.model.times import DAY, Span
from fairsteer.policy.schema import GpuWeights, Policy
from fairsteer.policy.targets import needs_past_usage, shares_of
from fairsteer.policy.timeline import Decision, Timeline
from fairsteer.publish.proposal_effect import effect_of, who_gains
from fairsteer.reports.books import Books
from fairsteer.reports.clerk import Clerk
from fairsteer.reports.evidence import Evidence, epoch
from fairsteer.reports.model import Capacity, Effect
from fairsteer.reports.records import Records, RecordsInMemory
from fairsteer.settings.config import Config
from fairsteer.whatif.history import history_of
from fairsteer.whatif.replay import replay
from fairsteer.whatif.scale import MAX_JOBS
from fairsteer.whatif.steering import levers_or_default, steered_like
from fairsteer.whatif.trial import CLUSTER, Trial

BUDGET = 3.0
"""Seconds of CPU for both replays, unless one was asked for."""
MOST_PERIODS = 3
_WARM_UP = 3 * DAY
_PER_JOB, _PER_CYCLE, _PER_DOMAIN, _PER_SURVEY = 40e-6, 300e-6, 15e-6, 3e-3
"""What one replay costs, in seconds. The last two are for each cycle too."""


class NoReplay(Exception):
    """Says why, as the end of a sentence."""


@dataclass(frozen=True)
class Stage:
    """What both replays share."""

    clusters: Sequence[Records]
    capacity: Capacity | None
    site: Config | None
    evidence: Evidence
    as_of: int
    estimate: Effect


def replayed(stage: Stage, present: Policy, proposed: Policy, *, asked: bool) -> Effect:
    records, gpus = _cluster(stage, present)
    config = _config(stage.site, records.cluster, present)
    spans = _affordable(stage.evidence, records, config, asked)
    whole = Span(spans[0].start - _WARM_UP, spans[-1].end)
    try:
        trial = _trial(records, whole, present, gpus, stage.as_of)
        before, after = (
            _outcome(replace(trial, decision=Decision(((0, policy),)), config=config), spans)
            for policy in (present, proposed)
        )
    except InputError as error:
        raise NoReplay(str(error).partition(";")[0].partition(". ")[0]) from None
    if not all(period.total for period in (*before, *after)):
        raise NoReplay("no job ran in one of its periods")
    size = " (the most seen in use)" * bool(stage.capacity and stage.capacity.source == "peak")
    how = (
        f"A replay: the jobs of {stage.evidence.dates(len(spans))} ran on one simulated pool of "
        f"{counted(gpus, 'GPU')}{size}, steered by fairsteer under each policy. Small differences are chance."
    )
    effect = effect_of("replay", how, list(present.leaves()), before, after, present.resource)
    gains, others = (who_gains(each.domains, present.resource) for each in (effect, stage.estimate))
    if len(spans) == len(stage.evidence.periods) or gains == others:
        return effect
    # The latest periods may have been quieter, or busier, than those that the proposal rests on.
    longer = (
        f"An estimate over all {len(stage.evidence.periods)} periods says: {others[0].lower()}{others[1:]}"
    )
    return replace(effect, description=f"{effect.description} {longer}")


def _cluster(stage: Stage, policy: Policy) -> tuple[Records, int]:
    clusters = [records for records in stage.clusters if records.extent()]
    if policy.resource != "gpu":
        raise NoReplay("the simulated cluster has only GPUs")
    if len(clusters) != 1:
        raise NoReplay("the jobs are from several clusters")
    if policy.weights_on(clusters[0].cluster) != GpuWeights():
        raise NoReplay("the policy weighs GPUs by type, and the simulated ones are all alike")
    if policy.count_reservations:
        raise NoReplay("the policy counts reservations, which are not simulated")
    if needs_past_usage(policy):
        raise NoReplay("the targets depend on more past usage than a replay covers")
    if not stage.capacity:
        raise NoReplay("the cluster's size is not known")
    return clusters[0], max(1, math.ceil(stage.capacity.amount - 0.01))


def _config(site: Config | None, cluster: str, policy: Policy) -> Config:
    own = None
    if site and (cluster in site.cluster_names or len(site.clusters) == 1):
        own = (site.on(cluster) if len(site.clusters) > 1 else site).cluster.levers
    hard = any(domain.hard_ceiling for domain in policy.leaves().values())
    return steered_like(site, levers_or_default(own, hard))


def _affordable(evidence: Evidence, records: Records, config: Config, asked: bool) -> list[Span]:
    """As many of the latest periods in a row as the budget allows. It reads only the jobs of each day."""
    spans = [Span(epoch(p.start), epoch(p.measured_to)) for p in evidence.periods[-MOST_PERIODS:]]
    submitted = records.activity().submitted
    for first in range(len(spans)):
        chosen = spans[first:]
        whole = Span(chosen[0].start - _WARM_UP, chosen[-1].end)
        jobs = sum(count for day, count in submitted.items() if whole.start - DAY < day < whole.end)
        in_a_row = sum(span.seconds for span in chosen) >= whole.seconds - _WARM_UP
        if in_a_row and (jobs <= MAX_JOBS if asked else cost(jobs, whole, evidence, config) <= BUDGET):
            return chosen
    raise NoReplay("there are too many jobs" if asked else "it takes a while; `--replay` asks for one")


def cost(jobs: int, span: Span, evidence: Evidence, config: Config) -> float:
    """Of both replays, in seconds of CPU. From counts, so that every machine decides alike."""
    surveys = bool({"job_site_factor", "gpu_caps", "loans"} & set(config.cluster.levers.chosen()))
    cycle = _PER_CYCLE + _PER_DOMAIN * len(evidence.present.domains) + _PER_SURVEY * surveys
    return 2 * (jobs * _PER_JOB + span.seconds / config.cycle * cycle)


def _trial(source: Records, span: Span, policy: Policy, gpus: int, as_of: int) -> Trial:
    """Only jobs that chose the QOS of loans run on loan. None waits past the end, which ends the cycles."""
    records = JobTable.joined(source.overlapping(span))
    records = records.where(Meter.of(policy, source.cluster).counts(records))
    records = JobTable(records.arrow.sort_by([("submit", "ascending"), ("job_id", "ascending")]))
    gave_up = records.where(records.among("state", [GAVE_UP]) & records.has("end") & records.has("eligible"))
    waited = gave_up.numbers("end") - gave_up.numbers("eligible")
    patience = max(1, int(np.median(waited))) if len(gave_up) else None
    history = history_of(_from(records, span.start).compact(), source.tree(), as_of)
    jobs = history.jobs.where(history.jobs.numbers("eligible") < span.end)
    jobs = jobs.replaced(nodes=0.0, end=np.fmin(jobs.numbers("end"), span.end))
    return Trial(jobs, Decision(((0, policy),)), "steer", 1, gpus, patience, history.tree, opt_in=0.0)


def _from(records: JobTable, start: int) -> JobTable:
    """What was waiting or running then arrives then, with the run time that it had left."""
    ran = np.nan_to_num(np.maximum(start - records.numbers("start"), 0.0))
    moved = {name: np.maximum(records.numbers(name), start) for name in ("submit", "eligible", "start")}
    return records.replaced(**moved, elapsed=np.maximum(records.numbers("elapsed") - ran, 0.0))


def _outcome(trial: Trial, spans: Sequence[Span]) -> list[Deviation]:
    records = replay(replace(trial, strategy=trial.config.controller.strategy)).records
    timeline = Timeline.of(trial.decision)
    as_of = AsOf(max(int(records.last.max()), spans[-1].end))
    books = Books([Clerk(RecordsInMemory(CLUSTER, records, trial.tree))], timeline, as_of)
    terms = [timeline.term_at(span.start) for span in spans]
    return [
        judge(books.of(term.policy, span), shares_of(books.targets(term)))
        for term, span in zip(terms, spans, strict=True)
    ]
