"""The public traces whose run times and requests are real, as job records."""

import os
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

from fairsteer.model.jobtable import JobTable
from fairsteer.service.sources import Sources

DATA = Path(os.environ.get("FAIRSTEER_DATA", "../shared/data"))
XDMOD = (
    "jobid,jobidraw,cluster,partition,qos,account,group,gid,user,uid,submit,eligible,start,end,elapsed,"
    "exitcode,state,nnodes,ncpus,reqcpus,reqmem,reqtres,alloctres,timelimit,nodelist,jobname"
)


def _read(name, **columns):
    table = pyarrow.csv.read_csv(DATA / "traces" / name).sort_by("submit_time")
    found = {ours: table[theirs] for ours, theirs in columns.items() if theirs in table.column_names}
    found |= {time: found[time].cast(pa.int64()) for time in ("submit", "start", "end") if time in found}
    return table, found | {
        "cluster": "",
        "job_id": table["job_id"],
        "user": table["user"],
        "state": table["state"],
    }


def _tenants(name):
    """These have no start times, so a job starts when it is submitted."""
    table, found = _read(
        name, submit="submit_time", elapsed="duration", account="vc", gpus="gpu_num", cpus="cpu_num"
    )
    submit = found["submit"].to_numpy()
    end = submit + np.rint(found["elapsed"].to_numpy()).astype(np.int64)
    return JobTable.of_columns(len(table), **found, eligible=submit, start=submit, end=end)


def _eagle():
    table, found = _read(
        "nrel_eagle_sample.csv",
        **{time: f"{time}_time" for time in ("submit", "start", "end")},
        **{name: name for name in ("account", "partition", "qos")},
        elapsed="run_time",
        timelimit="wallclock_req",
        nodes="nodes_req",
        cpus="processors_req",
        gpus="gpus_req",
    )
    return JobTable.of_columns(len(table), **found, eligible=found["submit"])


def _phillips():
    sources = Sources([DATA / "accounting/sacct/xdmod/phillips.log.gz"], columns=XDMOD)
    return JobTable.joined(sources.read_files())


TRACES = {
    "Venus": lambda: _tenants("helios_venus_apr_jul_10vc.csv.gz"),
    "Philly": lambda: _tenants("philly_oct_nov_10vc.csv.gz"),
    "phillips": _phillips,
    "Eagle": _eagle,
}
