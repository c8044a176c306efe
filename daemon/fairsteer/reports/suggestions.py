"""What a committee, or the staff, can do about a report's figures."""

from collections.abc import Iterator, Sequence

from fairsteer.model.text import hours_of
from fairsteer.model.times import DAY
from fairsteer.reports.chores import chores
from fairsteer.reports.evidence import Evidence, Record, evidence_of, running
from fairsteer.reports.model import Outlook, Report, Suggestion, TargetReport
from fairsteer.reports.tables import percent
from fairsteer.reports.wording import joined, opening, rounded, show_range, things

MOST_OF_A_KIND = 3
_FAR_BELOW = 0.5
_MOST_OF_A_WEEK = 6 * DAY
_FAR_ABOVE = 1.5
_LEFT_WANTING = 0.2
"""The part of its demand that a domain must go without before its target counts as too small."""
_IDLE = 0.1
_THE_REST = {
    "hard_ceiling": "were also held to a hard ceiling while there was room",
    "floor_above_demand": "also have a guaranteed minimum above anything that they asked for",
    "unused_share": "also left part of their shares unused for several periods running",
    "unreachable_target": "also ask for too little to reach their targets",
    "outgrown_target": "also keep asking for far more than their targets, and go without",
}


def suggest(report: Report) -> list[Suggestion]:
    """At most one for each domain. The committee's come first; within a kind, those with most hours."""
    if not (evidence := evidence_of(report)):
        return []
    found = []
    for target in evidence.present.targets:
        record = evidence.record(target.name)
        first = (
            _hard_ceiling(evidence, record, target)
            or _unused(evidence, record, target)
            or _outgrown(evidence, record, target)
            or _beyond_demand(evidence, record, report.outlook)
        )
        found += [first] if first else []
    held = {suggestion.domain for suggestion in found if suggestion.kind == "hard_ceiling"}
    found.sort(key=lambda suggestion: -suggestion.hours)
    return [*_limited(found, hours_of(report.resource)), *chores(evidence, report.steering, held)]


def no_advice(report: Report) -> str:
    """What to say where there is none. Too little evidence is no sign that the policy is right."""
    evidence = evidence_of(report)
    if evidence and len(evidence.periods) >= 2:
        return "The figures suggest no change to the policy."
    return "There are too few whole periods to suggest a change to the policy."


def _limited(found: Sequence[Suggestion], unit: str) -> Iterator[Suggestion]:
    """Kind by kind. Past the first few of a kind, one suggestion stands for all the rest."""
    for kind in _THE_REST:
        alike = [suggestion for suggestion in found if suggestion.kind == kind]
        alone = MOST_OF_A_KIND if len(alike) <= MOST_OF_A_KIND else MOST_OF_A_KIND - 1
        yield from alike[:alone]
        if rest := alike[alone:]:
            hours, names = sum(s.hours for s in rest), joined((s.domain or "" for s in rest), 6)
            finding = f"{names} {_THE_REST[kind]}: {rounded(hours)} {unit} in all."
            advice = "Review these targets together, starting with the first named."
            yield Suggestion(kind, None, finding, advice, {"domains": len(rest)}, hours=round(hours, 6))


def _made(kind: str, name: str, finding: str, advice: str, hours: float, **figures: float) -> Suggestion:
    tidied = {key: round(value, 6) for key, value in figures.items()}
    return Suggestion(kind, name, finding, advice, tidied, hours=round(hours, 6))


def _caveat(evidence: Evidence, count: int) -> str:
    if not any(evidence.other_targets[-count:]):
        return ""
    return " The targets have changed since this began; its demand is held against the present one."


def _unused(evidence: Evidence, record: Record, target: TargetReport) -> Suggestion | None:
    if not (count := evidence.unused_for(record)):
        return None
    name, unit = record.name, hours_of(evidence.present.resource)
    promised, asked = evidence.mean(record.target, count), evidence.mean(record.demand, count)
    peak, hours = float(record.demand[-count:].max()), evidence.in_hours(record.target - record.demand, count)
    figures = {"periods": count, "target_share": promised, "demand_share": asked, "peak_demand_share": peak}
    wanted = f"at most {percent(peak)} of the {unit}" if peak else f"no {unit} at all"
    finding = (
        f"For {count} periods running ({evidence.dates(count)}), {name} asked for {wanted}, against a "
        f"target of {percent(promised)}. It left {rounded(hours)} {unit} of its share unused."
        f"{_caveat(evidence, count)}"
    )
    if target.floor > peak + evidence.notable / 2:
        finding += f" The policy guarantees it {percent(target.floor)}, which is more than it asked for."
        advice = "Unless it expects more work, lower that floor: the target cannot go below it."
        return _made("floor_above_demand", name, finding, advice, hours, **figures, floor=target.floor)
    advice = (
        "Ask whether more work is coming. If not, lower its target: no scheduler can deliver hours that "
        "nobody asks for."
        if peak
        else "Ask whether it is still active, and have the staff check that the policy lists its accounts."
    )
    return _made("unused_share", name, finding, advice, hours, **figures)


def _beyond_demand(evidence: Evidence, record: Record, outlook: Outlook | None) -> Suggestion | None:
    """Too early to be a pattern, but a period is being lost, or one has been."""
    period = evidence.present
    mine = next(domain for domain in period.domains if domain.name == record.name)
    name, target, unit = record.name, mine.target_share, hours_of(period.resource)
    asked, is_whole = evidence.lately(name), bool(evidence.periods) and evidence.periods[-1] is period
    if (
        evidence.present_part < 0.5
        or evidence.present_seconds < _MOST_OF_A_WEEK
        or not period.delivered_hours
    ):
        return None
    if (
        asked > _FAR_BELOW * target
        or target - asked < 3 * evidence.notable
        or (period.complete and not is_whole)
    ):
        return None
    hours, figures = (
        (target - asked) * period.delivered_hours,
        {"target_share": target, "demand_share": asked},
    )
    finding = (
        f"From {show_range(period.measured_from, period.measured_to)}, {name} asked for "
        f"{percent(asked)} of the {unit}, against a target of {percent(target)}."
    )
    headings = outlook.domains if outlook and outlook.start == period.start and not is_whole else []
    heading = next((h for h in headings if h.name == name), None)
    if heading is None:
        finding += f" It would have missed the target by {rounded(hours)} {unit} even if no job had waited."
        advice = "Ask why. One such period is no reason to lower a target; look again after the next."
    elif heading.expected_demand_hours < heading.needed_hours:
        rate = "by the forecast" if outlook and outlook.basis == "forecast" else "at its recent rate"
        finding += (
            f" To reach it, it needs {rounded(heading.needed_hours)} more in this period, but {rate} "
            f"it will ask for {rounded(heading.expected_demand_hours)}."
        )
        advice = "Its lead should act now: hours that it does not ask for are not carried over."
        figures |= {"needed_hours": heading.needed_hours, "expected_hours": heading.expected_demand_hours}
    else:
        return None
    return _made("unreachable_target", name, finding, advice, hours, periods=1, **figures)


def _outgrown(evidence: Evidence, record: Record, target: TargetReport) -> Suggestion | None:
    count = running(record.demand >= _FAR_ABOVE * record.target + evidence.notable)
    if count < min(max(len(evidence.periods), 2), 3):
        return None
    promised, asked, got = (evidence.mean(v, count) for v in (record.target, record.demand, record.delivered))
    if asked - got < max(_LEFT_WANTING * asked, evidence.notable):
        return None
    name, unit = record.name, hours_of(evidence.present.resource)
    hours = evidence.in_hours(record.demand - record.delivered, count)
    borrowed = got - promised >= max(0.1 * got, 0.001)
    finding = (
        f"For {count} periods running ({evidence.dates(count)}), {name} asked for far more than its target "
        f"of {percent(promised)}: {percent(asked)} of the {unit} on average. It got {percent(got)}"
        + (f", and {1 - promised / got:.0%} of that came out of others' shares." if borrowed else ".")
        + _caveat(evidence, count)
    )
    knob = "its ceiling and its target" if target.share >= target.ceiling - 1e-9 else "its target"
    risk = (
        "it loses the extra hours when others take up their shares" if borrowed else "its jobs keep waiting"
    )
    advice = f"If this work should be done here, raise {knob}; otherwise tell it that {risk}."
    figures = {"periods": count, "target_share": promised, "demand_share": asked, "delivered_share": got}
    return _made("outgrown_target", name, finding, advice, hours, **figures)


def _hard_ceiling(evidence: Evidence, record: Record, target: TargetReport) -> Suggestion | None:
    if not target.hard_ceiling:
        return None
    lost = []
    for period, asked, got in [*zip(evidence.periods, record.demand, record.delivered, strict=True)][::-1]:
        busy = period.utilisation
        if not busy or busy > 1 - _IDLE:
            break
        room = (period.delivered_hours + period.unassigned_hours) / busy
        hours, wanted = got * period.delivered_hours, (asked - got) * period.delivered_hours
        if not 0.8 <= hours / room / (target.ceiling or 1) <= 1.1 or wanted < max(hours / 10, room / 200):
            break
        lost.append((min(wanted, room * (1 - busy)), 1 - busy))
    if not lost:
        return None
    hours, idle = float(sum(pair[0] for pair in lost)), sum(pair[1] for pair in lost) / len(lost)
    resource = evidence.present.resource
    finding = (
        f"{opening(evidence.dates(len(lost)))}, {record.name} was held to its hard ceiling of "
        f"{percent(target.ceiling)} while {percent(idle)} of the {things(resource)} stood idle. Its waiting "
        f"jobs could have used up to {rounded(hours)} of those {hours_of(resource)}."
    )
    advice = "Unless the limit is a matter of contract or cost, raise it, or let it borrow what stands idle."
    figures = {"periods": len(lost), "ceiling": target.ceiling, "idle_share": idle}
    return _made("hard_ceiling", record.name, finding, advice, hours, **figures)
