"""The JSON API, the probe and the metrics."""

import re
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Path, Query, Request, Response

from fairsteer.errors import StoreError
from fairsteer.publish import making
from fairsteer.reports.render import MEDIA_TYPES, ReportFormat, ending_of
from fairsteer.web import metrics, schema
from fairsteer.web import parameters as p
from fairsteer.web.gate import REPORT_POLICY
from fairsteer.web.readings import Readings

V1 = "/api/v1"
_FILE: dict[int | str, dict[str, Any]] = {
    200: {"description": "The report.", "content": {kind: {} for kind in MEDIA_TYPES.values()}}
}
router = APIRouter(
    responses={status: {"model": schema.Error, "description": "No answer."} for status in ("4XX", "5XX")}
)


async def _readings(request: Request) -> Readings:
    readings: Readings = request.app.state.readings
    return readings


Read = Annotated[Readings, Depends(_readings)]


@router.get(f"{V1}/clusters")
def clusters(read: Read, asked: Annotated[p.Query, Query()]) -> schema.Clusters:
    """The clusters that are served, each with its health."""
    return read.clusters()


@router.get(f"{V1}/status")
def status(read: Read, asked: Annotated[p.ClusterQuery, Query()]) -> schema.ClusterStatus:
    """Health, findings, each domain's position and what is set."""
    return read.status(read.centre.store(asked.cluster))


@router.get(f"{V1}/shares")
def shares(read: Read, asked: Annotated[p.ClusterQuery, Query()]) -> schema.Shares:
    """Target, attainable and delivered shares, and their course over the period."""
    return read.shares(read.centre.store(asked.cluster))


@router.get(f"{V1}/queue")
def queue(read: Read, asked: Annotated[p.QueueQuery, Query()]) -> schema.Queue:
    """What runs and waits in each domain, and the jobs that have waited longest."""
    return read.queue(read.centre.store(asked.cluster), asked.limit, asked.domain)


@router.get(f"{V1}/plan")
def plan(read: Read, asked: Annotated[p.PlanQuery, Query()]) -> schema.Plan:
    """A cycle's changes with their reasons, whether made or only planned."""
    return read.plan(read.centre.store(asked.cluster), asked.cycle)


@router.get(f"{V1}/journal")
def journal(read: Read, asked: Annotated[p.JournalQuery, Query()]) -> schema.Journal:
    """Every write, pause and recall, a page at a time."""
    return read.journal(read.centre.store(asked.cluster), asked)


@router.get(f"{V1}/cycles")
def cycles(read: Read, asked: Annotated[p.PageQuery, Query()]) -> schema.Cycles:
    """Each cycle's outcome, a page at a time."""
    return read.cycles(read.centre.store(asked.cluster), asked.limit, asked.before)


@router.get(f"{V1}/explain")
def explain(read: Read, asked: Annotated[p.DomainQuery, Query()]) -> schema.Explanation:
    """Why a domain stands where it does."""
    return read.explain(read.centre.store(asked.cluster), asked.domain)


@router.get(f"{V1}/energy")
def energy(read: Read, asked: Annotated[p.Query, Query()]) -> schema.Energy:
    """Each domain's energy and carbon in the current period, measured or modelled."""
    read.centre.store(None, first=True)
    return read.reporting.energy()


@router.get(f"{V1}/report", response_class=Response, responses=_FILE)
def report(read: Read, asked: Annotated[p.ReportQuery, Query()]) -> Response:
    """The report for a range, as `fairsteer report --no-replay` makes it."""
    request = making.Request(asked.start, asked.end, domain=asked.domain)
    return _file("report", read.reporting.file(asked.cluster, request, asked.format), asked.format)


@router.get(f"{V1}/reports")
def reports(read: Read, asked: Annotated[p.KeptQuery, Query()]) -> schema.KeptReports:
    """The reports that the daemon made and kept."""
    return read.reporting.kept(asked.cluster)


@router.get(V1 + "/reports/{id}", response_class=Response, responses=_FILE)
def kept_report(
    read: Read, id: Annotated[int, Path(ge=1, le=p.LARGEST_NUMBER)], asked: Annotated[p.FileQuery, Query()]
) -> Response:
    """One kept report, as it was made."""
    return _file(*read.reporting.kept_file(id, asked.domain, asked.format), asked.format)


@router.get("/healthz")
def healthz(read: Read) -> schema.Alive:
    """Whether this server can read its store. It says nothing of the daemon."""
    read.centre.stores()
    return schema.Alive(ok=True)


@router.get(
    "/metrics",
    name="metrics",
    response_class=Response,
    responses={200: {"description": "The metrics.", "content": {"text/plain": {}}}},
)
def scrape(read: Read) -> Response:
    """Metrics in the text format of Prometheus. While the store is down, they say just that."""
    centre = read.centre
    try:
        stores = centre.stores()
    except StoreError:
        stores = {}
    content = metrics.exposition(stores, centre.config, centre.now())
    return Response(content, media_type=metrics.CONTENT_TYPE)


def _file(name: str, content: bytes, format: ReportFormat) -> Response:
    how = "inline" if format in ("html", "text", "json") else "attachment"
    plain = re.sub(r"[^\w.-]", "-", name, flags=re.ASCII)
    headers = {
        "Content-Disposition": f'{how}; filename="{plain}.{ending_of(format)}"',
        "Content-Security-Policy": REPORT_POLICY,
    }
    return Response(content, media_type=MEDIA_TYPES[format], headers=headers)
