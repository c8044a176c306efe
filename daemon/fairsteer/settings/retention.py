"""How long the store keeps each kind of history."""

import re
from typing import Annotated, Any

from pydantic import BeforeValidator, PlainSerializer, WithJsonSchema

from fairsteer.model.times import DAY, parse_duration
from fairsteer.settings.fields import Section, written

FOREVER = "forever"
_YEARS = re.compile(r"(\d{1,2})\s*y(?:ears?|rs?)?")
_YEAR = 366 * DAY
"""The longest, so that nothing goes a day early."""


def parse_age(value: Any) -> int | None:
    """None is forever. A slip here loses data, so `6m` is refused and not read as six minutes."""
    text = str(value).strip().lower()
    if text == FOREVER:
        return None
    try:
        seconds = int(years[1]) * _YEAR if (years := _YEARS.fullmatch(text)) else parse_duration(text)
    except ValueError:
        seconds = 0
    if seconds < DAY:
        raise ValueError(
            f"write `{FOREVER}`, or at least a day in days, weeks or years, such as 90d, 26w or 5y"
        )
    return seconds


Age = Annotated[
    int | None,
    BeforeValidator(parse_age),
    PlainSerializer(lambda seconds: FOREVER if seconds is None else f"{seconds}s"),
    WithJsonSchema({"type": ["string"], "format": "age, or `forever`"}),
]


class Retention(Section):
    """How long history is kept, such as `90d` or `5y`. What steering or undoing needs stays in any case."""

    cycle_detail: Age = written("30d")
    """Each cycle's plan, findings and figures by domain. After that, one cycle a day keeps its figures."""
    usage_windows: Age = written("90d")
    """Usage by domain and window."""
    deliveries: Age = written("90d")
    """The messages that were sent with reports, or given up on."""
    job_requests: Age = written("90d")
    """Waiting jobs' memory and checksums of their names' words, from which job classes are learnt."""
    cycles: Age = written(FOREVER)
    """Each cycle's outcome and load, from which a report tells utilisation and how it was steered."""
    journal: Age = written(FOREVER)
    """The writes that cycles made. What staff did stays."""
    jobs: Age = written(FOREVER)
    """Job records, which go a whole period at a time, and the rows that imports rejected."""
    reports: Age = written(FOREVER)
    """Kept reports, from the end of their period."""
