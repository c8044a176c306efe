"""The study's figures over several seeds, each beside the paper's."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from fairsteer.model.intervals import margin
from fairsteer.study.experiments import run_seed
from fairsteer.study.paper import PUBLISHED, SOURCE, Key

_CALIBRATED = {
    *(Key("strategies", "", name, error) for name in ("proportional", "static") for error in ("mae", "rmse")),
    *(key for key in PUBLISHED if key.strategy == "static"),
}


@dataclass(frozen=True)
class Figure:
    section: str
    case: str
    strategy: str
    measure: str
    mean: float
    margin: float | None
    """Half the 95% interval of the mean. None with one seed."""
    paper: float | None
    calibrated: bool
    """The generator was set to give the paper's figure, so agreeing with it shows nothing."""

    @property
    def key(self) -> Key:
        return Key(self.section, self.case, self.strategy, self.measure)


@dataclass(frozen=True)
class Study:
    source: str
    load: float
    seeds: list[int]
    figures: list[Figure]


def run_study(seeds: Sequence[int], load: float, progress: Callable[[int], None]) -> Study:
    runs = []
    for seed in seeds:
        runs.append(run_seed(seed, load))
        progress(len(runs))
    figures = []
    for key in runs[0]:
        values = [run[key] for run in runs]
        mean = float(np.mean(values))
        figures.append(Figure(*key, mean, margin(values), PUBLISHED.get(key), key in _CALIBRATED))
    return Study(SOURCE, load, list(seeds), figures)
