"""Turns accounting records into the jobs that a replay submits."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fairsteer.control.habits import BY_OWNER, remainder, runtime, shapes, typical_of
from fairsteer.control.meter import Meter
from fairsteer.control.runs import GAVE_UP, AsOf, Runs
from fairsteer.control.tally import Tally
from fairsteer.errors import InputError
from fairsteer.model.cluster import AccountTree
from fairsteer.model.grouping import numbered
from fairsteer.model.jobs import RESERVATION
from fairsteer.model.jobtable import Indices, JobTable, Mask
from fairsteer.model.shares import Vector
from fairsteer.model.text import listed
from fairsteer.model.times import Span
from fairsteer.reports.quality import RUNAWAYS, gap_warnings, in_order
from fairsteer.reports.records import Records, RecordsInMemory
from fairsteer.whatif.scale import check_count, repeated
from fairsteer.whatif.trial import CLUSTER

ALL_TIME = Span(0, 2**62)
_GOES_ON = ("REQUEUED", "RESIZING", "PREEMPTED", "NODE_FAIL", "BOOT_FAIL")
"""After a record in one of these states, the next with its id is the same job."""
NOTES = {
    "reservations": "reservations, left out",
    "no_gpus": "jobs without a GPU, which start at once and count for nothing",
    "held": "jobs that were held or blocked and never ran, left out",
    "brief": "jobs cancelled within an hour without running, left out",
    "estimated": "jobs that never ran, given their owner's mean run time",
    "withdrawn": "jobs that were cancelled while waiting, withdrawn at the same moment unless started",
    "running": "jobs still running, given an estimate of the rest",
    "later_runs": "later runs of requeued or resized jobs, each replayed as a job",
    "no_limit": "jobs without a time limit, which backfill must assume to run for ever",
    "limit_raised": "jobs that ran past their time limit, with the limit raised to the run time",
}
"""What each count of `History.counts` stands for."""


@dataclass(frozen=True)
class History:
    jobs: JobTable
    """As a `Trial` takes them."""
    tree: AccountTree
    ids: list[str]
    """The source's own id for each of its jobs, in its order. An id that was used again is here again."""
    origin: Indices
    """For each of `jobs`, its place in `ids`."""
    at_once: Vector
    """For each of `ids`, the start of a job that needs no GPU and so is not replayed. Otherwise NaN."""
    counts: dict[str, int]
    """How many records needed each of the decisions in `NOTES`."""
    doubts: list[str]
    """What `report` too would say of the data."""

    @property
    def warnings(self) -> list[str]:
        return self.doubts + [f"{NOTES[name]}: {count:,}" for name, count in self.counts.items() if count]


def read_history(clusters: Sequence[Records], span: Span = ALL_TIME) -> History:
    """The jobs that were submitted within `span`."""
    clusters = [records for records in clusters if records.extent()]
    if len(clusters) > 1:
        names = listed(records.cluster or "(unnamed)" for records in clusters)
        raise InputError(f"the jobs are from several clusters ({names}); choose one with --cluster")
    if not clusters:
        raise InputError("there are no jobs to replay; check the trace or the store, and --cluster")
    (source,) = clusters
    records = JobTable.joined(source.overlapping(span))
    if not isinstance(source, RecordsInMemory):  # A store has no order of its own.
        records = JobTable(records.arrow.sort_by([("submit", "ascending"), ("job_id", "ascending")]))
    records = records.where(records.first >= span.start).compact()
    if not records:
        raise InputError("no job was submitted in this range; widen --from and --to")
    extent = source.extent()
    history = history_of(records, source.tree(), extent.end if extent else 0)
    doubts = [*gap_warnings(clusters, span), *history.doubts]
    if isinstance(source, RecordsInMemory) and source.repeats:
        doubts.append(
            f"rows with the id and submit time of another, taken as the same job: {source.repeats:,}"
        )
    return replace(history, doubts=doubts)


def history_of(records: JobTable, tree: AccountTree, known_to: int) -> History:
    """`known_to` is the last moment that the data bears witness to."""
    reserved = records.among("state", [RESERVATION])
    runs = Runs.of(records.where(~reserved), Meter(), AsOf(known_to))
    records, on_gpus = runs.jobs, runs.jobs.numbers("gpus") > 0
    waited = ~runs.started
    traced = waited & records.has("runtime")
    held = waited & (records.flags("blocked") | ~np.isfinite(runs.eligible))
    held |= waited & ~traced & (runs.eligible > known_to)
    brief = runs.left_soon & ~traced & ~held
    kept = on_gpus & ~held & ~brief
    if not kept.any():
        raise InputError(
            "no job both asks for a GPU and could run, so there is nothing to replay. "
            "Slurm records GPUs only with AccountingStorageTRES=gres/gpu, and PBS only as the resource ngpus"
        )
    own = _under_own_ids(records)
    jobs, origin = _unstarted(runs), _origins(own)
    firsts = np.unique(origin, return_index=True)[1]
    at_once = np.full(len(firsts), np.nan)
    np.fmax.at(at_once, origin, np.where(~on_gpus & (runs.started | traced) & ~held, runs.eligible, np.nan))
    at_once[origin[on_gpus]] = np.nan
    decided = {
        "estimated": waited & ~traced,
        "withdrawn": jobs.has("end"),
        "running": _running(runs),
        "no_limit": ~jobs.has("timelimit"),
        "limit_raised": jobs.numbers("timelimit") > np.ceil(runs.limit),
    }
    left_out = {
        "reservations": reserved,
        "no_gpus": ~on_gpus,
        "held": on_gpus & held,
        "brief": on_gpus & brief,
    }
    masks = left_out | {name: mask & kept for name, mask in decided.items()}
    counts = {name: int(mask.sum()) for name, mask in masks.items()}
    counts["later_runs"] = int(kept.sum()) - len(np.unique(origin[kept]))
    copies = (kept * np.where(waited, records.numbers("tasks"), 1)).astype(np.intp)
    check_count(int(copies.sum()), "narrow the range with --from and --to")
    ids = own.take(firsts).texts("job_id")
    runaways = in_order(records.where(runs.runaway).texts("job_id"))
    doubts = [f"runaway job {listed(runaways)}: {RUNAWAYS}"] if runaways else []
    return History(repeated(jobs, copies), tree, ids, np.repeat(origin, copies), at_once, counts, doubts)


def _running(runs: Runs) -> Mask:
    return runs.started & ~np.isfinite(runs.gone)


def _unstarted(runs: Runs) -> JobTable:
    records = runs.jobs
    seconds = np.ceil(_run_times(runs))
    submit = records.numbers("submit")
    withdrawn = ~runs.started & ~records.among("state", [GAVE_UP])
    return records.replaced(
        cluster=CLUSTER,
        submit=submit,
        eligible=np.where(np.isfinite(runs.eligible), np.maximum(runs.eligible, submit), submit),
        start=None,
        end=np.where(withdrawn, records.numbers("end"), np.nan),
        elapsed=0.0,
        suspended=0.0,
        timelimit=np.where(np.isfinite(runs.limit), np.maximum(np.ceil(runs.limit), seconds), np.nan),
        runtime=seconds,
        tasks=1,
        blocked=False,
        reservation="",
    )


def _run_times(runs: Runs) -> Vector:
    """The true one where it is known, else the estimate that the report would make."""
    seconds = np.where(runs.started, runs.seconds, runs.jobs.numbers("runtime"))
    unknown = np.isnan(seconds) | _running(runs)
    if unknown.any():
        kinds = runs.jobs.arrow.append_column("shape", shapes(runs.amount, runs.limit))
        typical = typical_of(kinds, Tally.of(runs, Span(0, runs.as_of.moment)).owners, BY_OWNER)[unknown]
        ran, limit = seconds[unknown], runs.limit[unknown]
        rest = remainder(typical, limit, np.nan_to_num(ran))
        seconds[unknown] = np.where(np.isnan(ran), runtime(typical, limit), ran + rest)
    return seconds


def _under_own_ids(records: JobTable) -> JobTable:
    """The reader of PBS logs adds its start to the id of a run that was requeued."""
    ids, goes_on = records.arrow["job_id"], pa.array(records.among("state", _GOES_ON))
    return records.replaced(
        job_id=pc.if_else(goes_on, pc.replace_substring_regex(ids, r"@\d{9,10}$", ""), ids)
    )


def _origins(records: JobTable) -> Indices:
    """Numbers the jobs in the order in which they first appear. The runs of one job share a number."""
    ids, count = numbered(records.arrow, ["job_id"])
    if count == len(records):
        return np.arange(count)
    order = np.lexsort((records.numbers("start", np.inf), records.first, ids))
    follows = (np.diff(ids[order]) == 0) & records.among("state", _GOES_ON)[order][:-1]
    chains = np.empty(len(order), dtype=np.intp)
    chains[order] = np.cumsum(np.append(True, ~follows))
    return numbered(pa.table({"chain": chains}), ["chain"])[0]
