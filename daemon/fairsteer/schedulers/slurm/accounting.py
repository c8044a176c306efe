"""Job records, from sacct."""

import re
from collections.abc import Collection, Iterator
from zoneinfo import ZoneInfo

from fairsteer.importers.notes import Notes
from fairsteer.importers.sacct import parse_sacct
from fairsteer.model.jobs import Job
from fairsteer.schedulers.slurm.runner import Runner
from fairsteer.schedulers.slurm.tables import batches, marked_rows, new_mark, understanding
from fairsteer.schedulers.slurm.writes import is_job_id

# No Reason: accounting keeps the last one that was not Priority or Resources, long after it has passed.
COLUMNS = (
    *("JobIDRaw", "JobID", "Account", "User", "Partition", "QOS", "Reservation", "Submit", "Eligible"),
    *("Start", "End", "ElapsedRaw", "Suspended", "State", "AllocTRES", "ReqTRES", "TimelimitRaw"),
)
_IDS_PER_QUERY = 500
_EARLIEST, _LATEST = 1_000_000, 2**31 - 1  # sacct refuses other times.
_BREAKS_A_ROW = re.compile(r"[|\x00-\x1f]")


def jobs_between(runner: Runner, cluster: str, start: int, end: int) -> list[Job]:
    first, last = max(_EARLIEST, int(start)), min(_LATEST, int(end))
    return _query(runner, cluster, f"--starttime=uts{first}", f"--endtime=uts{last}") if first <= last else []


def jobs_by_id(runner: Runner, cluster: str, job_ids: Collection[str]) -> list[Job]:
    """An id that no job can have, such as a reservation's, has no records."""
    wanted = sorted(filter(is_job_id, job_ids))
    found: list[Job] = []
    for batch in batches(wanted, _IDS_PER_QUERY):
        # Asked for an array's id, sacct also gives its other tasks.
        ids = set(batch)
        found += (job for job in _query(runner, cluster, "--jobs=" + ",".join(batch)) if job.job_id in ids)
    return found


def _query(runner: Runner, cluster: str, *selection: str) -> list[Job]:
    mark = new_mark()
    text = runner.ask(
        *("sacct", "--allusers", "--allocations", "--duplicates", "--noconvert", "--noheader", "--parsable"),
        *(f"--delimiter={mark}", f"--clusters={cluster}", *selection, "--format=" + ",".join(COLUMNS)),
    )
    with understanding("sacct"):
        jobs = parse_sacct(_plain_lines(text, mark), "sacct", ZoneInfo("UTC"), Notes())
        return [job._replace(cluster=cluster) for job in jobs]


def _plain_lines(text: str, mark: str) -> Iterator[str]:
    """`sacct -P` with a header. Where associations are not enforced, an account is any text a user likes."""
    yield "|".join(COLUMNS)
    for row in marked_rows(text, COLUMNS, mark):
        yield "|".join(_BREAKS_A_ROW.sub("?", cell) for cell in row.values())
