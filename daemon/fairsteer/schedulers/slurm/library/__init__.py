"""Slurm, through pyslurm where that is exact and through the commands where it is not."""

from fairsteer.schedulers.slurm.library.adapter import SlurmLibrary

__all__ = ["SlurmLibrary"]
