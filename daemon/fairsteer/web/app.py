"""Puts the routes behind the gate, and turns every failure into a page or into JSON."""

from importlib.metadata import version
from pathlib import Path

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException
from starlette.middleware.gzip import GZipMiddleware
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp

from fairsteer.errors import FairsteerError, InputError, StoreError
from fairsteer.web import api, pages, schema
from fairsteer.web.access import Access
from fairsteer.web.centre import Centre
from fairsteer.web.gate import Gate
from fairsteer.web.layout import error_page
from fairsteer.web.parameters import refusal_for
from fairsteer.web.readings import Readings
from fairsteer.web.reference import describe
from fairsteer.web.refusals import Refusal, refusal_of, unavailable


def create_app(centre: Centre, access: Access, prefix: str = "") -> ASGIApp:
    app = FastAPI(
        title="fairsteer",
        version=version("fairsteer"),
        description=schema.__doc__.partition("\n\n")[2].strip() if schema.__doc__ else "",
        openapi_url=f"{api.V1}/openapi.json",
        # Relative to the document, so that it holds under any path.
        servers=[{"url": "../.."}],
        # FastAPI's own pages load their scripts from another host.
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.readings = Readings(centre)
    app.include_router(api.router)
    app.include_router(pages.router)
    app.mount("/static", StaticFiles(directory=Path(__file__).with_name("static")))
    describe(app.openapi())
    for kind in (Refusal, FairsteerError, RequestValidationError, HTTPException, Exception):
        app.add_exception_handler(kind, _failed)
    return Gate(GZipMiddleware(app, compresslevel=4), access, _refuse, prefix)


def _failed(request: Request, error: Exception) -> Response:
    return _refuse(request, _refusal(request, error))


def _refusal(request: Request, error: Exception) -> Refusal:
    if isinstance(error, Refusal):
        return error
    if isinstance(error, StoreError):
        return unavailable(
            str(error), "try again shortly; this server goes on by itself once the store is back"
        )
    if isinstance(error, InputError):
        return refusal_of(error)
    if isinstance(error, RequestValidationError):
        route = request.app.openapi()["paths"].get(request.scope["route"].path, {})
        known = [each["name"] for each in route.get("get", {}).get("parameters", ()) if each["in"] == "query"]
        return refusal_for(error.errors()[0], known)
    if isinstance(error, HTTPException):
        return Refusal(
            error.status_code, "there is nothing at this address", "the page `api` lists the routes"
        )
    problem = str(error) if isinstance(error, FairsteerError) else "a fault in fairsteer"
    return Refusal(500, problem, "please report it, with the traceback from the server's log")


def _refuse(request: Request, refusal: Refusal) -> Response:
    """A browser that asks for a report by a form gets a page too."""
    path = request.scope["path"]
    for_programs = path.startswith("/api/") or path in ("/healthz", "/metrics")
    if not for_programs or "text/html" in request.headers.get("accept", ""):
        return error_page(request, refusal)
    body = schema.Error(error=refusal.problem, parameter=refusal.parameter, fix=refusal.fix)
    return JSONResponse(body.model_dump(), refusal.status, refusal.headers)
