"""Chooses the way to reach a Slurm cluster."""

from fairsteer.schedulers.base import Scheduler
from fairsteer.schedulers.slurm.adapter import SlurmCommands
from fairsteer.settings.slurm import Slurm


def open_slurm(
    cluster: str, settings: Slurm, *, site_factors: bool = False, loans: bool = False, detailed: bool = False
) -> Scheduler:
    """Makes no call. The flags are those of `SlurmCommands`. REST gives no details."""
    environment, timeout = settings.environment, settings.timeout
    if settings.via == "rest" and settings.rest:
        from fairsteer.schedulers.slurm.rest.adapter import SlurmRest

        return SlurmRest(cluster, settings.rest, timeout=timeout, site_factors=site_factors)
    adapter = SlurmCommands
    if settings.via == "pyslurm":
        from fairsteer.schedulers.slurm.library import SlurmLibrary

        adapter = SlurmLibrary
    return adapter(
        cluster,
        environment=environment,
        timeout=timeout,
        site_factors=site_factors,
        loans=loans,
        detailed=detailed,
    )
