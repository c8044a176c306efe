"""The deviation report as text and as CSV."""

from dataclasses import astuple, fields
from textwrap import fill

from fairsteer.model.text import hours_of, listed, printable, show_hours
from fairsteer.policy.schema import UNASSIGNED
from fairsteer.reports.model import DomainReport, PeriodReport, Report
from fairsteer.reports.tables import csv_table, percent, points, text_table

_WIDTH = 100
_NOTABLE = 0.005
_KEY = """\
Target          The share that the policy promises.
Attainable      The target, less what a domain did not ask for, plus its part of what others left.
Demand gap      Attainable less target, in points. No scheduler can close it: it is for the committee.
Scheduling gap  Delivered less attainable, in points. Steering works on this."""


def report_text(report: Report) -> str:
    title = printable(report.title) or "Shares of the cluster"
    as_of = f"As of {short_moment(report.as_of)}. " if report.as_of else ""
    head = f"{title}\n{as_of}Periods follow the clock in {report.policy_timezone}."
    if not report.periods:
        return f"{head}\n\nThere are no jobs in this range."
    return "\n\n".join([head, *map(_period_text, report.periods), _KEY])


def short_moment(moment: str) -> str:
    return moment[:19].replace("T", " ").removesuffix(" 00:00:00")


def _period_text(period: PeriodReport) -> str:
    heading = f"{short_moment(period.start)} to {short_moment(period.end)}"
    if not period.complete:
        heading += f" (in part: {short_moment(period.measured_from)} to {short_moment(period.measured_to)})"
    unit = hours_of(period.resource)
    header = ["Domain", unit, "Target", "Attainable", "Delivered", "Demand gap", "Scheduling gap"]
    rows = [_row(name, members) for name, members in _with_parents(period.domains)]
    if period.unassigned_hours:
        rows.append([UNASSIGNED, show_hours(period.unassigned_hours), *[""] * 5])
    sentences = fill(" ".join(map(printable, _verdict(period, unit))), _WIDTH, break_on_hyphens=False)
    table = [text_table(header, rows)] if period.delivered_hours else []
    return "\n".join([heading, "-" * len(heading), *table, sentences])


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


def _verdict(period: PeriodReport, unit: str) -> list[str]:
    if period.mae is None or period.attainable_mae is None:
        said = [f"No {unit} were delivered to the policy's domains."]
    else:
        said = [
            f"On average a domain is {100 * period.mae:.1f} points from its target, "
            f"and {100 * period.attainable_mae:.1f} from what it could have had."
        ]
        unasked = min(period.domains, key=lambda domain: domain.demand_gap)
        unserved = min(period.domains, key=lambda domain: domain.scheduling_gap)
        if unasked.demand_gap < -_NOTABLE:
            said.append(
                f"{unasked.name} did not ask for {-100 * unasked.demand_gap:.1f} points of its share."
            )
        if unserved.scheduling_gap < -_NOTABLE:
            hours = show_hours(-unserved.scheduling_gap * period.delivered_hours)
            said.append(f"{unserved.name} asked for, was due and did not get {hours} {unit}.")
    demand = sum(domain.demand_hours for domain in period.domains)
    estimated = sum(domain.estimated_demand_hours for domain in period.domains)
    if demand and estimated >= 0.0005 * demand:
        said.append(f"{percent(estimated / demand)} of demand rests on estimated run times.")
    if period.utilisation is not None:
        said.append(f"The nodes that were up were {percent(period.utilisation)} busy.")
    if period.unassigned_accounts:
        accounts = listed(name or "(no account)" for name in period.unassigned_accounts)
        said.append(
            f"{show_hours(period.unassigned_hours)} {unit} went to accounts in no domain: {accounts}."
        )
    return said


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
