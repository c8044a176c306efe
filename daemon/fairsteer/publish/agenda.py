"""Which report is due. There is no clock and no I/O here."""

from typing import NamedTuple

from fairsteer.model.times import DAY, HOUR, Span
from fairsteer.policy.timeline import Timeline
from fairsteer.settings.config import Config
from fairsteer.settings.schedule import parse_schedule
from fairsteer.store.reports import Kind, Marks


class Order(NamedTuple):
    kind: Kind
    span: Span
    announced: bool
    """Whether it is mailed and posted. After an outage only the newest closed period is."""


class Step(NamedTuple):
    order: Order | None
    """None where a scheduled report is passed over."""
    marks: Marks
    """As they are once it is done."""


def is_current(config: Config, read_to: int, now: int) -> bool:
    return now - read_to <= max(HOUR, 3 * config.cycle)


def next_step(config: Config, timeline: Timeline, marks: Marks, read_to: int, now: int) -> Step | None:
    """`read_to` is how far accounting has been read on the cluster that is furthest behind."""
    settings, current = config.reports, is_current(config, read_to, now)
    closing = timeline.term_at(marks.closed_to).span
    if closing.end + settings.settle <= read_to:
        following = timeline.term_at(closing.end).span
        newest = following.end + settings.settle > (read_to if current else now)
        return Step(Order("closed", closing, newest), marks._replace(closed_to=closing.end))
    schedule = parse_schedule(settings.schedule)
    due = schedule.after(marks.scheduled_to, timeline.zone) if schedule else None
    if not current or due is None or due > read_to:
        return None
    span = timeline.term_at(read_to).span
    # So early there is nothing to say, and the report of the period that has just closed comes anyway.
    early = read_to - span.start < min(DAY, span.seconds // 4)
    return Step(None if early else Order("scheduled", span, True), marks._replace(scheduled_to=read_to))
