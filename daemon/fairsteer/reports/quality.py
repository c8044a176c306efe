"""What a reader should know about the data before trusting the figures."""

from collections.abc import Iterable

import numpy as np

from fairsteer.control.deviation import LEFT, Book
from fairsteer.control.meter import Meter
from fairsteer.control.runs import Runs
from fairsteer.model.text import counted, listed
from fairsteer.model.times import Span
from fairsteer.policy.load import unmatched_rules
from fairsteer.policy.schema import Policy

_NOTABLE = 0.1


def data_warnings(runs: Runs, meter: Meter, span: Span) -> Iterable[str]:
    present = runs.present(span)
    sizes = {runs.jobs[index].size for index in np.flatnonzero(present & runs.started).tolist()}
    if runs.left_out and not runs.jobs:
        yield "no record is in the policy's scope; check `scope`, and that the data has partitions and QOS"
    if runaways := [runs.jobs[index].job_id for index in np.flatnonzero(runs.runaway & present).tolist()]:
        yield (
            f"runaway job {listed(runaways)}: shown as running far past the time limit, and counted "
            "only up to it; `sacctmgr show runawayjobs` lists such jobs"
        )
    if meter.resource != "gpu":
        if sizes and not any(meter.amount(size) for size in sizes):
            yield f"no record gives its {meter.resource} count; include the AllocTRES column"
        return
    if sizes and not any(size.gpus or size.shards for size in sizes):
        yield (
            "no record names a GPU; Slurm records them only with AccountingStorageTRES=gres/gpu. "
            "For another resource, use --resource cpu, node or billing"
        )
    types = {name for size in sizes for name in size.typed_gpus()}
    if slices := sorted(name for name in types - set(meter.weights.types) if _is_mig_slice(name)):
        yield f"MIG slices ({listed(slices)}) count as GPUs; weight them in the policy's `gpu_weights`"
    if not meter.weights.shard and any(size.shards for size in sizes):
        yield "GPU shards count as nothing; weight them in the policy's `gpu_weights`"


def demand_warnings(book: Book) -> Iterable[str]:
    runs = book.runs
    counting = runs.amount > 0
    if counting.any() and (runs.started & (runs.start <= runs.eligible))[counting].all():
        yield "no job in the data waited, so there can be no scheduling gap; does it have start times?"
    brief = int((counting & ~runs.started & book.left_soon).sum())
    if brief > _NOTABLE * counting.sum():
        yield f"{counted(brief, 'job')} left the queue within an hour without running, which is not demand"
    traced = (job for job in book.runs.jobs if job.runtime is not None and job.end is None)
    if endless := sum(job.state not in LEFT for job in traced):
        yield (
            f"{counted(endless, 'job')} never ran, with no end given, and so waited through every later "
            "period; if jobs gave up, say after how long with --patience"
        )


def policy_warnings(book: Book, policy: Policy) -> Iterable[str]:
    accounts = {job.account for job in book.runs.jobs}
    return unmatched_rules(policy, book.matcher, accounts) if accounts else ()


def _is_mig_slice(name: str) -> bool:
    return "g." in name and "gb" in name
