"""What a reader should know about the data before trusting the figures."""

from collections.abc import Iterable, Sequence
from datetime import UTC, tzinfo

from fairsteer.control.meter import Meter
from fairsteer.control.tally import Seen
from fairsteer.model.text import counted, listed
from fairsteer.model.times import DAY, Span, iso, show_moment
from fairsteer.policy.load import unmatched_rules
from fairsteer.policy.matching import Matcher
from fairsteer.policy.schema import Policy
from fairsteer.reports.records import Records, dropped_before

RUNAWAYS = (
    "shown as running far past the time limit, and counted only up to it; "
    "`sacctmgr show runawayjobs` lists such jobs"
)
NO_GPUS = (
    "no record names a GPU; Slurm records them only with AccountingStorageTRES=gres/gpu, PBS as `ngpus`, "
    "and SWF never. For another resource, use --resource cpu, node or billing"
)
_NOTABLE = 0.1


def about_cluster(cluster: str, warnings: Iterable[str]) -> list[str]:
    return [f"cluster {cluster}: {warning}" if cluster else warning for warning in warnings]


def data_warnings(seen: Seen, meter: Meter) -> Iterable[str]:
    counts = seen.counts
    if counts["left_out"] and not counts["in_scope"]:
        yield "no record is in the policy's scope; check `scope`, and that the data has partitions and QOS"
    if seen.runaways:
        yield f"runaway job {listed(in_order(seen.runaways))}: {RUNAWAYS}"
    if meter.resource != "gpu":
        if counts["ran"] and not counts["charged"]:
            yield f"no record gives its {meter.resource} count; include the AllocTRES column"
        return
    if counts["ran"] and not (counts["with_gpus"] or counts["with_shards"]):
        yield NO_GPUS
    if slices := sorted(name for name in seen.gpu_types - set(meter.weights.types) if _is_mig_slice(name)):
        yield f"MIG slices ({listed(slices)}) count as GPUs; weight them in the policy's `gpu_weights`"
    if not meter.weights.shard and counts["with_shards"]:
        yield "GPU shards count as nothing; weight them in the policy's `gpu_weights`"


def in_order(job_ids: Iterable[str]) -> list[str]:
    return sorted(job_ids, key=lambda job_id: (len(job_id), job_id))


def demand_warnings(periods: Sequence[Seen]) -> Iterable[str]:
    counts = sum(periods, Seen()).counts
    if counts["counting"] and not counts["waited"]:
        yield "no job in the data waited, so there can be no scheduling gap; does it have start times?"
    if counts["brief"] > _NOTABLE * counts["counting"]:
        brief = counted(counts["brief"], "job")
        yield f"{brief} left the queue within an hour without running, which is not demand"
    if endless := max(seen.counts["endless"] for seen in periods):
        yield (
            f"{counted(endless, 'job')} never ran, with no end given, and so waited through every later "
            "period; if jobs gave up, say after how long with --patience"
        )


def policy_warnings(policy: Policy, clusters: Iterable[tuple[Matcher, set[str]]]) -> Iterable[str]:
    """Given each cluster's accounts. A domain is named only if it has none on any."""
    each = [unmatched_rules(policy, matcher, accounts) for matcher, accounts in clusters if accounts]
    return [warning for warning in each[0] if all(warning in other for other in each)] if each else ()


def gap_warnings(clusters: Sequence[Records], span: Span) -> Iterable[str]:
    if span.start < (kept_from := dropped_before(clusters)):
        yield f"{dropped_jobs(kept_from)}, so hours before then are missing"
    if max(span.start, kept_from) < min(span.end, cut_to := dropped_before(clusters, ever=True)):
        yield f"{dropped_jobs(cut_to)}, so hours before then count only those that were imported again"
    for records in clusters:
        gaps = [gap for gap in records.activity().gaps() if gap.start < span.end and gap.end > span.start]
        if gaps:
            days = listed((show_days(gap) for gap in gaps), 3)
            said = f"no job was submitted or ended on {days} (UTC); unless the cluster was idle, "
            said += "records are missing"
            yield from about_cluster(records.cluster if clusters[1:] else "", [said])


def dropped_jobs(before: int, zone: tzinfo = UTC) -> str:
    return f"jobs from before {show_moment(before, zone)} ({zone}) were dropped under `retention.jobs`"


def show_days(gap: Span) -> str:
    first, last = (iso(day)[:10] for day in (gap.start, gap.end - DAY))
    return first if first == last else f"{first} to {last}"


def _is_mig_slice(name: str) -> bool:
    return "g." in name and "gb" in name
