"""Every experiment of the study, on one seed."""

from collections.abc import Iterator, Mapping

import numpy as np

from fairsteer.model.shares import Vector, vector
from fairsteer.study import fluid
from fairsteer.study.demand import World, generate, inflated
from fairsteer.study.paper import DOMAINS, INFLATIONS, Key

GAMMAS = (0.3, 0.55, 0.8)
KAPPAS = (1.0, 1.5, 2.0)
RHOS = (0.1, 0.3, 0.5)
"""These three span the paper's ranges."""
LOADS = (1.0, 1.25, 1.5, 1.75, 2.0, 2.5)
NOISES = (0.15, 0.3)
"""These two vary what we had to assume."""

_Found = Iterator[tuple[Key, float]]


def run_seed(seed: int, load: float) -> dict[Key, float]:
    world = generate(seed)
    demand, fits = world.demand(load), fluid.estimates(world.stats)
    start, cap = vector([fit.shares for fit in fits]), fluid.caps(demand)
    runs = _compared(demand, start, cap)
    runs["static"] = fluid.static(demand, start)
    runs["dynamic"] = fluid.controlled(demand, runs["proportional"].shares, cap)
    found = dict(_measured("strategies", "", runs))
    found[Key("strategies", "", "static", "a")] = float(np.mean([fit.a for fit in fits]))
    found.update(_in_detail(runs))
    found.update(_assumptions(world, load, start))
    found.update(_inflations(demand, start, runs))
    for g in GAMMAS:
        shares = fluid.refitted(world.stats, fits, g)
        pair = {"static": fluid.static(demand, shares), "combined": fluid.controlled(demand, shares, cap)}
        found.update(_measured("gamma", f"{g:g}", pair))
    varied = [("kappa", k, fluid.caps(demand, k=k)) for k in KAPPAS]
    varied += [("rho", rho, fluid.caps(demand, smoothing=rho)) for rho in RHOS]
    for name, value, other in varied:
        found.update(_measured(name, f"{value:g}", {"combined": fluid.controlled(demand, start, other)}))
    return found


def _compared(demand: Vector, start: Vector, cap: Vector) -> dict[str, fluid.Run]:
    return {
        "proportional": fluid.proportional(demand),
        "combined": fluid.controlled(demand, start, cap),
        "uncapped": fluid.controlled(demand, start, None),
    }


def _measured(section: str, case: str, runs: Mapping[str, fluid.Run]) -> _Found:
    for strategy, run in runs.items():
        for measure, value in run.measures().items():
            yield Key(section, case, strategy, measure), value


def _in_detail(runs: Mapping[str, fluid.Run]) -> _Found:
    for strategy, run in runs.items():
        for name, share in zip(DOMAINS, run.shares.mean(axis=0), strict=True):
            yield Key("domains", name, strategy, "share"), float(share)
        for window, potential in enumerate(run.potential, 1):
            yield Key("windows", str(window), strategy, "v"), float(potential)
    for name, asked in zip(DOMAINS, runs["combined"].demand.mean(axis=0), strict=True):
        yield Key("domains", name, "", "demand"), float(asked)


def _assumptions(world: World, load: float, start: Vector) -> _Found:
    varied = [("load", other, world.demand(other)) for other in LOADS]
    varied += [("noise", noise, world.demand(load, noise)) for noise in NOISES]
    for name, value, demand in varied:
        yield from _measured(name, f"{value:g}", _compared(demand, start, fluid.caps(demand)))


def _inflations(demand: Vector, start: Vector, honest: Mapping[str, fluid.Run]) -> _Found:
    """The paper does not say which domain inflates, so each does in turn and the errors are averaged.

    A gain is summed over all the windows, since a raised cap outlasts the inflation.
    """
    for name, inflation in INFLATIONS.items():
        turns = []
        for index, domain in enumerate(DOMAINS):
            asked = inflated(demand, index, inflation)
            runs = _compared(asked, start, fluid.caps(asked))
            turns.append(dict(_measured("inflation", name, runs)))
            for strategy, run in runs.items():
                gain = (run.allocated - honest[strategy].allocated)[:, index].sum() / inflation.windows
                yield Key(name, domain, strategy, "gain"), float(gain)
        for key in turns[0]:
            yield key, float(np.mean([turn[key] for turn in turns]))
