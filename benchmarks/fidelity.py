"""Runs one workload on a real Slurm and in the simulator, and prints how far they agree.

.venv/bin/python benchmarks/fidelity.py [fairtree] [steer] [--seeds 1 2 3 4] [--twice] [--keep FOLDER]

Each run on Slurm takes a minute more than $FIDELITY_SECONDS, which is 300 unless set.
The simulator is given nothing that is measured there.
The exit status is 1 if, with its default backfill, it misses a goal on any seed.
"""

import argparse
import json
import random
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
from fidelity_slurm import on_slurm
from fidelity_workload import (
    CALC_PERIOD,
    GPUS,
    GPUS_PER_NODE,
    HORIZON,
    LEAD_IN,
    NODES,
    PATIENCE,
    TARGET,
    WIDTHS,
    Ran,
    configuration,
    policy,
    workload,
)

from fairsteer.model.jobs import Job, Size
from fairsteer.model.jobtable import JobTable
from fairsteer.model.times import DAY
from fairsteer.policy.schema import Policy
from fairsteer.policy.timeline import Decision
from fairsteer.settings.config import Config
from fairsteer.whatif.replay import replay
from fairsteer.whatif.trial import CLUSTER, Scheduling, Trial

STRATEGIES = ["fairtree", "steer"]
SHARE_GOAL, BUSY_GOAL = 2, 3
BEGIN = 20_000 * DAY + LEAD_IN
NUDGES = 20
DEFAULT = "Simulated, EASY"


class Figures(NamedTuple):
    """Of one schedule, up to the horizon. Shares and `busy` are in percent."""

    shares: np.ndarray
    busy: float
    waits: np.ndarray
    """Each domain's median, over its jobs that started."""
    starts: np.ndarray
    """NaN for a job that did not start."""
    gpus: np.ndarray


def simulated(jobs, strategy, **scheduling):
    table = JobTable.of(
        Job(
            CLUSTER,
            str(number),
            BEGIN + job.submit,
            job.domain,
            timelimit=60 * job.minutes,
            size=Size(gpus=job.gpus),
            runtime=job.runtime,
        )
        for number, job in enumerate(jobs)
    )
    trial = Trial(
        table,
        Decision(((0, Policy.model_validate(policy(BEGIN))),)),
        strategy,
        NODES,
        GPUS_PER_NODE,
        PATIENCE,
        config=Config.model_validate(configuration(CLUSTER)),
        scheduling=Scheduling(calc_period=CALC_PERIOD, **scheduling),
    )
    records = sorted(replay(trial).records, key=lambda record: int(record.job_id))
    return [Ran(*(at and at - BEGIN for at in (each.submit, each.start, each.end))) for each in records]


def real(jobs, strategy, run, keep):
    file = keep and keep / f"{strategy}-{run}.json"
    if file and file.exists():
        return [Ran(*row) for row in json.loads(file.read_text())]
    print(f"Running {strategy}-{run} on Slurm", file=sys.stderr)
    schedule = on_slurm(jobs, strategy)
    if file:
        keep.mkdir(parents=True, exist_ok=True)
        file.write_text(json.dumps(schedule))
    return schedule


def figures(jobs, schedule):
    """The same arithmetic for both sides, and none of it fairsteer's."""
    submit, start, end = np.array(schedule, dtype=float).T
    started, gpus = start < HORIZON, np.array([job.gpus for job in jobs])
    used = np.where(started, np.fmin(end, HORIZON) - start, 0) * gpus
    domains = [np.array([job.domain == name for job in jobs]) for name in TARGET]
    return Figures(
        np.array([100 * used[own].sum() / used.sum() for own in domains]),
        100 * used.sum() / GPUS / HORIZON,
        np.array([np.median((start - submit)[own & started]) for own in domains]),
        np.where(started, start, np.nan),
        gpus,
    )


def gaps(one, other):
    """The largest gap in a share, that in utilisation, and how well single jobs agree."""
    same_fate = 100 * np.mean(np.isnan(one.starts) == np.isnan(other.starts))
    apart = np.nanmedian(abs(one.starts - other.starts))
    return np.array([abs(one.shares - other.shares).max(), one.busy - other.busy, same_fate, apart])


def sensitivity(jobs, strategy, plain):
    """How far the simulator is from itself when each run time is moved by up to a second."""
    found = []
    for draw in map(random.Random, range(NUDGES)):
        nudged = [job._replace(runtime=job.runtime + draw.randint(-1, 1)) for job in jobs]
        found.append(gaps(figures(jobs, simulated(nudged, strategy)), plain))
    return np.array(found)


def compare(strategy, seed, twice, keep):
    """Prints one seed's table. Returns its lines' figures."""
    jobs = workload(seed)
    schedules = {
        "Slurm": real(jobs, strategy, seed, keep),
        DEFAULT: simulated(jobs, strategy),
        "Simulated, 100 reservations": simulated(jobs, strategy, reservations=100),
        "Simulated fifo": simulated(jobs, "fifo"),
    }
    if twice:
        schedules["Slurm, a second time"] = real(jobs, strategy, f"{seed}-again", keep)
    lines = {name: figures(jobs, schedule) for name, schedule in schedules.items()}
    late = sum(ran.submit != job.submit for job, ran in zip(jobs, schedules["Slurm"], strict=True))
    heading(f"{strategy}, seed {seed}: {len(jobs)} jobs, of which {late} reached Slurm late")
    for name, line in lines.items():
        show(name, line, gaps(line, lines["Slurm"]))
    own = sensitivity(jobs, strategy, lines[DEFAULT])
    share, _, fate, apart = np.median(own, axis=0)
    print(
        f"EASY against itself, with run times moved by a second: median gap {share:.1f}, "
        f"{np.sum(own[:, 0] <= SHARE_GOAL)} of {NUDGES} within {SHARE_GOAL}, "
        f"same fate {fate:.0f}%, starts {apart:.0f} s apart",
        flush=True,
    )
    return lines


def summarise(strategy, runs):
    """Prints the means over the seeds. Returns whether every seed met the goals."""
    heading(f"{strategy}, means over {len(runs)} seeds")
    for name in runs[0]:
        shares, busy, waits, *_ = zip(*(run[name] for run in runs), strict=True)
        mean = Figures(np.mean(shares, axis=0), np.mean(busy), np.mean(waits, axis=0), None, None)
        show(name, mean, np.mean([gaps(run[name], run["Slurm"]) for run in runs], axis=0))
    show_widths(runs)
    share, busy, *_ = abs(np.array([gaps(run[DEFAULT], run["Slurm"]) for run in runs])).T
    print(
        f"With EASY, shares are within {SHARE_GOAL} points on {np.sum(share <= SHARE_GOAL)} of {len(runs)} "
        f"seeds, and utilisation within {BUSY_GOAL} on {np.sum(busy <= BUSY_GOAL)}"
    )
    return share.max() <= SHARE_GOAL and busy.max() <= BUSY_GOAL


def show_widths(runs):
    """Backfill shows most in which jobs get to run."""
    print(f"{'Jobs started, %, by GPUs':28}" + "".join(f"{width:6}" for width in WIDTHS))
    for name in runs[0]:
        starts, gpus = np.hstack([(run[name].starts, run[name].gpus) for run in runs])
        started = (100 * np.mean(~np.isnan(starts[gpus == width])) for width in WIDTHS)
        print(f"{name:28}" + "".join(f"{percent:6.0f}" for percent in started))


def heading(title):
    names = "".join(f"{name:>6}" for name in TARGET)
    print(f"\n{title}\n{'':28}{'Share, %':^30}{'':8}{'Median wait, s':^30}{'Against Slurm':>30}")
    print(f"{'':28}{names} Busy, %{names}  Share gap   Busy gap  Same fate  Start gap")


def show(name, line, against):
    shares, waits = ("".join(f"{value:6.1f}" for value in values) for values in (line.shares, line.waits))
    apart = "" if name == "Slurm" else "{:11.1f}{:+11.1f}{:10.0f}%{:9.1f} s".format(*against)
    print(f"{name:28}{shares}{line.busy:8.1f}{waits}{apart}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("strategies", nargs="*", default=STRATEGIES, metavar="STRATEGY")
    parser.add_argument("--seeds", nargs="+", type=int, default=[1, 2, 3, 4])
    parser.add_argument("--twice", action="store_true", help="show how far Slurm is from itself")
    parser.add_argument(
        "--keep", type=Path, metavar="FOLDER", help="save Slurm's schedules there, and use those it holds"
    )
    options = parser.parse_args()
    if unknown := set(options.strategies) - set(STRATEGIES):
        parser.error(f"no strategy {', '.join(sorted(unknown))}; choose from {', '.join(STRATEGIES)}")
    met = [
        summarise(each, [compare(each, seed, options.twice, options.keep) for seed in options.seeds])
        for each in options.strategies
    ]
    sys.exit(not all(met))
