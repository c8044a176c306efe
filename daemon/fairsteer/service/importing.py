"""Loads files into the store, and sums up the quality of what they held."""

import tempfile
import time
from collections import Counter, defaultdict, deque
from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, field
from itertools import chain, islice

import pyarrow as pa

from fairsteer.control.deviation import domains_of
from fairsteer.control.meter import Meter
from fairsteer.control.runs import AsOf, Runs
from fairsteer.errors import FairsteerError
from fairsteer.model.jobtable import SCHEMA, JobTable
from fairsteer.model.times import Span, covering, iso
from fairsteer.policy.matching import Matcher
from fairsteer.policy.schema import Policy
from fairsteer.reports.intake import ClusterIntake, Intake
from fairsteer.reports.quality import in_order
from fairsteer.service.sources import Sources
from fairsteer.service.twins import Twins
from fairsteer.store.database import Database
from fairsteer.store.imports import importing
from fairsteer.store.jobs import JobStore, cluster_names


def import_files(sources: Sources, *, force: bool = False) -> Intake:
    """Without `force`, it refuses jobs that seem to be stored already under other keys."""
    has_policy = sources.policy_file or (sources.configured and sources.configured.policy.exists())
    decision = sources.read_policy() if has_policy else None
    tables = sources.read_files(for_store=True)
    if not all(path.is_file() or path.is_dir() for path in sources.files):
        tables = _spooled(tables)
    first = list(islice(tables, 1))  # A wrong file name must not leave an empty store behind.
    database, notes, now = sources.database(create=True), sources.notes, int(time.time())
    survey = _Survey(database, decision.policy_at(now) if decision else None, force)
    with importing(database) as running, closing(_ahead(map(survey.note, chain(first, tables)))) as pieces:
        for jobs in pieces:
            running.add(jobs)
        counts = {"rows": notes.rows, "skipped": dict(+notes.skipped), "rejected": len(notes.rejected)}
        running.record(now, {"files": notes.formats, **counts, "new": running.new}, notes.rejected)
    return Intake(
        store=database.name,
        timezone=sources.zone.key,
        files=notes.formats,
        rows=notes.rows,
        skipped=dict(+notes.skipped),
        rejected=notes.rejected,
        new=running.new,
        changed=running.new + running.changed,
        clusters=[survey.summary(name) for name in sorted(running.clusters)],
        warnings=notes.warnings,
    )


def _spooled(tables: Iterator[JobTable]) -> Iterator[JobTable]:
    """Reads them all before it gives the first, so that a slow pipe does not keep the store locked."""
    try:
        with tempfile.TemporaryFile() as file:
            with pa.ipc.new_stream(file, SCHEMA, options=pa.ipc.IpcWriteOptions(compression="lz4")) as spool:
                for table in tables:
                    spool.write_table(table.compact().arrow)
            file.seek(0)
            yield from (JobTable(pa.Table.from_batches([batch])) for batch in pa.ipc.open_stream(file))
    except OSError as error:
        raise FairsteerError(f"the input cannot be kept in a temporary file ({error}); set TMPDIR") from None


def _ahead(pieces: Iterator[JobTable]) -> Generator[JobTable, None, None]:
    """Reads the next pieces on another core while this one is being stored."""

    def read() -> JobTable | None:
        return next(pieces, None)

    with ThreadPoolExecutor(1) as reader:
        coming = deque(reader.submit(read) for _ in range(2))
        while (piece := coming.popleft().result()) is not None:
            coming.append(reader.submit(read))
            yield piece


@dataclass
class _Sums:
    span: Span | None = None
    ran: int = 0
    with_gpus: int = 0
    unassigned: Counter[str] = field(default_factory=Counter)


class _Survey:
    """Looks at the records on their way to the store."""

    def __init__(self, database: Database, policy: Policy | None, force: bool) -> None:
        self._database, self._policy = database, policy
        self._sums: dict[str, _Sums] = defaultdict(_Sums)
        stores = [JobStore(database, name) for name in cluster_names(database)]
        self._twins = Twins([] if force else stores)
        self._trees = {store.cluster: store.tree() for store in stores if policy}
        self._matchers: dict[str, Matcher] = {}

    def note(self, sightings: JobTable) -> JobTable:
        for cluster, jobs in sightings.by_cluster().items():
            self._twins.check(cluster, jobs)
            sums, ran = self._sums[cluster], jobs.has("start")
            sums.span = covering([sums.span, jobs.extent()])
            sums.ran += int(ran.sum())
            sums.with_gpus += int((ran & (jobs.numbers("gpus") + jobs.numbers("shards") > 0)).sum())
            if self._policy:
                if cluster not in self._matchers:
                    self._matchers[cluster] = Matcher(self._policy, self._trees.get(cluster, {}))
                matcher = self._matchers[cluster]
                loose = jobs.where(domains_of(jobs.arrow, matcher) == matcher.unassigned)
                loose = loose.where(Meter.of(self._policy, cluster).counts(loose))
                sums.unassigned.update(loose.texts("account"))
        return sightings

    def summary(self, cluster: str) -> ClusterIntake:
        """Runaways and gaps are those of all that is stored, since another file may close or fill them."""
        store, sums = JobStore(self._database, cluster), self._sums[cluster]
        extent = store.extent()
        runs = Runs.of(store.still_open(), Meter(), AsOf(extent.end if extent else 0))
        return ClusterIntake(
            name=cluster,
            first=iso(sums.span.start) if sums.span else None,
            last=iso(sums.span.end) if sums.span else None,
            runaways=in_order(runs.jobs.where(runs.runaway).texts("job_id")),
            gaps=[{"start": iso(gap.start), "end": iso(gap.end)} for gap in store.activity().gaps()],
            rows_that_ran=sums.ran,
            rows_with_gpus=sums.with_gpus,
            unassigned_accounts=[name for name, _ in sums.unassigned.most_common()] if self._policy else None,
        )
