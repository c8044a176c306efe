"""What an approver is shown of a staged policy: the settings that differ, the targets and the effect."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from fairsteer.control.deviation import Deviation, judge
from fairsteer.model.shares import Vector, vector
from fairsteer.model.text import counted
from fairsteer.model.times import Span, iso
from fairsteer.policy.diff import differences
from fairsteer.policy.schema import Policy
from fairsteer.policy.targets import Targets, needs_past_usage, shares_of
from fairsteer.policy.timeline import Decision, Timeline
from fairsteer.publish.proposal_effect import effect_of
from fairsteer.publish.proposal_replay import NoReplay, Stage, replayed
from fairsteer.reports.books import Books
from fairsteer.reports.evidence import Evidence, epoch, evidence_of
from fairsteer.reports.model import Effect, Report
from fairsteer.reports.watch import Watch
from fairsteer.reports.whole import whole_report
from fairsteer.service.sources import Sources

_MEASURE = ("period", "timezone", "scope", "gpu_weights", "count_reservations", "refund_node_failures")


class _NoEffect(Exception):
    """Says why, as the end of a sentence."""


def review(
    sources: Sources, old: Decision | None, new: Decision, now: int, *, replay: bool | None
) -> dict[str, Any]:
    """As JSON. `replay` is None to replay only where that is quick."""
    with sources.one_view():
        history = sources.pool.decisions()
        sources.timeline = Timeline([*history, (now, old or new)])
        books = sources.books(sources.as_of(None, sources.zone))
        then = Books(books.clerks, Timeline([*history, (now, new)]), books.as_of, books.fixed)
        moment = _first_difference(old, new, now)
        before = books.targets(books.timeline.term_at(moment)) if old else {}
        after = then.targets(then.timeline.term_at(moment))
        effect, why = None, None
        try:
            if old is None:
                raise _NoEffect("this is the first policy, so there is none to compare it with")
            sides = [(old.policy_at(moment), before), (new.policy_at(moment), after)]
            effect = _effect(sources, books, sides, replay)
        except _NoEffect as error:
            why = str(error)
    return {
        "settings": [difference._asdict() for difference in differences(old, new, now)] if old else [],
        "targets_at": iso(moment, then.timeline.zone),
        "dated": moment > now,
        "domains": [
            {"name": name, "old_share": _share(before, name), "new_share": _share(after, name)}
            for name in before | after
        ],
        "effect": asdict(effect) if effect else None,
        "no_effect": why,
    }


def _share(targets: Targets, name: str) -> float | None:
    return targets[name].share if name in targets else None


def _first_difference(old: Decision | None, new: Decision, now: int) -> int:
    """A change that is dated ahead leaves today's targets as they are."""
    if old is None:
        return now
    dates = sorted({since for d in (old, new) for since, _ in d.versions if since > now})
    return next((at for at in (now, *dates) if old.policy_at(at) != new.policy_at(at)), now)


def _effect(
    sources: Sources, books: Books, sides: Sequence[tuple[Policy, Targets]], replay: bool | None
) -> Effect:
    (present, _), (proposed, _) = sides
    if present.resource != proposed.resource:
        raise _NoEffect("the two policies share out different resources")
    report, evidence = _past(sources, books, present)
    guess = _estimate(books, evidence, sides)
    if replay is False:
        return guess
    try:
        _check_comparable(present, proposed)
        stage = Stage(sources.records, report.capacity, sources.config, evidence, books.as_of.moment, guess)
        return replayed(stage, present, proposed, asked=bool(replay))
    except NoReplay as why:
        return replace(guess, description=f"{guess.description} There was no replay, as {why}.")


def _past(sources: Sources, books: Books, policy: Policy) -> tuple[Report, Evidence]:
    """Of the last period with data, and those just before it."""
    if not books.extent:
        raise _NoEffect("the store holds no jobs yet")
    span = books.timeline.term_at(books.as_of.moment - 1).span
    report = whole_report(books, span, Watch(sources.pool, span), policy.capacity)
    origin = replace(report.origin, data_from=iso(books.extent.start), data_to=iso(books.extent.end))
    evidence = evidence_of(replace(report, origin=origin))
    if not evidence or not evidence.periods:
        raise _NoEffect("the store does not yet cover a whole period, or 28 days and half of a longer one")
    return report, evidence


def _estimate(books: Books, evidence: Evidence, sides: Sequence[tuple[Policy, Targets]]) -> Effect:
    """Each policy measures the demand anew, as it may give the accounts to other domains."""
    names = list(dict.fromkeys(name for _, targets in sides for name in targets))
    spans = [Span(epoch(period.start), epoch(period.measured_to)) for period in evidence.periods]

    def shared_out(policy: Policy, targets: Targets, span: Span) -> Deviation:
        def spread(values: Vector) -> Vector:
            by_name = dict(zip(targets, values, strict=True))
            return vector([by_name.get(name, 0.0) for name in names])

        d = judge(books.of(policy, span), shares_of(targets))
        if not d.total:
            raise _NoEffect("in one of the latest periods, one of the policies counts no job for any domain")
        target, hours, demand = map(spread, (d.target, d.attainable * d.total, d.demand_hours))
        return Deviation(target, hours, demand, np.zeros(len(names)), 0.0)

    before, after = ([shared_out(policy, targets, span) for span in spans] for policy, targets in sides)
    how = (
        f"An estimate: the demand of {counted(len(spans), 'period')} ({evidence.dates()}) was shared out by "
        "each policy, as a perfect scheduler would."
    )
    return effect_of("estimate", how, names, before, after, evidence.present.resource)


def _check_comparable(present: Policy, proposed: Policy) -> None:
    """Both replays run the same jobs, over the same periods, for the same domains."""
    if list(present.leaves()) != list(proposed.leaves()):
        raise NoReplay("the two policies list different domains")
    if changed := [key for key in _MEASURE if getattr(present, key) != getattr(proposed, key)]:
        raise NoReplay(f"`{changed[0]}` changes what is measured")
    if needs_past_usage(proposed):
        raise NoReplay("the new targets depend on more past usage than a replay covers")
