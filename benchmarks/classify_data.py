"""The public traces on which job classes are measured, as the product reads them."""

import csv
import gzip
import os
import tempfile
from pathlib import Path

from fairsteer.advisers.classify.features import Submissions
from fairsteer.importers.files import read_tables
from fairsteer.importers.notes import Reading
from fairsteer.importers.requests import Requests
from fairsteer.model.jobtable import JobTable
from fairsteer.model.sightings import latest
from fairsteer.settings.advisers.classify import Labels

DATA = Path(os.environ.get("FAIRSTEER_DATA", Path(__file__).parents[2] / "shared/data"))
TRACES = {
    "venus": "traces/helios_venus_apr_jul_10vc.csv.gz",
    "philly": "traces/philly_oct_nov_10vc.csv.gz",
    "phillips": "accounting/sacct/xdmod/phillips.log.gz",
}
_NEUTRAL = {
    "vc": "account",
    "gpu_num": "gpus",
    "cpu_num": "cpus",
    "submit_time": "submit",
    "duration": "runtime",
}


def as_neutral(source: Path, target: Path) -> Path:
    """Only the header changes."""
    with gzip.open(source, "rt") as rows, target.open("w") as out:
        csv.writer(out).writerow(_NEUTRAL.get(name, name) for name in next(rows).strip().split(","))
        out.writelines(rows)
    return target


def load(name: str) -> Submissions:
    path, requests = DATA / TRACES[name], Requests()
    with tempfile.TemporaryDirectory() as folder:
        if path.name.endswith(".csv.gz"):
            path = as_neutral(path, Path(folder, "trace.csv"))
        jobs = latest(JobTable.joined(read_tables([path], Reading(requests=requests))))
    return Submissions(jobs, Labels(), requests.table())
