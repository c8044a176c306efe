"""A site and the levers that are meant for it, with the questions that several checks ask."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from fairsteer.model import text
from fairsteer.model.cluster import Snapshot, lineage
from fairsteer.model.knobs import Kind
from fairsteer.model.reach import Reach
from fairsteer.schedulers.slurm.site import Partition, Site

ACCOUNT_PRIORITY = "account_priority"
JOB_SITE_FACTOR = "job_site_factor"
FAIRSHARE = "fairshare"
QOS_PRIORITY = "qos_priority"
PARTITION_PRIORITY = "partition_priority"
GPU_CAPS = "gpu_caps"
WORKFLOW_DEADLINES = "workflow_deadlines"
JOB_HINTS = "job_hints"
JOB_PLACEMENT = "job_placement"
CLASS_PRIORITY = "class_priority"
_NO_PRIORITY = (GPU_CAPS, JOB_HINTS, JOB_PLACEMENT)


@dataclass(frozen=True)
class Case:
    site: Site
    snapshot: Snapshot
    reach: Reach

    def uses(self, lever: str) -> bool:
        return lever in self.reach.knobs

    @property
    def priority_levers(self) -> list[str]:
        """The levers in use that move jobs' priorities."""
        return [lever for lever in self.reach.knobs if lever not in _NO_PRIORITY]

    def names(self, lever: str, kind: Kind) -> set[str]:
        return {knob.name for knob in self.reach.knobs.get(lever, ()) if knob.kind is kind}

    @cached_property
    def gpu_partitions(self) -> list[Partition]:
        """All that have GPUs, in scope or not: a limit on an account applies in every one."""
        names = self.snapshot.gpu_partitions
        return [partition for name, partition in self.site.partitions.items() if name in names]

    def in_scope(self, partition: Partition) -> bool:
        return not self.reach.partitions or partition.name in self.reach.partitions

    def lineage(self, account: str) -> list[str]:
        """An account and those above it."""
        return [*lineage(account, self.snapshot.accounts), "root"]


def listed(names: Iterable[str]) -> str:
    """In a fixed order, so that a finding reads the same in every cycle."""
    return text.listed(sorted(set(names)), 6)


def in_slurm_conf(line: str, *, restart: bool = False) -> str:
    then = "restart slurmctld" if restart else "run `scontrol reconfigure`"
    return f"In slurm.conf, set `{line}`, then {then}."
