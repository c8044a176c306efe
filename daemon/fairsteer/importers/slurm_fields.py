"""Reads single values as Slurm's commands print them.

A value that cannot be read raises CellError, which is both an InputError and a ValueError.
"""

import re
from functools import lru_cache

from fairsteer.importers.cells import CellError
from fairsteer.model.jobs import NUMBERED, Size

_COUNT = re.compile(r"([0-9]{1,20}(?:\.[0-9]{1,20})?)([KMGTP]?)", re.IGNORECASE)
_DURATION = re.compile(r"(?:(?:(\d{1,8})-)?(\d{1,8}):)?([0-5]?\d):([0-5]\d(?:\.\d{1,9})?)", re.ASCII)
_RANGE = re.compile(r"(\d{1,10})(?:-(\d{1,10})(?::([1-9]\d{0,9}))?)?", re.ASCII)
_TRES_NAME = re.compile(r"[a-z][^\s=|\"\x00-\x1f]*")
_COUNTED = frozenset({"cpu", "node", "billing", "gres/gpu", "gres/shard"})
_NOTHING = frozenset({"", "(null)", "n/a", "none"})
NO_DURATION = _NOTHING | {"unlimited", "infinite", "partition_limit", "invalid", "not_set", "unknown"}

# Holds, dependencies, begin times and requests that cannot be met; then the families of limits.
_BLOCKED = re.compile(
    r"jobheld|jobhold|dependency|begintime|badconstraints|invalid|accountnotallowed|accountingpolicy"
    r"|partition(nodelimit|timelimit|config)|jobarraytasklimit|deadline|reservation(deleted|invalid|$)"
    r"|.*requeued.?held|assoc|qos|max"
)
_GPU_CAPS = frozenset({"assocgrpgres", "qosgrpgres"})


def parse_count(text: str) -> float:
    """A count, empty for none. Without `--noconvert`, Slurm prints 1536 as `1.50K`."""
    if not text:
        return 0.0
    match = _COUNT.fullmatch(text)
    if match is None:
        raise CellError(text, "is not a count. Write a number that is not negative, such as 8.")
    number, suffix = match.groups()
    return float(number) * (1 << 10 * " KMGTP".index(suffix.upper() or " "))


@lru_cache(maxsize=4096)
def parse_tres(text: str) -> Size:
    """A list such as `cpu=8,gres/gpu:a100=2,gres/gpu=2,mem=64G`.

    The untyped count of GPUs or shards is the total; the typed ones are added up only where it is missing.
    """
    counts: dict[str, float] = {}
    if text.strip().lower() in _NOTHING:
        return Size()
    for item in filter(None, text.lower().split(",")):
        name, equals, count = item.strip().partition("=")
        name = name.replace("gres:", "gres/")  # squeue's spelling in some releases
        counted = name.partition(":")[0] in _COUNTED
        if not (equals and count and _TRES_NAME.fullmatch(name)) or (counted and not _COUNT.fullmatch(count)):
            raise CellError(text, "is not a list of resources. Write it like cpu=8,gres/gpu=2,node=1.")
        if counted:
            counts[name] = parse_count(count)
    gpus, shards = _typed(counts, "gres/gpu:"), _typed(counts, "gres/shard:")
    return Size(
        gpus=counts.get("gres/gpu", sum(gpus.values(), 0.0)),
        cpus=counts.get("cpu", 0.0),
        nodes=counts.get("node", 0.0),
        billing=counts.get("billing", 0.0),
        shards=counts.get("gres/shard", sum(shards.values(), 0.0)),
        gpu_types=_types_text(gpus),
    )


def parse_gres(text: str, nodes: float = 1.0) -> Size:
    """The GPUs in AllocGRES or ReqGRES of Slurm before 20.11: `gpu`, `gpu:2` or `PER_NODE:gpu:v100:2`.

    AllocGRES is a total. ReqGRES is for each node unless it says PER_JOB, so give `nodes` with it.
    """
    total = 0.0
    types: dict[str, float] = {}
    for item in re.sub(r"\([^()]*\)", "", text.lower()).split(","):
        name, *rest = re.sub(r"^(per_[a-z]+:)?(gres[:/])?", "", item.strip()).replace("=", ":").split(":")
        if name not in ("gpu", "7696487"):  # some releases print the number that stands for "gpu"
            continue
        count = parse_count(rest.pop()) if len(rest) > 1 or (rest and _COUNT.fullmatch(rest[0])) else 1.0
        if rest and not re.fullmatch(r"\w[\w.+-]*", rest[0]):
            raise CellError(text, "is not a list of resources. Write it like gpu:2 or gpu:v100:2.")
        count *= 1.0 if "per_job:" in item else nodes
        total += count
        if rest:
            types[rest[0]] = types.get(rest[0], 0.0) + count
    return Size(gpus=total, gpu_types=_types_text(types))


def _typed(counts: dict[str, float], prefix: str) -> dict[str, float]:
    return {name.removeprefix(prefix): count for name, count in counts.items() if name.startswith(prefix)}


def _types_text(types: dict[str, float]) -> str:
    return ",".join(f"{name}={count:.15g}" for name, count in sorted(types.items()) if count)


def parse_duration(text: str) -> float | None:
    """Seconds in `[[D-]HH:]MM:SS`, or None for UNLIMITED, Partition_Limit, INVALID and the like."""
    if match := _DURATION.fullmatch(text.strip()):
        days, hours, minutes, seconds = match.groups("0")
        return int(days) * 86400 + int(hours) * 3600 + int(minutes) * 60 + float(seconds)
    if text.strip().lower() in NO_DURATION:
        return None
    raise CellError(text, "is not a duration. Write it like 02:30:00 or 1-02:30:00.")


def array_tasks(job_id_text: str) -> int:
    """How many of the tasks in a waiting row may run at once: 2 for `7_[4-99%2]`, 1 for a plain job.

    Slurm cuts a long list and ends it with `...`. The count is then of the ranges that are whole.
    """
    count = sum(map(len, array_ranges(job_id_text)))
    if throttle := re.search(r"%([1-9][0-9]{0,9})\]$", job_id_text.strip()):
        count = min(count, int(throttle[1]))
    return min(max(count, 1), 4_000_001)  # Slurm's largest array


def array_ranges(job_id_text: str) -> list[range]:
    """The ranges of tasks in `7_[1-3,9]` that are whole."""
    _, bracket, inside = job_id_text.strip().partition("[")
    ranges, percent, _ = inside.removesuffix("]").partition("%")
    items = ranges.split(",")
    if not bracket or ranges.endswith(("...", "+")) or not (percent or inside.endswith("]")):
        items.pop()
    found = []
    for item in items:
        match = _RANGE.fullmatch(item)
        if match is None:
            raise CellError(job_id_text, "is not a range of array tasks. Write it like 7_[4-99%2].")
        first, last, step = match.groups()
        found.append(range(int(first), int(last or first) + 1, int(step or 1)))
    return found


@lru_cache(maxsize=1024)
def is_blocked(reason: str) -> bool:
    """Whether a job that waits for this reason would still wait on an empty cluster.

    The group limits on GPUs do not count, because they may be fairsteer's own caps. Nor does a reason
    that is unknown: it is safer to see demand that is not there than to overlook a waiting domain.
    """
    word = reason.strip().strip("()").partition(",")[0].lower()
    return word not in _GPU_CAPS and _BLOCKED.match(word) is not None


def unnamed_reservation(reservation_id: str) -> str:
    """The reservation of a job for which sacct gives no name."""
    number = re.fullmatch(r"[1-9][0-9]{0,9}", reservation_id.strip())
    return NUMBERED + number[0] if number else ""
