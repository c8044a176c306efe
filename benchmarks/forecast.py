"""Compares forecasters on public series, and prints the tables of docs/forecasts.md.

    pip install neuralforecast
    python benchmarks/forecast.py --keep FOLDER

The series are read from $FAIRSTEER_DATA. Each run's scores are saved in the folder and not made again, so
empty it whenever the code changes. Tune only with --tuning, which hides the stretch that is reported.
"""

import argparse
import json
import sys
import time
from functools import cache
from pathlib import Path

import numpy as np
from forecast_data import LEADS, SETS, STEP
from forecast_peers import PEERS, peer_forecasts

from fairsteer.advisers.forecast.evaluation import IN_SERVICE, Replay, score, stages_of
from fairsteer.advisers.forecast.training import train_in_stages
from fairsteer.model.forecast import PLAIN
from fairsteer.model.times import show_duration
from fairsteer.settings.advisers.forecast import NetworkSettings

OURS, ALONE = "ours", "ours, no attention across streams"
FAMILIES = (
    "last value",
    "seasonal",
    "smoothing",
    "recent quantiles",
    "analogues",
    "fading memory",
    "filters",
)
SINGLE = (*FAMILIES, "adjusted")
PINBALL, MAE, INSIDE = range(3)


class Runs:
    def __init__(self, name, tuning):
        whole = SETS[name]()
        self.series = whole.cut(0, stages_of(whole)[0][0]) if tuning else whole
        self.replay = cache(lambda: Replay(self.series, int(LEADS[-1]), LEADS))

    def scores(self, method, seed):
        stages = stages_of(self.series)
        if method in PEERS:
            said = peer_forecasts(method, self.series, stages, seed)
            return {method: score(self.series, np.concatenate(stages), LEADS, said)}
        replay = self.replay()
        if method == "plain":
            said = replay.plain_methods() | {PLAIN: replay.service()}
        else:
            settings = NetworkSettings(seed=seed, across_streams=method == OURS)
            models = train_in_stages(self.series, int(LEADS[-1]), settings, stages)
            said = {method: replay.network(models)} | (
                {IN_SERVICE: replay.service(models)} if method == OURS else {}
            )
        return {name: replay.score(forecasts) for name, forecasts in said.items()}


def measure(options):
    """For each set and forecaster: seeds by measures by leads."""
    found, runs = {name: {} for name in SETS}, cache(lambda name: Runs(name, options.tuning))
    for seed in range(options.seeds):
        for name in SETS:
            for method in (m for m in options.only if m != "plain" or not seed):
                path = options.keep / f"{'tuning-' * options.tuning}{name}-{method}-{seed}.json"
                if not path.exists():
                    began = time.process_time()
                    scores = runs(name).scores(method, seed)
                    path.write_text(
                        json.dumps({key: np.array(value).tolist() for key, value in scores.items()})
                    )
                    print(f"{path.stem}: {time.process_time() - began:.0f} CPU-seconds", file=sys.stderr)
                for key, value in json.loads(path.read_text()).items():
                    found[name].setdefault(key, []).append(value)
    return {name: {key: np.array(value) for key, value in scores.items()} for name, scores in found.items()}


def overall(scores, measure):
    return np.nanmean(scores[:, measure], axis=-1)


def best(scores, families, loss=lambda each: overall(each, PINBALL).mean()):
    """Picked with hindsight, which favours it."""
    return min((each for name, each in scores.items() if name.startswith(families)), key=loss)


def table(header, rows):
    for row in (header, ["---"] * len(header), *rows):
        print(f"| {' | '.join(row)} |")
    print()


def cell(scores):
    losses = overall(scores, PINBALL)
    spread = f" ± {losses.std(ddof=1):.2g}" if len(losses) > 1 else ""
    error, held = (overall(scores, measure).mean() for measure in (MAE, INSIDE))
    return f"{losses.mean():#.3g}{spread} / {error:#.3g} / {held:.0%}"


def changes(ratios):
    return [f"{ratio - 1:+.1%}" for ratio in (*ratios, np.exp(np.log(ratios).mean()))]


def report(found):
    sets = list(found.values())
    rows = [[family, *(cell(best(s, family)) for s in sets)] for family in FAMILIES]
    rows += [[name, *(cell(s[name]) for s in sets)] for name in (PLAIN, *PEERS, OURS, ALONE, IN_SERVICE)]
    table(["Pinball / MAE / inside", *found], rows)
    rivals = {
        "Pinball, against the best of the first four": (PINBALL, lambda s: best(s, FAMILIES[:4])),
        "Pinball, against the best single method": (PINBALL, lambda s: best(s, SINGLE)),
        "Pinball, against the plain blend": (PINBALL, lambda s: s[PLAIN]),
        **{f"MAE, against {peer}": (MAE, lambda s, peer=peer: s[peer]) for peer in PEERS},
    }
    rows = [
        [title, *changes([overall(s[IN_SERVICE], m).mean() / overall(rival(s), m).mean() for s in sets])]
        for title, (m, rival) in rivals.items()
    ]
    table(["In service", *found, "Geometric mean"], rows)
    rows = [[name, *(at_lead(s, n) for n in range(len(LEADS)))] for name, s in found.items()]
    table(
        [
            "Pinball against the best of the first five at that lead / inside",
            *map(show_duration, LEADS * STEP),
        ],
        rows,
    )


def at_lead(scores, n):
    ours, rival = (
        scores[IN_SERVICE].mean(axis=0),
        best(scores, FAMILIES[:5], lambda each: each[0, PINBALL, n]),
    )
    return f"{ours[PINBALL, n] / rival[0, PINBALL, n] - 1:+.0%} / {ours[INSIDE, n]:.0%}"


def main():
    methods = ["plain", OURS, ALONE, *PEERS]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--keep", type=Path, required=True)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument(
        "--only", nargs="+", choices=methods, default=methods, help="run these, and print nothing"
    )
    parser.add_argument("--tuning", action="store_true")
    options = parser.parse_args()
    options.keep.mkdir(parents=True, exist_ok=True)
    found = measure(options)
    if options.only == methods:
        report(found)


if __name__ == "__main__":
    main()
