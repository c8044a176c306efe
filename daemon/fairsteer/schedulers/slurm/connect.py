"""Chooses the way to reach a Slurm cluster."""

from fairsteer.schedulers.base import Scheduler
from fairsteer.schedulers.slurm.adapter import SlurmCommands
from fairsteer.settings.slurm import Slurm


def open_slurm(cluster: str, settings: Slurm, *, site_factors: bool = False) -> Scheduler:
    """Makes no call. `site_factors` makes snapshots include waiting jobs' site factors."""
    return SlurmCommands(
        cluster, environment=settings.environment, timeout=settings.timeout, site_factors=site_factors
    )
