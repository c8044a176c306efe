"""Runs one trial to its end."""

from fairsteer.sim.mixed import MixedEngine
from fairsteer.whatif.pilot import Pilot
from fairsteer.whatif.plant import Plant
from fairsteer.whatif.strategies import STEERED, Simulation
from fairsteer.whatif.trial import Replay, Trial


def replay(trial: Trial) -> Replay:
    simulation = Simulation(trial)
    pilot, engine = Pilot(simulation), simulation.cluster.engine
    if trial.strategy in STEERED:
        pilot.run()
    simulation.cluster.finish()
    plant = Plant.of(engine) if isinstance(engine, MixedEngine) else None
    return Replay(simulation.records(), pilot.cycles, pilot.writes, engine.requeues, engine.lost_hours, plant)
