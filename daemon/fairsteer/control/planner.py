"""Turns what the levers wish for into a plan that keeps every guard."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence

from fairsteer.control.levers.base import Ground, Lever, Wish
from fairsteer.model.knobs import ADVISED_FIELDS, TEXT_FIELDS, Field, Knob, Value, amount
from fairsteer.model.plan import Change, Plan, Position
from fairsteer.settings.config import Guards


def make_plan(levers: Sequence[Lever], positions: Sequence[Position], ground: Ground, guards: Guards) -> Plan:
    """`levers` are the usable ones. Whatever fairsteer holds through any other is handed back.

    Of two levers that wish for one knob, the first has its way.
    """
    anyone_waits = any(position.waiting_jobs for position in positions)
    changes = list(_handed_back(levers, ground))
    wishes: dict[Knob, Wish] = {}
    for lever in levers:
        for wish in lever.wishes(positions) if anyone_waits or lever.acts_when_idle else ():
            wishes.setdefault(wish.knob, wish)
    changes.extend(_steps(wishes.values(), ground, guards))
    changes.sort(key=lambda change: not loosens_cap(change))
    chosen = _within(changes, ground, guards.max_writes)
    return Plan(tuple(chosen), len(changes) - len(chosen))


def _within(changes: list[Change], ground: Ground, most: int) -> list[Change]:
    """Users cause the advisers' writes to jobs, so these get what steering leaves, and owners take turns.

    A tenth is kept for lifting exclusions, or busy steering could strand a job.
    """
    steering = [change for change in changes if change.knob.field not in ADVISED_FIELDS]
    advised = [change for change in changes if change.knob.field in ADVISED_FIELDS]
    owners = {job.handle: job.user for job in ground.queue.snapshot.queue} if advised else {}
    turns, turn = Counter[str | None](), {}
    for change in advised:
        turns[owners.get(change.knob.name)] += 1
        turn[change] = turns[owners.get(change.knob.name)]
    steering = steering[: most - min(most // 10, sum(map(loosens_cap, advised)))]
    advised.sort(key=lambda change: (not loosens_cap(change), turn[change]))
    # Each run of one lever's changes costs a reading of the queue.
    advised = sorted(advised[: most - len(steering)], key=lambda c: (not loosens_cap(c), c.lever))
    return steering + advised


def loosens_cap(change: Change) -> bool:
    if change.knob.field == Field.EXCLUDED:
        return change.new is None
    if change.knob.field != Field.GPU_CAP or change.old is None:
        return False
    return change.new is None or amount(change.new) > amount(change.old)


def _handed_back(levers: Sequence[Lever], ground: Ground) -> Iterable[Change]:
    in_use = {knob for lever in levers for knob in lever.knobs}
    for knob, holding in ground.holdings.items():
        now = ground.values.get(knob, holding.original)
        if knob not in in_use and not holding.yielded and now != holding.original:
            yield Change(knob, now, holding.original, holding.lever, "", "no usable lever covers it any more")


def _steps(wishes: Iterable[Wish], ground: Ground, guards: Guards) -> Iterable[Change]:
    for wish in wishes:
        holding, old = ground.holdings.get(wish.knob), ground.values[wish.knob]
        new = _bounded(wish, old, max(1, math.floor(wish.span * guards.max_step)))
        if new != old and not (holding and holding.yielded):
            yield Change(wish.knob, old, new, wish.lever, wish.domain, wish.reason)


def _bounded(wish: Wish, old: Value, step: int) -> Value:
    """A cap comes down in steps from the whole cluster, but is raised or lifted at once."""
    if wish.value is None or wish.knob.field in TEXT_FIELDS:
        return wish.value
    value, now = amount(wish.value), amount(old)
    if wish.knob.field == Field.GPU_CAP:
        return max(value, min(wish.span, wish.span if old is None else now) - step)
    return min(max(value, now - step), now + step)
