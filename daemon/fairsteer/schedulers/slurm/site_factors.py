"""Reads jobs' site factors. Only sprio prints them, and only for waiting jobs that are eligible."""

from collections.abc import Iterable

from fairsteer.model.cluster import QueuedJob, Standing
from fairsteer.model.knobs import Field, Kind, Knob, Value
from fairsteer.schedulers.slurm.runner import Runner
from fairsteer.schedulers.slurm.tables import tres_counts, understanding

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
    seen: dict[str, Value] = {}
    for line in filter(None, text.split("\n")):
        job_id, _, rest = line.partition("|")
        if handle := handles.get(job_id.strip()):
            factor = _site_factor(rest)
            seen[handle] = factor if seen.get(handle, factor) == factor else None
        elif line.count("|") != len(_COLUMNS) - 1:
            raise ValueError(f"expected {len(_COLUMNS)} columns, found {line[:200]!r}")
    kind, field = Kind.JOB, Field.SITE_FACTOR
    return {Knob(kind, handle, field): value for handle, value in seen.items() if value is not None}


def _site_factor(cells: str) -> int | None:
    """None where sprio does not show the real value."""
    priority, *parts, tres = cells.split("|")
    if len(parts) != len(_PARTS):
        raise ValueError(f"expected {len(_COLUMNS)} columns, found {cells[:200]!r}")
    factor = int(parts[0])
    if abs(factor) > LARGEST_SITE_FACTOR:
        return None  # The job's factors have not been worked out.
    if factor or any(map(float, parts)):
        return factor
    weighed = tres_counts(tres.strip()).values()
    # Each part is rounded, so a small priority can be the sum of parts that all show as 0.
    if int(priority) > len(parts) + len(weighed) and not any(map(float, weighed)):
        return None  # An administrator has fixed the priority, and sprio shows every part as 0.
    return factor
