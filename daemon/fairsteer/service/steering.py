"""One cycle: observe, decide, apply, record. The daemon, `plan`, `apply` and the demo all run this."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial

from fairsteer.actuation.mirror import Mirror
from fairsteer.actuation.recalls import Recaller, lapse, settle
from fairsteer.actuation.restore import STEER
from fairsteer.actuation.writer import Clock, Writer, Written
from fairsteer.control.deviation import Book, judge
from fairsteer.control.levers.base import Ground, Lever
from fairsteer.control.levers.choose import build_levers, check_policy, hard_ceilings, reach_of
from fairsteer.control.meter import Meter
from fairsteer.control.observe import for_the_record, observe
from fairsteer.control.planner import make_plan
from fairsteer.control.plausible import doubts, ghosts
from fairsteer.control.pressure import Memory
from fairsteer.control.queue import Queue
from fairsteer.control.runs import AsOf
from fairsteer.control.steer import Situation, steer
from fairsteer.errors import FairsteerError, StoreError, Superseded
from fairsteer.model.cluster import AccountTree, Snapshot
from fairsteer.model.cycles import Cycle, Outcome
from fairsteer.model.findings import Finding, Level
from fairsteer.model.knobs import Field, Kind, Knob
from fairsteer.model.leases import Claim
from fairsteer.model.plan import Holding
from fairsteer.model.times import show_duration
from fairsteer.policy.matching import Matcher
from fairsteer.policy.targets import shares_of
from fairsteer.policy.timeline import Decision, Term, Timeline
from fairsteer.reports.books import Books
from fairsteer.reports.clerk import Clerk
from fairsteer.schedulers.base import Scheduler
from fairsteer.service.advising.contained import advised_levers
from fairsteer.service.advising.outlook import Advised
from fairsteer.service.advising.placement import moves_due
from fairsteer.service.gate import Gate
from fairsteer.service.lending import check_loans, loans_due
from fairsteer.service.outlook import Lookout
from fairsteer.service.peers import Peer
from fairsteer.service.polling import STOPPING, Poller, earliest_needed
from fairsteer.service.verdict import Assessment, concluded, foreseen
from fairsteer.settings.config import Config
from fairsteer.store.pool import Pool
from fairsteer.store.store import Store


class Steering:
    def __init__(
        self,
        config: Config,
        decision: Decision,
        scheduler: Scheduler,
        store: Store,
        clock: Clock,
        actor: str,
        mirror: Mirror | None = None,
    ) -> None:
        self.config, self.decision, self.scheduler, self.store = config, decision, scheduler, store
        self.writer = Writer(scheduler, store, clock, actor, mirror)
        self.seen: tuple[Term, Snapshot] | None = None
        """What the last cycle saw, if it measured anything. Any thread may ask."""
        self._lookout = Lookout(store, config.controller)
        self._gate = Gate(config, store.database, decision, actor)
        names = config.cluster_names
        self._pool = Pool([store if name == store.cluster else Store(store.database, name) for name in names])
        self._clerks = {other.cluster: Clerk(other.jobs, keeps=True) for other in self._pool.stores}

    def preview(self) -> Assessment:
        """What a cycle would do now. It brings accounting up to date, and records nothing else."""
        with self.store.exclusive():
            return self._assess(record=False)

    def cycle(
        self, stopping: Callable[[], bool] = lambda: False, claim: Claim | None = None
    ) -> tuple[Cycle, Written]:
        """A failure is the cycle's outcome. Only a daemon that has lost its `claim` gets an exception."""
        try:
            with self.store.exclusive(claim):
                assessment = self._assess(record=True, stopping=stopping)
                cycle = foreseen(assessment, self.config.mode)
                cycle = self.store.cycles.add(cycle, assessment.positions, assessment.changes)
                self.seen = (assessment.term, assessment.queue.snapshot)
                lapsed = lapse(self.writer, assessment.loans.lapsed, cycle.id)
                if not assessment.will_write(self.config.mode):
                    return cycle, Written(lapsed)
                try:
                    written = self._write(assessment, cycle.id, stopping)
                except Exception:
                    with suppress(FairsteerError):
                        self.store.cycles.conclude(cycle._replace(outcome=Outcome.FAILED))
                    raise
                written.entries[:0] = lapsed
                cycle = concluded(cycle, assessment, written)
                self.store.cycles.conclude(cycle)
                return cycle, written
        except FairsteerError as error:
            if claim and isinstance(error, Superseded):
                raise
            cycle = Cycle(int(self.writer.clock()), self.config.mode, Outcome.FAILED, f"failed: {error}")
            with suppress(StoreError):
                cycle = self.store.cycles.add(cycle) if claim is None or claim.holds() else cycle
            return cycle, Written()

    def _write(self, assessment: Assessment, cycle: int, stopping: Callable[[], bool]) -> Written:
        """Values come first, so that recalled GPUs go to the domain that is due them."""
        snapshot = assessment.queue.snapshot
        objection = partial(self._objection, snapshot, stopping)
        written = self.writer.write(assessment.plan.changes, snapshot, STEER, cycle, objection)
        if loans := self.config.cluster.levers.loans:
            Recaller(self.writer, loans, cycle, objection, written).carry_out(assessment.loans)
        return written

    def _objection(self, snapshot: Snapshot, stopping: Callable[[], bool]) -> str:
        if stopping():
            return STOPPING
        if self.store.jobs.marks().paused:
            return "writing was paused"
        return self._staleness(snapshot)

    def _staleness(self, snapshot: Snapshot) -> str:
        age = self.writer.clock() - snapshot.clock_ahead - snapshot.taken
        too_old = abs(age) > self.config.guards.max_data_age
        return f"the view of the cluster is {show_duration(abs(age))} old" if too_old else ""

    def _assess(self, record: bool, stopping: Callable[[], bool] = lambda: False) -> Assessment:
        store, config = self.store, self.config
        snapshot = self.scheduler.snapshot()
        now = snapshot.taken
        holdings = self.writer.catch_up(snapshot, record=record).holdings
        if record:
            settle(self.writer)
        timeline = self._timeline(now, record)
        term = timeline.term_at(now)
        tree = store.jobs.save_tree(snapshot.accounts)
        ground = survey(store.cluster, term, snapshot, tree, holdings)
        queue = ground.queue
        poller = Poller(self.scheduler, store.jobs, config.cluster.polling, stopping)
        earliest = earliest_needed(timeline, term)
        notices = poller.poll(snapshot, earliest, queue.blocked)

        books = Books(list(self._clerks.values()), timeline, AsOf(now), self._pool.fixed_targets)
        tally, recent, recent_from = self._clerks[store.cluster].tally_now(
            queue.meter, term.span, books.as_of
        )
        book, peers = Book(tally, queue.matcher, term.span, books.as_of), self._peers(books, term)
        last = store.cycles.last(measured=True)
        distrust = [*doubts(queue, recent, config.guards, last.at if last else None)]
        targets = books.targets(term)
        if record and not distrust and all(peer.has_read(earliest, term) for peer in peers):
            store.policies.fix_targets(term, targets)
        all_books = [book, *(peer.book for peer in peers)]
        deviation = judge(all_books, shares_of(targets))
        ceilings = hard_ceilings(term.policy, targets)
        memory = Memory(store.cycles.positions(last), last.at if last else 0, recent_from)
        left, advised = max(term.span.end - now, 0), Advised(config, store, queue)
        situation = Situation(
            domains=list(targets),
            target=deviation.target.tolist(),
            hours=[*deviation.hours.tolist(), deviation.unassigned_hours],
            time_gone=now - term.span.start,
            time_left=left,
            capacity=queue.capacity,
            pressure=observe(queue, book, recent, memory, advised.run_times()),
            previous=memory.positions,
            elsewhere=[peer.prospects(left) for peer in peers],
            outlook=advised.capped(self._lookout.outlook(books, term, targets, queue.capacity), targets),
            work=advised.work(list(targets)),
        )
        positions = for_the_record(steer(situation, config.controller), situation, deviation, all_books)

        levers, findings = examine(config, self.scheduler, ground, ceilings, store)
        findings += [
            *ghosts(snapshot, recent),
            *notices,
            *self._gate.findings,
            *advised.findings(books, targets),
        ]
        findings += [finding for peer in peers for finding in peer.findings(now, config)]
        plan = make_plan(levers, positions, ground, config.guards)
        distrust += filter(None, [self._staleness(snapshot)])
        paused = store.jobs.marks().paused
        names = [lever.name for lever in levers]
        moves = moves_due(config, ground, store) if "job_placement" in names else []
        loans = loans_due(config, findings, store.journal, queue, positions, moves)
        return Assessment(
            term, queue, deviation, positions, findings, names, holdings, plan, distrust, paused, loans
        )

    def _peers(self, books: Books, term: Term) -> list[Peer]:
        others = (other for other in self._pool.stores if other is not self.store)
        return [Peer.of(other, self._clerks[other.cluster], books, term) for other in others]

    def _timeline(self, now: int, record: bool) -> Timeline:
        def is_new(decisions: list[tuple[int, Decision]]) -> bool:
            return not decisions or decisions[-1][1].digest != self.decision.digest

        decisions = self._pool.decisions()
        self.decision = self._gate.choose(now, record)
        if record and (is_new(decisions) or is_new(self.store.policies.decisions())):
            self.store.policies.put_in_force(self.decision, now)
        return Timeline([*decisions, (now, self.decision)] if is_new(decisions) else decisions)


def survey(
    cluster: str, term: Term, snapshot: Snapshot, tree: AccountTree, holdings: Mapping[Knob, Holding]
) -> Ground:
    ours = {knob for knob, held in holdings.items() if knob.field == Field.GPU_CAP and not held.yielded}
    return Ground(
        term, Queue(snapshot, Meter.of(term.policy, cluster), Matcher(term.policy, tree), ours), holdings
    )


def examine(
    config: Config,
    scheduler: Scheduler,
    ground: Ground,
    ceilings: Mapping[str, float],
    store: Store | None = None,
) -> tuple[list[Lever], list[Finding]]:
    """The levers that can be used, and what was found about them all."""
    advised, findings = advised_levers(config, ground, store)
    levers = [*build_levers(config, ground, ceilings), *advised]
    reach = reach_of(levers, ground, config.cluster.accept_preemption)
    if loans := config.cluster.levers.loans:
        reach = replace(reach, loan_qos=frozenset(loans.qos))
    if placement := config.cluster.levers.job_placement:
        reach = replace(reach, prefers_at_submit=bool(placement.table))
    findings += [*scheduler.inspect(ground.queue.snapshot, reach), *check_policy(levers, ground, ceilings)]
    findings += [
        Finding(
            Level.WARNING,
            "changed-by-hand",
            f"{knob} was changed by hand, so fairsteer leaves it alone",
            "`fairsteer resume --retake` steers it again",
            holding.lever,
        )
        for knob, holding in ground.holdings.items()
        if holding.yielded and knob.kind != Kind.JOB
    ]
    barred = {finding.lever for finding in findings if finding.blocks}
    usable = [lever for lever in levers if not barred & {None, lever.name}]
    return usable, [*findings, *check_loans(config, ground, [lever.name for lever in usable])]
