"""The settings of the standby and of the fail safe."""

import os
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, PlainSerializer, WithJsonSchema

from fairsteer.model.times import parse_duration
from fairsteer.settings.fields import PositiveDuration, Section, written

NEVER = "never"
STATE_FOLDER = "fairsteer-state"


def _duration_or_never(value: Any) -> int | None:
    text = str(value).strip()
    if text.lower() in (NEVER, "off"):
        return None
    try:
        seconds = parse_duration(text)
    except ValueError as error:
        raise ValueError(f"{error}; or `{NEVER}`") from None
    if not seconds:
        raise ValueError(f"write at least 1s; to turn the fail safe off, write `{NEVER}`")
    return seconds


_Patience = Annotated[
    int | None,
    BeforeValidator(_duration_or_never),
    PlainSerializer(lambda seconds: f"{seconds}s" if seconds else NEVER),
    WithJsonSchema({"type": ["string"], "format": f"duration, or `{NEVER}`"}),
]


class Standby(Section):
    """How daemons on one store take turns. A second `fairsteer run` is a standby without any setting."""

    lease: Annotated[PositiveDuration, Field(le=3600)] = written("60s")
    """How long a leader may be silent before another takes over. At most an hour."""
    stuck_after: PositiveDuration = written("10m")
    """A leader gives up its lease when a cycle has made no progress for this long."""


class Failsafe(Section):
    """What happens when fairsteer cannot steer."""

    after: _Patience = written("1h")
    """After this long without a healthy cycle, and at least two cycles, caps are lifted and priorities
    return to the site's own values."""


def state_folder(given: Path | None, beside: Path) -> Path:
    """systemd lists a unit's state directories with colons between them."""
    return beside / (given or os.environ.get("STATE_DIRECTORY", "").split(":")[0] or STATE_FOLDER)
