"""The sheets of figures. Each is in long form: a row for each thing measured, and no totals among them."""

from collections.abc import Iterator, Sequence

from fairsteer.model.text import hours_of
from fairsteer.policy.schema import UNASSIGNED
from fairsteer.reports.classes import TITLES
from fairsteer.reports.model import Balance, DomainReport, PeriodReport, Report
from fairsteer.reports.workbook.parts import Column, Listing, Table, Value, table_of, values_of

DOMAIN = Column("Domain", "name", "name")
_SPAN = (Column("Start", "moment", "start"), Column("End (exclusive)", "moment", "end"))
_PERIOD = (Column("Period start", "moment", "start"), Column("Period end (exclusive)", "moment", "end"))
_COMPLETE = Column("Complete", "flag", "complete")
_PARTS = ("investment", "priority", "usage")


def figure_sheets(report: Report) -> list[Listing]:
    sheets = {
        "Outlook": ("Where each domain is heading in the open period.", _outlook(report)),
        "Capacity": ("When demand is expected to exceed the cluster.", _spells(report)),
        "Periods": ("Each domain in each period.", _periods(report, report.periods)),
        "Earlier periods": ("The same for the periods before the range.", _periods(report, report.earlier)),
        "Period totals": ("The whole cluster in each period, the earlier ones included.", _totals(report)),
        "Targets": ("How each target was made.", _targets(report)),
        "Cluster over time": ("Use, queue and distance from the targets, step by step.", _load(report)),
        "Domains over time": ("Each domain's hours and share, step by step.", _course(report)),
        "Loans and waits": ("Hours lent and borrowed, cap hits and waits.", _details(report)),
        "Job classes": ("Each domain's hours by what its jobs turned out to do.", _classes(report)),
        "Energy": ("Each domain's energy, and whether it is measured or modelled.", _energy(report)),
        "Accounts": ("Each domain's accounts.", _accounts(report)),
        "Users": ("Each domain's users with the most hours.", _users(report)),
        "Revisions": ("Closed periods whose hours changed after their report was kept.", _revisions(report)),
    }
    return [Listing(name, *sheet) for name, sheet in sheets.items()]


def unit_of(report: Report) -> str:
    return hours_of(report.resource)


def balance_columns(unit: str) -> list[Column]:
    return [
        DOMAIN,
        Column("Target share", "share", "target_share"),
        Column("Attainable share", "share", "attainable_share"),
        Column("Delivered share", "share", "delivered_share"),
        Column("Demand gap", "gap", "demand_gap"),
        Column("Scheduling gap", "gap", "scheduling_gap"),
        Column(f"Target, {unit}", "amount", "target_hours"),
        Column(f"Demand gap, {unit}", "change", "demand_gap_hours"),
        Column(f"Scheduling gap, {unit}", "change", "scheduling_gap_hours"),
        Column(f"Delivered, {unit}", "amount", "delivered_hours"),
        Column(f"Asked for, {unit}", "amount", "demand_hours"),
        Column(f"Of that, estimated, {unit}", "amount", "estimated_demand_hours"),
    ]


def balance_rows(
    balance: Balance, domains: Sequence[DomainReport], columns: Sequence[Column]
) -> list[Sequence[Value]]:
    """Where nothing was delivered there are no shares but the targets, and a 0 would be averaged in."""
    rows: list[Sequence[Value]] = [values_of(domain, columns) for domain in domains]
    if balance.mae is not None:
        return rows
    void = [column.kind in ("share", "gap") and column.field != "target_share" for column in columns]
    return [[None if blank else value for blank, value in zip(void, row, strict=True)] for row in rows]


def _unit_over(report: Report, periods: Sequence[PeriodReport]) -> str:
    """A policy may have counted another resource before."""
    return unit_of(report) if all(period.resource == report.resource for period in periods) else "hours"


def _periods(report: Report, periods: Sequence[PeriodReport]) -> Table:
    unit = _unit_over(report, periods)
    front = [
        *_PERIOD,
        _COMPLETE,
        *([] if unit == unit_of(report) else [Column("Resource", "name", "resource")]),
    ]
    columns = balance_columns(unit)
    rows: list[Sequence[Value]] = []
    for period in periods:
        when = values_of(period, front)
        rows += [(*when, *row) for row in balance_rows(period, period.domains, columns)]
        if period.unassigned_hours and not report.domain:
            known: dict[str, Value] = {"name": UNASSIGNED, "delivered_hours": period.unassigned_hours}
            rows.append((*when, *(known.get(column.field) for column in columns)))
    return Table([*front, *columns], rows)


def _totals(report: Report) -> Table:
    unit = _unit_over(report, [*report.earlier, *report.periods])
    columns = [
        *_PERIOD,
        _COMPLETE,
        Column("Measured from", "moment", "measured_from"),
        Column("Measured until", "moment", "measured_to"),
        Column("Resource", "name", "resource"),
        Column(f"Delivered, {unit}", "amount", "delivered_hours"),
        Column(f"Unassigned, {unit}", "amount", "unassigned_hours"),
        Column("Utilisation", "share", "utilisation"),
        Column("Mean distance from target", "share", "mae"),
        Column("Mean distance from attainable", "share", "attainable_mae"),
        Column("Root mean square distance from target", "share", "rmse"),
        Column("Policy", "name", "policy"),
    ]
    rows = [
        (*values_of(period, columns), within, ", ".join(period.unassigned_accounts))
        for within, periods in ((False, report.earlier), (True, report.periods))
        for period in periods
    ]
    return Table([*columns, Column("In the range", "flag"), Column("Unassigned accounts", "name")], rows)


def _targets(report: Report) -> Table:
    columns = [
        DOMAIN,
        Column("Basis", "name", "basis"),
        Column("Weight or hours in the policy", "any", "given"),
        Column("Share before carry-over and bounds", "share", "base"),
        Column("Carried over", "gap", "carried"),
        Column("Floor", "share", "floor"),
        Column("Ceiling", "share", "ceiling"),
        Column("Hard ceiling", "flag", "hard_ceiling"),
        Column("Target share", "share", "share"),
    ]
    parts = [part for part in _PARTS if any(part in period.blend for period in report.periods)]
    blend = [Column(f"{title} {part}", "share") for title in ("Its part of", "Weight of") for part in parts]
    rows = [
        (
            period.start,
            *values_of(target, columns),
            *map(target.parts.get, parts),
            *(period.blend.get(part) if target.parts else None for part in parts),
        )
        for period in report.periods
        for target in period.targets
    ]
    return Table([_PERIOD[0], *columns, *blend], rows)


def _outlook(report: Report) -> Table:
    unit, outlook = unit_of(report), report.outlook
    if not outlook:
        return Table([], [])
    columns = [
        Column("Target share", "share", "target_share"),
        Column("Share so far", "share", "delivered_share"),
        Column("Heading for", "share", "heading_share"),
        Column("Likely at least", "share", "low_share"),
        Column("Likely at most", "share", "high_share"),
        Column("Heading for a miss", "flag", "likely_miss"),
        Column("At best", "share", "best_share"),
        Column(f"Still needed, {unit}", "amount", "needed_hours"),
        Column(f"Likely to ask for, {unit}", "amount", "expected_demand_hours"),
        Column("Target can be reached", "flag", "reachable"),
    ]
    back = [
        *_PERIOD,
        Column("Time left", "duration", "seconds_left"),
        Column("Pace since", "moment", "pace_from"),
        Column("Goes by", "name", "basis"),
    ]
    rows = [
        (one.name, one.prospect.replace("_", " "), *values_of(one, columns), *values_of(outlook, back))
        for one in outlook.domains
    ]
    return Table([DOMAIN, Column("Prospect", "name"), *columns, *back], rows)


def _spells(report: Report) -> Table:
    crowding = report.outlook and report.outlook.crowding
    if not crowding:
        return Table([], [])
    columns = [
        Column("From", "moment", "start"),
        Column("To", "moment", "end"),
        Column("Mean demand", "amount", "mean_demand"),
        Column("Peak demand", "amount", "peak_demand"),
        Column("Perhaps as much as", "amount", "high_demand"),
    ]
    rows = [(*values_of(spell, columns), crowding.capacity) for spell in crowding.spells]
    return Table([*columns, Column("Capacity", "amount")], rows)


def _load(report: Report) -> Table:
    columns = [
        *_SPAN,
        Column("Mean in use", "amount", "in_use"),
        Column("Mean waiting", "amount", "waiting"),
        Column("Utilisation", "share", "utilisation"),
        Column("V", "fine", "v"),
    ]
    rows = [(report.periods[step.period].start, *values_of(step, columns)) for step in report.course.steps]
    return Table([_PERIOD[0], *columns], rows)


def _course(report: Report) -> Table:
    columns = [
        _SPAN[0],
        DOMAIN,
        Column(f"Delivered in the step, {unit_of(report)}", "amount"),
        Column("Share of the period so far", "share"),
        Column("Target share", "share"),
    ]
    rows = [
        (step.start, detail.name, detail.step_hours[at], detail.step_shares[at], detail.step_targets[at])
        for at, step in enumerate(report.course.steps)
        for detail in report.details
    ]
    return Table(columns, rows)


def _details(report: Report) -> Table:
    unit = unit_of(report)
    columns = [
        DOMAIN,
        Column(f"Lent, {unit}", "amount", "lent_hours"),
        Column(f"Borrowed, {unit}", "amount", "borrowed_hours"),
        Column("Cap hits", "count", "cap_hits"),
        Column("Windows", "count", "windows"),
        Column("Jobs started", "count", "waits.jobs"),
        Column("Median wait", "duration", "waits.median"),
        Column("Mean wait", "duration", "waits.mean"),
        Column("95% started within", "duration", "waits.p95"),
        Column("Jobs withdrawn", "count", "waits.withdrawn"),
    ]
    return table_of(report.details, columns)


def _classes(report: Report) -> Table:
    titles = TITLES | {"failed": "Of all these, in failed jobs"}
    hours = (Column(f"{title}, {unit_of(report)}", "amount", f"classes.{n}") for n, title in titles.items())
    return table_of(report.details, [DOMAIN, *hours])


def _energy(report: Report) -> Table:
    if not (energy := report.energy):
        return Table([], [])
    columns = [DOMAIN, Column("Energy, kWh", "amount", "kwh")]
    columns += [] if energy.carbon_kg is None else [Column("CO2, kg", "amount", "carbon_kg")]
    rows = [
        (*values_of(domain, columns), domain.kwh / energy.kwh if energy.kwh else None, energy.basis)
        for domain in energy.domains
    ]
    return Table([*columns, Column("Part of all energy", "share"), Column("Basis", "name")], rows)


def _use_columns(report: Report, title: str) -> list[Column]:
    hours = Column(f"Delivered, {unit_of(report)}", "amount")
    return [DOMAIN, Column(title, "name"), hours, Column("Part of the domain", "share")]


def _accounts(report: Report) -> Table:
    rows: list[Sequence[Value]] = [
        (detail.name, use.name or "(no account)", use.hours, use.share)
        for detail in report.details
        for use in detail.accounts
    ]
    if report.summary:
        rows += [
            (UNASSIGNED, name or "(no account)", None, None) for name in report.summary.unassigned_accounts
        ]
    return Table(_use_columns(report, "Account"), rows)


def _users(report: Report) -> Table:
    def rows() -> Iterator[Sequence[Value]]:
        for detail in report.details:
            yield from (
                (detail.name, use.name or "(no user)", use.hours, use.share, 1) for use in detail.users
            )
            if detail.other_users:
                yield detail.name, "(all others)", detail.other_users_hours, None, detail.other_users

    return Table([*_use_columns(report, "User"), Column("Users in this row", "count")], [*rows()])


def _revisions(report: Report) -> Table:
    front = [*_PERIOD, Column("Report kept at", "moment", "kept_at")]
    hours = [Column(f"{title}, {unit_of(report)}", "amount") for title in ("As kept", "Now")]
    rows = [
        (*values_of(revision, front), name, *pair, revision.note)
        for revision in report.revisions
        for name, pair in revision.hours.items() or [("", (None, None))]
    ]
    return Table([*front, DOMAIN, *hours, Column("Note", "prose")], rows)
