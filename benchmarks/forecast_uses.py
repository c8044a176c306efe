"""Replays the scenarios with and without each forecast, and prints the tables of docs/outlook.md.

    python benchmarks/forecast_uses.py steering caps projection --keep FOLDER

The scenarios' time limits leak their run times, so here every job asks for the longest that its user ever
does. With --keep, each replay is saved there and not run again, so empty that folder when the code changes.
"""

import argparse
import pickle
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path
from statistics import geometric_mean, mean

import numpy as np
from scenarios import DATA, LOADED, blurred, scenario, table
from scipy import stats

from fairsteer.control.deviation import domains_of
from fairsteer.control.foresight import LEVELS, Ahead
from fairsteer.model.times import DAY, HOUR
from fairsteer.settings.advisers import Advisers
from fairsteer.whatif.measures import measure
from fairsteer.whatif.replay import replay
from fairsteer.whatif.scale import shifted
from fairsteer.whatif.seer import Seer

RUN_TIMES = {"run_times": {"booked_hours": True}}
WORK = {"forecast": {"uses": {"expected_work": True}}}
CAPS = {"forecast": {"uses": {"caps": True}}}


class Slower(Seer):
    """Looks every 12 hours, for a third of the cost."""

    def __init__(self, cluster, step):
        super().__init__(cluster, 3 * step)


class Oracle(Seer):
    """Knows every run time, and every job that is yet to come."""

    def run_times(self):
        return np.broadcast_to(self.cluster.engine.left[:, None], (len(self.cluster.ids), len(LEVELS)))

    def forecast(self, meter, matcher, *, work):
        engine, now, count = self.cluster.engine, self.cluster.now, len(matcher.domains)
        domain = np.array([matcher.index(each.account) for each in engine.associations])[engine.association]
        steps, coming = 7 * DAY // self.step, np.arange(engine.arrived, len(domain))
        if not work:
            jobs = np.append(engine.alive, coming[engine.eligible[coming] < now + self.step])
            asked = np.bincount(domain[jobs], engine.gpus[jobs], count + 1)[:count]
            return Ahead(now, self.step, np.tile(asked[:, None, None], 3))
        hours = np.zeros((count + 1, steps + 1))
        at = np.minimum((engine.eligible[coming] - now) // self.step, steps)
        np.add.at(hours, (domain[coming], at), (engine.gpus * engine.left)[coming] / HOUR)
        return Ahead(now, self.step, np.repeat(hours[:count, :steps].cumsum(axis=1)[..., None], 3, axis=2))


ROWS = {
    "none": ("steer", {}, Seer),
    "run times": ("steer", RUN_TIMES, Slower),
    "true run times": ("steer", RUN_TIMES, Oracle),
    "expected work": ("steer", WORK, Slower),
    "true work": ("steer", WORK, Oracle),
    "paper": ("paper", {}, Seer),
    "caps": ("paper", CAPS, Slower),
    "true caps": ("paper", CAPS, Oracle),
    "fairtree": ("fairtree", {}, Seer),
}


def trial_of(name, row, shift):
    (trial, _), (strategy, advisers, _) = scenario(name), ROWS[row]
    config = trial.config.model_copy(update={"advisers": Advisers.model_validate(advisers)})
    return replace(trial, jobs=shifted(blurred(trial.jobs), shift), strategy=strategy, config=config)


def replayed(keep, name, row, shift):
    """Its score, and its records."""
    saved = keep / f"{name}.{row}.{shift}"
    if not saved.exists():
        trial, began = trial_of(name, row, shift), time.process_time()
        result = replay(trial, ROWS[row][2])
        score = measure(trial, result)
        saved.write_bytes(pickle.dumps((score, result.records.arrow)))
        print(saved.name, f"{100 * score.attainable_mae:.3f}, {time.process_time() - began:.0f} s", file=sys.stderr)
    return pickle.loads(saved.read_bytes())
