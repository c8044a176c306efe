"""Where a policy's periods start and end."""

from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from fairsteer.model.times import DAY, Span, to_epoch
from fairsteer.policy.schema import FixedPeriod, Policy

_MONTHS = {"month": 1, "quarter": 3, "year": 12}
_WEEK = FixedPeriod.model_validate({"length": "7d", "start": "2001-01-01"})


def period_at(policy: Policy, moment: int) -> Span:
    zone = ZoneInfo(policy.timezone)
    if isinstance(policy.period, FixedPeriod):
        return _fixed(policy.period, moment, zone)
    if policy.period == "week":
        return _fixed(_WEEK, moment, zone)
    local, months = datetime.fromtimestamp(moment, zone), _MONTHS[policy.period]
    first = (local.year * 12 + local.month - 1) // months * months
    # Where clocks go back across midnight, the local date is not enough to tell the period.
    starts = (first + n * months for n in range(-1, 3))
    return _around(moment, [to_epoch(datetime(m // 12, m % 12 + 1, 1, tzinfo=zone), zone) for m in starts])


def _fixed(period: FixedPeriod, moment: int, zone: ZoneInfo) -> Span:
    origin = to_epoch(period.start, zone)
    index = (moment - origin) // period.length
    if period.length % DAY:
        start = origin + index * period.length
        return Span(start, start + period.length)
    # Adding days to a zoned time keeps its wall-clock time, so edges stay at midnight all year.
    local = datetime.fromtimestamp(origin, zone)
    steps = range(index - 2, index + 4)
    return _around(moment, [to_epoch(local + timedelta(seconds=n * period.length), zone) for n in steps])


def _around(moment: int, edges: list[int]) -> Span:
    return Span(max(e for e in edges if e <= moment), min(e for e in edges if e > moment))
