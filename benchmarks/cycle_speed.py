"""Times the daemon's cycle at a very large centre, with all the stored jobs inside the open period.

.venv/bin/python benchmarks/cycle_speed.py [--postgres] [--lever NAME] [STORED_JOBS ...]

The real adapter, store and controller run in enforce mode. A real Slurm answers the questions about its
settings; those about jobs, nodes and accounts get generated answers in Slurm's own form. A cycle's own work
is its time on the clock, less the time spent waiting for those answers.
"""

import argparse
import os
import re
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from unittest import mock

import centre
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fairsteer.policy.schema import Policy
from fairsteer.policy.timeline import Decision
from fairsteer.schedulers.slurm import adapter
from fairsteer.schedulers.slurm.runner import Runner
from fairsteer.service.steering import Steering
from fairsteer.settings.config import Config
from fairsteer.store.database import Database
from fairsteer.store.store import Store
from fairsteer.testbed.postgres import Postgres
from fairsteer.testbed.slurm import Testbed

PERIOD, DAY = 1_767_225_600, 86400
NOW = PERIOD + 80 * DAY + 3 * 3600
WAITING, RUNNING, NODES, CYCLE, TURNOVER = 50_000, 4_000, 1_200, 300, 400
CYCLES = 24


class Centre(Runner):
    """In each cycle, TURNOVER jobs end, as many start, and as many arrive."""

    def __init__(self, environment):
        super().__init__(environment, 120)
        self.now, self.reads, self.writes, self.waited, self.priorities = NOW, 0, 0, 0.0, {}
        rng, count = np.random.default_rng(2), WAITING + RUNNING + TURNOVER * (CYCLES + 4)
        number = np.arange(count)

        def turn(behind):
            return NOW + (number - behind) * CYCLE // TURNOVER

        times = {"submit": turn(WAITING + RUNNING), "start": turn(RUNNING), "end": turn(0)}
        self.jobs = centre.draw(rng, count) | times | {"id": number + 50_000_000}
        self.jobs["limit"] = np.maximum(self.jobs["limit"], 60)
        self.pairs = sorted(
            {((user * 7 + n) % centre.ACCOUNTS, user) for user in range(centre.USERS) for n in (0, 1)}
        )

    def seen(self, start, end):
        jobs = self.jobs
        wanted = (jobs["submit"] < min(end, self.now)) & ((jobs["end"] >= start) | (jobs["end"] > self.now))
        jobs = {name: values[wanted] for name, values in jobs.items()}
        started, ended = jobs["start"] <= self.now, jobs["end"] <= self.now
        state = np.where(ended, "COMPLETED", np.where(started, "RUNNING", "PENDING"))
        return jobs | {"start": jobs["start"] * started, "end": jobs["end"] * ended, "state": state}

    def ask(self, *argv):
        began = time.perf_counter()
        answer = getattr(self, argv[0], lambda _: None)(" ".join(argv))
        answer = super().ask(*argv) if answer is None else answer
        self.reads, self.waited = self.reads + 1, self.waited + time.perf_counter() - began
        return answer

    def change(self, *argv):
        said = " ".join(argv)
        value = int(re.search(r"(?i)(?:priority|sitefactor)=(-?\d+)", said)[1])
        names = re.search(r"(?i)(?:names?|account|jobid)=(\S+)", said)[1].split(",")
        self.priorities |= dict.fromkeys(names, value if value >= 0 else "")
        self.writes += 1
        return subprocess.CompletedProcess(argv, 0, " Modified account associations...\n", "")

    def sacct(self, said):
        start, end = map(int, re.findall(r"time=uts(\d+)", said))
        cells = centre.columns(self.seen(start, end), self.now)
        return rows(cells, said.partition("--format=")[2].split(","), re.search(r"delimiter=(\S+)", said)[1])

    def squeue(self, said):
        jobs = self.seen(self.now + 1, self.now + 1)
        cells, limit = centre.columns(jobs, self.now), jobs["limit"]
        cells |= {
            "ArrayJobID": cells["JobID"],
            "UserName": cells["User"],
            "StartTime": cells["Start"],
            "SubmitTime": cells["Submit"],
            "EligibleTime": cells["Submit"],
            "tres-alloc": cells["ReqTRES"],
            "Reason": centre.text(np.where(jobs["start"] > 0, "None", "Priority")),
            "PriorityLong": centre.text(self.now - jobs["submit"] + 1),
            "TimeLimit": centre.text(limit // 60, ":00:00"),
            "NumNodes": "1",
            "NumTasks": "1",
            "JobID": cells["JobID"],
        }
        return rows(cells, *layout(said))

    def sinfo(self, said):
        cells = {"NodeList": centre.text("g", np.arange(NODES)), "PartitionName": "gpu", "CPUs": "64"}
        return rows(cells | {"StateComplete": "mixed", "Gres": "gpu:a100:8"}, *layout(said))

    def sprio(self, _):
        jobs = self.seen(self.now + 1, self.now + 1)
        waiting = jobs["id"][jobs["start"] == 0].tolist()
        return "".join(f"{n}|500|{self.priorities.get(str(n), 0)}|0|500|0|0|0|0|0|\n" for n in waiting)

    def sacctmgr(self, said):
        if "show association" not in said:
            return None
        accounts = [(f"d{n:02}", "", "root") for n in range(centre.DOMAINS)]
        accounts += [(name, "", name[:3]) for name in map(centre.account_name, range(centre.ACCOUNTS))]
        everyone = [
            ("root", "", ""),
            *accounts,
            *((centre.account_name(a), f"user{u}", "") for a, u in self.pairs),
        ]
        if named := re.search(r"account=(\S+)", said):
            wanted = set(named[1].split(","))
            everyone = [row for row in everyone if row[0] in wanted]
        if said.endswith("Account,QOS"):
            return "".join(f"{account}|normal\n" for account, _, _ in everyone)
        return "".join(
            f"{n}|{account}|{user}||{parent}|{'' if user else self.priorities.get(account, '')}|1|\n"
            for n, (account, user, parent) in enumerate(everyone, 1)
        )


def layout(said):
    columns = [column.partition(":0") for column in said.partition("--Format=")[2].split(",")]
    return [name for name, _, _ in columns], columns[0][2]


def rows(cells, names, mark):
    lines = pc.binary_join_element_wise(*(cells.get(name, "N/A") for name in names), "\n", mark)
    return "".join(lines.to_pylist())


def fill(folder, stored, url, cluster, password):
    named = (
        {**centre.columns(jobs, NOW), "Cluster": pa.repeat(cluster, len(jobs["id"]))}
        for jobs in centre.finished(stored, PERIOD, NOW)
    )
    centre.write_dump(folder / "dump", named)
    command = [
        sys.executable,
        "-m",
        "fairsteer",
        "import",
        folder / "dump",
        "--store",
        url.replace(f":{password}@", "@"),
    ]
    subprocess.run(
        command,
        env={**os.environ, "PGPASSWORD": password},
        check=True,
        stdout=subprocess.DEVNULL,
        timeout=3600,
    )
    (folder / "dump").unlink()


def measure(slurm, url, lever):
    domains = {f"d{n:02}": {"share": 1 + n % 7, "accounts": [f"d{n:02}"]} for n in range(centre.DOMAINS)}
    decision = Decision(((0, Policy.model_validate({"period": "quarter", "domains": domains})),))
    config = Config.model_validate({"mode": "enforce", "clusters": {slurm.cluster: {"levers": [lever]}}})
    site = Centre(slurm.env)

    def started():
        scheduler = adapter.SlurmCommands(slurm.cluster, site_factors=lever == "job_site_factor")
        scheduler._runner = site
        store = Store(Database.open(url), slurm.cluster)
        return Steering(config, decision, scheduler, store, lambda: site.now, "benchmark")

    def cycle(daemon):
        site.now, site.reads, site.writes, site.waited = site.now + CYCLE, 0, 0, 0.0
        began = time.perf_counter()
        with mock.patch.object(adapter, "time", mock.Mock(time=lambda: site.now, monotonic=time.monotonic)):
            outcome, _ = daemon.cycle()
        assert outcome.healthy, outcome.verdict
        return time.perf_counter() - began - site.waited, site.reads, site.writes

    daemon = started()
    first = cycle(daemon)
    later = [cycle(daemon) for _ in range(CYCLES)]
    restarted = cycle(started())
    seconds, reads, writes = zip(*later, strict=True)
    print(
        f"  median {statistics.median(seconds):.2f} s, longest {max(seconds):.2f} s; after a restart "
        f"{restarted[0]:.2f} s; the first ever {first[0]:.0f} s\n  {min(reads)} to {max(reads)} reads and "
        f"{min(writes)} to {max(writes)} writes a cycle; peak memory so far "
        f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:,.0f} MB",
        flush=True,
    )


def main(options, folder):
    slurm = Testbed.up(folder / "slurm")
    server = Postgres.up(folder / "postgres") if options.postgres else None
    try:
        for stored in options.stored:
            if server:
                server.create_database(f"jobs{stored}")
            url = server.url(f"jobs{stored}") if server else f"sqlite:///{folder}/{stored}.db"
            fill(folder, stored, url, slurm.cluster, server.password if server else "")
            print(f"{stored:,} jobs in {'PostgreSQL' if server else 'SQLite'}, {options.lever}", flush=True)
            measure(slurm, url, options.lever)
    finally:
        slurm.down()
        if server:
            server.down()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("stored", nargs="*", type=int, default=[1_000_000, 10_000_000])
    parser.add_argument("--postgres", action="store_true")
    parser.add_argument(
        "--lever", default="account_priority", choices=["account_priority", "job_site_factor"]
    )
    with tempfile.TemporaryDirectory() as name:
        main(parser.parse_args(), Path(name))
