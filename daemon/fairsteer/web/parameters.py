"""What a request may ask. An unknown parameter is refused, since it would silently filter nothing."""

from datetime import datetime
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, WithJsonSchema

from fairsteer.model.plan import Status
from fairsteer.model.times import parse_date
from fairsteer.reports.render import ReportFormat
from fairsteer.web.refusals import Refusal

MOST_ROWS, LARGEST_NUMBER = 1000, 10**15


def _printable(text: str) -> str:
    if "\0" in text:
        raise ValueError("write it without a NUL character")
    return text


Name = Annotated[str, Field(max_length=500), AfterValidator(_printable)]
Number = Annotated[int, Field(ge=1, le=LARGEST_NUMBER)]
Limit = Annotated[int, Field(ge=1, le=MOST_ROWS)]
# A plus sign in a URL arrives as a space.
Moment = Annotated[
    datetime,
    BeforeValidator(lambda text: parse_date(text[:16] + text[16:].replace(" ", "+"))),
    WithJsonSchema({"type": "string"}),
]


class Query(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", use_attribute_docstrings=True)


class ClusterQuery(Query):
    cluster: Name | None = None
    """Needed where there are several."""


class QueueQuery(ClusterQuery):
    domain: Name | None = None
    """Only this domain."""
    limit: Limit = 50
    """The most jobs to list."""


class PlanQuery(ClusterQuery):
    cycle: Number | None = None
    """By default, the last."""


class PageQuery(ClusterQuery):
    limit: Limit = 50
    """The most to list."""
    before: Number | None = None
    """Only those with a lower `id`."""


class JournalQuery(PageQuery):
    start: Moment | None = Field(None, alias="from")
    """A date or a moment, in UTC unless it has an offset."""
    end: Moment | None = Field(None, alias="to")
    """The end, which is left out."""
    domain: Name | None = None
    status: Status | None = None
    action: Name | None = None
    """Such as `steer`, `rollback`, `release`, `pause` or `recall`."""
    lever: Name | None = None
    cycle: Number | None = None


class DomainQuery(ClusterQuery):
    domain: Name


class KeptQuery(Query):
    cluster: Name | None = None
    """By default, all together."""


class FileQuery(Query):
    format: ReportFormat = "json"
    domain: Name | None = None
    """Only this domain's page."""


class ReportQuery(FileQuery, KeptQuery):
    start: Moment | None = Field(None, alias="from")
    """A date or a moment, by the policy's clock unless it has an offset. By default, the data's start."""
    end: Moment | None = Field(None, alias="to")
    """The end, which is left out."""


def refusal_for(fault: dict[str, Any], known: list[str]) -> Refusal:
    """From one of pydantic's errors."""
    name, kind, limits = str(fault["loc"][1]), fault["type"], fault.get("ctx", {})
    if kind == "missing":
        return Refusal(400, f"`{name}` is missing", f"add `{name}=...` to the address", name)
    if kind == "extra_forbidden":
        fix = f"the parameters are {', '.join(known)}" if known else "leave it out"
        return Refusal(400, f"there is no parameter {name[:60]!r}", fix, name)
    if "error" in limits:
        fix = str(limits["error"])
    elif "expected" in limits:
        fix = f"write {limits['expected']}"
    elif kind == "string_too_long":
        fix = f"write at most {limits['max_length']} characters"
    else:
        fix = f"write a whole number from 1 {f'to {MOST_ROWS}' if name == 'limit' else 'up'}"
    return Refusal(400, f"`{name}` cannot be {str(fault['input'])[:60]!r}", fix, name)
