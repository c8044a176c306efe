"""The deviation report as text and as CSV."""

from collections.abc import Iterator
from dataclasses import astuple, fields
from textwrap import fill

from fairsteer.model.text import hours_of, printable, show_hours
from fairsteer.policy.schema import UNASSIGNED
from fairsteer.reports import classes
from fairsteer.reports.energy import energy_rows, energy_title
from fairsteer.reports.model import Balance, DomainReport, Outlook, PeriodReport, Report
from fairsteer.reports.tables import csv_table, percent, points, text_table
from fairsteer.reports.wording import BASES, PROSPECTS, likely

_WIDTH = 100
_KEY = """\
Target          The share that the policy promises.
Attainable      The target, less what a domain did not ask for, plus its part of what others left.
Demand gap      Attainable less target, in points. No scheduler can close it: it is for the committee.
Scheduling gap  Delivered less attainable, in points. Steering works on this."""


def report_text(report: Report) -> str:
    """The first page and each period's table. The other formats have the rest."""
    title = printable(report.title) or "Shares of the cluster"
    as_of = f"As of {short_moment(report.as_of)}. " if report.as_of else ""
    head = f"{title}\n{as_of}Periods follow the clock in {report.policy_timezone}."
    parts = [head, "\n".join(map(_wrapped, report.verdict))]
    if not report.summary:
        return "\n\n".join(parts)
    parts += map(_period_text, report.periods)
    if report.periods[1:]:
        parts.append(_titled("All these periods together", *_balance(report.summary, report.resource)))
    if report.outlook:
        parts.append(_outlook_text(report.outlook))
    if classes.shown_classes(report):
        key = (_wrapped(meaning, f"{name:<11}") for name, meaning in classes.meanings(report))
        lost = _wrapped(classes.lost_sentence(report))
        parts.append(_titled(classes.TITLE, classes.classes_text(report), lost, *key))
    if report.revisions:
        parts.append(_titled("Changed since it was reported", *(_wrapped(r.note) for r in report.revisions)))
    if energy := report.energy:
        header, *rows = energy_rows(energy)
        parts.append(_titled(energy_title(energy), text_table(header, rows), _wrapped(energy.method)))
    if advice := "\n".join(_advice(report)):
        parts.append(_titled("Suggestions", advice))
    return "\n\n".join([*parts, _KEY])


def _wrapped(sentences: str, first: str = "") -> str:
    later = " " * len(first)
    return fill(
        printable(sentences), _WIDTH, initial_indent=first, subsequent_indent=later, break_on_hyphens=False
    )


def _titled(heading: str, *lines: str) -> str:
    return "\n".join([heading, "-" * len(heading), *lines])


def short_moment(moment: str) -> str:
    return moment[:19].replace("T", " ").removesuffix(" 00:00:00")


def _period_text(period: PeriodReport) -> str:
    heading = f"{short_moment(period.start)} to {short_moment(period.end)}"
    if not period.complete:
        heading += f" (in part: {short_moment(period.measured_from)} to {short_moment(period.measured_to)})"
    return _titled(heading, *_balance(period, period.resource))


def _balance(balance: Balance, resource: str) -> list[str]:
    unit = hours_of(resource)
    if balance.mae is None or balance.attainable_mae is None:
        loose = (
            f" {show_hours(balance.unassigned_hours)} were {UNASSIGNED}." if balance.unassigned_hours else ""
        )
        return [f"No {unit} were delivered to the policy's domains.{loose}"]
    header = ["Domain", unit, "Target", "Attainable", "Delivered", "Demand gap", "Scheduling gap"]
    rows = [_row(name, members) for name, members in _with_parents(balance.domains)]
    if balance.unassigned_hours:
        rows.append([UNASSIGNED, show_hours(balance.unassigned_hours), *[""] * 5])
    said = f"Mean error: {100 * balance.mae:.1f} points from target, "
    said += f"{100 * balance.attainable_mae:.1f} from attainable."
    if balance.utilisation is not None:
        said += f" Utilisation: {percent(balance.utilisation)}."
    demand = sum(domain.demand_hours for domain in balance.domains)
    estimated = sum(domain.estimated_demand_hours for domain in balance.domains)
    if demand and estimated >= 0.0005 * demand:
        said += f" {percent(estimated / demand)} of demand rests on estimated run times."
    return [text_table(header, rows), _wrapped(said)]


def _outlook_text(outlook: Outlook) -> str:
    rows = [
        [
            h.name,
            *map(percent, (h.target_share, h.delivered_share, h.heading_share)),
            likely(h),
            PROSPECTS[h.prospect],
        ]
        for h in outlook.domains
    ]
    table = text_table(
        ["Domain", "Target", "So far", "Heading for", "Likely", "Can it reach its target?"], rows, "<>>>><"
    )
    return _titled(f"Until {short_moment(outlook.end)}, {BASES[outlook.basis]}", table)


def _advice(report: Report) -> Iterator[str]:
    for suggestion in report.suggestions:
        yield _wrapped(f"{suggestion.finding} {suggestion.advice}", "- ")
    if proposal := report.proposal:
        effect = proposal.effect
        rows = [
            [d.name, *map(percent, (d.target_share, d.proposed_target_share))]
            + [percent(share) for share in (d.delivered_share, d.proposed_delivered_share)]
            for d in effect.domains
        ]
        yield f"\n{_wrapped(proposal.summary)}\n"
        yield from (printable(line) for line in proposal.diff.splitlines())
        yield f"\n{_wrapped(effect.description)}"
        yield text_table(["Domain", "Target now", "Proposed", "Gets now", "Would get"], rows)


def _with_parents(domains: list[DomainReport]) -> list[tuple[str, list[DomainReport]]]:
    """A row for each domain, indented under a subtotal for each domain that holds it."""
    groups: dict[tuple[str, ...], list[DomainReport]] = {}
    for domain in domains:
        path = tuple(domain.name.split("/"))
        for depth in range(len(path)):
            groups.setdefault(path[: depth + 1], []).append(domain)
    return [("  " * (len(path) - 1) + path[-1], members) for path, members in groups.items()]


def _row(name: str, members: list[DomainReport]) -> list[str]:
    def total(key: str) -> float:
        return float(sum(getattr(member, key) for member in members))

    shares = (percent(total(f"{key}_share")) for key in ("target", "attainable", "delivered"))
    gaps = (points(total(f"{key}_gap")) for key in ("demand", "scheduling"))
    return [name, show_hours(total("delivered_hours")), *shares, *gaps]


def report_csv(report: Report) -> str:
    """One row for each domain in each period, and one for `unassigned` where it has hours."""
    columns = [field.name for field in fields(DomainReport)]
    rows: list[tuple[object, ...]] = []
    for period in report.periods:
        lines: list[tuple[object, ...]] = [astuple(domain) for domain in period.domains]
        if period.unassigned_hours:
            lines.append((UNASSIGNED, period.unassigned_hours, *[None] * (len(columns) - 2)))
        front, back = (period.start, period.end, period.complete), (period.mae, period.attainable_mae)
        rows += [(*front, *line, *back) for line in lines]
    return csv_table(["start", "end", "complete", "domain", *columns[1:], "mae", "attainable_mae"], rows)
