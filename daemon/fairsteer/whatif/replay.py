"""Runs one trial to its end."""

from collections.abc import Callable

from fairsteer.sim.cluster import SimulatedCluster
from fairsteer.sim.mixed import MixedEngine
from fairsteer.whatif.pilot import Pilot
from fairsteer.whatif.plant import Plant
from fairsteer.whatif.seer import Seer
from fairsteer.whatif.strategies import STEERED, Simulation
from fairsteer.whatif.trial import Replay, Trial


def replay(trial: Trial, seer: Callable[[SimulatedCluster, int], Seer] = Seer) -> Replay:
    simulation = Simulation(trial)
    pilot = Pilot(simulation, seer(simulation.cluster, trial.config.controller.window))
    engine = simulation.cluster.engine
    if trial.strategy in STEERED:
        pilot.run()
    simulation.cluster.finish()
    plant = Plant.of(engine) if isinstance(engine, MixedEngine) else None
    return Replay(simulation.records(), pilot.cycles, pilot.writes, engine.requeues, engine.lost_hours, plant)
