"""The public traces on which job classes are measured, as the product reads them."""

from real_jobs import DATA

from fairsteer.advisers.classify.features import Submissions
from fairsteer.importers.files import read_tables
from fairsteer.importers.notes import Reading
from fairsteer.importers.requests import Requests
from fairsteer.model.jobtable import JobTable
from fairsteer.model.sightings import latest
from fairsteer.settings.advisers.classify import Labels

TRACES = {
    "venus": "traces/helios_venus_apr_jul_10vc.csv.gz",
    "philly": "traces/philly_oct_nov_10vc.csv.gz",
    "phillips": "accounting/sacct/xdmod/phillips.log.gz",
}


def load(name: str) -> Submissions:
    requests = Requests()
    jobs = latest(JobTable.joined(read_tables([DATA / TRACES[name]], Reading(requests=requests))))
    return Submissions(jobs, Labels(), requests.table())
