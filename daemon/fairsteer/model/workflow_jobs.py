"""A workflow's tasks as jobs: the mark that they carry, and what their owner sees of them."""

import re
from typing import NamedTuple

from fairsteer.model.jobs import Size

_MARK = re.compile(
    r"fairsteer-workflow run=(\w{1,32}) task=(\d{1,9}) takes=(\d{1,10})(?: due=(\d{1,11}))?(?!\S)", re.ASCII
)
_DEPENDENCY = re.compile(r"([a-z]+)((?::\d+(?:_(?:\d+|\*))?(?:\+\d+)?)*)", re.ASCII)


class Mark(NamedTuple):
    """It is in the job's comment, where anybody can write one."""

    run: str
    task: int
    takes: int
    """Expected seconds."""
    due: int | None
    """The moment of its sub-deadline."""

    def __str__(self) -> str:
        due = "" if self.due is None else f" due={self.due}"
        return f"fairsteer-workflow run={self.run} task={self.task} takes={self.takes}{due}"


def mark_in(comment: str) -> Mark | None:
    found = _MARK.search(comment)
    if found is None:
        return None
    return Mark(found[1], int(found[2]), int(found[3]), int(found[4]) if found[4] else None)


def awaited(dependency: str) -> list[tuple[str, str]]:
    """Each kind and job in `afterok:7(unfulfilled),afterany:8_*,singleton`. A whole array goes by its id."""
    found = []
    for part in filter(None, map(_DEPENDENCY.match, re.split("[,?]", dependency))):
        jobs = [job.partition("+")[0].removesuffix("_*") for job in part[2].split(":")[1:]]
        found += [(part[1], job) for job in jobs or [""]]
    return found


class SeenJob(NamedTuple):
    """A job in the queue or in accounting. The latter knows only the fields up to `exit`."""

    id: str
    """As its owner knows it, such as `7` or `7_3`."""
    name: str
    state: str
    start: int | None = None
    end: int | None = None
    exit: str = ""
    """How its program ended, in words, if not well."""
    user: str = ""
    account: str = ""
    comment: str = ""
    reason: str = ""
    dependency: str = ""
    held: bool = False
    size: Size = Size()
    timelimit: float | None = None

    @property
    def waits(self) -> bool:
        return self.state == "PENDING" or self.state.startswith(("REQUEUE", "RESV_DEL", "SPECIAL", "EXPED"))

    @property
    def runs(self) -> bool:
        return self.state in ("RUNNING", "SUSPENDED", "STOPPED", "STAGE_OUT") or (
            self.state.endswith("ING") and not self.waits
        )
