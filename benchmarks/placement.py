"""Compares ways of placing jobs in the simulator, and prints the tables of docs/placement-simulated.md.

    python benchmarks/placement.py methods assumptions classes

The traces are read from $FAIRSTEER_DATA. Their later jobs are replayed; --early replays the others, for
trying settings. With --keep FOLDER, each replay's figures are saved there and not run again, so empty that
folder whenever the code changes.
"""

import argparse
import hashlib
import json
import math
import sys
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from real_jobs import DATA, TRACES
from scenarios import table

from fairsteer.advisers.classify.features import Submissions
from fairsteer.advisers.classify.training import train
from fairsteer.advisers.placement.energy import JOULES_PER_KWH
from fairsteer.advisers.placement.files import Machines, stated
from fairsteer.control.outcomes import classes_of
from fairsteer.model.classes import CLASSES, JobClass, Prediction
from fairsteer.model.cluster import Node, NodeDetail
from fairsteer.model.jobs import Size
from fairsteer.model.times import DAY, HOUR, MINUTE, iso
from fairsteer.policy.schema import Policy
from fairsteer.policy.timeline import Decision
from fairsteer.settings.advisers.classify import Classify, Labels
from fairsteer.settings.advisers.placement import Placement
from fairsteer.sim.floor import Mix
from fairsteer.whatif.history import history_of
from fairsteer.whatif.measures import measure
from fairsteer.whatif.replay import replay
from fairsteer.whatif.scale import on_fewest_nodes
from fairsteer.whatif.trial import Trial

NAMES = ("Venus", "Philly")
METHODS = ("first-fit", "best-fit", "least-loaded", "fastest", "by-class")
GPUS, LIMIT, WIDEST, EARLY = 8, 3 * DAY, 64, 0.6
KEPT_OFF = {"abnormal_on_best": "Abnormal on gpu, %", "light_on_scarce": "Light on scarce gpu, %"}


class Case(NamedTuple):
    trace: str
    method: str
    load: float = 0.9
    """The work offered, as a part of what the cluster could do if all its nodes were old ones."""
    speed: float = 1.7
    new_watts: tuple[int, int] = (900, 330)
    old_watts: tuple[int, int] = (600, 250)
    after: int | None = 10 * MINUTE
    fewest: bool = True
    new_first: bool = False
    classes: str = "recent"
    settings: str = "{}"


ASSUMPTIONS = {
    "As stated": {},
    "Load 0.6": {"load": 0.6},
    "Load 1.1": {"load": 1.1},
    "New nodes 1.2 times as fast": {"speed": 1.2},
    "New nodes 2.5 times as fast": {"speed": 2.5},
    "All nodes alike": {"speed": 1, "new_watts": (600, 250)},
    "Twice the idle power": {"new_watts": (1800, 330), "old_watts": (1200, 250)},
    "No power-down": {"after": None},
    "GPUs on any nodes": {"fewest": False},
    "New nodes listed first": {"new_first": True},
}
CLASSES_FROM = {
    "The user's recent jobs": {},
    "The same, `scoring: tchebycheff`": {"settings": '{"scoring": "tchebycheff"}'},
    "The same, `pool_worth: 0s`": {"settings": '{"pool_worth": "0s"}'},
    "The same, `pool_worth: 30d`": {"settings": '{"pool_worth": "30d"}'},
    "The same, `likely_to_fail: 1`": {"settings": '{"likely_to_fail": 1}'},
    "The classifier, trained on the earlier jobs": {"classes": "classifier"},
    "Drawn at random": {"classes": "random"},
    "Known beforehand": {"classes": "known"},
}


@cache
def stretch(name, early):
    """Every job has the same time limit, so that it tells nothing of the run time."""
    records = TRACES[name]()
    records = records.where(records.numbers("gpus") <= WIDEST)
    seconds = np.minimum(records.numbers("elapsed"), LIMIT)
    records = records.replaced(elapsed=seconds, end=np.ceil(records.first + seconds), timelimit=float(LIMIT))
    cut = records.first.min() + EARLY * np.ptp(records.first)
    return records.where((records.first < cut) == early)


def policy_for(records):
    """Each tenant's target is its part of the work."""
    work = records.numbers("gpus") * records.numbers("elapsed")
    domains = {
        name: {"share": float(work[records.among("account", [name])].sum()), "accounts": [name.lower()]}
        for name in records.distinct("account")
    }
    period = {"length": "7d", "start": iso(int(records.first.min()))[:10]}
    return Decision(((0, Policy.model_validate({"period": period, "domains": domains})),))


def machines_for(case, count):
    """Every second node is new. One in sixteen, an old one, is for isolation."""
    kinds = [
        ("new", "gpu") if n % 2 else ("old", "standard" if n % 16 else "isolation") for n in range(count)
    ]
    kinds = sorted(kinds) if case.new_first else kinds
    nodes = (Node(f"n{n}", (), Size(GPUS), True, NodeDetail(kind)) for n, kind in enumerate(kinds))
    new, old = ({"idle_watts": idle, "gpu_watts": gpu} for idle, gpu in (case.new_watts, case.old_watts))
    hardware = {"new": new | {"speed": {"ai": case.speed}}, "old": old}
    settings = Placement.model_validate({"hardware": hardware} | json.loads(case.settings))
    return Machines(tuple(nodes), settings, case.after)


def classified(name, split):
    """It knows how earlier jobs ended as early as the trace does, where no job waits."""
    jobs = Submissions(TRACES[name](), Labels())
    model, rows = train(jobs, split, Classify()), np.flatnonzero(jobs.submit >= split)
    found = model.guesses_for(jobs, rows)[model.in_use]
    answers = zip(jobs.jobs.take(rows).texts("job_id"), found.chosen, found.chances.clip(0, 1), strict=True)
    return {job: Prediction.of(chances, CLASSES[code]) for job, code, chances in answers}


def predictions_for(case, records):
    ids, known = records.texts("job_id"), classes_of(records, Labels())
    if case.classes == "recent":
        return {}
    if case.classes == "classifier":
        return classified(case.trace, int(records.first.min()))
    codes = {
        "known": known,
        "random": np.random.default_rng(0).permutation(known),
    }[case.classes]
    certain = [stated(each, 1) for each in CLASSES]
    return {job: certain[code] for job, code in zip(ids, codes.tolist(), strict=True)}


def replayed(case, early):
    records = stretch(case.trace, early)
    records = records.replaced(account=np.array([name.lower() for name in records.texts("account")], object))
    work = records.numbers("gpus") @ records.numbers("elapsed")
    count = math.ceil(work / np.ptp(records.first) / case.load / GPUS)
    jobs = history_of(records, {}, int(records.last.max())).jobs
    jobs = on_fewest_nodes(jobs, GPUS) if case.fewest else jobs
    mix = Mix(machines_for(case, count), case.method, predictions=predictions_for(case, records))
    trial = Trial(jobs, policy_for(records), "steer", count, GPUS, mix=mix)
    score = measure(trial, replay(trial))
    assert score.finished == len(jobs)
    more = {
        "mae": score.attainable_mae,
        "wide_wait": score.wide_waits.mean,
        "nodes": count,
        "jobs": len(jobs),
    }
    return score.plant | more


class Bench:
    def __init__(self, options):
        self.options = options

    @cache  # noqa: B019
    def figures(self, case):
        keep, key = self.options.keep, repr((case, self.options.early))
        saved = keep and keep / hashlib.sha256(key.encode()).hexdigest()[:16]
        if saved and saved.exists():
            return json.loads(saved.read_text())
        figures = replayed(case, self.options.early)
        if saved:
            saved.write_text(json.dumps(figures))
        return figures

    def change(self, figure, other, changes):
        """Of `by-class` from `other`, on each trace."""
        plain = {key: value for key, value in changes.items() if key not in ("classes", "settings")}
        ours = [self.figures(Case(name, "by-class", **changes))[figure] for name in NAMES]
        theirs = [self.figures(Case(name, other, **plain))[figure] for name in NAMES]
        return " / ".join(f"{100 * (a / b - 1):+z.1f}" for a, b in zip(ours, theirs, strict=True))

    def against(self, title, variants, others):
        figures = {"completion_mean": "Completion", "energy_kwh": "Energy"}
        pairs = [(figure, other) for other in others for figure in figures]
        rows = [
            [name, *(self.change(*pair, changes) for pair in pairs)] for name, changes in variants.items()
        ]
        header = ["", *(f"{figures[figure]}, against {other}" for figure, other in pairs)]
        table(f"{title}: by-class, in %, {' / '.join(NAMES)}", header, rows)


def at_best(bench, name):
    """The seconds and kWh if every long job ran at once on new nodes, and no GPU lay idle."""
    records, case = stretch(name, bench.options.early), Case(name, "")
    long = classes_of(records, Labels()) == CLASSES.index(JobClass.AI)
    seconds = records.numbers("elapsed") / np.where(long, case.speed, 1)
    new, old = (idle / GPUS + gpu for idle, gpu in (case.new_watts, case.old_watts))
    return seconds.mean(), (np.where(long, new, old) * seconds) @ records.numbers("gpus") / JOULES_PER_KWH


def methods(bench):
    columns = {
        "Mean completion, h": ("completion_mean", 1 / HOUR),
        "Energy, MWh": ("energy_kwh", 1e-3),
        "Fragmented %": ("fragmentation", 100),
        "Wide jobs' wait, h": ("wide_wait", 1 / HOUR),
        **{title: (key, 100) for key, title in KEPT_OFF.items()},
        "Off attainable": ("mae", 100),
    }
    for name in NAMES:
        found = {method: bench.figures(Case(name, method)) for method in METHODS}
        rows = [[way, *(each[key] * scale for key, scale in columns.values())] for way, each in found.items()]
        ours = found["by-class"]
        title = f"{name}: {ours['jobs']:,} jobs, {ours['nodes']} nodes, {ours['class_accuracy']:.0%} right"
        ideal = [
            best * scale for best, (_, scale) in zip(at_best(bench, name), columns.values(), strict=False)
        ]
        table(title, ["Placement", *columns], [*rows, ["At best", *ideal, *[""] * (len(columns) - 2)]])


def assumptions(bench):
    bench.against("Assumptions", ASSUMPTIONS, ("least-loaded", "best-fit"))
    rows = [
        [way, *(100 * bench.figures(Case(name, way, load=1.1))["mae"] for name in NAMES)] for way in METHODS
    ]
    table("Off attainable at load 1.1", ["Placement", *NAMES], rows)


def classes(bench):
    bench.against("Where the classes come from", CLASSES_FROM, ("fastest",))
    rows = []
    for title, changes in CLASSES_FROM.items():
        found = [bench.figures(Case(name, "by-class", **changes)) for name in NAMES]
        rows.append([title, *(" / ".join(f"{100 * each[key]:.0f}" for each in found) for key in KEPT_OFF)])
    table("Short jobs on the best nodes", ["", *KEPT_OFF.values()], rows)


PARTS = {part.__name__: part for part in (methods, assumptions, classes)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="+", choices=PARTS)
    parser.add_argument("--early", action="store_true")
    parser.add_argument("--keep", type=Path, metavar="FOLDER")
    arguments = parser.parse_args()
    if not (DATA / "traces").is_dir():
        sys.exit(f"{DATA} is missing: set FAIRSTEER_DATA to the folder that holds traces/")
    if arguments.keep:
        arguments.keep.mkdir(parents=True, exist_ok=True)
    everything = Bench(arguments)
    for chosen_part in arguments.parts:
        PARTS[chosen_part](everything)
