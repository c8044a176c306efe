"""The sheets that are read, not calculated with."""

from collections.abc import Iterator, Sequence

from fairsteer.reports.energy import energy_title
from fairsteer.reports.model import Balance, Effect, Energy, Proposal, Report, Steering
from fairsteer.reports.pages.back import glossary
from fairsteer.reports.pages.cells import Subject
from fairsteer.reports.pages.document import Terms
from fairsteer.reports.wording import show_date, show_range, things
from fairsteer.reports.workbook.figures import DOMAIN, balance_columns, balance_rows, unit_of
from fairsteer.reports.workbook.parts import (
    Block,
    Column,
    Fact,
    Line,
    Listing,
    Page,
    Sheet,
    Table,
    table_of,
    values_of,
)

MOST_CHARTED = 12
_OWN_TERMS = {
    "Gaps and distances": "These are points. A cell that holds 0.04 shows 4.0%, and means 4 points.",
    "Step, window": "Stretches of time within a period. The sheet About gives their lengths.",
    "V": "The sum of the squares of share less target, from the period's start to the step's end.",
    "Withdrawn": "A job that waited for over an hour, and left the queue without running.",
    "Unassigned": "Hours of accounts that are in no domain. They are part of no share.",
}
"""For the columns that the pages do not have."""
_CAPACITY = {"watched": "as the daemon saw it", "stated": "as stated", "peak": "the most seen in use"}


def title_of(report: Report) -> str:
    title = report.title or "Shares of the cluster"
    return f"{title}: {report.domain}" if report.domain else title


def summary_sheet(report: Report) -> Page:
    summary = report.summary
    span = [f"{show_range(summary.measured_from, summary.measured_to)}."] if summary else []
    as_of = [f"As of {show_date(report.as_of)}."] if report.as_of else []
    blocks: list[Block] = [
        Line(title_of(report), "title"),
        Line(" ".join([*span, *as_of, f"Times follow the clock in {report.policy_timezone}."]), "note"),
        *map(Line, report.verdict),
    ]
    if report.warnings or report.revisions:
        sheets = [
            name for name, rows in (("Warnings", report.warnings), ("Revisions", report.revisions)) if rows
        ]
        blocks.append(Line(f"Before you rely on these figures, see {' and '.join(sheets)}.", "note"))
    if summary:
        blocks += [*_standing(report, summary), *_totals(report, summary)]
    if report.energy:
        blocks += _energy(report.energy)
    return Page("Summary", "The verdict, and each domain over the whole range.", blocks, [40, *[12.5] * 11])


def _standing(report: Report, summary: Balance) -> Iterator[Block]:
    domains, heading = summary.domains, "Promised and delivered"
    if len(domains) > MOST_CHARTED and summary.mae is not None:
        domains = sorted(domains, key=lambda domain: -abs(domain.delivered_share - domain.target_share))
        heading += f", furthest from target first. The chart shows the first {MOST_CHARTED}."
    columns = balance_columns(unit_of(report))
    charted = 0 if summary.mae is None else min(len(domains), MOST_CHARTED)
    yield Line(heading, "heading")
    yield Table(columns, balance_rows(summary, domains, columns), charted)
    yield Line(
        "A negative demand gap is what a domain did not ask for. A negative scheduling gap is what it asked "
        "for and was not served. The target and the two gaps add up to what was delivered.",
        "note",
    )


def _totals(report: Report, summary: Balance) -> Iterator[Block]:
    unit = unit_of(report)
    yield Line("The whole cluster", "heading")
    yield Fact(f"Delivered, {unit}", "amount", summary.delivered_hours)
    yield Fact(f"Unassigned, {unit}", "amount", summary.unassigned_hours)
    yield Fact("Mean distance from target", "share", summary.mae)
    yield Fact("Mean distance from attainable", "share", summary.attainable_mae)
    yield Fact("Root mean square distance from target", "share", summary.rmse)
    yield Fact("Utilisation", "share", summary.utilisation)
    if size := report.capacity:
        yield Fact(f"Number of {things(report.resource)}, {_CAPACITY[size.source]}", "amount", size.amount)


def _energy(energy: Energy) -> Iterator[Block]:
    yield Line(energy_title(energy), "heading")
    yield Fact("All jobs, kWh", "amount", energy.kwh)
    yield Fact("All jobs, kg of CO2", "amount", energy.carbon_kg)
    yield Fact("Time that a meter covers", "share", energy.measured_share)
    yield Line(energy.method, "note")


def advice_sheets(report: Report) -> list[Sheet]:
    said = [(detail.name, " ".join(detail.verdict)) for detail in report.details]
    proposal = [*_proposal(report.proposal, unit_of(report))] if report.proposal else []
    return [
        Listing(
            "Verdicts", "Each domain in plain sentences.", Table([DOMAIN, Column("Verdict", "prose")], said)
        ),
        Listing("Suggestions", "What to decide, and the figures behind it.", _suggestions(report)),
        Page("Proposal", "A next policy, and what it would have done.", proposal, [40, *[17] * 6]),
    ]


def _suggestions(report: Report) -> Table:
    keys = list(dict.fromkeys(key for suggestion in report.suggestions for key in suggestion.figures))
    columns = [
        Column("Domain", "name", "domain"),
        Column("For", "name", "audience"),
        Column("Finding", "prose", "finding"),
        Column("Advice", "prose", "advice"),
        Column(f"At stake, {unit_of(report)}", "amount", "hours"),
        Column("Kind", "name", "kind"),
    ]
    rows = [(*values_of(one, columns), *map(one.figures.get, keys)) for one in report.suggestions]
    return Table([*columns, *map(_figure_column, keys)], rows)


def _figure_column(key: str) -> Column:
    """A figure's name ends in what it is."""
    title, last = key.replace("_", " ").capitalize(), key.rpartition("_")[2]
    if last in ("share", "gap", "mae", "utilisation", "floor", "ceiling"):
        return Column(title, "share")
    return Column(title, "amount" if last == "hours" else "any")


def _proposal(proposal: Proposal, unit: str) -> Iterator[Block]:
    yield Line("A proposed next policy", "title")
    yield Line(proposal.summary)
    yield Fact("It would take effect on", "moment", proposal.starts)
    yield from _effect(proposal.effect, unit)
    if proposal.estimate and proposal.estimate != proposal.effect:
        yield from _effect(proposal.estimate, unit)
    yield Line(f"The change to {proposal.file or 'the stored policy'}", "heading")
    yield from (Line(line, "code") for line in proposal.diff.splitlines())


def _effect(effect: Effect, unit: str) -> Iterator[Block]:
    yield Line(f"Its effect, by {'a replay' if effect.method == 'replay' else 'an estimate'}", "heading")
    yield Line(effect.description)
    yield Fact("Mean distance from target, present", "share", effect.mae)
    yield Fact("Mean distance from target, proposed", "share", effect.proposed_mae)
    present = [
        Column("Target share", "share", "target_share"),
        Column("Delivered share", "share", "delivered_share"),
        Column(f"{unit} a period", "amount", "delivered_hours"),
    ]
    columns = [
        Column(f"{column.title}, {when}", column.kind, prefix + column.field)
        for column in present
        for when, prefix in (("present", ""), ("proposed", "proposed_"))
    ]
    yield table_of(effect.domains, [DOMAIN, *columns])


def closing_sheets(report: Report, before: Sequence[Sheet]) -> list[Sheet]:
    steering = [*_steering(report, report.steering)] if report.steering else []
    warnings = Table([Column("Warning", "prose")], [(warning,) for warning in report.warnings])
    terms = Table([Column("Term", "name"), Column("Meaning", "prose")], [*_terms(report)])
    every: list[Sheet] = [
        Page("Steering", "What fairsteer changed.", steering, [36, 17, 17, 17, 60]),
        Listing("Warnings", "Doubts about the data.", warnings),
        Listing("Glossary", "What the words mean.", terms),
    ]
    sheets = [sheet for sheet in every if not sheet.empty]
    contents = [Fact(sheet.name, "prose", sheet.about) for sheet in [*before, *sheets]]
    about = [*_origin(report), Line("The sheets", "heading"), *contents]
    return [*sheets, Page("About", "", about, [38, 90])]


def _terms(report: Report) -> Iterator[tuple[str, str]]:
    for block in glossary(Subject(report)).blocks:
        yield from block.items if isinstance(block, Terms) else ()
    yield from _OWN_TERMS.items()


def _steering(report: Report, steering: Steering) -> Iterator[Block]:
    yield Line("What fairsteer changed", "title")
    yield Fact("First cycle", "moment", steering.first_cycle)
    yield Fact("Last cycle", "moment", steering.last_cycle)
    yield Fact("Cycles", "count", steering.cycles)
    yield Fact("Cycles in enforce mode", "count", steering.enforcing_cycles)
    yield Fact("Changes that failed", "count", steering.failed_changes)
    for thing, counted, counts in (
        ("Outcome", "Cycles", steering.outcomes),
        ("Lever", "Values written", steering.changes),
    ):
        yield Table([Column(thing, "name"), Column(counted, "count")], [*counts.items()])
    titles = {
        "changes": "Values written",
        "limits_set": "Of these, limits set",
        "recalls": "Of these, loans recalled",
    }
    yield table_of(report.details, [DOMAIN, *(Column(title, "count", key) for key, title in titles.items())])
    if steering.events:
        yield Line("Events", "heading")
        names = [Column(title, "name", key) for title, key in (("Cluster", "cluster"), ("By", "actor"))]
        columns = [Column("Action", "name", "action"), Column("At", "moment", "at"), *names]
        yield table_of(steering.events, [*columns, Column("Detail", "prose", "detail")])
        yield Fact("Earlier events, not listed", "count", steering.earlier_events or None)


def _origin(report: Report) -> Iterator[Block]:
    origin = report.origin
    yield Line("About this report", "title")
    yield Fact("Made by", "prose", origin.program)
    yield from (Fact("Source", "prose", source) for source in origin.sources)
    yield from (Fact("Cluster", "prose", cluster) for cluster in origin.clusters)
    yield from (Fact("Policy version", "prose", policy) for policy in origin.policies)
    yield Fact("Data from", "moment", origin.data_from)
    yield Fact("Data until", "moment", origin.data_to)
    yield Fact("As of", "moment", report.as_of)
    yield Fact("Times follow the clock in", "prose", report.policy_timezone)
    yield Fact("Times without an offset were read in", "prose", report.timezone)
    yield Fact("Length of a step", "duration", report.course.step or None)
    yield Fact("Length of a window", "duration", report.course.window or None)
    yield Fact("Users' names are hidden", "flag", origin.users_hidden)
    yield Fact("Command that makes it again", "prose", origin.command)
