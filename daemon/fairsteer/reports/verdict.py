"""The report's figures in plain sentences."""

from collections.abc import Iterable, Sequence
from datetime import datetime

from fairsteer.model.text import counted, hours_of
from fairsteer.model.times import HOUR
from fairsteer.reports.model import (
    NOTABLE,
    Balance,
    Capacity,
    Crowding,
    DomainReport,
    Heading,
    Outlook,
    Prospect,
    Spell,
)
from fairsteer.reports.tables import percent
from fairsteer.reports.wording import BASES, in_points, joined, likely, rounded, show_date, show_range, things

_CLOSE = 0.01
_MOST_NAMED = 2


def verdict(balance: Balance, resource: str, periods: Sequence[Balance]) -> list[str]:
    unit, domains = hours_of(resource), balance.domains
    if balance.mae is None or balance.attainable_mae is None:
        said = [f"No {unit} were delivered to the policy's domains, so there are no shares to judge."]
    else:
        busy = balance.utilisation
        load = "" if busy is None else f", and the {things(resource)} were {percent(busy)} busy"
        said = [
            f"{_standing(domains)} On average a domain is {in_points(balance.mae)} from its target, "
            f"and {100 * balance.attainable_mae:.1f} from what it could have had.",
            *_one_by_one(periods, balance.mae),
            f"In all, {rounded(balance.delivered_hours)} {unit} were delivered{load}.",
            *_causes(domains, unit),
        ]
    return [*said, *filter(None, [unassigned_verdict(balance, resource)])]


def unassigned_verdict(balance: Balance | None, resource: str) -> str:
    if not balance or not balance.unassigned_accounts:
        return ""
    accounts = joined(name or "(no account)" for name in balance.unassigned_accounts)
    return (
        f"{rounded(balance.unassigned_hours)} {hours_of(resource)} went to accounts in no domain: {accounts}."
    )


def _standing(domains: list[DomainReport]) -> str:
    close = [d for d in domains if abs(d.delivered_share - d.target_share) <= _CLOSE]
    if len(close) == len(domains):
        return "Every domain is within one point of its target."
    if not close:
        return "No domain is within one point of its target."
    verb = "is within one point of its" if len(close) == 1 else "are within one point of their"
    return f"{len(close)} of {len(domains)} domains {verb} target."


def _one_by_one(periods: Sequence[Balance], together: float) -> list[str]:
    """Gaps of opposite signs cancel in a sum, which would flatter a range of several periods."""
    hours = sum(period.delivered_hours for period in periods)
    apart = sum((period.mae or 0) * period.delivered_hours for period in periods) / (hours or 1)
    said = (
        f"Some gaps cancel over time: within single periods a domain is {in_points(apart)} from its target."
    )
    return [said] if apart - together >= 0.001 else []


def _causes(domains: list[DomainReport], unit: str) -> list[str]:
    """The larger cause first."""
    unasked = [(d.demand_gap_hours, d.demand_gap, d.name) for d in domains]
    unserved = [(d.scheduling_gap_hours, d.scheduling_gap, d.name) for d in domains]
    causes = [
        _cause(unasked, unit, "did not ask for", "No scheduler can change that: it is for the committee."),
        _cause(unserved, unit, "asked for but did not get", "That is the scheduler's doing."),
    ]
    return [said for _, said in sorted(causes) if said]


def _cause(gaps: list[tuple[float, float, str]], unit: str, deed: str, whose: str) -> tuple[float, str]:
    """Each gap is in hours and as a share, with its domain."""
    short = sorted(gap for gap in gaps if gap[1] < -1e-9)
    total = -sum(hours for hours, _, _ in short)
    if -sum(share for _, share, _ in short) <= NOTABLE:
        return 0.0, ""
    if len(short) == 1:
        ((_, share, name),) = short
        return -total, f"{name} {deed} {rounded(total)} {unit} of its share ({in_points(share)}). {whose}"
    most = _MOST_NAMED + (len(short) == _MOST_NAMED + 1)
    named = [f"{name} {rounded(-hours)} ({in_points(share)})" for hours, share, name in short[:most]]
    if others := short[most:]:
        named.append(f"{counted(len(others), 'other')} {rounded(-sum(hours for hours, _, _ in others))}")
    return -total, f"Domains {deed} {rounded(total)} {unit} of their shares: {joined(named)}. {whose}"


def outlook_verdict(outlook: Outlook, resource: str, size: Capacity | None) -> list[str]:
    def those(prospect: Prospect, one: str, several: str) -> str:
        names = [heading.name for heading in outlook.domains if heading.prospect == prospect]
        return f"{joined(names)} {several if names[1:] else one}." if names else ""

    more = "only by asking for more than " + ("lately" if outlook.basis == "pace" else "is forecast")
    behind = [
        those("out_of_reach", "can no longer reach its target", "can no longer reach their targets"),
        those("needs_demand", f"can reach its target {more}", f"can reach their targets {more}"),
    ]
    past = "already had more than"
    said = [
        f"The period {show_range(outlook.start, outlook.end)} is still open.",
        *(behind if any(behind) else ["Every domain can still reach its target."]),
        miss_verdict(outlook.domains),
        those("overshot", f"has {past} its whole target", f"have {past} their whole targets"),
    ]
    crowded = [crowding_verdict(outlook.crowding, resource)] if outlook.crowding else []
    if crowded and size and size.source == "peak":
        crowded[0] += (
            f" The cluster's size is not known: {size.amount:,.0f} is the most that the records show in use."
        )
    return [" ".join(filter(None, said)), *crowded]


def miss_verdict(headings: Iterable[Heading]) -> str:
    names = [heading.name for heading in headings if heading.likely_miss]
    return f"{joined(names)} {'are' if names[1:] else 'is'} heading for a miss." if names else ""


def crowding_verdict(crowding: Crowding, resource: str) -> str:
    size, spells, whole = (
        f"the {crowding.capacity:,.0f} {things(resource)}",
        crowding.spells,
        _hours(crowding),
    )
    expected, ahead = "Demand, running and waiting, is expected to", f"the next {_length(whole)}"
    if not spells:
        peak = f"{crowding.peak_demand:,.0f} (perhaps as much as {crowding.high_demand:,.0f})"
        return f"{expected} stay within {size} for {ahead}, with a peak of {peak}."
    over = sum(map(_hours, spells))
    mean = sum(spell.mean_demand * _hours(spell) for spell in spells) / over
    first = "starting now" if spells[0].start == crowding.start else f"first on {show_date(spells[0].start)}"
    when = f"{_length(over)} of {ahead}, {first}" if over < whole else f"all of {ahead}"
    by = [f"{each - crowding.capacity:,.0f}" for each in (mean, crowding.peak_demand, crowding.high_demand)]
    return (
        f"{expected} exceed {size} for {when}: by {by[0]} on average, and by {by[1]} at the peak "
        f"(perhaps as much as {by[2]})."
    )


def _hours(stretch: Spell | Crowding) -> int:
    start, end = (datetime.fromisoformat(at).timestamp() for at in (stretch.start, stretch.end))
    return max(round((end - start) / HOUR), 1)


def _length(hours: int) -> str:
    return counted(hours, "hour") if hours < 48 else counted(round(hours / 24), "day")


def domain_verdict(
    domain: DomainReport, heading: Heading | None, resource: str, any_hours: bool, basis: str = "pace"
) -> list[str]:
    unit, name = hours_of(resource), domain.name
    if not any_hours:
        return [
            f"The target of {name} is {percent(domain.target_share)}. No domain was delivered any {unit}."
        ]
    said = [
        f"{name} got {rounded(domain.delivered_hours)} {unit}: {percent(domain.delivered_share)} of all that "
        f"was delivered, against a target of {percent(domain.target_share)}."
    ]
    notable = min(NOTABLE, max(domain.target_share / 20, 0.0005))
    demand, served = (
        f"{rounded(abs(hours))} {unit} ({in_points(gap)})"
        for hours, gap in (
            (domain.demand_gap_hours, domain.demand_gap),
            (domain.scheduling_gap_hours, domain.scheduling_gap),
        )
    )
    if domain.demand_gap < -notable:
        said.append(f"It did not ask for {demand} of its share.")
    elif domain.demand_gap > notable:
        said.append(f"Others left part of their shares, which put {demand} more within its reach.")
    if domain.scheduling_gap < -notable:
        said.append(f"It asked for but did not get {served} that it was due.")
    elif domain.scheduling_gap > notable:
        said.append(f"It was served {served} that others had asked for and were due.")
    return said + ([_heading(heading, unit, basis)] if heading else [])


def _heading(heading: Heading, unit: str, basis: str) -> str:
    needed = f"{rounded(heading.needed_hours)} {unit}"
    rate = "at its recent rate" if basis == "pace" else BASES[basis]
    outcome = {
        "on_course": "It is on course.",
        "ahead": "That is above its target.",
        "overshot": "It has already had more than its target for the whole period.",
        "within_reach": f"It can still reach its target, with {needed} more.",
        "needs_demand": f"To reach its target it needs {needed} more, but {rate} it will ask for "
        f"only {rounded(heading.expected_demand_hours)}.",
        "out_of_reach": f"Its target is out of reach: at best it ends on {percent(heading.best_share)}.",
    }
    ends = f"{percent(heading.heading_share)} (likely {likely(heading)})"
    pace = f"{BASES[basis].capitalize()} it ends the open period on {ends}."
    return f"{pace} {outcome[heading.prospect]}"
