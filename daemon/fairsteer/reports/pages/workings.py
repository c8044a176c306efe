"""What lies behind the figures: what fairsteer changed, how the targets were made, and the data's faults."""

from collections.abc import Callable, Iterator

from fairsteer.model.actions import WORDS
from fairsteer.model.text import counted, hours_of
from fairsteer.reports.model import Event, PeriodReport, Steering, TargetReport
from fairsteer.reports.pages import cells
from fairsteer.reports.pages.cells import DOMAIN, NOTHING, Subject, percent, texts
from fairsteer.reports.pages.document import (
    Block,
    Bullets,
    Cell,
    Column,
    Heading,
    Paragraph,
    Section,
    Table,
    Text,
)
from fairsteer.reports.wording import joined, rounded, show_date, show_range

_LEVERS = {
    "account_priority": "The priority of a domain's accounts",
    "job_site_factor": "The priority of single waiting jobs",
    "fairshare": "The weight of a domain's accounts in the scheduler's own sharing",
    "qos_priority": "The priority of a domain's class of jobs (QOS)",
    "partition_priority": "The priority of a domain's queue (partition)",
    "domain_priority": "The priority of a domain's jobs",
    "queue_priority": "The priority of a domain's queue",
    "gpu_caps": "The most GPUs that a domain may use at once",
    "loans": "Jobs on borrowed GPUs, sent back to the queue",
    "job_hints": "Where a waiting job runs, as its owner wished",
    "job_placement": "The kind of node that a waiting job prefers",
    "class_priority": "The priority of a queue (partition), by the kinds of job that wait in it",
    "workflow_deadlines": "The order among one person's waiting jobs",
}
_OUTCOMES = {
    "applied": "It made changes",
    "steady": "Nothing needed changing",
    "planned": "It planned changes, but was only watching",
    "paused": "Staff had paused it",
    "withheld": "It held back, as it could not act safely",
    "failed": "The check failed",
    "writing": "It had begun to make changes",
}
_ACTIONS = WORDS | {"policy": "A policy took effect"}
_PARTS = {"investment": "research investment", "priority": "policy priority", "usage": "past usage"}


def steering(subject: Subject) -> Section:
    found = subject.report.steering
    unknown = (
        "This report was made from accounting files, which do not show whether fairsteer changed anything."
    )
    return Section(
        "What fairsteer changed", "steering", [*_steering(subject, found)] if found else [Paragraph(unknown)]
    )


def _steering(subject: Subject, found: Steering) -> Iterator[Block]:
    yield Paragraph(" ".join(_work(found)))
    for title, count, words, counts in (
        ("What a check found", "Checks", _OUTCOMES, found.outcomes),
        ("What was changed", "Changes", _LEVERS, found.changes),
    ):
        if rows := [texts(words.get(key, key), f"{number:,}") for key, number in counts.items()]:
            yield Table([Column(title, "text"), Column(count)], rows, dense=True, half=True)
    if changed := [detail for detail in subject.report.details if detail.changes]:
        rows = [
            [subject.name(d.name), *texts(f"{d.changes:,}", f"{d.limits_set:,}", f"{d.recalls:,}")]
            for d in changed
        ]
        columns = [Column(title, group="Of which") for title in ("Limits set", "Jobs sent back")]
        width = 4 if any(detail.limits_set or detail.recalls for detail in changed) else 2
        yield Heading("For which domains")
        yield Table([DOMAIN, Column("Changes"), *columns][:width], [row[:width] for row in rows], dense=True)
    if found.events:
        yield Heading("Other events")
        rows = [texts(show_date(event.at), _event(event)) for event in found.events]
        yield Table([Column("When", "text"), Column("What", "text")], rows, dense=True)
    if found.earlier_events:
        yield Paragraph(f"Not shown: {counted(found.earlier_events, 'earlier event')}.", "note")


def _work(found: Steering) -> Iterator[str]:
    if not found.first_cycle or not found.last_cycle:
        yield "fairsteer did not run in this range, so the scheduler alone decided who ran."
        return
    during = show_range(found.first_cycle, found.last_cycle)
    yield f"From {during}, fairsteer made {counted(found.cycles, 'check')} of the cluster."
    if not found.enforcing_cycles:
        yield "It was only watching (shadow mode), so the scheduler alone decided who ran."
    elif found.enforcing_cycles < found.cycles:
        yield f"It was allowed to steer in {found.enforcing_cycles:,} of them, and only watched in the rest."
    if found.enforcing_cycles or found.changes:
        yield f"It made {counted(sum(found.changes.values()), 'change')} to the scheduler's settings."
    if found.failed_changes:
        yield f"{counted(found.failed_changes, 'change')} that it tried failed."


def _event(event: Event) -> str:
    where, who = f" on {event.cluster}" if event.cluster else "", f" by {event.actor}" if event.actor else ""
    return (
        f"{_ACTIONS.get(event.action, event.action)}{where}{who}{f': {event.detail}' if event.detail else ''}"
    )


def targets(subject: Subject) -> Section:
    return Section("How the targets were made", "targets", [*_targets(subject, subject.report.periods[-1])])


def _targets(subject: Subject, period: PeriodReport) -> Iterator[Block]:
    made = period.targets
    yield Paragraph(" ".join(_recipe(subject, period)))
    parts = dict.fromkeys(part for target in made for part in target.parts)
    bounded = any(target.floor > 0 or target.ceiling < 1 for target in made)
    carried = any(target.carried for target in made)
    stated = any(target.given is not None for target in made)

    def part(name: str) -> Callable[[TargetReport], str]:
        return lambda target: percent(target.parts.get(name))

    steps: list[tuple[bool, Column, Callable[[TargetReport], str]]] = [
        (stated, Column("Policy gives"), _given),
        *((True, Column(cells.capital(name), group="Its part of"), part(name)) for name in parts),
        (bounded or carried, Column("Base"), lambda t: percent(t.base)),
        (carried, Column("Points", group="Carried"), lambda t: cells.points(t.carried)),
        (bounded, Column("Floor"), lambda t: percent(t.floor or None)),
        (bounded, Column("Ceiling"), _ceiling),
    ]
    used = [(column, show) for needed, column, show in steps if needed]
    rows: list[list[Cell]] = [
        [subject.name(t.name), *(Text(show(t)) for _, show in used), Text(percent(t.share), "strong")]
        for t in made
    ]
    yield Table([DOMAIN, *(column for column, _ in used), Column("Target")], rows, dense=True)


def _given(target: TargetReport) -> str:
    if target.given is None:
        return NOTHING
    return f"{rounded(target.given)} hours" if target.basis == "hours" else f"weight {target.given:,g}"


def _ceiling(target: TargetReport) -> str:
    return NOTHING if target.ceiling >= 1 else percent(target.ceiling) + " hard" * target.hard_ceiling


def _recipe(subject: Subject, period: PeriodReport) -> Iterator[str]:
    made = period.targets
    bases = {target.basis for target in made}
    yield f"These are the targets for {show_range(period.start, period.end)}."
    if "share" in bases:
        yield "Weights are scaled so that all targets add up to 100%."
    if any("/" in target.name for target in made):
        yield "A domain within another gets a part of that one's share."
    if "hours" in bases:
        yield f"An award of {hours_of(period.resource)} is turned into a share."
    if total := sum(period.blend.values()):
        parts = (
            f"{_PARTS.get(part, part)} ({weight / total:.0%})"
            for part, weight in period.blend.items()
            if weight
        )
        yield f"A blended target mixes {joined(parts)}."
    if any(target.carried for target in made):
        yield "Part of what a domain was served too little or too much in the period before is carried over."
    if any(target.floor > 0 or target.ceiling < 1 for target in made):
        yield "A target is kept between its floor and its ceiling."
    if any(target.hard_ceiling for target in made):
        yield "A hard ceiling also limits what the domain may borrow."
    shares = [(target.name, target.share) for target in made]
    if any([(t.name, t.share) for t in other.targets] != shares for other in subject.report.periods):
        yield "Other periods had other targets. The first page weighs each by its period's hours."


def quality(subject: Subject) -> Section:
    said = warnings(subject)
    blocks: list[Block] = [Bullets(said) if said else Paragraph("Reading the records raised no warning.")]
    demand = sum(domain.demand_hours for domain in subject.domains)
    estimated = sum(domain.estimated_demand_hours for domain in subject.domains)
    if demand and estimated >= 0.0005 * demand:
        blocks.append(
            Paragraph(
                f"{percent(estimated / demand)} of what the domains asked for is estimated, as those jobs "
                "have not run to their end. That affects what was attainable, but not what was delivered."
            )
        )
    summary = subject.report.summary
    if summary and summary.unassigned_hours:
        accounts = joined((name or "(no account)" for name in summary.unassigned_accounts), 20)
        hours = f"{rounded(summary.unassigned_hours)} {subject.unit}"
        blocks.append(Paragraph(f"The shares leave out {hours} used by accounts in no domain: {accounts}."))
    return Section("Quality of the data", "quality", blocks)


def warnings(subject: Subject) -> list[str]:
    return [_sentence(warning) for warning in subject.report.warnings]


def _sentence(warning: str) -> str:
    """A warning may begin with the name of a file or an account, which keeps its case."""
    first = warning.partition(" ")[0]
    return (cells.capital(warning) if first in ("no", "the", "a", "some") else warning).removesuffix(
        "."
    ) + "."
