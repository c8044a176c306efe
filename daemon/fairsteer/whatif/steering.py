"""A site's own way of steering, moved to the simulated cluster."""

from fairsteer.settings.advisers import Advisers
from fairsteer.settings.config import Config
from fairsteer.settings.levers import Levers
from fairsteer.whatif.trial import CLUSTER, default_config


def levers_or_default(own: Levers | None, hard_ceiling: bool) -> Levers:
    """Where a site has chosen none, the fewest that can keep to the policy."""
    if own and own.on_slurm().chosen():
        return own.on_slurm()
    return Levers.model_validate([*default_config().cluster.levers.chosen(), *["gpu_caps"] * hard_ceiling])


def steered_like(site: Config | None, levers: Levers, cycle: int | None = None) -> Config:
    """The configuration for a `Trial`. It takes nothing by which a real scheduler or store is reached."""
    default = default_config()
    base, cluster = site or default, default.cluster.model_copy(update={"levers": levers})
    taken = {"cycle": cycle or base.cycle, "controller": base.controller, "guards": base.guards}
    advisers = Advisers(forecast=base.advisers.forecast, run_times=base.advisers.run_times)
    return default.model_copy(update=taken | {"clusters": {CLUSTER: cluster}, "advisers": advisers})
