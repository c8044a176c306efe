"""Why a domain stands where it does, and why a job waits, in plain words."""

from dataclasses import dataclass
from zoneinfo import ZoneInfo

from fairsteer.control.loans import protection
from fairsteer.control.meter import Meter
from fairsteer.errors import InputError
from fairsteer.model.cluster import QueuedJob, Snapshot, Standing, lineage
from fairsteer.model.cycles import Cycle
from fairsteer.model.knobs import Field, Kind, show_value
from fairsteer.model.loans import LAPSE, LOANS, NOTICE, RECALL
from fairsteer.model.plan import Holding, Position, Status
from fairsteer.model.text import counted, hours_of, listed, show_hours
from fairsteer.model.times import MINUTE, show_duration, show_moment
from fairsteer.policy.matching import Matcher
from fairsteer.policy.schema import UNASSIGNED
from fairsteer.policy.timeline import Timeline
from fairsteer.settings.config import Loans
from fairsteer.store.store import Store

_NOTABLE = 0.005
_MOST_TOLD = 12
_DEEDS = {
    (NOTICE, Status.OPEN): "it was given notice, which still stands",
    (NOTICE, Status.CLOSED): "it was given notice",
    (LAPSE, Status.NOTED): "the notice lapsed",
    (RECALL, Status.APPLIED): "fairsteer requeued it",
}


@dataclass(frozen=True)
class Explanation:
    subject: str
    sentences: list[str]
    position: Position | None = None


class Explainer:
    """Speaks from the last cycle that was recorded."""

    def __init__(self, store: Store) -> None:
        cycle = store.cycles.last(measured=True)
        if cycle is None:
            raise InputError("no cycle has been recorded yet; start `fairsteer run`, or see `fairsteer plan`")
        self._store = store
        self._cycle: Cycle = cycle
        self._positions = {position.domain: position for position in store.cycles.positions(cycle)}
        self._term = Timeline(store.policies.decisions()).term_at(cycle.at)
        self._tree = store.jobs.tree()
        self._matcher = Matcher(self._term.policy, self._tree)
        self._held = {k: h for k, h in store.journal.holdings().items() if not h.yielded}

    @property
    def domains(self) -> list[str]:
        return list(self._positions)

    def find_domain(self, name: str) -> str | None:
        """By its whole name, by a last part that only it has, or by one of its accounts."""
        ends = [domain for domain in self.domains if f"/{domain}".lower().endswith(f"/{name.lower()}")]
        if name in self._positions or len(ends) == 1:
            return name if name in self._positions else ends[0]
        owner = self._matcher.name(name.lower()) if name.lower() in self._tree else UNASSIGNED
        return None if owner == UNASSIGNED or name.isdigit() else owner

    def domain(self, name: str) -> Explanation:
        mine, policy = self._positions[name], self._term.policy
        unit, zone = hours_of(policy.resource), ZoneInfo(policy.timezone)
        start, end, at = (show_moment(moment, zone) for moment in (*self._term.span, self._cycle.at))
        said = [
            f"From {start} to {at}, {name} got {show_hours(mine.delivered_hours)} {unit}: "
            f"{mine.delivered_share:.1%} of what was delivered, against a target of {mine.target_share:.1%}."
        ]
        demand_gap = mine.attainable_share - mine.target_share
        scheduling_gap = mine.delivered_share - mine.attainable_share
        if not any(position.delivered_hours for position in self._positions.values()):
            demand_gap = 0.0
        if abs(demand_gap) > _NOTABLE:
            why = (
                "Its jobs so far could not have used all its share"
                if demand_gap < 0
                else "Others left some of theirs"
            )
            said.append(f"{why}, so {mine.attainable_share:.1%} was attainable.")
        if abs(scheduling_gap) > _NOTABLE:
            side = "less" if scheduling_gap < 0 else "more"
            said.append(f"It was served {100 * abs(scheduling_gap):.1f} points {side} than was attainable.")
        said.append(self._rank(mine))
        said.append(f"Booked hours are those delivered, plus what running jobs are expected to use by {end}.")
        if self._term.span.end - self._cycle.at > MINUTE:
            said.append(f"At the demand expected, it is still due {show_hours(mine.due_hours)} {unit}.")
        said += [
            f"It holds {mine.running:,.0f} of {self._cycle.capacity or 0:,.0f} and has "
            f"{counted(mine.waiting_jobs, 'job')} ready to run, asking for {mine.waiting:,.0f} more.",
        ]
        if mine.triggered and mine.cap < 1:
            said.append(f"Its demand has jumped past its usual bound of {mine.cap:.0%} of the cluster.")
        last = {
            e.change.knob: e.change.domain for e in self._store.journal.entries(1000, domain=name) if e.change
        }
        said.append(self._settings([holding for knob, holding in self._held.items() if knob in last]))
        return Explanation(name, said, mine)

    def job(self, job_id: str, snapshot: Snapshot, loans: Loans | None = None) -> Explanation:
        whole = job_id.partition("_")[0]
        found = [job for job in snapshot.queue if whole in (job.job_id, job.handle)]
        found = [job for job in found if job.task_id == job_id] or found
        if not found:
            return self._past_job(job_id)
        job = min(found, key=lambda job: job.standing == Standing.RUNNING)
        domain = self._matcher.name(job.account, queue=job.partition)
        said = [f"Job {job_id} is in account {job.account}, which belongs to {_owner(domain)}."]
        if job.standing == Standing.RUNNING:
            said.append(f"It is running. {_exposure(job, loans, snapshot.taken)}")
        elif job.standing == Standing.BLOCKED:
            said.append(f"The scheduler's reason for its wait is {job.reason}. Steering is not why it waits.")
        elif not Meter.of(self._term.policy, self._store.cluster).covers(job.partition, job.qos):
            said.append("It lies outside the policy's scope. Steering is not why it waits.")
        else:
            said += self._waiting(job, domain, snapshot)
        said += self._loans(job.job_id)
        return Explanation(job_id, said, self._positions.get(domain))

    def _waiting(self, job: QueuedJob, domain: str, snapshot: Snapshot) -> list[str]:
        waited = show_duration(max(snapshot.taken - job.eligible, 0))
        said = [f"It has waited {waited}, and the scheduler's reason is {job.reason or 'None'}."]
        objects = {(Kind.ACCOUNT, name) for name in lineage(job.account, snapshot.accounts)}
        objects |= {(Kind.JOB, job.handle), (Kind.QOS, job.qos)}
        for name in job.partition.split(","):
            objects |= {(Kind.PARTITION, name), (Kind.ASSOCIATION, f"{job.account}/{job.user}/{name}")}
        mine = [holding for knob, holding in self._held.items() if (knob.kind, knob.name) in objects]
        if job.standing == Standing.CAPPED:
            ours = any(holding.knob.field == Field.GPU_CAP for holding in mine)
            said.append(f"A limit on GPUs holds it back, which {'fairsteer' if ours else 'the site'} set.")
        if not self._held:
            return [*said, "fairsteer has nothing set in the scheduler. Steering is not why it waits."]
        if position := self._positions.get(domain):
            said.append(self._rank(position))
        ahead = [
            f"{p.domain} ({counted(p.waiting_jobs, 'job')})"
            for p in self._positions.values()
            if p.waiting_jobs and (position is None or p.rank < position.rank)
        ]
        said.append(
            f"Steering favours waiting jobs of {listed(ahead)}."
            if ahead
            else "No domain is favoured over it."
        )
        return [*said, self._settings(mine)]

    def _past_job(self, job_id: str) -> Explanation:
        runs = self._store.jobs.by_id(job_id)
        if not runs:
            raise InputError(f"no job {job_id!r} is queued or stored; give the id that squeue shows")
        last, policy = max(runs, key=lambda job: job.submit), self._term.policy
        meter = Meter.of(policy, self._store.cluster)
        hours = float((meter.counts(runs) * meter.amounts(runs) * runs.numbers("elapsed")).sum()) / 3600
        domain = self._matcher.name(last.account, last.project, last.group, last.partition)
        said = (
            f"Job {job_id} has left the queue as {last.state}. It counts for {show_hours(hours)} "
            f"{hours_of(policy.resource)} in account {last.account}, which belongs to {_owner(domain)}."
        )
        return Explanation(job_id, [said, *self._loans(job_id)], self._positions.get(domain))

    def _loans(self, job_id: str) -> list[str]:
        zone, said = ZoneInfo(self._term.policy.timezone), []
        for entry in self._store.journal.entries(_MOST_TOLD, lever=LOANS, name=job_id):
            failure = f"a {entry.action} was tried, and is recorded as {entry.status}"
            deed = _DEEDS.get((entry.action, entry.status), failure)
            why = entry.detail or (entry.change.reason if entry.change else "")
            said.append(f"At {show_moment(entry.at, zone)} {deed}: {why.rstrip('.')}.")
        return said

    def _rank(self, mine: Position) -> str:
        place = f"number {mine.rank} of {len(self._positions)}"
        return f"In order of need {mine.domain} is {place}: it {mine.reason}."

    def _settings(self, held: list[Holding]) -> str:
        if not held:
            return (
                f"fairsteer has nothing set for it{' (shadow mode)' if self._cycle.mode == 'shadow' else ''}."
            )
        return f"fairsteer has set {listed(f'{h.knob} to {show_value(h.written)}' for h in held)}."


def _exposure(job: QueuedJob, loans: Loans | None, now: int) -> str:
    if loans is None:
        return "Loans are off, so fairsteer never stops a running job."
    if why := protection(job, loans, now):
        return f"It cannot be recalled now, because {why}."
    return f"It is on loan: it can be requeued, {show_duration(loans.grace)} or more after a notice."


def _owner(domain: str) -> str:
    return "no domain" if domain == UNASSIGNED else f"domain {domain}"
