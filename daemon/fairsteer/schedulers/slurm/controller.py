"""What slurmctld says of itself: its configuration, its partitions and its counters."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from fairsteer.model.knobs import Field, Kind, Knob, Value
from fairsteer.model.times import MINUTE
from fairsteer.schedulers.slurm.runner import Runner
from fairsteer.schedulers.slurm.site import Partition, words
from fairsteer.schedulers.slurm.tables import Row, pairs, settings, tres_counts, understanding

_CLOCKS_MAY_DIFFER = 5 * MINUTE


class Counters(NamedTuple):
    accounting_backlog: int
    reconfigures: int
    time: int | None = None
    """By slurmctld's clock."""


def agreed_time(ours: int, theirs: int | None) -> int:
    """Records bear Slurm's times, so a poll by a clock that is far off would pass over some."""
    return ours if not theirs or abs(ours - theirs) <= _CLOCKS_MAY_DIFFER else theirs


def read_config(runner: Runner) -> Row:
    config = settings(runner.ask("scontrol", "--local", "show", "config"))
    with understanding("scontrol show config"):
        for key in ("ClusterName", "BOOT_TIME", "PriorityType", "SlurmUser"):
            if key not in config:
                raise KeyError(key)
    return config


def read_partitions(runner: Runner) -> dict[str, Partition]:
    text = runner.ask("scontrol", "--local", "--all", "--oneliner", "show", "partition")
    with understanding("scontrol show partition"):
        return parse_partitions(text)


def parse_partitions(text: str) -> dict[str, Partition]:
    if text.startswith("No partitions"):
        return {}
    found = (parse_partition(pairs(line)) for line in text.splitlines() if line.strip())
    return {partition.name: partition for partition in found}


def parse_partition(row: Row) -> Partition:
    billing = tres_counts(row.get("TRES", "")).get("billing")
    nodes = int(row["TotalNodes"])
    return Partition(
        name=row["PartitionName"],
        job_factor=int(row["PriorityJobFactor"]),
        tier=int(row["PriorityTier"]),
        qos=row.get("QoS", "").lower(),
        allow_qos=words(row.get("AllowQos", "")) - {"all"},
        deny_qos=words(row.get("DenyQos", "")),
        billing_weights=row.get("TRESBillingWeights", ""),
        preempt_mode=words(row.get("PreemptMode", "")),
        billing_per_node=float(billing) / nodes if billing and nodes else None,
    )


def partition_values(partitions: Mapping[str, Partition]) -> dict[Knob, Value]:
    return {Knob(Kind.PARTITION, name, Field.PRIORITY): p.job_factor for name, p in partitions.items()}


def read_counters(runner: Runner) -> Counters:
    text = runner.ask("sdiag")
    with understanding("sdiag"):
        return parse_counters(text)


def parse_counters(text: str) -> Counters:
    backlog = re.search(r"^DBD Agent queue size:\s*(\d+)", text, re.MULTILINE)
    if backlog is None:
        raise KeyError("DBD Agent queue size")
    reconfigures = re.search(r"^\s*REQUEST_RECONFIGURE\s*\(\s*\d+\)\s*count:(\d+)", text, re.MULTILINE)
    time = re.search(r"^sdiag output at .*\((\d+)\)", text, re.MULTILINE)
    return Counters(
        int(backlog[1]), int(reconfigures[1]) if reconfigures else 0, int(time[1]) if time else None
    )


def load_stamp(config: Mapping[str, str], counters: Counters) -> str:
    """Changes when slurmctld reads slurm.conf again.

    The heading "Configuration data as of" is no use: it is the time of asking. From Slurm 23.11 a
    reconfigure starts a new process, which has a new boot time. Before that only the count of requests
    shows it, so a SIGHUP goes unseen there.
    """
    return f"{config['BOOT_TIME']}/{counters.reconfigures}"
