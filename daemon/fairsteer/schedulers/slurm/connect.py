"""Chooses the way to reach a Slurm cluster."""

from fairsteer.schedulers.base import Scheduler
from fairsteer.schedulers.slurm.adapter import SlurmCommands
from fairsteer.settings.slurm import Slurm


def open_slurm(cluster: str, settings: Slurm, *, site_factors: bool = False) -> Scheduler:
    """Makes no call. `site_factors` makes snapshots include waiting jobs' site factors."""
    environment, timeout = settings.environment, settings.timeout
    if settings.via == "rest" and settings.rest:
        from fairsteer.schedulers.slurm.rest.adapter import SlurmRest

        return SlurmRest(cluster, settings.rest, timeout=timeout, site_factors=site_factors)
    if settings.via == "pyslurm":
        from fairsteer.schedulers.slurm.library import SlurmLibrary

        return SlurmLibrary(cluster, environment=environment, timeout=timeout, site_factors=site_factors)
    return SlurmCommands(cluster, environment=environment, timeout=timeout, site_factors=site_factors)
