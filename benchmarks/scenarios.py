"""Compares the strategies on the public scenarios, and prints the tables of docs/comparison.md.

    python benchmarks/scenarios.py strategies loans sites gaming

The scenarios are read from $FAIRSTEER_DATA/scenarios. With --keep FOLDER, each replay's score is saved
there and not run again, so empty that folder whenever the code changes.
"""

import argparse
import hashlib
import os
import pickle
import sys
from dataclasses import replace
from functools import cache, partial
from itertools import product
from pathlib import Path
from statistics import geometric_mean, mean
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import yaml

from fairsteer.cli.trial_options import decision_of, history_in, steering
from fairsteer.control.deviation import domains_of
from fairsteer.model.times import DAY, HOUR, parse_duration
from fairsteer.policy.matching import Matcher
from fairsteer.service.sources import Sources
from fairsteer.whatif.measures import measure
from fairsteer.whatif.replay import replay
from fairsteer.whatif.scale import repeated, shifted
from fairsteer.whatif.sweep import Cores, run_all
from fairsteer.whatif.trial import Scheduling, Trial

DATA = Path(os.environ.get("FAIRSTEER_DATA", "../shared/data")) / "scenarios"
LOADED = (
    "venus-policy",
    "venus-quota",
    "venus-tight",
    "philly-policy",
    "philly-flat",
    "itp-policy",
    "itp-flat",
)
SLACK = "venus-slack"
SHIFTS = tuple(round(days * DAY) for days in (0, 3.5, 7, 10.5))
STRATEGIES = ("fifo", "equal-shares", "fairtree", "fairtree-reset", "paper", "steer")
PEERS = ("fairtree", "fairtree-reset", "steer")
SITES = {
    "The defaults": Scheduling(),
    "`--backfill-depth 500`": Scheduling(depth=500),
    "`--user-fairshare`": Scheduling(user_fairshare=True),
    "Time limits that tell nothing": Scheduling(),
    "`--reservations 100`": Scheduling(reservations=100),
}
GAMED = ("venus-policy", "philly-flat", "itp-policy")
GAMERS = ("cs", "materials", "engineering")


class Case(NamedTuple):
    scenario: str
    strategy: str
    shift: int = 0
    opt_in: float = 0.0
    site: str = "The defaults"
    trick: str = ""
    gamer: str = ""

    @property
    def shifts(self):
        """Many reservations make a replay ten times as slow."""
        return SHIFTS[::2] if SITES[self.site].reservations > 1 else SHIFTS


@cache
def scenario(name):
    folder = DATA / name
    shape = yaml.safe_load((folder / "scenario.yaml").read_text())
    sources = Sources([folder / "trace.csv.gz"], policy_file=folder / "policy.yaml")
    jobs, size = history_in(sources, None, None).jobs, (shape["nodes"], shape["gpus_per_node"])
    trial = Trial(jobs, decision_of(sources), "steer", *size, parse_duration(shape["patience"]))
    return trial, steering(sources, loans=True)


def blurred(jobs):
    """Every job asks for the longest time that its user ever does."""
    user = jobs.arrow["user"].combine_chunks().dictionary_encode().indices.to_numpy()
    longest = np.zeros(user.max() + 1)
    np.maximum.at(longest, user, jobs.numbers("timelimit"))
    return jobs.replaced(timelimit=longest[user])


def gamed(trial, trick, gamer):
    jobs, matcher = trial.jobs, Matcher(trial.decision.policy_at(0), trial.tree)
    own = domains_of(jobs.arrow, matcher) == matcher.domains.index(gamer)
    if trick == "limits":
        return jobs.replaced(timelimit=jobs.numbers("timelimit") * np.where(own, 3, 1))
    if trick == "split":
        pieces = np.where(own & (jobs.numbers("runtime") > HOUR), 4, 1)
        shorter = {name: np.ceil(jobs.numbers(name) / pieces) for name in ("runtime", "timelimit")}
        return repeated(jobs.replaced(**shorter), pieces)
    jobs = repeated(jobs, np.where(own, 3 if trick == "flood" else 2, 1))
    if trick == "flood":
        return jobs
    copy = np.array(["#" in name for name in jobs.texts("job_id")])
    ends = pa.array((jobs.numbers("submit") + HOUR / 2).astype(np.int64), mask=~copy)
    return jobs.replaced(end=ends, runtime=np.where(copy, 1.0, jobs.numbers("runtime")))


def score(keep, case):
    saved = keep and keep / hashlib.sha256(repr(case).encode()).hexdigest()[:16]
    if saved and saved.exists():
        return pickle.loads(saved.read_bytes())
    trial, with_loans = scenario(case.scenario)
    jobs = gamed(trial, case.trick, case.gamer) if case.trick else trial.jobs
    jobs = shifted(blurred(jobs) if case.site.startswith("Time") else jobs, case.shift)
    trial = replace(trial, jobs=jobs, strategy=case.strategy, scheduling=SITES[case.site])
    if case.opt_in:
        trial = replace(trial, config=with_loans, opt_in=case.opt_in)
    result = measure(trial, replay(trial))
    if saved:
        saved.write_bytes(pickle.dumps(result))
    return result


class Bench:
    def __init__(self, options):
        self.options, self.scores = options, {}

    def run(self, cases):
        """Each at every shift."""
        wanted = [case._replace(shift=shift) for case in cases for shift in case.shifts]
        wanted = [case for case in dict.fromkeys(wanted) if case not in self.scores]
        results = run_all(partial(score, self.options.keep), wanted, Cores(self.options.jobs))
        self.scores |= dict(zip(wanted, results, strict=True))

    def each(self, case):
        return [self.scores[case._replace(shift=shift)] for shift in case.shifts]

    def mean(self, case, figure=lambda s: 100 * s.attainable_mae):
        return mean(map(figure, self.each(case)))

    def overall(self, strategy, **more):
        return geometric_mean(self.mean(Case(name, strategy, **more)) for name in LOADED)


def table(title, header, rows):
    print(f"\n{title}\n")
    for row in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(f"{cell:.2f}" if isinstance(cell, float) else cell for cell in row) + " |")
    sys.stdout.flush()


def strategies(bench):
    names, chosen = (*LOADED, SLACK), bench.options.strategy or STRATEGIES
    bench.run(Case(*pair) for pair in product(names, chosen))
    rows = [[name, *(bench.mean(Case(name, strategy)) for strategy in chosen)] for name in names]
    rows.append(["Geometric mean of the loaded", *map(bench.overall, chosen)])
    rows.append(["`steer` over this", *(bench.overall("steer") / bench.overall(each) for each in chosen)])
    table("attainable_mae", ["Scenario", *chosen], rows)
    figures = {
        "`mae`": lambda s: 100 * s.mae,
        "Utilisation %": lambda s: 100 * s.utilisation,
        "Median wait, h": lambda s: s.waits.median / HOUR,
        "Mean wait, h": lambda s: s.waits.mean / HOUR,
        "95th percentile, h": lambda s: s.waits.p95 / HOUR,
        "Wide jobs' mean, h": lambda s: s.wide_waits.mean / HOUR,
        "Gave up %": lambda s: 100 * s.gave_up / s.jobs,
    }

    def pair(name, figure):
        return " / ".join(f"{bench.mean(Case(name, each), figure):.2f}" for each in ("fairtree", "steer"))

    rows = [[name, *(pair(name, figure) for figure in figures.values())] for name in names]
    table("fairtree / steer", ["Scenario", *figures], rows)
    domains = enumerate(bench.each(Case(LOADED[0], "steer"))[0].domains)
    rows = [[d.name, pair(LOADED[0], lambda s, at=at: s.domains[at].waits.mean / HOUR)] for at, d in domains]
    table(f"{LOADED[0]}: fairtree / steer", ["Domain", "Mean wait, h"], rows)


def loans(bench):
    bench.run(Case(name, "fairtree-reset") for name in LOADED)
    bench.run(Case(name, "steer", opt_in=part) for name in LOADED for part in (1.0, 0.3))
    rows = []
    for part in (1.0, 0.3):
        cases, result = (
            [Case(name, "steer", opt_in=part) for name in LOADED],
            bench.overall("steer", opt_in=part),
        )
        lost = max(bench.mean(case, lambda s: 100 * s.lost_share) for case in cases)
        recalls = max(bench.mean(case, lambda s: 100 * s.recalls / s.jobs) for case in cases)
        rows.append([f"{part:.0%}", result, result / bench.overall("fairtree-reset"), lost, recalls])
    header = [
        "Opting in",
        "`attainable_mae`",
        "Over `fairtree-reset`",
        "Most lost, %",
        "Most recalls per 100 jobs",
    ]
    table("Loans", header, rows)


def sites(bench):
    rows = []
    for site in SITES:
        bench.run(Case(*pair, site=site) for pair in product(LOADED, PEERS))
        fair, reset, steered = (bench.overall(strategy, site=site) for strategy in PEERS)
        rows.append([site, fair, reset, steered, steered / fair, steered / reset])
    table("Other sites", ["Site", *PEERS, "Over `fairtree`", "Over `fairtree-reset`"], rows)


def gaming(bench):
    def shares(case):
        """By period of every shift, and by domain, in points of capacity; and the targets."""
        periods = [p for s in bench.each(case) for p in s.periods if s.is_scored(p)]
        got = [[100 * d.delivered_share * p.utilisation for d in p.domains] for p in periods]
        return np.array(got), np.array([100 * d.target_share for d in periods[0].domains])

    def costs(name, strategy, gamer, at):
        """The most that another domain loses of its target, and in all."""
        (honest, target), (flooded, _) = (
            shares(Case(name, strategy)),
            shares(Case(name, strategy, 0, trick="flood", gamer=gamer)),
        )
        of_target = (np.minimum(honest, target) - np.minimum(flooded, target)).mean(axis=0)
        return [float(np.delete(loss, at).max()) for loss in (of_target, (honest - flooded).mean(axis=0))]

    tricks, rows = ("limits", "split", "cancel"), []
    for name in GAMED:
        bench.run(Case(name, strategy) for strategy in ("steer", "fairtree"))
        bench.run(Case(name, "steer", trick=t, gamer=g) for t, g in product((*tricks, "flood"), GAMERS))
        bench.run(Case(name, "fairtree", trick="flood", gamer=gamer) for gamer in GAMERS)
        domains = [domain.name for domain in bench.each(Case(name, "steer"))[0].domains]
        for gamer in GAMERS:
            at, honest = domains.index(gamer), shares(Case(name, "steer"))[0]
            gains = [
                (shares(Case(name, "steer", trick=t, gamer=gamer))[0] - honest)[:, at].mean() for t in tricks
            ]
            both = zip(costs(name, "fairtree", gamer, at), costs(name, "steer", gamer, at), strict=True)
            rows.append([name, gamer, *map(float, gains), *(f"{a:.2f} / {b:.2f}" for a, b in both)])
    header = ["Scenario", "Domain", "Limits", "Split", "Cancel", "Flood: of target", "Flood: in all"]
    table("Gaming", header, rows)


PARTS = {part.__name__: part for part in (strategies, loans, sites, gaming)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="+", choices=PARTS)
    parser.add_argument("--strategy", action="append", choices=STRATEGIES, help="only these, in `strategies`")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    parser.add_argument("--keep", type=Path, metavar="FOLDER")
    arguments = parser.parse_args()
    if not DATA.is_dir():
        sys.exit(f"{DATA} is missing: set FAIRSTEER_DATA to the folder that holds scenarios/")
    if arguments.keep:
        arguments.keep.mkdir(parents=True, exist_ok=True)
    everything = Bench(arguments)
    for chosen_part in arguments.parts:
        PARTS[chosen_part](everything)
