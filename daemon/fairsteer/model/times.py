"""Moments and durations as people write and read them. Inside, both are seconds."""

import re
from collections.abc import Iterable
from datetime import UTC, datetime, tzinfo
from functools import cache
from typing import NamedTuple
from zoneinfo import ZoneInfo, available_timezones

MINUTE, HOUR, DAY = 60, 3600, 86400
_UNITS = {"w": 7 * DAY, "d": DAY, "h": HOUR, "m": MINUTE, "s": 1}
_WORDS = "w(?:eeks?)?|d(?:ays?)?|h(?:ours?|rs?)?|m(?:in(?:ute)?s?)?|s(?:ec(?:ond)?s?)?"
_PART = re.compile(rf"(\d{{1,9}}(?:\.\d{{1,6}})?)\s*({_WORDS})\s*")
_LONGEST = 3660 * DAY
_DATE = re.compile(r"\d{4}-?\d\d-?\d\d(?:[T ]|$)")
"""Python takes any sign between date and time, and would read 2026-01-05+01:00 as one o'clock."""


class Span(NamedTuple):
    """From `start` up to, but without, `end`."""

    start: int
    end: int

    @property
    def seconds(self) -> int:
        return self.end - self.start


def parse_duration(text: str) -> int:
    lowered = text.strip().lower()
    if not lowered or _PART.sub("", lowered):
        raise ValueError("write a length of time with its unit, such as 30s, 10m, 4h, 14d or 1h30m")
    seconds = round(sum(float(number) * _UNITS[unit[0]] for number, unit in _PART.findall(lowered)))
    if seconds > _LONGEST:
        raise ValueError("write a length of time of at most ten years")
    return seconds


def parse_date(text: str) -> datetime:
    """A date or a moment in ISO 8601. It has no zone unless the text gives an offset."""
    text = text.strip().upper()
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        moment = None
    if moment is None or not _DATE.match(text):
        raise ValueError("write a date as 2026-01-05, or a moment as 2026-01-05T08:00")
    if not 1970 <= moment.year < 2200:
        raise ValueError("write a date in the years 1970 to 2199")
    return moment


def parse_deadline(text: str) -> int | datetime:
    """Seconds from the start, or a moment."""
    if _DATE.match(text.strip().upper()):
        return parse_date(text)
    try:
        return parse_duration(text)
    except ValueError:
        raise ValueError(
            "write a length of time, such as 90m or 2d, or a moment as 2026-01-05T08:00"
        ) from None


def to_epoch(moment: datetime, zone: tzinfo) -> int:
    return int((moment if moment.tzinfo else moment.replace(tzinfo=zone)).timestamp())


def parse_zone(name: str) -> ZoneInfo:
    known = _zone_names().get(name.strip().lower())
    if known is None:
        raise ValueError("write the name of a time zone, such as UTC, Europe/Berlin or America/Chicago")
    return ZoneInfo(known)


@cache
def _zone_names() -> dict[str, str]:
    return {name.lower(): name for name in available_timezones()}


def iso(moment: int, zone: tzinfo = UTC) -> str:
    return datetime.fromtimestamp(moment, zone).isoformat()


def show_moment(moment: int, zone: tzinfo = UTC) -> str:
    """As short as it can be without losing anything."""
    return datetime.fromtimestamp(moment, zone).strftime("%Y-%m-%d %H:%M:%S").removesuffix(" 00:00:00")


def show_duration(seconds: float) -> str:
    """The two largest units, as `parse_duration` reads them."""
    left = round(seconds)
    parts: list[str] = []
    for unit in "dhms":
        count, left = divmod(left, _UNITS[unit])
        if count or parts:
            parts.append(f"{count}{unit}" if count else "")
    return "".join(parts[:2]) or "0s"


def covering(spans: Iterable[Span | None]) -> Span | None:
    """The shortest span that holds all that are given."""
    given = [span for span in spans if span]
    return Span(min(span.start for span in given), max(span.end for span in given)) if given else None
