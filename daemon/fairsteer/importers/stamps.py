"""Reads points in time as seconds since the epoch."""

import re
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from fairsteer.importers.cells import CellError
from fairsteer.importers.notes import Notes

EARLIEST = 315_532_800  # 1980
LATEST = 4_102_444_800  # 2100

UNSET = frozenset({"", "unknown", "none", "n/a", "na", "null", "nat"})
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
LOCAL_EPOCH = _EPOCH.replace(tzinfo=None)
_NO_OFFSET = timedelta()
_NUMBER = re.compile(r"[0-9]{1,20}(\.[0-9]*)?")
_YEAR_FIRST = re.compile(r"(?P<y>\d{4})[-/.](?P<m>\d\d?)[-/.](?P<d>\d\d?)(?:[T ]+(?P<time>.+))?")
_DOTTED = re.compile(r"(?P<d>\d\d?)\.(?P<m>\d\d?)\.(?P<y>\d{4})(?:,? +(?P<time>.+))?")
_MONTHS = ("JAN", "FEB", "MAR", "APR", "MAY", "JUN", "JUL", "AUG", "SEP", "OCT", "NOV", "DEC")
_NAMED = re.compile(r"(?P<d>\d\d?)[- ](?P<m>[A-Z]{3})[- ](?P<y>\d{4})(?:,? +(?P<time>.+))?")
_CTIME = re.compile(
    r"[A-Z]{3} (?P<m>[A-Z]{3}) +(?P<d>\d\d?) (?P<time>\d\d:\d\d:\d\d(?: UTC| GMT)?) (?P<y>\d{4})"
)
_YEAR_LAST = re.compile(r"\d\d?[-/.]\d\d?[-/.]\d\d")
_FIX = "Write it like 2026-03-02T08:00:00Z; for sacct, set SLURM_TIME_FORMAT=%s."


class Stamps:
    """Reads epoch and ISO 8601 times. Those without an offset are in `zone`."""

    def __init__(self, zone: ZoneInfo, notes: Notes) -> None:
        self._zone = zone
        self._notes = notes

    def read(self, text: str, column: str, latest: float = LATEST) -> int | None:
        """None for a time that is not set. A time in a repeated hour is taken as the first of the two."""
        if text.isdigit() and len(text) <= 20 and text.isascii():
            seconds = int(text)
        elif (moment := _moment(text, column)) is None:
            return None
        else:
            if moment.tzinfo is None:
                self._notes.local_stamps = True
                since = moment - LOCAL_EPOCH - (self._zone.utcoffset(moment) or _NO_OFFSET)
            else:
                since = moment - _EPOCH
            seconds = since.days * 86400 + since.seconds
        if not EARLIEST <= seconds < latest:
            raise CellError(text, f"is not a time from 1980 to 2099. {_FIX}", column)
        return seconds

    def settle(
        self, texts: tuple[str, str], submit: int, start: int, end: int, span: float
    ) -> tuple[int, int]:
        """Start and end again, for a run of `span` seconds that may touch an hour that the clocks repeat.

        A reading that agrees with `span` wins, then one that keeps submit, start and end in order, then
        the earlier one. Submit is never moved: it is part of the key, so every sighting must agree on it.
        """
        pairs = [(s, e) for s in self._readings(texts[0], start) for e in self._readings(texts[1], end)]
        return min(pairs, key=lambda p: (abs(p[1] - p[0] - span) > 2, p[1] < p[0], p[0] < submit))

    def is_in_doubt(self, texts: tuple[str, str], start: int, end: int) -> bool:
        """Whether a settled start or end could have been the later of two moments."""
        return any(len(self._readings(text, at)) > 1 for text, at in zip(texts, (start, end), strict=True))

    def _readings(self, text: str, first: int) -> tuple[int, ...]:
        moment = None if text.isdigit() else _moment(text, "")
        if moment is None or moment.tzinfo is not None:
            return (first,)
        second = int(moment.replace(tzinfo=self._zone, fold=1).timestamp())
        return (first, second) if second > first else (first,)


def _moment(text: str, column: str) -> datetime | None:
    if text[4:5] == "-":
        try:
            return datetime.fromisoformat(text)
        except ValueError:
            pass
    text = text.strip()
    if text.lower() in UNSET:
        return None
    try:
        return _loose_moment(text)
    except (ValueError, OverflowError, OSError):
        problem = "could have the day or the month first" if _YEAR_LAST.match(text) else "is not a time"
        raise CellError(text, f"{problem}. {_FIX}", column) from None


def _loose_moment(text: str) -> datetime:
    """The other spellings that can mean only one thing."""
    if len(text) > 64:
        raise ValueError(text)
    if _NUMBER.fullmatch(text):
        return datetime.fromtimestamp(float(text), UTC)
    text = text.upper()
    if parts := next(filter(None, (f.fullmatch(text) for f in (_YEAR_FIRST, _DOTTED, _NAMED, _CTIME))), None):
        month = int(parts["m"]) if parts["m"].isdigit() else _MONTHS.index(parts["m"]) + 1
        time = re.sub(r" *(UTC|GMT)$", "Z", parts["time"] or "00:00")
        time = re.sub(r"^(?=\d:)", "0", time)
        text = f"{parts['y']}-{month:02}-{parts['d']:0>2}T{time}"
    return datetime.fromisoformat(text)
