"""The report's figures in plain sentences."""

from fairsteer.model.text import counted, hours_of
from fairsteer.reports.model import NOTABLE, Balance, DomainReport, Heading, Outlook
from fairsteer.reports.tables import percent
from fairsteer.reports.wording import in_points, joined, rounded, show_range, things

_CLOSE = 0.01


def verdict(balance: Balance, resource: str) -> list[str]:
    unit, domains = hours_of(resource), balance.domains
    if balance.mae is None or balance.attainable_mae is None:
        said = [f"No {unit} were delivered to the policy's domains, so there are no shares to judge."]
    else:
        busy = balance.utilisation
        load = "" if busy is None else f", and the {things(resource)} were {percent(busy)} busy"
        said = [
            f"{_standing(domains)} On average a domain is {in_points(balance.mae)} from its target, "
            f"and {100 * balance.attainable_mae:.1f} from what it could have had.",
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


def _causes(domains: list[DomainReport], unit: str) -> list[str]:
    """The larger cause first."""
    causes = []
    for gap, deed, whose in (
        ("demand_gap", "did not ask for", "No scheduler can change that: it is for the committee."),
        ("scheduling_gap", "asked for and was not served", "That is the scheduler's doing."),
    ):
        short = sorted((getattr(d, gap), getattr(d, f"{gap}_hours"), d.name) for d in domains)
        short = [entry for entry in short if entry[0] < -1e-9]
        if -sum(entry[0] for entry in short) > NOTABLE:
            (share, hours, name), others = short[0], short[1:]
            rest = -sum(entry[1] for entry in others)
            more = f", and {counted(len(others), 'other')} {rounded(rest)} more" if others else ""
            said = f"{name} {deed} {rounded(-hours)} {unit} of its share ({in_points(share)}){more}. {whose}"
            causes.append((hours - rest, said))
    return [said for _, said in sorted(causes)]


def outlook_verdict(outlook: Outlook) -> list[str]:
    def named(*prospects: str) -> str:
        return joined(heading.name for heading in outlook.domains if heading.prospect in prospects)

    said = [f"The period {show_range(outlook.start, outlook.end)} is still open."]
    if lost := named("out_of_reach"):
        said.append(f"The target can no longer be reached by {lost}.")
    if idle := named("needs_demand"):
        said.append(f"It is within reach of {idle} only with more jobs than lately.")
    if not lost and not idle:
        said.append("Every domain can still reach its target.")
    if past := named("overshot"):
        said.append(f"The whole period's target has already been passed by {past}.")
    return [" ".join(said)]


def domain_verdict(
    domain: DomainReport, heading: Heading | None, resource: str, any_hours: bool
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
        said.append(f"It asked for and was not served {served}.")
    elif domain.scheduling_gap > notable:
        said.append(f"It was served {served} that others had asked for and were due.")
    return said + ([_heading(heading, unit)] if heading else [])


def _heading(heading: Heading, unit: str) -> str:
    needed = f"{rounded(heading.needed_hours)} {unit}"
    outcome = {
        "on_course": "It is on course.",
        "ahead": "That is above its target.",
        "overshot": "It has already had more than its target for the whole period.",
        "within_reach": f"It can still reach its target, with {needed} more.",
        "needs_demand": f"To reach its target it needs {needed} more, but at its recent rate it will ask for "
        f"only {rounded(heading.expected_demand_hours)}.",
        "out_of_reach": f"Its target is out of reach: at best it ends on {percent(heading.best_share)}.",
    }
    pace = f"At the recent pace it ends the open period on {percent(heading.heading_share)}."
    return f"{pace} {outcome[heading.prospect]}"
