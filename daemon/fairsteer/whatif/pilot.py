"""Drives a simulated cluster with the daemon's controller, levers and guards, cycle by cycle."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from fairsteer.control.foresight import Ahead
from fairsteer.control.lenders import is_contested
from fairsteer.control.levers.base import Ground
from fairsteer.control.levers.choose import build_levers, hard_ceilings
from fairsteer.control.loans import plan_loans
from fairsteer.control.meter import Meter
from fairsteer.control.outlook import Outlook
from fairsteer.control.planner import make_plan
from fairsteer.control.pressure import Memory
from fairsteer.control.queue import Queue
from fairsteer.control.runs import AsOf, Runs
from fairsteer.control.steer import Situation, steer
from fairsteer.control.windows import HISTORY, measure_windows
from fairsteer.errors import InputError
from fairsteer.model.jobtable import Indices
from fairsteer.model.knobs import Field, Knob
from fairsteer.model.loans import Notice
from fairsteer.model.plan import Change, Holding, Position
from fairsteer.model.shares import Vector
from fairsteer.model.times import DAY, Span
from fairsteer.model.windows import Window
from fairsteer.policy.matching import Matcher
from fairsteer.policy.schema import Policy, Scope
from fairsteer.policy.targets import shares_of
from fairsteer.policy.timeline import Term
from fairsteer.service.steering import examine
from fairsteer.sim.trace import NEVER
from fairsteer.whatif.ledger import Ledger
from fairsteer.whatif.seer import Seer
from fairsteer.whatif.strategies import Simulation
from fairsteer.whatif.trial import CLUSTER

MOST_CYCLES = 2_000_000
_LONG_GAP = 7 * DAY
"""While the cluster is empty for longer than this, the cycles are left out."""


class _Placed(Matcher):
    """On the simulated cluster, a job's account alone tells its domain."""

    def __init__(self, policy: Policy, domain_of: Mapping[str, str]) -> None:
        super().__init__(policy, {})
        self.fields = frozenset({"account"})
        place = {name: index for index, name in enumerate(self.domains)}
        self._index = {account: place.get(domain, self.unassigned) for account, domain in domain_of.items()}

    def index(self, account: str, project: str = "", group: str = "", queue: str = "") -> int:
        return self._index.get(account, self.unassigned)


class Pilot:
    """Cycles fall on the multiples of the configuration's `cycle`."""

    def __init__(self, simulation: Simulation, seer: Seer | None = None) -> None:
        self.cycles = self.writes = 0
        self._simulation, self._cluster = simulation, simulation.cluster
        config = simulation.trial.config
        controller = config.controller.model_copy(update={"strategy": simulation.trial.strategy})
        self._config = config.model_copy(update={"controller": controller})
        self._loans = config.cluster.levers.loans
        self._holdings: dict[Knob, Holding] = {}
        self._notices: Sequence[Notice] = ()
        self._rounds: dict[str, set[int]] = {}
        self._memory = Memory()
        self._windows: list[Window] = []
        self._outlook: tuple[int, Outlook] | None = None
        self._seer, self._next_look = seer or Seer(self._cluster, controller.window), 0
        self._run_times: Vector | None = None
        self._work: Ahead | None = None
        self._demand: Ahead | None = None

    def run(self) -> None:
        """Until no job waits or is yet to come."""
        cluster, engine, step = self._cluster, self._cluster.engine, self._config.cycle
        now, period_end = -(-cluster.now // step) * step, 0
        while engine.next_arrival < NEVER or engine.has_queue:
            if self.cycles == MOST_CYCLES:
                raise InputError(
                    f"the replay has not ended after {MOST_CYCLES:,} cycles; give a longer --cycle, "
                    "a --patience, or a shorter stretch with --from and --to"
                )
            cluster.advance(now)
            if now >= period_end:
                period_end = self._begin(self._simulation.trial.decision.term_at(now)).end
            self._cycle(now)
            self.cycles, now = self.cycles + 1, now + step
            if now + _LONG_GAP < engine.next_arrival < NEVER and not len(engine.alive):
                now = engine.next_arrival // step * step

    def _begin(self, term: Term) -> Span:
        """Jobs out of scope are unassigned here, so the policy needs no scope any more."""
        self._targets = self._simulation.targets(term)
        self._term = term._replace(policy=term.policy.model_copy(update={"scope": Scope()}))
        self._target = shares_of(self._targets).tolist()
        self._ceilings = hard_ceilings(term.policy, self._targets)
        self._meter = Meter.of(self._term.policy, CLUSTER)
        self._matcher = _Placed(term.policy, self._simulation.domain_of)
        self._ledger = Ledger(self._cluster.engine, self._meter, self._matcher, term.span)
        self._windows, self._outlook, self._next_look = [], None, 0
        # Levers that do not look at jobs stay the same for the whole period, so they get the live values.
        queue = self._survey().queue
        snapshot = replace(queue.snapshot, values=self._cluster.engine.values)
        self._capacity = queue.capacity
        self._ground = Ground(self._term, replace(queue, snapshot=snapshot), self._holdings)
        self._levers, findings = examine(self._config, self._cluster, self._ground, self._ceilings)
        if blocking := next((finding for finding in findings if finding.blocks), None):
            raise InputError(
                f"the lever {blocking.lever} cannot be simulated: {blocking.message}; {blocking.fix}"
            )
        return term.span

    def _cycle(self, now: int) -> None:
        config, memory, span = self._config, self._memory, self._term.span
        if now >= self._next_look:
            self._look_ahead(now)
        hours, load = self._ledger.observe(memory, self._run_times)
        outlook = self._look_out(now) if config.controller.strategy == "paper" else None
        situation = Situation(
            domains=self._matcher.domains,
            target=self._target,
            hours=hours,
            time_gone=now - span.start,
            time_left=span.end - now,
            capacity=self._capacity,
            pressure=load,
            previous=memory.positions,
            outlook=outlook,
            work=self._work,
        )
        positions = steer(situation, config.controller)
        self._memory = Memory(positions, now, now)
        ground, levers, queue = self._ground, self._levers, None
        if any(lever.looks_at_jobs for lever in levers):
            ground = self._survey()
            levers, queue = build_levers(config, ground, self._ceilings), ground.queue
        changes = make_plan(levers, positions, ground, config.guards).changes
        self._recall(positions, queue, now)
        self._write(changes)

    def _look_ahead(self, now: int) -> None:
        advisers, seer, paper = self._config.advisers, self._seer, self._config.controller.strategy == "paper"
        self._next_look = (now // seer.step + 1) * seer.step
        if advisers.run_times and advisers.run_times.booked_hours and not paper:
            self._run_times = seer.run_times()
        if advisers.forecast and advisers.forecast.uses.expected_work and not paper:
            self._work = seer.forecast(self._meter, self._matcher, work=True)
        if advisers.forecast and advisers.forecast.uses.caps and paper:
            self._demand = seer.forecast(self._meter, self._matcher, work=False)

    def _survey(self, only: Indices | None = None) -> Ground:
        snapshot = self._cluster.snapshot(only)
        for knob in self._holdings.keys() - snapshot.values.keys():
            del self._holdings[knob]
        caps = {knob for knob in self._holdings if knob.field == Field.GPU_CAP}
        return Ground(self._term, Queue(snapshot, self._meter, self._matcher, caps), self._holdings)

    def _write(self, changes: Sequence[Change]) -> None:
        for knob, old, new, lever, *_ in changes:
            self._cluster.write([knob], new)
            original = self._holdings[knob].original if knob in self._holdings else old
            self._holdings[knob] = Holding(knob, lever, original, new, "")
            if new == original:
                del self._holdings[knob]
        self.writes += len(changes)

    def _recall(self, positions: Sequence[Position], queue: Queue | None, now: int) -> None:
        loans = self._loans
        if not (loans and is_contested(positions)):
            self._notices = ()
            return
        queue = (
            queue or self._survey(self._ledger.within_reach(self._capacity, loans.recalls_per_cycle)).queue
        )
        plan = plan_loans(queue, positions, self._notices, loans, self._config.cycle, self._rounds)
        for wanted in plan.recall:
            self._cluster.requeue(wanted.job)
            self._rounds.setdefault(wanted.waiter, set()).add(now)
        self._notices = plan.notices_after(now)

    def _look_out(self, now: int) -> Outlook:
        settings = self._config.controller
        length, closed = settings.window, now // settings.window * settings.window
        if self._outlook is None or self._outlook[0] != closed:
            first = closed - HISTORY * length
            span = Span(max(self._outlook[0], first) if self._outlook else first, closed)
            runs = Runs.of(self._cluster.jobs_between(*span), self._meter, AsOf(now))
            fresh = measure_windows([(runs, self._matcher)], self._matcher.domains, span, length)
            self._windows = [window for window in (*self._windows, *fresh) if window.start >= first]
            outlook = Outlook.of(self._windows, self._targets, self._ceilings, self._capacity, settings)
            window = Span(closed, closed + length)
            self._outlook = (closed, outlook.foreseeing(self._demand, self._targets, self._capacity, window))
        return self._outlook[1]
