"""The jobs that wait or run, both as the queue and as accounting's open records."""

import calendar
import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from functools import lru_cache
from itertools import chain
from time import strptime
from typing import NamedTuple

from fairsteer.errors import SchedulerError
from fairsteer.importers.cells import CellError
from fairsteer.importers.pbs_lives import array_of, subjobs
from fairsteer.importers.pbs_record import DEFAULT_PROJECT, RecordReader, parse_duration
from fairsteer.model.cluster import QueuedJob, Standing
from fairsteer.model.jobs import Job
from fairsteer.model.knobs import Field, Kind, Knob, Value
from fairsteer.model.text import printable
from fairsteer.schedulers.pbs.formula import POINTS, TAG
from fairsteer.schedulers.pbs.replies import Attributes, objects
from fairsteer.schedulers.pbs.runner import Runner

GONE = r"Unknown Job Id|Job has finished"
JOB_ID = re.compile(r"\d+(\[\d*])?\.[\w.-]+", re.ASCII)
IDS_AT_ONCE = 1000
_WALLTIME_LAG = 300
"""A job's walltime is reported every two minutes or so. A longer lag is time spent suspended."""
_SIZE = ("exec_host", "exec_vnode", *(f"Resource_List.{r}" for r in ("ngpus", "ncpus", "select", "nodect")))
_AT_A_CAP = re.compile(
    r"would exceed (?:(?:group|project) .*'s limit on resource ngpus in complex"
    r"|overall limit on resource ngpus in queue)|Server per-(?:group|project) limit reached on resource ngpus"
)
_HELD_BACK = re.compile(r"Can Never Run|would exceed|reached|under job_sort_formula threshold")
_STATES = {"H": "Held", "W": "Waiting", "T": "Transit", "E": "Exiting", "S": "Suspended", "U": "Suspended"}


class Listed(NamedTuple):
    queued: QueuedJob
    record: Job
    """Under the key that the accounting log will give it."""
    points: int
    gpus_used: int | None
    """Its `resources_used.ngpus`, which only a site's hook sets."""


def read_jobs(runner: Runner) -> dict[str, Attributes]:
    """Waiting subjobs are left to their array, which may have thousands.

    `qselect` prints nothing that a user wrote, so it tells the real jobs from text that imitates one.
    """
    found = list(objects(runner.ask("qstat", "-f", "-F", "json"), "qstat"))
    real, times = set(runner.ask("qselect").split()), Counter(name for name, _ in found)
    jobs = {name: job for name, job in found if name in real and times[name] == 1}
    jobs |= read_named(runner, [name for name in times if name in real and times[name] > 1])
    if any("[]" in name for name in jobs):
        started = runner.ask("qselect", "-T", "-s", "RESU").split()
        jobs |= read_named(runner, [name for name in started if array_of(name) != name])
    return jobs


def read_named(runner: Runner, ids: Collection[str]) -> dict[str, Attributes]:
    """Those that are still there. Without -E, the builds after 23.06 print only the first."""
    names, jobs = sorted(filter(JOB_ID.fullmatch, ids)), dict[str, Attributes]()
    for first in range(0, len(names), IDS_AT_ONCE):
        some = names[first : first + IDS_AT_ONCE]
        reply = runner.ask("qstat", "-f", "-E", "-F", "json", *some, harmless=GONE)
        found, asked = list(objects(reply, "qstat")) if reply.strip() else [], set(some)
        times = Counter(name for name, _ in found)
        for name, job in found:
            if name in asked and name not in jobs:
                jobs |= read_named(runner, [name]) if times[name] > 1 and len(some) > 1 else {name: job}
    return jobs


def job_values(jobs: Mapping[str, Attributes]) -> dict[Knob, Value]:
    """PBS alters no job that has started."""
    return {
        Knob(Kind.JOB, name, Field.SITE_FACTOR): _whole(job.get(f"Resource_List.{POINTS}"))
        for name, job in jobs.items()
        if job.get("job_state") in ("Q", "H", "W", "B") and array_of(name) == name
    }


def listing(jobs: Mapping[str, Attributes], open_queues: Collection[str], now: int) -> Iterator[Listed]:
    """A job that asks for more than any machine has is left out, so that one user cannot stop a cycle."""
    records = RecordReader()
    for name, job in jobs.items():
        if job.get("job_state") in ("F", "X", "M"):
            continue
        try:
            record = _record(records, name, job, now)
        except CellError:
            continue
        except (KeyError, ValueError) as error:
            what = f"no {error}" if isinstance(error, KeyError) else f"a time that is not one ({error})"
            raise SchedulerError(f"`qstat` shows job {printable(name)} with {what}.") from None
        standing, reason = _standing(job, record, open_queues)
        if "[]" in name:
            record, may_start = _waiting_subjobs(record, job)
            if not may_start and standing is not Standing.BLOCKED:
                standing, reason = Standing.BLOCKED, "JobArrayTaskLimit" * bool(record.tasks)
        project = printable(job.get("project", ""))
        queued = QueuedJob(
            record.job_id,
            array_of(name),
            record.account,
            record.user,
            record.partition,
            "",
            standing,
            record.size,
            record.eligible or record.submit,
            record.start,
            record.timelimit,
            tasks=record.tasks,
            reason=reason,
            project="" if project == DEFAULT_PROJECT else project,
            group=printable(job.get("egroup", "")),
            tag=_whole(job.get(f"Resource_List.{TAG}")),
        )
        used = _whole(job["resources_used.ngpus"]) if "resources_used.ngpus" in job else None
        yield Listed(queued, record, _whole(job.get(f"Resource_List.{POINTS}")), used)


def _record(records: RecordReader, name: str, job: Attributes, now: int) -> Job:
    """By way of the log's own form, so that both give the same names and sizes."""
    state = job["job_state"]
    started = state in ("R", "E", "S", "U") and "stime" in job and "[]" not in name
    names = {"account": "Account_Name", "project": "project", "group": "egroup", "queue": "queue"}
    logged = {ours: printable(job.get(theirs, ""))[:1000] for ours, theirs in names.items()}
    logged["user"] = printable(job.get("euser") or job["Job_Owner"].partition("@")[0])
    logged |= {
        key: job[key] for key in chain(_SIZE[0 if started else 2 :], ["Resource_List.walltime"]) if key in job
    }
    # A job that is rerun keeps its first eligible time.
    eligible = "etime" in job and max(_epoch(job["etime"]), _epoch(job.get("obittime", "0")) * (not started))
    logged |= {"ctime": str(_epoch(job["ctime"])), "etime": str(int(eligible))}
    if not started:
        return records.read("Q", name, logged)
    start = _epoch(job["stime"])
    record, passed = records.read("S", name, logged | {"start": str(start)}), float(max(now - start, 0))
    used = parse_duration(job.get("resources_used.walltime", ""))
    if used is None or (state in ("R", "E") and used >= passed - _WALLTIME_LAG):
        used = passed
    shown = "SUSPENDED" if state in ("S", "U") else record.state
    return record._replace(elapsed=used, suspended=max(passed - used, 0.0), state=shown)


def _standing(job: Attributes, record: Job, open_queues: Collection[str]) -> tuple[Standing, str]:
    state, comment = job["job_state"], job.get("comment", "")
    if record.state == "RUNNING":
        return Standing.RUNNING, ""
    if state in _STATES:
        return Standing.BLOCKED, "Depend" if state == "H" and "depend" in job else _STATES[state]
    refused = comment.startswith(("Not Running", "Can Never Run"))
    reason = printable(comment.removeprefix("Not Running: ").rstrip(".")[:200]) if refused else ""
    if record.partition not in open_queues:
        return Standing.BLOCKED, reason
    if _AT_A_CAP.search(reason):
        return Standing.CAPPED, reason
    return Standing.BLOCKED if _HELD_BACK.search(reason) else Standing.READY, reason


def _waiting_subjobs(array: Job, job: Attributes) -> tuple[Job, bool]:
    """As in the log, they wait under the id of the last one. Also returns whether one may start now."""
    try:
        last, waiting = subjobs(job.get("array_indices_remaining", ""))
    except CellError:
        return array._replace(tasks=0), False
    running = re.search(r"Running:(\d+)", job.get("array_state_count", ""))
    room = (_whole(job.get("max_run_subjobs")) or 2**31) - (int(running[1]) if running else 0)
    name = array.job_id.replace("[]", f"[{last}]", 1)
    return array._replace(job_id=name, tasks=max(min(waiting, room), 1)), room > 0


@lru_cache(maxsize=4096)
def _epoch(text: str) -> int:
    """The commands run in UTC."""
    return int(text) if text.isdecimal() else calendar.timegm(strptime(text, "%a %b %d %H:%M:%S %Y"))


def _whole(text: str | None) -> int:
    return int(text) if text and re.fullmatch(r"-?[0-9]{1,18}", text) else 0
