"""The demo: the daemon's own cycle against a simulated cluster, beside the same jobs left unsteered."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from zoneinfo import ZoneInfo

from fairsteer.control.runs import AsOf
from fairsteer.errors import FairsteerError
from fairsteer.model.cycles import Cycle
from fairsteer.model.plan import Status
from fairsteer.model.times import DAY, HOUR, to_epoch
from fairsteer.policy.load import load_policy
from fairsteer.policy.schema import FixedPeriod
from fairsteer.policy.timeline import Decision, Timeline
from fairsteer.publish.making import Request, make_report
from fairsteer.reports.books import Books
from fairsteer.reports.clerk import Clerk
from fairsteer.reports.model import Report
from fairsteer.reports.records import RecordsInMemory
from fairsteer.reports.whole import whole_report
from fairsteer.service.sources import Sources
from fairsteer.service.steering import Steering
from fairsteer.settings.config import Config
from fairsteer.shipped import shipped
from fairsteer.sim.cluster import SimulatedCluster
from fairsteer.sim.workload import PAPER_ACCOUNTS, PAPER_TENANTS, generate
from fairsteer.store.database import Database
from fairsteer.store.store import Store

CLUSTER, NODES, GPUS_PER_NODE, LOAD = "demo", 16, 8, 1.3
_START = "2026-01-05"
_WARM_UP = _PATIENCE = 3 * DAY
_CONFIG = {"mode": "enforce", "cycle": "30m", "clusters": {CLUSTER: {"levers": ["account_priority"]}}}


@dataclass(frozen=True)
class Demo:
    unsteered: Report
    steered: Report
    utilisation: tuple[float, float]
    """Unsteered, then steered."""
    jobs: int
    cycles: int
    changes: int


def run_demo(store_file: Path, days: int, seed: int, progress: Callable[[int, int, Cycle], None]) -> Demo:
    policy = load_policy(shipped("policies") / "six-domains.yaml").policy_at(0)
    period = FixedPeriod.model_validate({"length": f"{days}d", "start": _START})
    decision = Decision(((0, policy.model_copy(update={"period": period})),))
    span = decision.term_at(to_epoch(datetime.fromisoformat(_START), ZoneInfo(policy.timezone))).span
    first, gpus = span.start - _WARM_UP, NODES * GPUS_PER_NODE
    trace = generate(
        PAPER_TENANTS,
        cluster=CLUSTER,
        gpus=gpus,
        start=first,
        days=(span.end - first) / DAY,
        load=LOAD,
        seed=seed,
    )
    alone, steered = (
        SimulatedCluster(
            trace,
            name=CLUSTER,
            nodes=NODES,
            gpus_per_node=GPUS_PER_NODE,
            accounts=PAPER_ACCOUNTS,
            start=first,
            patience=_PATIENCE,
        )
        for _ in range(2)
    )
    alone.advance(span.end)
    config = Config.model_validate(_CONFIG)
    store = Store(Database.open(str(store_file), create=True, durable=False), CLUSTER, alone=True)
    try:
        steering = Steering(config, decision, steered, store, lambda: steered.now, "demo")
        moments = [*range(span.start, span.end, config.cycle), span.end - 1]
        for done, moment in enumerate(moments, 1):
            steered.advance(moment)
            cycle, _ = steering.cycle()
            if not cycle.healthy:
                raise FairsteerError(f"the demo's cycle {done} went wrong: {cycle.verdict}")
            progress(done, len(moments), cycle)
        changes = len(store.journal.entries(status=Status.APPLIED))
    finally:
        store.database.close()
    records = RecordsInMemory(CLUSTER, alone.jobs_between(0, span.end), PAPER_ACCOUNTS)
    books = Books([Clerk(records)], Timeline.of(decision), AsOf(span.end))
    before = whole_report(books, span, capacity=gpus)
    start, end = (datetime.fromtimestamp(moment, ZoneInfo(policy.timezone)) for moment in span)
    with closing(Sources(store_url=str(store_file))) as sources:
        after = make_report(sources, Request(start, end, as_of=end))
    capacity = gpus * span.seconds / HOUR
    busy = (before.periods[0].delivered_hours / capacity, after.periods[0].delivered_hours / capacity)
    return Demo(before, after, busy, len(trace), len(moments), changes)
