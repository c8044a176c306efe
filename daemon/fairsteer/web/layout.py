"""Fills the templates. Every link is relative, so the pages work under any path that a proxy gives them."""

import re
from datetime import datetime
from http import HTTPStatus
from importlib.metadata import version
from typing import Any
from urllib.parse import urlencode

from fastapi import Request
from fastapi.responses import HTMLResponse
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from fairsteer.model.knobs import show_value
from fairsteer.model.text import counted, hours_of
from fairsteer.model.times import show_duration, show_moment
from fairsteer.reports.tables import percent, points
from fairsteer.reports.wording import rounded, show_range, things
from fairsteer.web.refusals import Refusal

_RIGHT_TO_LEFT = re.compile(r"[\u0590-\u08ff]+(?:[ -][\u0590-\u08ff]+)*")
"""Such a name would carry the figures and signs beside it along."""


def _when(moment: str) -> str:
    return show_moment(int(datetime.fromisoformat(moment).timestamp()))


def _prose(text: str) -> Markup:
    """What stands between backticks is code."""
    parts = text.split("`")
    if len(parts) % 2 == 0:
        parts = [text]
    marked = Markup().join(Markup("<code>{}</code>").format(p) if n % 2 else p for n, p in enumerate(parts))
    return Markup(_RIGHT_TO_LEFT.sub(r"<bdi>\g<0></bdi>", marked))


def _sentence(text: str) -> Markup:
    return _prose(text[:1].upper() + text[1:] + ("" if text.endswith((".", "?")) else "."))


_TEMPLATES = Environment(
    loader=PackageLoader("fairsteer.web"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_TEMPLATES.filters |= {
    "amount": lambda number: f"{number:,.2f}".rstrip("0").rstrip("."),
    "counted": counted,
    "duration": show_duration,
    "hours": rounded,
    "hours_of": hours_of,
    "percent": percent,
    "points": points,
    "prose": _prose,
    "sentence": _sentence,
    "things": things,
    "value": show_value,
    "when": _when,
}
_TEMPLATES.globals |= {"version": version("fairsteer"), "show_range": show_range}


def page(request: Request, template: str, cluster: str | None, **context: Any) -> HTMLResponse:
    """Links keep `cluster` unless they give another."""
    root = "../" * (request.scope["path"].count("/") - 1) or "./"

    def link(path: str, **query: object) -> str:
        given = {key: value for key, value in ({"cluster": cluster} | query).items() if value}
        return root + path + (f"?{urlencode(given)}" if given else "")

    known = {"root": root, "link": link, "here": template, "query": dict(request.query_params)}
    known["has_energy"] = "app" in request.scope and request.app.state.readings.centre.has_energy
    text = _TEMPLATES.get_template(f"{template}.html").render(known | {"cluster": cluster} | context)
    return HTMLResponse(text.encode(errors="replace"))


def error_page(request: Request, refusal: Refusal) -> HTMLResponse:
    cluster = None if refusal.parameter == "cluster" else request.query_params.get("cluster")
    response = page(request, "error", cluster, refusal=refusal, phrase=HTTPStatus(refusal.status).phrase)
    response.status_code = refusal.status
    response.headers.update(refusal.headers)
    return response
