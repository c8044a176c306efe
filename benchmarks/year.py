"""Runs the daemon's cycle for a simulated year, and judges whether memory, time and the store stay flat.

.venv/bin/python benchmarks/year.py [--periods 12] [--period month] [--cycle 15m] [--keep AGE]

The real cycle steers in enforce mode on SQLite. Retention runs daily, and each closed period's report is
kept. The simulated cluster lives in a second process, as Slurm would, and so does the making of reports, as
in the daemon. The two take turns, and only this one is measured. The exit status is 1 if a check fails.
"""

import argparse
import multiprocessing
import os
import sys
import tempfile
import time
from collections import Counter
from contextlib import closing
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial
from itertools import pairwise
from pathlib import Path
from statistics import mean
from zoneinfo import ZoneInfo

from sqlalchemy import event

from fairsteer.actuation.mirror import Mirror
from fairsteer.model.times import DAY, iso, to_epoch
from fairsteer.policy.load import load_policy
from fairsteer.policy.schema import Policy
from fairsteer.policy.timeline import Decision, Timeline
from fairsteer.publish.publisher import Publisher, Trouble
from fairsteer.publish.site import Site
from fairsteer.reports.tables import text_table
from fairsteer.service.retention import Pruner
from fairsteer.service.steering import Steering
from fairsteer.settings.config import Config
from fairsteer.shipped import shipped
from fairsteer.store.database import Database
from fairsteer.store.sizes import table_sizes
from fairsteer.store.store import Store

CLUSTER, GPUS_PER_NODE, LOAD, PATIENCE = "year", 8, 1.2, 3 * DAY
MEMORY_SLACK, TIME_SLACK, STEPS_SLACK, ROWS_SLACK = 1.05, 1.25, 1.25, 1.25
KEPT = {
    "jobs": "jobs job_days volumes",
    "cycles": "cycles",
    "writes": "journal",
    "periods": "period_targets reports report_files",
}
"""The tables that default retention lets grow, by what they grow with."""
THINNED = ("cycle_detail", "usage_windows", "deliveries")
STEP = 100


class Elsewhere:
    """Stands in for the simulated cluster, which another process runs."""

    def __init__(self, *recipe):
        context = multiprocessing.get_context("spawn")
        self._pipe, theirs = context.Pipe()
        self._process = context.Process(target=_serve, args=(theirs, *recipe), daemon=True)
        self._process.start()
        theirs.close()

    def __getattr__(self, name):
        return partial(self._call, name)

    def _call(self, name, *arguments):
        self._pipe.send((name, arguments))
        answer = self._pipe.recv()
        if isinstance(answer, Exception):
            raise answer
        return answer

    def close(self):
        self._process.terminate()
        self._process.join()


def _serve(pipe, nodes, start, end):
    from fairsteer.publish.drafting import draft
    from fairsteer.sim.cluster import SimulatedCluster
    from fairsteer.sim.workload import PAPER_ACCOUNTS, PAPER_TENANTS, generate

    size = {"gpus": nodes * GPUS_PER_NODE, "days": (end - start) / DAY, "load": LOAD}
    trace = generate(PAPER_TENANTS, cluster=CLUSTER, start=start, seed=1, **size)
    shape = {"nodes": nodes, "gpus_per_node": GPUS_PER_NODE, "accounts": PAPER_ACCOUNTS}
    cluster = SimulatedCluster(trace, name=CLUSTER, start=start, patience=PATIENCE, **shape)
    while True:
        name, arguments = pipe.recv()
        try:
            pipe.send((draft if name == "draft" else getattr(cluster, name))(*arguments))
        except Exception as error:
            pipe.send(error)


@dataclass
class Period:
    start: str
    cycles: int = 0
    seconds: float = 0.0
    steps: int = 0
    """Of SQLite's virtual machine. Unlike time, they do not depend on what else the computer does."""
    pruning: float = 0.0
    memory: float = 0.0
    rows: Counter = field(default_factory=Counter)
    bytes: Counter = field(default_factory=Counter)
    days: float = 0.0
    """From the start of the run to the period's end."""


class Year:
    def __init__(self, folder, options):
        policy = load_policy(shipped("policies") / "six-domains.yaml").policy_at(0)
        period = {"period": options.period, "carry_over": {"fraction": "50%"}}
        self.decision = Decision(((0, Policy.model_validate(policy.model_dump(mode="json") | period)),))
        self.zone, timeline = ZoneInfo(policy.timezone), Timeline.of(self.decision)
        self.spans = [timeline.term_at(to_epoch(datetime.fromisoformat("2026-01-05"), self.zone)).span]
        while len(self.spans) < options.periods:
            self.spans.append(timeline.term_at(self.spans[-1].end).span)
        self.config = Config.model_validate(
            {
                "mode": "enforce",
                "cycle": options.cycle,
                "store": f"sqlite:///{folder}/year.db",
                "clusters": {CLUSTER: {"levers": ["account_priority", "gpu_caps"]}},
                "reports": {"formats": ["json"]},
                "retention": dict.fromkeys(THINNED, options.keep) if options.keep else {},
            }
        )
        self.now, self.steps = self.spans[0].start, 0
        self.cluster = Elsewhere(options.nodes, self.now - PATIENCE, self.spans[-1].end)
        self.database = Database.open(self.config.store, create=True, durable=False)
        self.database.engine.dispose()
        event.listen(self.database.engine, "connect", lambda db, _: db.set_progress_handler(self._step, STEP))
        self.store, site = Store(self.database, CLUSTER), Site(self.config, Path(folder, "fairsteer.yaml"))
        parts = (self.config, self.decision, self.cluster, self.store, self._clock, "year")
        self.steering = Steering(*parts, Mirror(Path(folder, "state"), CLUSTER, "0" * 8))
        self.publisher = Publisher(site, self.database, self.cluster.draft, self._clock)

    def _clock(self):
        return self.now

    def _step(self):
        self.steps += STEP

    def close(self):
        self.cluster.close()
        self.database.close()

    def run(self, span):
        period = Period(iso(span.start, self.zone)[:10])
        for self.now in range(span.start, span.end, self.config.cycle):  # noqa: B020
            self.cluster.advance(self.now)
            seconds, steps = time.process_time(), self.steps
            cycle, _ = self.steering.cycle()
            period.seconds += time.process_time() - seconds
            period.steps += self.steps - steps
            period.cycles += 1
            if not cycle.healthy:
                sys.exit(f"the cycle at {iso(self.now)} went wrong: {cycle.verdict}")
            if (self.now - span.start) % DAY < self.config.cycle:
                self._chores(period)
            period.memory = max(period.memory, _resident())
        self._measure_store(period)
        return period

    def _chores(self, period):
        if troubles := [news for news in self.publisher.round() if isinstance(news, Trouble)]:
            sys.exit(troubles[0].message)
        seconds = time.process_time()
        for cut in Pruner(self.config, self.database, self.now).cuts():
            sum(cut.surplus.drop())
        period.pruning += time.process_time() - seconds

    def _measure_store(self, period):
        for table in table_sizes(self.database):
            period.rows[table.name], period.bytes[table.name] = table.rows, table.bytes or 0
        period.days = (self.now - self.spans[0].start) / DAY


def _resident():
    """Without the pages of libraries: the kernel takes those back, which could hide a leak."""
    resident, of_files = map(int, Path("/proc/self/statm").read_text().split()[1:3])
    return (resident - of_files) * os.sysconf("SC_PAGE_SIZE") / 2**20


def checks(periods, domains):
    """The last third against the middle third, by when the caches are warm and retention has begun."""
    third = len(periods) // 3
    middle, late = periods[-2 * third : -third], periods[-third:]

    def flat(what, measure, slack, over=mean, spare=0):
        before, after = (over(map(measure, part)) for part in (middle, late))
        limit = before * slack + spare
        return after <= limit, f"{what}: {before:,.1f}, then {after:,.1f}; the limit is {limit:,.1f}"

    yield flat("memory, MiB", lambda p: p.memory, MEMORY_SLACK, max)
    yield flat("CPU time of a cycle, ms", lambda p: 1000 * p.seconds / p.cycles, TIME_SLACK)
    yield flat("SQL steps of a cycle", lambda p: p.steps / p.cycles, STEPS_SLACK)
    growing = " ".join(KEPT.values()).split()
    # One cycle of each day, and the last of each period, keep a row for each domain.
    daily = domains * (late[-1].days - middle[-1].days + third)
    # The plans that are kept are those of the latest writes, and some periods have many more than others.
    writes = [b - a for a, b in pairwise([0, *(period.rows["journal"] for period in periods)])]
    busier = max(max(writes[-third:]) - max(writes[-2 * third : -third]), 0)
    for name in sorted(set(late[-1].rows) - set(growing)):
        spare = {"cycle_domains": daily, "plan_changes": busier + 2 * domains}.get(name, 2 * domains)
        if late[-1].rows[name] > 2 * domains:
            yield flat(f"rows of {name}", lambda p, name=name: p.rows[name], ROWS_SLACK, max, spare)
    for name in ("jobs", "cycles", "journal"):
        yield flat(f"bytes a row of {name}", lambda p, name=name: p.bytes[name] / p.rows[name], ROWS_SLACK)
    yield flat("bytes of volumes a job", lambda p: p.bytes["volumes"] / p.rows["jobs"], ROWS_SLACK)


def tables(periods):
    header = [
        "Period",
        "Cycles",
        "Memory, MiB",
        "CPU a cycle, ms",
        "SQL steps a cycle",
        "Pruning, s",
        "Store, MiB",
    ]
    yield text_table(header, map(line, periods))
    names = [name for name in periods[-1].rows if any(period.rows[name] for period in periods)]
    for title, cell in (("Rows", lambda p, n: p.rows[n]), ("KiB", lambda p, n: p.bytes[n] // 1024)):
        cells = ([name, *(f"{cell(period, name):,}" for period in periods)] for name in names)
        yield text_table([title, *(period.start[5:] for period in periods)], cells)


def line(period):
    each = (f"{1000 * period.seconds / period.cycles:.1f}", f"{period.steps // period.cycles:,}")
    size = f"{period.bytes.total() / 2**20:.1f}"
    return [period.start, f"{period.cycles:,}", f"{period.memory:.0f}", *each, f"{period.pruning:.2f}", size]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--periods", type=int, default=12, choices=range(3, 200), metavar="N")
    parser.add_argument("--period", default="month", choices=["week", "month", "quarter"])
    parser.add_argument("--cycle", default="15m")
    parser.add_argument("--keep", metavar="AGE", help="in place of the default ages; `forever` must fail")
    parser.add_argument("--nodes", type=int, default=8)
    options, periods = parser.parse_args(), []
    with tempfile.TemporaryDirectory() as folder, closing(Year(folder, options)) as year:
        for span in year.spans:
            periods.append(year.run(span))
            print(*line(periods[-1]), sep="  ", file=sys.stderr, flush=True)
    print(*tables(periods), sep="\n\n", end="\n\n")
    results = list(checks(periods, len(year.decision.policy_at(0).leaves())))
    for passed, said in results:
        print("ok    " if passed else "FAILED", said)
    flat = all(passed for passed, _ in results)
    print("\nVerdict:", "flat" if flat else "something grows with history")
    return 0 if flat else 1


if __name__ == "__main__":
    sys.exit(main())
