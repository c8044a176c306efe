"""The first page, which stands alone, and the full tables where it has no room for every domain."""

from collections import Counter
from collections.abc import Iterator, Sequence

from fairsteer.model.text import counted
from fairsteer.reports import model
from fairsteer.reports.model import DomainReport, Outlook
from fairsteer.reports.pages import cells
from fairsteer.reports.pages.cells import DOMAIN, Subject, percent, texts
from fairsteer.reports.pages.document import (
    Block,
    Bullets,
    Column,
    Facts,
    Heading,
    Paragraph,
    Section,
    Table,
    Text,
)
from fairsteer.reports.pages.fitting import room_for_facts, shown_first
from fairsteer.reports.pages.workings import warnings
from fairsteer.reports.suggestions import no_advice
from fairsteer.reports.wording import PROSPECTS, joined, likely, rounded, show_range, things

_LOST = ("out_of_reach", "needs_demand")

Rows = list[tuple[Text, DomainReport]]


def first_page(subject: Subject) -> Section:
    return Section("", "summary", [*_summary(subject)], listed=False)


def _summary(subject: Subject) -> Iterator[Block]:
    report = subject.report
    if report.verdict:
        yield Paragraph(report.verdict[0], "lead")
    if report.verdict[1:]:
        yield Bullets(report.verdict[1:])
    yield from _pointers(subject)
    if not report.summary:
        yield from _no_periods(subject)
        return
    shown = shown_first(subject)
    rows: Rows = [(subject.name(domain.name), domain) for domain in shown]
    if rest := [domain for domain in subject.domains if domain not in shown]:
        others = Text(f"The other {len(rest)} together", "muted", "domains")
        rows.append((others, cells.together("", rest)))
    if subject.delivered and room_for_facts(subject, shown):
        yield _facts(subject, report.summary)
    which = f": the {len(shown)} largest gaps of {len(subject.domains)} domains" if rest else ""
    during = f", {len(report.periods)} periods together" if report.periods[1:] else ""
    yield Heading(f"Promised and delivered{during}{which}" if subject.delivered else "What was promised")
    yield from _two_tables(subject, rows)
    if report.outlook:
        yield from _outlook(subject, report.outlook, [domain.name for domain in shown] if rest else None)


def _no_periods(subject: Subject) -> Iterator[Block]:
    origin = subject.report.origin
    if origin.data_from and origin.data_to:
        known = show_range(origin.data_from, origin.data_to)
        yield Paragraph(f"The records cover {known}. Ask for a range within that.")
    else:
        yield Paragraph("No jobs have been recorded yet.")


def _facts(subject: Subject, summary: model.Balance) -> Facts:
    items = [(rounded(summary.delivered_hours), f"{subject.unit} delivered")]
    if summary.utilisation is not None:
        items.append((percent(summary.utilisation), f"of the {things(subject.report.resource)} busy"))
    items.append((f"{cells.distance(summary.mae)} points", "from target, on average"))
    items.append((f"{cells.distance(summary.attainable_mae)} points", "from attainable, on average"))
    return Facts(items)


def _two_tables(subject: Subject, rows: Rows) -> Iterator[Block]:
    yield from (cells.SHARES_KEY, cells.shares_table(subject, rows))
    if subject.delivered:
        yield from (Heading("Why they differ"), cells.gaps_table(subject, rows), _signs(subject))


def _signs(subject: Subject) -> Paragraph:
    total = subject.report.summary.delivered_hours if subject.report.summary else 0.0
    return Paragraph(
        "Each row adds up. What one domain does not ask for is room for the others. "
        f"A point is 1% of all, or {rounded(total / 100)} {subject.unit}.",
        "note",
    )


def _outlook(subject: Subject, outlook: Outlook, names: Sequence[str] | None = None) -> Iterator[Block]:
    left = cells.duration(outlook.seconds_left)
    basis = ", by the forecast" * (outlook.basis == "forecast")
    yield Heading(f"The open period{basis}: {show_range(outlook.start, outlook.end)}, {left} left")
    headings = {heading.name: heading for heading in outlook.domains}
    shown = outlook.domains if names is None else [headings.pop(name) for name in names if name in headings]
    rows = [
        [
            subject.name(h.name),
            *texts(percent(h.target_share), percent(h.delivered_share), percent(h.heading_share)),
            Text(likely(h), "strong" if h.likely_miss else "plain"),
            Text(_prospect(h), "strong" if h.prospect in _LOST else "plain"),
        ]
        for h in shown
    ]
    columns = [DOMAIN, *map(Column, ("Target", "So far", "Heading for", "Likely range"))]
    yield Table([*columns, Column("Can it still reach its target?", "text")], rows, dense=True)
    if names is not None and headings:
        kinds = Counter(heading.prospect for heading in headings.values())
        lost, idle = (kinds[prospect] for prospect in ("out_of_reach", "needs_demand"))
        said = f"{lost} can no longer" if lost else "all can still"
        more = f"; {idle} can only by asking for more" if idle else ""
        yield Paragraph(f"Of the other {len(headings)}, {said} reach the target{more}.", "note")


def _prospect(heading: model.Heading) -> str:
    best = f": {percent(heading.best_share)} at best" if heading.prospect == "out_of_reach" else ""
    return PROSPECTS[heading.prospect] + best


def _pointers(subject: Subject) -> Iterator[Block]:
    report, said = subject.report, []
    if revisions := report.revisions:
        ranges = joined((show_range(revision.start, revision.end) for revision in revisions), 3)
        yield Paragraph(
            f"Revised: the figures for {ranges} have changed since they were reported.", "warning"
        )
    ours = sum(suggestion.audience == "committee" for suggestion in report.suggestions)
    theirs = len(report.suggestions) - ours
    found = [
        *([counted(ours, "suggestion")] if ours else []),
        *(["a proposed policy"] if report.proposal else []),
        *([f"{counted(theirs, 'note')} for the staff"] if theirs else []),
    ]
    if found:
        said.append(f"“What to decide” has {joined(found)}.")
    elif subject.delivered:
        said.append(no_advice(report))
    if report.warnings and subject.delivered:
        said.append(f"The data has {counted(len(report.warnings), 'warning')}.")
    elif report.summary:
        # They may be why nothing was delivered.
        yield from (Paragraph(warning, "warning") for warning in warnings(subject)[:3])
    if said:
        yield Paragraph(" ".join(said), "advice" if found else "plain")


def every_domain(subject: Subject) -> Iterator[Section]:
    """Only where the first page left some out, or domains hold other domains."""
    rows, partial = _with_parents(subject), len(shown_first(subject)) < len(subject.domains)
    if not partial and len(rows) == len(subject.domains):
        return
    blocks: list[Block] = [*_two_tables(subject, rows)]
    if len(rows) > len(subject.domains):
        blocks.insert(0, Paragraph("A name in bold is the sum of the domains under it."))
    if partial and subject.report.outlook:
        blocks += _outlook(subject, subject.report.outlook)
    yield Section("Every domain", "domains", blocks)


def _with_parents(subject: Subject) -> Rows:
    groups: dict[tuple[str, ...], list[DomainReport]] = {}
    places: dict[tuple[str, ...], tuple[int, ...]] = {(): ()}
    for domain in subject.domains:
        parts = tuple(domain.name.split("/"))
        for path in (parts[: depth + 1] for depth in range(len(parts))):
            groups.setdefault(path, []).append(domain)
            places.setdefault(path, (*places[path[:-1]], len(places)))
    rows: Rows = []
    for path in sorted(groups, key=places.__getitem__):
        name, members = "/".join(path), groups[path]
        if [member.name for member in members] == [name]:
            rows.append((Text(path[-1], link=subject.name(name).link, indent=len(path) - 1), members[0]))
        else:
            rows.append((Text(path[-1], "strong", indent=len(path) - 1), cells.together(name, members)))
    return rows


def group_summary(subject: Subject) -> Iterator[Block]:
    """Opens the report of a domain that holds others."""
    rows = [
        row for row in _with_parents(subject) if f"{row[1].name}/".startswith(f"{subject.report.domain}/")
    ]
    yield Paragraph("A name in bold is the sum of the domains under it. Each of those has a page of its own.")
    yield from _two_tables(subject, rows)
