"""Slurm, through slurmrestd."""
