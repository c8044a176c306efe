"""Why a domain stands where it does, and why a job waits, in plain words."""

import re
from dataclasses import dataclass, replace
from math import inf
from zoneinfo import ZoneInfo

from fairsteer.control.loans import protection
from fairsteer.control.meter import Meter
from fairsteer.errors import InputError
from fairsteer.importers.pbs_lives import REQUEUED, array_of
from fairsteer.model.cluster import QueuedJob, Snapshot, Standing
from fairsteer.model.cycles import Cycle
from fairsteer.model.knobs import Field, Kind, Knob, amount, show_value
from fairsteer.model.loans import LAPSE, LOANS, NOTICE, RECALL
from fairsteer.model.plan import Holding, Position, Status
from fairsteer.model.text import counted, hours_of, listed, show_hours
from fairsteer.model.times import MINUTE, show_duration, show_moment
from fairsteer.policy.matching import Matcher
from fairsteer.policy.schema import UNASSIGNED
from fairsteer.policy.timeline import Timeline
from fairsteer.reports.wording import things
from fairsteer.schedulers.base import Scheduler
from fairsteer.service.lending import usable_loans
from fairsteer.service.waiting import Figures, explain_wait, why_idle
from fairsteer.settings.config import Config
from fairsteer.store.store import Store

_NOTABLE = 0.005
_MOST_TOLD = 12
_A_JOB = re.compile(r"\bjob (\d+)")
"""The journal names the job that a recall was for, which is somebody else's."""
_DEEDS: dict[tuple[str, Status], str] = {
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
    figures: Figures | None = None
    """Only of a job."""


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
            f"It holds {mine.running:,.0f} of {self._cycle.capacity or 0:,.0f} {things(policy.resource)} and "
            f"has {counted(mine.waiting_jobs, 'job')} ready to run, asking for {mine.waiting:,.0f} more.",
        ]
        if mine.triggered and mine.cap < 1:
            said.append(f"Its demand has jumped past its usual bound of {mine.cap:.0%} of the cluster.")
        last = {
            e.change.knob: e.change.domain for e in self._store.journal.entries(1000, domain=name) if e.change
        }
        said.append(self._settings([holding for knob, holding in self._held.items() if knob in last]))
        return Explanation(name, said, mine)

    def job(self, job_id: str, scheduler: Scheduler, config: Config) -> Explanation:
        """Looks at the scheduler now. Nothing is written, there or in the store."""
        snapshot = self._with_groups(scheduler.snapshot())
        traits, whole = snapshot.traits, job_id.partition("_")[0].partition("+")[0]
        if traits.id_suffix:
            job_id = whole = self._full_id(job_id, snapshot)
            # A subjob that waits is known only as its array.
            if all(job.job_id != job_id for job in snapshot.queue) and not self._is_over(job_id):
                whole = array_of(job_id)
        found = [job for job in snapshot.queue if whole in (job.job_id, job.handle)]
        if "_" in job_id.partition(".")[0]:
            # Tasks that have not been split off the array yet have no name.
            found = [job for job in found if job.task_id == job_id] or [j for j in found if not j.task_id]
        if not found:
            return self._past_job(job_id)
        job = min(found, key=lambda job: (job.standing == Standing.RUNNING, job.standing == Standing.BLOCKED))
        domain = self._matcher.name_of(job)
        position = self._positions.get(domain)
        name = whole if traits.id_suffix else job_id
        home = f"Job {name} is in account {job.account}, which belongs to {_owner(domain)}."
        if "groups" in snapshot.hidden and not job.group:
            home = f"Job {name} is newer than fairsteer's last cycle, so its group is not counted yet."
        if job.standing == Standing.RUNNING:
            figures = Figures("running")
            said = [f"It is running. {self._exposure(job, config, snapshot.taken)}", home]
        else:
            figures, said = explain_wait(job, snapshot, scheduler, self._store)
            waited = f"It has waited {show_duration(max(snapshot.taken - job.eligible, 0))}. "
            reason = f"{traits.name}'s own {_reason(job.reason)}." if job.reason else ""
            said += [home, (reason if job.standing == Standing.BLOCKED else waited + reason).strip()]
            said += [self._stepped_back(job), self._kept_off(job, snapshot)]
            if not self._covers(job):
                said.append("It lies outside what the policy covers.")
            elif position and job.standing != Standing.BLOCKED:
                said.append(self._rank(position))
        return Explanation(job_id, [*filter(None, said), *self._loans(job.job_id)], position, figures)

    def _stepped_back(self, job: QueuedJob) -> str:
        held = self._held.get(Knob(Kind.JOB, job.handle, Field.NICE))
        points = amount(held.written) - amount(held.original) if held else 0
        said = f"Besides, it is {points:,} points lower for now, so that a late task of its owner goes first."
        return said if points > 0 else ""

    def _kept_off(self, job: QueuedJob, snapshot: Snapshot) -> str:
        held = self._held.get(Knob(Kind.JOB, job.handle, Field.EXCLUDED))
        if not (held and held.original != held.written == snapshot.values.get(held.knob, held.written)):
            return ""
        return f"Its hint keeps it off some nodes for now; see `fairsteer hint explain --job {job.handle}`."

    def _with_groups(self, snapshot: Snapshot) -> Snapshot:
        """PBS shows them only to its Managers, but the daemon has stored them, in lower case."""
        if "groups" not in snapshot.hidden:
            return snapshot
        spelt = {knob.name.lower(): knob.name for knob in snapshot.values if knob.kind == Kind.GROUP}
        groups = {array_of(job.job_id): job.group for job in self._store.jobs.still_open()}

        def filled(job: QueuedJob) -> QueuedJob:
            group = groups.get(job.handle, "")
            return job._replace(account=job.account or group, group=job.group or spelt.get(group, group))

        return replace(snapshot, queue=tuple(map(filled, snapshot.queue)))

    def _full_id(self, job_id: str, snapshot: Snapshot) -> str:
        """Users leave out the server, which is another one's for a job that was routed here, and `[]`."""
        head = job_id.partition(".")[0]
        names = (name for job in snapshot.queue for name in (job.job_id, job.handle))
        known = (name for name in names if name.partition(".")[0] in (head, f"{head}[]"))
        return next(known, head + snapshot.traits.id_suffix)

    def _is_over(self, job_id: str) -> bool:
        return any(job.state != REQUEUED for job in self._store.jobs.by_id(job_id))

    def _covers(self, job: QueuedJob) -> bool:
        return Meter.of(self._term.policy, self._store.cluster).covers(job.partition, job.qos)

    def _exposure(self, job: QueuedJob, config: Config, now: int) -> str:
        if config.cluster.levers.loans is None:
            return "Loans are off, so fairsteer never stops a running job."
        loans = usable_loans(config, self._cycle.findings)
        if loans is None or config.controller.strategy == "paper":
            return "Loans cannot be used on this cluster at present, so fairsteer stops no running job."
        if why := protection(job, loans, now) if self._covers(job) else "the policy does not cover it":
            return f"It cannot be recalled now, because {why}."
        if idle := why_idle(self._store):
            return f"It cannot be recalled while fairsteer is {idle}."
        return f"It is on loan: it can be requeued, {show_duration(loans.grace)} or more after a notice."

    def _past_job(self, job_id: str) -> Explanation:
        runs = self._store.jobs.runs_of(job_id)
        if not runs:
            raise InputError(f"no job {job_id!r} is queued or stored; give the id that the queue shows")
        last, policy = max(runs, key=lambda job: (job.submit, job.end or inf)), self._term.policy
        meter = Meter.of(policy, self._store.cluster)
        hours = float((meter.counts(runs) * meter.amounts(runs) * runs.numbers("elapsed")).sum()) / 3600
        domain = self._matcher.name(last.account, last.project, last.group, last.partition)
        said = (
            f"Job {job_id} has left the queue as {last.state}. It counts for {show_hours(hours)} "
            f"{hours_of(policy.resource)} in account {last.account}, which belongs to {_owner(domain)}."
        )
        return Explanation(
            job_id, [said, *self._loans(job_id)], self._positions.get(domain), Figures("ended")
        )

    def _loans(self, job_id: str) -> list[str]:
        zone, said = ZoneInfo(self._term.policy.timezone), []
        for entry in self._store.journal.entries(_MOST_TOLD, lever=LOANS, name=job_id):
            failure = f"a {entry.action} was tried, and is recorded as {entry.status}"
            deed = _DEEDS.get((entry.action, entry.status), failure)
            why = entry.detail or (entry.change.reason if entry.change else "")
            why = _A_JOB.sub(lambda found: found[0] if found[1] == job_id else "another job", why)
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
        personal = {Kind.JOB: "job", Kind.ASSOCIATION: "user"}
        told = [f"{h.knob} to {show_value(h.written)}" for h in held if h.knob.kind not in personal]
        for kind, noun in personal.items():
            if names := {h.knob.name.rsplit("/", 1)[0] for h in held if h.knob.kind == kind}:
                told.insert(0, f"the priority of {counted(len(names), noun)}")
        return f"fairsteer has set {listed(told)}."


def _reason(text: str) -> str:
    return f'words for why it waits are "{text}"' if " " in text else f"word for why it waits is {text}"


def _owner(domain: str) -> str:
    return "no domain" if domain == UNASSIGNED else f"domain {domain}"
