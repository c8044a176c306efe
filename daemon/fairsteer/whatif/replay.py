"""Runs one trial to its end."""

from fairsteer.errors import InputError
from fairsteer.model.jobtable import JobTable
from fairsteer.sim.cluster import SimulatedCluster
from fairsteer.whatif.trial import CLUSTER, Replay, Trial


def replay(trial: Trial) -> Replay:
    if trial.strategy != "fifo":
        raise InputError(f"the strategy {trial.strategy} cannot be simulated")
    cluster = SimulatedCluster(
        list(trial.jobs),
        name=CLUSTER,
        nodes=trial.nodes,
        gpus_per_node=trial.gpus_per_node,
        accounts=trial.tree,
        start=int(trial.jobs.first.min()),
        patience=trial.patience,
    )
    cluster.advance(2**40)
    return Replay(JobTable.of(cluster.hindsight()))
