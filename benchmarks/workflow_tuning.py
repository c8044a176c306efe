"""Tunes the workflow baselines, on the same generated workflows and for the same cost as the learned policy.

.venv/bin/python benchmarks/workflow_tuning.py [METHOD...]

Starting from the settings in baselines.py, it moves one setting at a time along its grid while the cost
falls, until no move helps. It prints the settings to put back there. `masks` tunes the learned policy's
masks in the same way, for environment.py.
"""

import argparse
from dataclasses import replace
from functools import cache
from random import Random

from fairsteer.advisers.bundle import read_bundle
from fairsteer.advisers.workflow.baselines import Chance, baselines
from fairsteer.advisers.workflow.comparison import KIND, SHIPPED
from fairsteer.advisers.workflow.engine import simulate
from fairsteer.advisers.workflow.environment import SERVING, Caution
from fairsteer.advisers.workflow.generate import practices
from fairsteer.advisers.workflow.network import network_of
from fairsteer.advisers.workflow.playing import schedules
from fairsteer.advisers.workflow.scores import checked_score, mean_score

SHARES = (0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 1.0)
SAFETIES = (0.0, 0.5, 1.0, 1.5, 2.0, 3.0, 4.0, 5.0, 6.0, 8.0)
THRIFTY = {
    "safety": SAFETIES,
    "share": SHARES,
    "blame": (0.0, 0.25, 0.5, 0.75, 0.9, 1.0),
    "patience": (0.0, 0.5, 0.75, 1.0, 1.5),
    "hurry": (0.0, 0.1, 0.25, 0.5),
}
GRIDS = {
    "pcp": THRIFTY | {"order": ("heft", "pcp", "edf"), "borrow": (0.0, 0.15, 0.3, 0.5, 0.75)},
    "edf": {"lag": (1.0, 1.5, 2.0, 3.0, 5.0, 8.0)} | THRIFTY,
    "heft": {"share": SHARES, "safety": SAFETIES, "spare": (1.0, 1.5, 2.0, 4.0, 8.0)},
    "masks": {"safety": SAFETIES, "borrow": (0.0, 0.25, 0.5, 0.75)},
    "random": {"reuse": (0.0, 0.25, 0.5, 0.75, 0.9, 1.0)},
}


def run(trial, episodes):
    if isinstance(trial, Caution):
        return schedules(network_of(read_bundle(SHIPPED["gat-ppo"], KIND), "gat-ppo"), episodes, trial)
    trial = replace(trial, rng=Random(0)) if isinstance(trial, Chance) else trial
    return [simulate(episode, trial) for episode in episodes]


def tune(method, grid, episodes):
    @cache
    def score(trial):
        found = mean_score(list(map(checked_score, episodes, run(trial, episodes))))
        print(f"  {trial}: met {found.met:.3f}, {found.joules:,.0f} J, cost {found.cost:.3f}", flush=True)
        return found.cost

    start = None
    while method != start:
        start = method
        for name, values in grid.items():
            for step in (1, -1):
                while 0 <= (at := values.index(getattr(method, name)) + step) < len(values):
                    if score(trial := replace(method, **{name: values[at]})) >= score(method):
                        break
                    method = trial
    return method


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("methods", nargs="*", default=list(GRIDS))
    parser.add_argument("--episodes", type=int, default=150)
    given = parser.parse_args()
    episodes = practices(1, given.episodes)
    starts = baselines() | {"masks": SERVING}
    for name in given.methods:
        print(f"{name}: {tune(starts[name], GRIDS[name], episodes)}", flush=True)


if __name__ == "__main__":
    main()
