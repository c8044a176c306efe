"""Scores the run-time model on real traces, and prints the tables of docs/run-times.md.

    python benchmarks/run_times.py --seeds 2

It runs what `fairsteer forecast evaluate --run-times` does. The traces are read from $FAIRSTEER_DATA.
"""

import argparse
import sys
import time
from statistics import mean

import numpy as np
from real_jobs import DATA, TRACES
from scenarios import table

from fairsteer.advisers.runtime.history import Asks, History
from fairsteer.advisers.runtime.judging import IN_SERVICE, evaluate, score
from fairsteer.advisers.runtime.predictor import FALLBACK

HEADER = [
    "Trace",
    "Jobs",
    "Last two",
    "Per-user",
    "In service",
    "Below last two",
    "Per-user holds",
    "In service holds",
]


def row(name, runs):
    def over(figure):
        return mean(map(figure, runs))

    gains = [f"{gain:.1%}" for gain in sorted(scores.gain(IN_SERVICE) for scores in runs)]
    return [
        name,
        f"{over(lambda s: s.jobs):,.0f}",
        over(lambda s: s.methods[s.baseline].error),
        *(over(lambda s, m=method: s.methods[m].error) for method in (FALLBACK, IN_SERVICE)),
        " to ".join(dict.fromkeys([gains[0], gains[-1]])),
        *(f"{over(lambda s, m=method: s.methods[m].coverage):.0%}" for method in (FALLBACK, IN_SERVICE)),
    ]


def peeking(history, since, now):
    """The error if the last two jobs' run times were known before they ended, which no scheduler could do."""
    job = np.flatnonzero((history.submit >= since) & (history.start < now))
    asks = Asks(job, history.submit[job])
    last, filled = history.order("user", "submit").latest(asks, 2)
    ran = history.seen(last, now)[0]
    guess = np.where(
        filled.any(axis=1), (ran * filled).sum(axis=1) / filled.sum(axis=1).clip(1), np.median(ran)
    )
    return score(history, asks, np.minimum(guess, history.limit[job])[:, None], now).error


def main(names, seeds):
    waiting, running = [], []
    for name in names:
        history = History(TRACES[name]())
        now, began = int(history.jobs.last.max()) + 1, time.process_time()
        runs = [evaluate(history, now, seed=seed) for seed in range(seeds)]
        waiting.append(row(name, [run.waiting for run in runs]))
        running.append(row(name, [run.running for run in runs]))
        print(f"{name}: in service {[run.in_service for run in runs]}; {runs[0].note}")
        print(f"  best reading: {runs[0].waiting.baseline}; when running: {runs[0].running.baseline}")
        print(f"  last two with hindsight: {peeking(history, runs[0].tested.start, now):.2f}")
        print(f"  {(time.process_time() - began) / seeds:.0f} CPU seconds for each seed", flush=True)
    table("At submission", HEADER, waiting)
    table("The rest of a running job", HEADER, running)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--trace", action="append", choices=TRACES)
    parser.add_argument("--seeds", type=int, default=1)
    arguments = parser.parse_args()
    if not (DATA / "traces").is_dir():
        sys.exit(f"{DATA}/traces is missing: set FAIRSTEER_DATA to the folder that holds it")
    main(arguments.trace or TRACES, arguments.seeds)
