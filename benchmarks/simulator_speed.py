"""Times `fairsteer simulate` on scenarios/venus-policy, beside AccaSim and with ten times the jobs.

python3.11 -m venv ../accasim && ../accasim/bin/pip install accasim==1.1.3
.venv/bin/python benchmarks/simulator_speed.py --accasim-python ../accasim/bin/python

Each time is that of a whole command in one process, from start-up to its last line.

AccaSim runs first come, first served with its EASY backfill and first-fit allocator, and writes no
schedule. A GPU is one of its cores, on any node. Its jobs cannot give up, and at this load a queue that
nobody leaves would grow without end and slow it down. So for the comparison both programs get only the jobs
that ran under `fifo` with the scenario's patience, and neither has any patience.
"""

import argparse
import csv
import gzip
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

import yaml

from fairsteer.model.times import DAY, iso

HERE = Path(__file__).resolve().parent
DATA = Path(os.environ.get("FAIRSTEER_DATA", HERE.parents[1] / "shared" / "data"))
SCENARIO = DATA / "scenarios" / "venus-policy"
TIMES = 10


class Timing(NamedTuple):
    seconds: float
    cpu: float
    output: dict


def timed(argv, limit):
    def cpu():
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    began, used = time.monotonic(), cpu()
    try:
        done = subprocess.run(list(map(str, argv)), stdout=subprocess.PIPE, timeout=limit)
    except subprocess.TimeoutExpired:
        sys.exit(f"{argv[0]} did not end within {limit} s; give a larger --limit")
    if done.returncode:
        sys.exit(f"{argv[0]} failed with exit status {done.returncode}")
    return Timing(time.monotonic() - began, cpu() - used, json.loads(done.stdout))


def show(name, jobs, runs):
    """Returns the median run."""
    runs = sorted(runs, key=lambda run: run.seconds)
    middle = runs[len(runs) // 2]
    spread = f" ({runs[0].seconds:.1f} to {runs[-1].seconds:.1f})" if runs[1:] else ""
    print(
        f"{name:<44}{len(jobs):>8,} jobs {middle.seconds:7.1f} s{spread}, {middle.cpu:.1f} s of CPU",
        flush=True,
    )
    return middle


def ratio(slow, fast):
    return f"{slow.seconds / fast.seconds:.1f} times ({slow.cpu / fast.cpu:.1f} by CPU time)"


def read_jobs(seconds):
    with gzip.open(SCENARIO / "trace.csv.gz", "rt", newline="") as file:
        rows = list(csv.DictReader(file))
    jobs = [row | {"submit": int(datetime.fromisoformat(row["submit"]).timestamp())} for row in rows]
    return [job for job in jobs if job["submit"] < jobs[0]["submit"] + seconds]


def longer(jobs, seconds):
    """The trace again and again."""
    return [
        job | {"job_id": f"{copy}-{job['job_id']}", "submit": job["submit"] + copy * seconds}
        for copy in range(TIMES)
        for job in jobs
    ]


def denser(jobs, seconds):
    """Each copy has its own users and is rotated in time, or the copies would share their events."""
    first = jobs[0]["submit"]
    copies = [
        job
        | {"job_id": f"{copy}-{job['job_id']}", "user": f"{job['user']}-{copy}"}
        | {"submit": first + (job["submit"] - first + copy * seconds // TIMES) % seconds}
        for copy in range(TIMES)
        for job in jobs
    ]
    return sorted(copies, key=lambda job: job["submit"])


class Bench:
    def __init__(self, folder, options):
        self.folder, self.options = folder, options
        self.cluster = yaml.safe_load((SCENARIO / "scenario.yaml").read_text())
        self.patience = ("--patience", self.cluster["patience"])

    def simulate(self, jobs, strategy, *more, size=1, runs=1):
        trace = self.folder / "trace.csv"
        with trace.open("w", newline="") as file:
            writer = csv.DictWriter(file, list(jobs[0]))
            writer.writeheader()
            writer.writerows(job | {"submit": iso(job["submit"])} for job in jobs)
        argv = [sys.executable, "-m", "fairsteer", "simulate", "--trace", trace, "--strategy", strategy]
        argv += ["--policy", SCENARIO / "policy.yaml", "--nodes", self.cluster["nodes"] * size]
        argv += ["--gpus-per-node", self.cluster["gpus_per_node"], "--jobs", 1, "--format", "json", *more]
        return [timed(argv, self.options.limit) for _ in range(runs)]

    def that_ran(self, jobs):
        schedule = self.folder / "schedule.csv"
        self.simulate(jobs, "fifo", *self.patience, "--schedule-out", schedule)
        with schedule.open(newline="") as file:
            ran = {row["job_id"] for row in csv.DictReader(file) if row["start"]}
        return [job for job in jobs if job["job_id"] in ran]

    def accasim(self, jobs):
        workload, system = self.folder / "trace.swf", self.folder / "system.json"
        line = "{0} {1} -1 {runtime} {gpus} -1 -1 {gpus} {timelimit} -1 1 1 1 -1 1 -1 -1 -1\n"
        first = jobs[0]["submit"] - 1
        workload.write_text("".join(line.format(n, j["submit"] - first, **j) for n, j in enumerate(jobs, 1)))
        groups = {"node": {"core": self.cluster["gpus_per_node"]}}
        system.write_text(json.dumps({"groups": groups, "resources": {"node": self.cluster["nodes"]}}))
        limit = self.options.accasim_limit
        argv = [self.options.accasim_python, HERE / "accasim_driver.py", workload, system, limit]
        return timed(argv, limit + 600)

    def beside_accasim(self, jobs):
        jobs = self.that_ran(jobs)
        ours = {
            name: show(f"{name}, the jobs that ran", jobs, self.simulate(jobs, name, runs=self.options.runs))
            for name in dict.fromkeys([self.options.strategy, "fifo"])
        }
        theirs = self.accasim(jobs)
        said = theirs.output
        show(f"AccaSim {said['version']} (Python {said['python']}), the same", jobs, [theirs])
        if said["rejected"]:
            sys.exit(f"AccaSim rejected {said['rejected']} jobs, so the two did not do the same work")
        if cut := said["started"] < len(jobs):
            print(f"  stopped at the limit, with {said['started']:,} jobs started")
        for name, timing in ours.items():
            print(f"  {name} is {'over ' * cut}{ratio(theirs, timing)} as fast", flush=True)

    def run(self):
        strategy, seconds = self.options.strategy, self.options.days * DAY
        jobs = read_jobs(seconds)
        runs = self.simulate(jobs, strategy, *self.patience, runs=self.options.runs)
        base = show(f"{strategy}, {self.options.days} days", jobs, runs)
        larger = [("for ten times as long", longer, 1), ("on ten times the nodes", denser, TIMES)]
        for name, grow, size in larger if self.options.scaling else ():
            more = grow(jobs, seconds)
            timing = show(
                f"{strategy}, {name}", more, self.simulate(more, strategy, *self.patience, size=size)
            )
            print(f"  {ratio(timing, base)} as long", flush=True)
        if self.options.accasim_python:
            self.beside_accasim(jobs)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--strategy", default="steer")
    parser.add_argument("--days", type=int, default=84, help="of the trace, from its start")
    parser.add_argument(
        "--runs", type=int, default=3, help="of fairsteer at the first size; the median counts"
    )
    parser.add_argument("--no-scaling", dest="scaling", action="store_false")
    parser.add_argument("--limit", type=int, default=3600, help="seconds for each run of fairsteer")
    parser.add_argument("--accasim-python", help="a Python that has accasim; without it, no comparison")
    parser.add_argument("--accasim-limit", type=int, default=1200, help="seconds, after which it is stopped")
    given = parser.parse_args()
    if not SCENARIO.is_dir():
        sys.exit(f"no scenario at {SCENARIO}; set FAIRSTEER_DATA to the folder of public data")
    with tempfile.TemporaryDirectory() as place:
        Bench(Path(place), given).run()
