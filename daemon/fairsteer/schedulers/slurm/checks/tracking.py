"""Whether Slurm counts GPUs: in accounting, and in the usage that fairshare balances."""

from collections.abc import Iterator

from fairsteer.model.findings import Finding, Level
from fairsteer.schedulers.slurm.checks.case import FAIRSHARE, GPU_CAPS, Case, in_slurm_conf, listed
from fairsteer.schedulers.slurm.database import GPU
from fairsteer.schedulers.slurm.site import Partition
from fairsteer.schedulers.slurm.tables import items, tres_counts

_ALWAYS_TRACKED = {"cpu", "mem", "energy", "node", "billing", "fs/disk", "vmem", "pages"}


def check(case: Case) -> Iterator[Finding]:
    yield from _tracked(case)
    if case.uses(FAIRSHARE) and case.reach.resource == "gpu":
        yield from _billed(case)


def _tracked(case: Case) -> Iterator[Finding]:
    tracked = items(case.site.setting("AccountingStorageTRES"))
    counts_gpus = case.reach.resource == "gpu"
    if GPU in tracked:
        if counts_gpus:
            yield Finding(Level.OK, "gpus-tracked", "Slurm's accounting records GPUs.")
        return
    wanted = ",".join([*(name for name in tracked if name not in _ALWAYS_TRACKED), GPU])
    fix = in_slurm_conf(f"AccountingStorageTRES={wanted}", restart=True)
    types = {name.partition(":")[2].lower() for name in tracked if name.startswith(f"{GPU}:")}
    if counts_gpus and not types:
        message = "Slurm's accounting does not record GPUs, so nobody's use of them can be measured."
        yield Finding(Level.NO_EFFECT, "gpus-tracked", message, fix)
        return
    if counts_gpus and (missed := _nodes_with_other_gpus(case, types)):
        message = (
            f"Slurm records only GPUs of type {listed(types)}, so use of {listed(missed)} is not counted."
        )
        yield Finding(Level.WARNING, "gpus-tracked", message, fix)
    if case.uses(GPU_CAPS):
        message = f"Slurm keeps no count of GPUs over all types ({GPU}), and that is what a cap limits."
        yield Finding(Level.NO_EFFECT, "gpus-tracked", message, fix, GPU_CAPS)


def _nodes_with_other_gpus(case: Case, types: set[str]) -> list[str]:
    return [
        node.name
        for node in case.snapshot.nodes
        if sum(count for name, count in node.size.typed_gpus().items() if name in types) < node.size.gpus
    ]


def _billed(case: Case) -> Iterator[Finding]:
    partitions = [partition for partition in case.gpu_partitions if case.in_scope(partition)]
    free = [partition.name for partition in partitions if not _bills_gpus(partition)]
    if free:
        yield Finding(
            Level.NO_EFFECT if len(free) == len(partitions) else Level.WARNING,
            "gpus-billed",
            f"GPUs cost nothing in partition {listed(free)}, so fairshare there does not balance GPU time.",
            f'In slurm.conf, put `TRESBillingWeights="CPU=0,GRES/gpu=1"` on the line of {listed(free)}, '
            "or add GRES/gpu to the weights there, then run `scontrol reconfigure`.",
            FAIRSHARE,
        )
    elif partitions:
        yield Finding(Level.OK, "gpus-billed", "Fairshare charges for GPUs.", lever=FAIRSHARE)


def _bills_gpus(partition: Partition) -> bool:
    return any(
        name.partition(":")[0] == GPU and any(digit in weight for digit in "123456789")
        for name, weight in tres_counts(partition.billing_weights).items()
    )
