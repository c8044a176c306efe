"""Tunes the workflow baselines, on the same generated workflows and for the same cost as the learned policy.

.venv/bin/python benchmarks/workflow_tuning.py [METHOD...]

Starting from the settings in baselines.py, it moves one setting at a time along its grid while the cost
falls, until no move helps. It prints the settings to put back there.
"""

import argparse
from dataclasses import replace
from functools import cache
from random import Random

from fairsteer.advisers.workflow.baselines import Chance, baselines
from fairsteer.advisers.workflow.engine import simulate
from fairsteer.advisers.workflow.generate import practices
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
    "random": {"reuse": (0.0, 0.25, 0.5, 0.75, 0.9, 1.0)},
}


def tune(method, grid, episodes):
    @cache
    def score(trial):
        trial = replace(trial, rng=Random(0)) if isinstance(trial, Chance) else trial
        found = mean_score([checked_score(episode, simulate(episode, trial)) for episode in episodes])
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
    for name in given.methods:
        print(f"{name}: {tune(baselines()[name], GRIDS[name], episodes)}", flush=True)


if __name__ == "__main__":
    main()
