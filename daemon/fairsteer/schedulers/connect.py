"""Chooses a cluster's adapter, and finds the cluster that this host belongs to."""

import os
import shutil
from typing import Any

from fairsteer.schedulers.base import Scheduler
from fairsteer.schedulers.pbs.adapter import PbsCommands
from fairsteer.schedulers.pbs.runner import CONF_VARIABLE, Installation, conf_path
from fairsteer.schedulers.slurm.adapter import local_cluster_name
from fairsteer.schedulers.slurm.connect import open_slurm
from fairsteer.settings.config import Cluster
from fairsteer.settings.slurm import Slurm


def open_cluster(
    name: str, cluster: Cluster, *, site_factors: bool = False, loans: bool = False, detailed: bool = False
) -> Scheduler:
    """Makes no call. The flags make snapshots include what those levers, or the advisers, need."""
    if cluster.scheduler == "pbs":
        return PbsCommands(name, cluster.pbs)
    return open_slurm(name, cluster.slurm, site_factors=site_factors, loans=loans, detailed=detailed)


def find_local(scheduler: str | None, name: str | None) -> tuple[str, dict[str, Any]]:
    """A name for this host's cluster, and the settings that reach it. Slurm is taken if both are here."""
    if scheduler == "pbs" or (not scheduler and not shutil.which("scontrol") and conf_path(None).exists()):
        pbs = Installation.read(conf_path(None))
        block = {"conf": str(pbs.conf.absolute())} if os.environ.get(CONF_VARIABLE) else {}
        block |= {"server": pbs.server} if name and not pbs.is_called(name) else {}
        return name or pbs.server.partition(".")[0], {"scheduler": "pbs"} | ({"pbs": block} if block else {})
    environment = {key: os.environ[key] for key in ("SLURM_CONF",) if key in os.environ}
    name = name or local_cluster_name(environment, Slurm().timeout)
    return name, {"slurm": {"environment": environment}} if environment else {}
