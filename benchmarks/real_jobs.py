"""The public traces whose run times and requests are real, as job records."""

import os
from pathlib import Path

import pyarrow as pa
import pyarrow.csv

from fairsteer.model.jobtable import JobTable
from fairsteer.service.sources import Sources

DATA = Path(os.environ.get("FAIRSTEER_DATA", "../shared/data"))
XDMOD = (
    "jobid,jobidraw,cluster,partition,qos,account,group,gid,user,uid,submit,eligible,start,end,elapsed,"
    "exitcode,state,nnodes,ncpus,reqcpus,reqmem,reqtres,alloctres,timelimit,nodelist,jobname"
)


def trace(name):
    """Venus and Philly have no start times, so a job starts when it is submitted."""
    return JobTable.joined(Sources([DATA / "traces" / name]).read_files())


def _eagle():
    """The tasks of an array share an id here, so `import` would take them for one job."""
    table = pyarrow.csv.read_csv(DATA / "traces/nrel_eagle_sample.csv").sort_by("submit_time")
    times = {time: table[f"{time}_time"].cast(pa.int64()) for time in ("submit", "start", "end")}
    names = {name: name for name in ("job_id", "user", "state", "account", "partition", "qos")}
    names |= {"elapsed": "run_time", "timelimit": "wallclock_req"}
    names |= {"nodes": "nodes_req", "cpus": "processors_req", "gpus": "gpus_req"}
    columns = {ours: table[theirs] for ours, theirs in names.items()}
    return JobTable.of_columns(len(table), cluster="", **columns, **times, eligible=times["submit"])


def _phillips():
    sources = Sources([DATA / "accounting/sacct/xdmod/phillips.log.gz"], columns=XDMOD)
    return JobTable.joined(sources.read_files())


TRACES = {
    "Venus": lambda: trace("helios_venus_apr_jul_10vc.csv.gz"),
    "Philly": lambda: trace("philly_oct_nov_10vc.csv.gz"),
    "phillips": _phillips,
    "Eagle": _eagle,
}
