"""The four public sets of series on which forecasts are measured, in steps of half an hour."""

import os
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pyarrow.csv

from fairsteer.advisers.forecast.jobs import Source, history_of
from fairsteer.control.meter import Meter
from fairsteer.model.jobtable import JobTable
from fairsteer.model.series import Series
from fairsteer.model.times import DAY, Span

DATA = Path(os.environ.get("FAIRSTEER_DATA", "../shared/data"))
STEP = 1800
LEADS = np.array([1, 4, 12, 48, 144, 336])


def seconds(column):
    return column.to_numpy().astype("datetime64[s]").astype(np.int64)


def earth():
    """GPUs running for each tenant, which its quota bounds. The other channel is GPUs waiting."""
    paths = sorted((DATA / "series/helios_earth_vc").glob("vc*.csv.gz"))
    tables = [pyarrow.csv.read_csv(path) for path in paths]
    running, waiting, quota = (
        np.array([table[f"{name}_gpu_num"].to_numpy() for table in tables], float).reshape(len(paths), -1, 30)
        for name in ("running", "pending", "total")
    )
    channels = np.stack([waiting.mean(-1), waiting[..., -1]], axis=1)
    names, start = tuple(path.name[:5] for path in paths), int(seconds(tables[0]["time"])[0])
    return Series(names, start, STEP, running.mean(-1), channels, quota[..., -1], running[..., -1])


def bitbrains():
    """CPU use of each machine in GHz. A row holds for its duration, up to its time."""
    table = pyarrow.csv.read_csv(DATA / "series/bitbrains_50vm_cpu.csv.gz")
    ids, times, use = table["id"].to_numpy(), seconds(table["timestamp"]), table["cpu_usage"].to_numpy()
    since = times - table["duration"].to_numpy() // 1000
    start = int(datetime(2013, 8, 12, 14, tzinfo=UTC).timestamp())
    moments = start + 300 * np.arange(6 * 1438)
    rows = []
    for machine in np.unique(ids):
        mine = np.flatnonzero(ids == machine)
        at = mine[np.minimum(np.searchsorted(times[mine], moments), len(mine) - 1)]
        rows.append(np.where((since[at] < moments + 60) & (moments <= times[at]), use[at] / 1000, np.nan))
    fine = np.reshape(rows, (len(rows), -1, 6))
    return Series(tuple(map(str, np.unique(ids))), start, STEP, fine.mean(-1), closing=fine[..., -1])


def tenants(name):
    """GPUs in demand for each tenant. The traces have no waits. The first three days, which lack the jobs
    that began earlier, are left out."""
    table = pyarrow.csv.read_csv(DATA / "traces" / name)
    submit, lasted = seconds(table["submit_time"]), table["duration"].to_numpy()
    times = {"submit": submit, "eligible": submit, "start": submit, "end": submit + lasted.astype(np.int64)}
    jobs = JobTable.of_columns(
        len(table), cluster="", job_id="", account=table["vc"], gpus=table["gpu_num"], elapsed=lasted, **times
    )
    span = Span(int(submit.min()) + 3 * DAY, int(submit.max()) // STEP * STEP)
    return history_of([Source([jobs], Meter())], span, STEP).series()


SETS = {
    "earth": earth,
    "bitbrains": bitbrains,
    "venus": lambda: tenants("helios_venus_apr_jul_10vc.csv.gz"),
    "philly": lambda: tenants("philly_oct_nov_10vc.csv.gz"),
}
