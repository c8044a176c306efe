"""A site and the levers that are meant for it."""

import shlex
from dataclasses import dataclass

from fairsteer.model.cluster import Snapshot
from fairsteer.model.reach import Reach
from fairsteer.schedulers.pbs.site import Site
from fairsteer.settings.pbs import Pbs

DOMAIN_PRIORITY = "domain_priority"
JOB_SITE_FACTOR = "job_site_factor"
QUEUE_PRIORITY = "queue_priority"
FAIRSHARE = "fairshare"
GPU_CAPS = "gpu_caps"


@dataclass(frozen=True)
class Case:
    site: Site
    snapshot: Snapshot
    reach: Reach
    settings: Pbs

    def uses(self, lever: str) -> bool:
        return lever in self.reach.knobs

    def using(self, *levers: str) -> list[str]:
        return [lever for lever in levers if self.uses(lever)]

    def in_sched_config(self, *lines: str) -> str:
        shown = " and ".join(f"`{line}`" for line in lines)
        return f"In {self.site.sched_priv / 'sched_config'}, set {shown}, then send pbs_sched a SIGHUP."


def by_qmgr(directive: str) -> str:
    return f"As root, run: qmgr -c {shlex.quote(directive)}"
