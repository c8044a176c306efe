"""Samples of Slurm JSON, PBS logs and SWF, and the merging that a store does with what is read from them."""

import io
from datetime import UTC, datetime

from fairsteer.importers.notes import Reading
from fairsteer.model.jobtable import JobTable
from fairsteer.model.sightings import latest

T0 = 1772434800  # 2026-03-02T07:00:00Z
HOUR = 3600


def read(module, text, reading=None):
    return list(module.read(io.StringIO(text), "f", reading or Reading()))


def merged(sightings):
    return sorted(latest(JobTable.of(sightings)), key=lambda job: job.key)


def number(value):
    return {"set": value is not None, "infinite": False, "number": value or 0}


def tres(**counts):
    kinds = {"gpu": ("gres", "gpu"), "a100": ("gres", "gpu:a100"), "gpumem": ("gres", "gpumem")}
    named = [(*kinds.get(name, (name, "")), count) for name, count in counts.items()]
    return [{"type": kind, "name": name, "id": 1, "count": count} for kind, name, count in named]


def json_job(job_id=7, time=(), **changes):
    times = {"submission": T0, "eligible": T0, "start": T0 + HOUR, "end": T0 + 3 * HOUR, "elapsed": 2 * HOUR}
    return {
        "account": "Astro",
        "cluster": "Heron",
        "job_id": job_id,
        "name": "fit",
        "nodes": "g01",
        "partition": "gpu",
        "qos": "normal",
        "reservation": {"id": 0, "name": ""},
        "state": {"current": ["COMPLETED"], "reason": "None"},
        "time": times | {"suspended": 0, "limit": number(240)} | dict(time),
        "tres": {"allocated": tres(cpu=8, node=1, energy=-2, gpu=2), "requested": tres(cpu=4, gpu=2)},
        "user": "ann",
    } | changes


def pbs_line(kind, hour, job_id="30.heron", text=None, *, start=None, more="", offset=0):
    """A record written `hour` hours after T0, by a server whose clock is `offset` hours ahead of UTC."""
    moment = T0 + int(hour * HOUR)
    if text is None:
        text = f'user=ann group=Staff account="Astro" jobname=fit queue=gpu ctime={T0} qtime={T0} etime={T0}'
        if kind != "Q":
            text += f" start={moment if start is None else T0 + int(start * HOUR)}"
        text += " Resource_List.ncpus=4 Resource_List.ngpus=2 Resource_List.walltime=24:00:00"
        if kind in "REe":
            text += f" end={moment} Exit_status=0"
    stamp = datetime.fromtimestamp(moment + offset * HOUR, UTC)
    return f"{stamp:%m/%d/%Y %H:%M:%S};{kind};{job_id};{text}{' ' if more else ''}{more}\n"


def swf_line(job=1, submit=0, wait=60, run=HOUR, processors=8, status=1, requested=16):
    return f"{job} {submit} {wait} {run} {processors} -1 -1 {requested} 7200 -1 {status} 5 3 -1 2 1 -1 -1\n"
