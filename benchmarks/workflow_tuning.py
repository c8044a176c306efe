"""Tunes the workflow baselines, on the same generated workflows and for the same cost as the learned policy.

.venv/bin/python benchmarks/workflow_tuning.py [METHOD...]

Starting from the settings in baselines.py, it moves one setting at a time along its grid while the cost
falls by more than two standard errors, until no move does. It prints the settings to put back there.
"""

import argparse
from dataclasses import replace
from functools import cache
from random import Random

import numpy as np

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
    "lookahead": {
        "slack": (0.25, 0.5, 0.75, 1.0),
        "boots": (0.0, 1.0, 1.5, 2.0, 3.0),
        "reserve": (0.0, 0.1, 0.2, 0.4),
        "later": (0.0, 1.0, 2.0, 3.0, 4.0),
        "safety": SAFETIES,
        "soft_price": (0.0, 0.3, 1.0, 3.0, 10.0),
        "hard_price": (5.0, 10.0, 20.0, 40.0, 100.0),
        "fair": (0.0, 0.25, 0.5, 1.0),
        "stay": (0.0, 0.05, 0.1, 0.2),
        "vacancy": (0.0, 0.5, 1.0, 2.0),
        "delay": (0.0, 10.0, 20.0, 40.0),
        "patience": THRIFTY["patience"],
    },
    "random": {"reuse": (0.0, 0.25, 0.5, 0.75, 0.9, 1.0)},
}


def tune(method, grid, episodes):
    @cache
    def costs(trial):
        trial = replace(trial, rng=Random(0)) if isinstance(trial, Chance) else trial
        scores = [checked_score(episode, simulate(episode, trial)) for episode in episodes]
        mean = mean_score(scores)
        print(f"  {trial}: met {mean.met:.3f}, {mean.joules:,.0f} J, cost {mean.cost:.3f}", flush=True)
        return np.array([score.cost for score in scores])

    def better(trial):
        gains = costs(method) - costs(trial)
        return gains.mean() > 2 * gains.std() / len(gains) ** 0.5

    start = None
    while method != start:
        start = method
        for name, values in grid.items():
            for step in (1, -1):
                while 0 <= (at := values.index(getattr(method, name)) + step) < len(values):
                    if not better(trial := replace(method, **{name: values[at]})):
                        break
                    method = trial
    return method


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("methods", nargs="*", default=list(GRIDS))
    parser.add_argument("--episodes", type=int, default=300)
    given = parser.parse_args()
    episodes = practices(1, given.episodes)
    for name in given.methods:
        print(f"{name}: {tune(baselines()[name], GRIDS[name], episodes)}", flush=True)


if __name__ == "__main__":
    main()
