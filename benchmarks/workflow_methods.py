"""Compares the workflow methods on public workflows, none of whose families was trained or tuned on.

.venv/bin/python benchmarks/workflow_methods.py ../shared/data/workflows --seeds 3 --keep results

Each seed runs every file at every deadline and noise, and the checker audits every schedule. With --keep,
a seed's scores are saved in that folder and not worked out again.
"""

import argparse
import json
import re
import sys
from pathlib import Path

import numpy as np

from fairsteer.advisers.workflow import comparison
from fairsteer.advisers.workflow.scores import Score, best_baseline, mean_score, winner
from fairsteer.importers.workflows import read_workflow


def run(files, seed):
    trials = list(comparison.trials([read_workflow(file) for file in files], comparison.CONDITIONS, seed))
    methods = comparison.contestants(seed, comparison.SHIPPED)
    results = comparison.compare(methods, trials, lambda done: print(seed, done, file=sys.stderr))
    return [
        {
            "seed": seed,
            "file": files[trial.workflow].name,
            "family": re.split("[-_]", files[trial.workflow].name)[0].lower(),
            "condition": f"{trial.deadline}, {trial.episode.noise:.0%}",
            "scores": scores,
        }
        for trial, scores in results
    ]


def means(rows):
    return {name: mean_score([Score(*row["scores"][name]) for row in rows]) for name in rows[0]["scores"]}


def table(rows, key):
    print(f"\n| {key} | " + " | ".join(rows[0]["scores"]) + " |")
    for value in sorted({row.get(key, "all") for row in rows}):
        scores = means([row for row in rows if row.get(key, "all") == value])
        cells = [
            f"{100 * s.met:.1f} / {100 * s.utilisation:.0f} / {s.joules / scores['heft'].joules:.3f}"
            for s in scores.values()
        ]
        print(f"| {value} | " + " | ".join(cells) + " |")


def contrast(rows, name, other):
    """With 95% intervals from resampling the files, since runs of one file are not independent."""
    by_file = [
        means([row for row in rows if row["file"] == file]) for file in sorted({r["file"] for r in rows})
    ]
    gaps = np.array([[s[name].met - s[other].met, np.log(s[name].joules / s[other].joules)] for s in by_file])
    drawn = gaps[np.random.default_rng(1).integers(len(gaps), size=(4000, len(gaps)))].mean(1)
    met, energy = np.vstack([gaps.mean(0), *np.quantile(drawn, [0.025, 0.975], axis=0)]).T
    shape = "{:+.1f} ({:+.1f} to {:+.1f})"
    print(
        f"{name} against {other}: deadlines {shape.format(*100 * met)} points, "
        f"energy {shape.format(*100 * np.expm1(energy))}%"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--keep", type=Path)
    given = parser.parse_args()
    files, rows = sorted(given.folder.iterdir()), []
    for seed in range(1, given.seeds + 1):
        kept = given.keep and given.keep / f"seed-{seed}.json"
        found = json.loads(kept.read_text()) if kept and kept.exists() else run(files, seed)
        if kept:
            given.keep.mkdir(exist_ok=True)
            kept.write_text(json.dumps(found))
        rows += found
    print("Deadlines met in % / slots busy in % / energy over HEFT's")
    for key in ("all", "condition", "family", "seed"):
        table(rows, key)
    scores = means(rows)
    print(
        f"\n{len(rows) * len(scores)} schedules checked. The winner is {winner(scores, comparison.SHIPPED)}."
    )
    print(f"The best baseline is {best_baseline(scores, comparison.SHIPPED)}.")
    for rival in ("heft", "edf", "pcp", "lookahead", "plain-ppo"):
        contrast(rows, "gat-ppo", rival)
    for rival in ("edf", "pcp"):
        contrast(rows, "lookahead", rival)


if __name__ == "__main__":
    main()
