"""Job records, from sacct."""

import re
from collections.abc import Collection
from zoneinfo import ZoneInfo

import pyarrow as pa
import pyarrow.compute as pc

from fairsteer.errors import SchedulerError
from fairsteer.importers.cells import CellError
from fairsteer.importers.columns import rewritten
from fairsteer.importers.header import Header
from fairsteer.importers.notes import Notes
from fairsteer.importers.resizes import mend_resizes
from fairsteer.importers.sacct_columns import VARIED, read_columns
from fairsteer.importers.sacct_record import RecordReader
from fairsteer.model.jobs import NUMBERED, Job
from fairsteer.model.jobtable import NO_JOBS, JobTable
from fairsteer.schedulers.slurm.database import reservation_names
from fairsteer.schedulers.slurm.runner import Runner
from fairsteer.schedulers.slurm.tables import batches, marked_columns, new_mark, tidied, understanding
from fairsteer.schedulers.slurm.writes import is_job_id

# No Reason: accounting keeps the last one that was not Priority or Resources, long after it has passed.
COLUMNS = (
    *("JobIDRaw", "JobID", "Account", "User", "Group", "Partition", "QOS", "Reservation", "ReservationId"),
    *("Submit", "Eligible", "Start", "End", "ElapsedRaw", "Suspended", "State", "AllocTRES", "ReqTRES"),
    "TimelimitRaw",
)
_NOT_IN_A_NAME, _LONGEST_NAME = re.compile(r"[|\x00-\x1f\x7f]"), 1000
_IDS_PER_QUERY = 500
_EARLIEST, _LATEST = 1_000_000, 2**31 - 1  # sacct refuses other times.


def jobs_between(runner: Runner, cluster: str, start: int, end: int) -> JobTable:
    first, last = max(_EARLIEST, int(start)), min(_LATEST, int(end))
    return (
        _query(runner, cluster, f"--starttime=uts{first}", f"--endtime=uts{last}")
        if first <= last
        else NO_JOBS
    )


def jobs_by_id(runner: Runner, cluster: str, job_ids: Collection[str]) -> JobTable:
    """An id that no job can have, such as a reservation's, has no records."""
    wanted = sorted(filter(is_job_id, job_ids))
    found = []
    for batch in batches(wanted, _IDS_PER_QUERY):
        # Asked for an array's id, sacct also gives its other tasks.
        jobs = _query(runner, cluster, "--jobs=" + ",".join(batch))
        found.append(jobs.where(jobs.among("job_id", batch)))
    return JobTable.joined(found)


def _query(runner: Runner, cluster: str, *selection: str) -> JobTable:
    mark = new_mark()
    text = runner.ask(
        *("sacct", "--allusers", "--allocations", "--duplicates", "--noconvert", "--noheader", "--parsable"),
        *(f"--delimiter={mark}", f"--clusters={cluster}", *selection, "--format=" + ",".join(COLUMNS)),
    )
    with understanding("sacct"):
        jobs = parse_accounting(text, mark).replaced(cluster=cluster)
    return _with_reservations_named(runner, cluster, jobs)


def tamed_name(text: str) -> str:
    return _NOT_IN_A_NAME.sub("?", text)[:_LONGEST_NAME]


def _with_reservations_named(runner: Runner, cluster: str, jobs: JobTable) -> JobTable:
    numbered = [name for name in jobs.distinct("reservation") if name.startswith(NUMBERED)]
    if not numbered:
        return jobs
    since = max(_EARLIEST, int(jobs.where(jobs.among("reservation", numbered)).first.min()))
    try:
        names = reservation_names(runner, cluster, since)
    except SchedulerError:
        return jobs
    known = {NUMBERED + number: tamed_name(name) for number, name in names.items()}
    return jobs.replaced(reservation=pa.array([known.get(name, name) for name in jobs.texts("reservation")]))


def parse_accounting(text: str, mark: str) -> JobTable:
    """`mark` follows every cell of `COLUMNS`. A row that cannot be read fails the whole answer."""
    reader = RecordReader(Header(0, COLUMNS, mark), "sacct", ZoneInfo("UTC"), Notes())
    columns = list(marked_columns(text, COLUMNS, mark).values())
    for at in {at for value, at in reader.at.items() if value not in VARIED}:
        columns[at] = rewritten(tidied(columns[at]), _as_names)
    if not (rows := len(columns[0])):
        return NO_JOBS
    plain = read_columns(reader, {value: columns[at] for value, at in reader.at.items()})
    odd = plain.others(rows)
    jobs: list[Job] = []
    places: list[int] = []
    for row, *cells in zip(
        odd, *(column.take(pa.array(odd, pa.int64())).to_pylist() for column in columns), strict=True
    ):
        try:
            jobs += reader.read([*cells, ""], row + 1)
        except CellError as error:
            raise error.at("sacct", row + 1) from None
        places += [row] * (len(jobs) - len(places))
    return mend_resizes(plain.merged(jobs, places))


def _as_names(cells: pa.Array) -> pa.Array:
    """Where associations are not enforced, an account is any text a user likes. It must not stop the poll."""
    return pc.utf8_slice_codeunits(
        pc.replace_substring_regex(cells, _NOT_IN_A_NAME.pattern, "?"), 0, _LONGEST_NAME
    )
