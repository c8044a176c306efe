"""The dashboard's pages."""

from typing import Annotated, Any, get_args

from fastapi import APIRouter, Query, Request
from fastapi.responses import HTMLResponse

from fairsteer.model.actions import WORDS, Action
from fairsteer.model.plan import Status
from fairsteer.model.times import iso
from fairsteer.reports.render import ReportFormat
from fairsteer.store.store import Store
from fairsteer.web import charts, layout, reference
from fairsteer.web import parameters as p
from fairsteer.web.api import Read
from fairsteer.web.readings import Readings
from fairsteer.web.schema import Change

router = APIRouter(include_in_schema=False)
_BRIEF = 10


def _page(request: Request, read: Readings, store: Store, template: str, **context: Any) -> HTMLResponse:
    several = len(read.centre.stores()) > 1
    frame = {
        "status": read.status(store),
        "clusters": read.clusters().clusters if several else [],
        "now": iso(read.centre.now()),
    }
    return layout.page(request, template, store.cluster if several else None, **frame, **context)


@router.get("/")
def shares(request: Request, read: Read, asked: Annotated[p.ClusterQuery, Query()]) -> HTMLResponse:
    store = read.centre.store(asked.cluster, first=True)
    found = read.shares(store)
    return _page(request, read, store, "shares", shares=found, charts=charts.ShareCharts(found))


@router.get("/queue")
def queue(request: Request, read: Read, asked: Annotated[p.QueueQuery, Query()]) -> HTMLResponse:
    store = read.centre.store(asked.cluster, first=True)
    return _page(request, read, store, "queue", queue=read.queue(store, asked.limit, asked.domain))


@router.get("/plan")
def plan(request: Request, read: Read, asked: Annotated[p.PlanQuery, Query()]) -> HTMLResponse:
    store = read.centre.store(asked.cluster, first=True)
    found = read.plan(store, asked.cycle)
    by_reason: dict[str, list[Change]] = {}
    for change in found.changes:
        by_reason.setdefault(change.reason, []).append(change)
    return _page(request, read, store, "plan", plan=found, by_reason=by_reason)


@router.get("/journal")
def journal(request: Request, read: Read, asked: Annotated[p.JournalQuery, Query()]) -> HTMLResponse:
    store = read.centre.store(asked.cluster, first=True)
    choices = {"outcomes": list(Status), "actions": list(Action), "words": WORDS}
    return _page(request, read, store, "journal", journal=read.journal(store, asked), **choices)


@router.get("/health")
def health(request: Request, read: Read, asked: Annotated[p.PageQuery, Query()]) -> HTMLResponse:
    store = read.centre.store(asked.cluster, first=True)
    limit = asked.limit if "limit" in request.query_params else 2 * _BRIEF
    return _page(
        request, read, store, "health", cycles=read.cycles(store, limit, asked.before), most=p.MOST_ROWS
    )


@router.get("/domain")
def domain(request: Request, read: Read, asked: Annotated[p.DomainQuery, Query()]) -> HTMLResponse:
    store = read.centre.store(asked.cluster, first=True)
    said, found = read.explain(store, asked.domain), read.shares(store)
    parts = {
        "share": next((share for share in found.domains if share.name == said.subject), None),
        "queue": read.queue(store, _BRIEF, said.subject),
        "journal": read.journal(store, p.JournalQuery(domain=said.subject, limit=_BRIEF)),
    }
    return _page(request, read, store, "domain", said=said, charts=charts.ShareCharts(found), **parts)


@router.get("/energy")
def energy(request: Request, read: Read, asked: Annotated[p.ClusterQuery, Query()]) -> HTMLResponse:
    store = read.centre.store(asked.cluster, first=True)
    return _page(request, read, store, "energy", energy=read.reporting.energy())


@router.get("/reports")
def reports(request: Request, read: Read, asked: Annotated[p.ClusterQuery, Query()]) -> HTMLResponse:
    store = read.centre.store(asked.cluster, first=True)
    parts = {"shares": read.shares(store), "kept": read.reporting.kept(store.cluster).reports}
    return _page(request, read, store, "reports", formats=get_args(ReportFormat), **parts)


@router.get("/api")
def api(request: Request, asked: Annotated[p.ClusterQuery, Query()]) -> HTMLResponse:
    document = request.app.openapi()
    parts = {"routes": reference.routes(document), "records": reference.records(document)}
    return layout.page(request, "api", asked.cluster, about=document["info"]["description"], **parts)
