"""Runs one trial to its end."""

from fairsteer.errors import InputError
from fairsteer.whatif.strategies import STEERED, Simulation
from fairsteer.whatif.trial import Replay, Trial


def replay(trial: Trial) -> Replay:
    if trial.strategy in STEERED:
        raise InputError(f"the strategy {trial.strategy} cannot be simulated")
    simulation = Simulation(trial)
    simulation.cluster.finish()
    return Replay(simulation.records())
