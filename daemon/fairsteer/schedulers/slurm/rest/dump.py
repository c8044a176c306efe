"""slurm.conf's settings, which the API does not show, from a file that the site keeps up to date."""

import time
from typing import NamedTuple

from fairsteer.errors import SchedulerError
from fairsteer.model.times import HOUR
from fairsteer.schedulers.slurm.rest.tokens import read_small_file
from fairsteer.schedulers.slurm.tables import Row, settings
from fairsteer.settings.slurm import Rest

_LARGEST = 10**6
# A missing line would read as "off". These span the listing, from its first lines to well past the checks'.
_NEEDED = (
    *("AccountingStorageEnforce", "AccountingStorageTRES", "BOOT_TIME", "ClusterName", "PreemptMode"),
    *("PreemptType", "PriorityType", "PrivateData", "SchedulerParameters", "SlurmUser"),
)


class Dump(NamedTuple):
    config: Row
    problem: str = ""
    """Why the settings cannot be relied on. It is no error, since reading and `release` need none of them."""


def read_dump(cluster: str, rest: Rest) -> Dump:
    nothing, file = {"ClusterName": cluster}, rest.config_dump
    if file is None:
        return Dump(nothing, "slurmrestd does not show slurm.conf's settings, and no file supplies them.")
    try:
        config = settings(read_small_file(file, _LARGEST, "settings file"))
        age = time.time() - file.stat().st_mtime
    except (SchedulerError, OSError) as error:
        return Dump(nothing, str(error))
    if missing := [key for key in _NEEDED if key not in config]:
        return Dump(nothing, f"{file} is not all that `scontrol show config` prints: it lacks {missing[0]}.")
    if config["ClusterName"].lower() != cluster.lower():
        return Dump(nothing, f"{file} describes cluster {config['ClusterName']!r}, not {cluster!r}.")
    if age > rest.config_dump_max_age:
        return Dump(config, f"{file} is {age / HOUR:.1f} hours old, so Slurm's settings may have changed.")
    return Dump(config)
