"""Finds the folders that ship beside the code: sql, slurm-conf, pbs-conf, policies, monitoring and deploy."""

from pathlib import Path


def shipped(folder: str) -> Path:
    """A wheel holds the folder inside the package; an editable install finds it in the checkout."""
    package = Path(__file__).resolve().parent
    packed = package / "_shipped" / folder
    return packed if packed.is_dir() else package.parents[1] / folder
