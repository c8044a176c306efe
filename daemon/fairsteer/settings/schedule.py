"""When something recurs: in words, or as a line of a crontab.

Days are counted here, since APScheduler 3 numbers weekdays from Monday and wants both day fields to match.
"""

import re
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta, tzinfo

_FORMS = (
    "write daily, weekdays, weekly, monthly or never; or say when, as in `weekly on friday at 16:00` or "
    "`monthly on the 15th`; or give a cron line in quotes, such as '0 7 * * 1'"
)
_DAYS = "sunday monday tuesday wednesday thursday friday saturday"
_MONTHS = "january february march april may june july august september october november december"
_FIELDS = (
    ("minute", 0, 59, ""),
    ("hour", 0, 23, ""),
    ("day of the month", 1, 31, ""),
    ("month", 1, 12, _MONTHS),
    ("day of the week", 0, 7, _DAYS),
)
_MACROS = {"@daily": "0 0 * * *", "@weekly": "0 0 * * 0", "@monthly": "0 0 1 * *", "@hourly": "0 * * * *"}
_EVERY = {"daily": "* * *", "day": "* * *", "weekdays": "* * 1-5", "weekday": "* * 1-5"}
_EVERY |= {"weekly": "* * 1", "week": "* * 1", "monthly": "1 * *", "month": "1 * *"}
_FILLERS = {"every", "each", "on", "the", "at", "and"}
_CLOCK = re.compile(r"(?:\bat |(?<![\d:.])(?=\d+(?::| ?[ap]m)))(\d{1,2})(?:[:.](\d\d))? ?([ap]m)?\b")
_ITEM = re.compile(r"(?:\*|(\w+)(?:-(\w+))?)(?:/([1-9]\d?))?", re.ASCII)
_SEARCHED_DAYS = 8 * 366
"""The longest wait is for a 29 February."""


@dataclass(frozen=True)
class Schedule:
    minutes: frozenset[int]
    hours: frozenset[int]
    days: frozenset[int]
    months: frozenset[int]
    weekdays: frozenset[int]
    """Sunday is 0."""
    either_day: bool
    """Cron's rule where both kinds of day are given: one match is enough."""

    def after(self, moment: int, zone: tzinfo) -> int | None:
        """A time that the clocks skip comes an hour later, and one that they repeat comes once."""
        today = datetime.fromtimestamp(moment, zone).date()
        times = [time(hour, minute) for hour in self.hours for minute in self.minutes]
        for day in filter(self._falls_on, (today + timedelta(n) for n in range(_SEARCHED_DAYS))):
            moments = (int(datetime.combine(day, at, zone).timestamp()) for at in times)
            if later := [at for at in moments if at > moment]:
                return min(later)
        return None

    def _falls_on(self, day: date) -> bool:
        matches = (day.day in self.days, day.isoweekday() % 7 in self.weekdays)
        return day.month in self.months and (any if self.either_day else all)(matches)


def parse_schedule(text: str) -> Schedule | None:
    """None is never."""
    said = " ".join(text.lower().split())
    if said in ("never", "none", "off", "no", "false"):
        return None
    if len(said) > 200:
        raise ValueError(_FORMS)
    line = _MACROS.get(said) or (said if re.match(r"[\d*]\S* [\d*]", said) else _as_cron(said))
    fields = line.split()
    if len(fields) != len(_FIELDS):
        raise ValueError(
            "a cron line has five fields: minute, hour, day of the month, month, day of the week"
        )
    minutes, hours, days, months, weekdays = (
        _values(f, *kind) for f, kind in zip(fields, _FIELDS, strict=True)
    )
    either_day = not fields[2].startswith("*") and not fields[4].startswith("*")
    schedule = Schedule(minutes, hours, days, months, frozenset(day % 7 for day in weekdays), either_day)
    if not any(schedule._falls_on(date(2000, 1, 1) + timedelta(n)) for n in range(_SEARCHED_DAYS)):
        raise ValueError("no month that is named has such a day")
    return schedule


def _as_cron(said: str) -> str:
    clock = _CLOCK.search(said)
    rest = said[: clock.start()] + said[clock.end() :] if clock else said
    words = [word for word in rest.replace(",", " ").split() if word not in _FILLERS]
    return f"{_time(*clock.groups()) if clock else '0 7'} {_days(words)}"


def _time(hours: str, minutes: str | None, half: str | None) -> str:
    hour, minute = int(hours), int(minutes or 0)
    if minute > 59 or not (1 <= hour <= 12 if half else hour < 24):
        raise ValueError("write the time from 00:00 to 23:59")
    return f"{minute} {hour % 12 + (12 if half == 'pm' else 0) if half else hour}"


def _days(words: list[str]) -> str:
    if len(words) == 1 and words[0] in _EVERY:
        return _EVERY[words[0]]
    named = [word.removesuffix("s") for word in words if word not in ("weekly", "week")]
    if named and all(_named(word, _DAYS) is not None for word in named):
        return f"* * {','.join(named)}"
    if day := re.fullmatch(r"month(?:ly)? (?:day )?(\d{1,2})(?:st|nd|rd|th)?", " ".join(words)):
        if not 1 <= int(day[1]) <= 28:
            raise ValueError("name a day that every month has, from the 1st to the 28th")
        return f"{day[1]} * *"
    raise ValueError(_FORMS)


def _named(word: str, names: str) -> int | None:
    return next((n for n, name in enumerate(names.split()) if len(word) > 2 and name.startswith(word)), None)


def _values(field: str, what: str, low: int, high: int, names: str) -> frozenset[int]:
    fault = ValueError(f"the {what} cannot be {field!r}; write numbers from {low} to {high}, ranges or *")

    def number(word: str) -> int:
        place = _named(word, names)
        if place is None and not (word.isdigit() and low <= int(word) <= high):
            raise fault
        return int(word) if place is None else low + place

    values: set[int] = set()
    for item in field.split(","):
        if not (found := _ITEM.fullmatch(item)):
            raise fault
        first = number(found[1]) if found[1] else low
        last = number(found[2]) if found[2] else high if found[3] or not found[1] else first
        if names == _DAYS and last == 0 < first:
            last = 7
        if last < first:
            raise fault
        values.update(range(first, last + 1, int(found[3] or 1)))
    return frozenset(values)
