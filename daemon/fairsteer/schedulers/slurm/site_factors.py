"""Reads jobs' site factors. Only sprio prints them, and only for waiting jobs that are eligible."""

from collections import defaultdict
from collections.abc import Iterable

from fairsteer.model.cluster import QueuedJob, Standing
from fairsteer.model.knobs import Field, Kind, Knob, Value
from fairsteer.schedulers.slurm.runner import Runner
from fairsteer.schedulers.slurm.tables import Row, piped_rows, tres_counts, understanding

LARGEST_SITE_FACTOR = 2**31 - 3

_PARTS = {
    "site": "S",
    "nice": "N",
    "age": "A",
    "assoc": "B",
    "share": "F",
    "size": "J",
    "part": "P",
    "qos": "Q",
}
_COLUMNS = {"id": "i", "priority": "Y", **_PARTS, "tres": "T"}


def read_site_factors(runner: Runner, queue: Iterable[QueuedJob]) -> dict[Knob, Value]:
    layout = "|".join(f"%{letter}" for letter in _COLUMNS.values())
    text = runner.ask("sprio", "--local", "--noheader", f"--format={layout}")
    with understanding("sprio"):
        return parse_site_factors(text, queue)


def parse_site_factors(text: str, queue: Iterable[QueuedJob]) -> dict[Knob, Value]:
    """A write reaches all tasks or components of a handle, so one whose parts differ has no value."""
    handles = {job.job_id: job.handle for job in queue if job.standing is not Standing.RUNNING}
    seen: defaultdict[str, set[Value]] = defaultdict(set)
    for row in piped_rows(text, list(_COLUMNS)):
        if row["id"] in handles:
            seen[handles[row["id"]]].add(_site_factor(row))
    return {
        Knob(Kind.JOB, handle, Field.SITE_FACTOR): values.pop()
        for handle, values in seen.items()
        if len(values) == 1 and None not in values
    }


def _site_factor(row: Row) -> int | None:
    """None where sprio does not show the real value."""
    factor = int(row["site"])
    if abs(factor) > LARGEST_SITE_FACTOR:
        return None  # The job's factors have not been worked out.
    parts = [row[name] for name in _PARTS] + list(tres_counts(row["tres"]).values())
    # Each part is rounded, so a small priority can be the sum of parts that all show as 0.
    if int(row["priority"]) > len(parts) and not any(float(part) for part in parts):
        return None  # An administrator has fixed the priority, and sprio shows every part as 0.
    return factor
