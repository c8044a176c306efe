"""Words and arranges a report. It adds no figure of its own, beyond a sum or a ratio."""

from collections.abc import Iterator

from fairsteer.model.text import counted
from fairsteer.reports.model import Report
from fairsteer.reports.pages import back, decide, front, trends, usage, workings
from fairsteer.reports.pages.cells import Subject
from fairsteer.reports.pages.classes import job_classes
from fairsteer.reports.pages.document import Document, Paragraph, Section
from fairsteer.reports.pages.domain import domain_pages
from fairsteer.reports.pages.energy import energy
from fairsteer.reports.pages.safety import cleaner, made_safe
from fairsteer.reports.wording import show_range


def compose(report: Report) -> Document:
    subject, summary = Subject(report), report.summary
    title = report.title or "Shares of the cluster"
    during = show_range(summary.measured_from, summary.measured_to) if summary else ""
    periods = counted(len(report.periods), "period") if report.periods[1:] else ""
    what = title if report.domain else f"{subject.unit_title} promised and delivered"
    document = Document(
        title=report.domain or title,
        subtitle=" · ".join(filter(None, [during, periods, what])),
        footer=" · ".join(filter(None, [title, report.domain, during])),
        sections=[*(_for_a_lead(subject) if report.domain else _for_the_committee(subject))],
    )
    names = [domain.name for period in subject.periods for domain in period.domains]
    return made_safe(document, cleaner({*names, *(summary.unassigned_accounts if summary else ())}))


def _for_the_committee(subject: Subject) -> Iterator[Section]:
    yield front.first_page(subject)
    if not subject.report.summary:
        yield from decide.revisions(subject)
        yield from [workings.quality(subject)] if subject.report.warnings else []
        yield back.about(subject)
        return
    yield decide.what_to_decide(subject)
    yield from decide.revisions(subject)
    yield from front.every_domain(subject)
    yield from (trends.over_time(subject), trends.comparison(subject))
    yield from (usage.loans(subject), usage.load(subject), usage.waits(subject))
    yield from job_classes(subject)
    yield from energy(subject)
    yield from (workings.steering(subject), workings.targets(subject), workings.quality(subject))
    yield from domain_pages(subject)
    yield from (back.glossary(subject), back.about(subject))


def _for_a_lead(subject: Subject) -> Iterator[Section]:
    report = subject.report
    if [detail.name for detail in report.details] != [report.domain]:
        blocks = front.group_summary(subject) if report.details else [*map(Paragraph, report.verdict)]
        yield Section("", "summary", [*blocks], listed=False)
    yield from domain_pages(subject)
    yield from job_classes(subject)
    yield from energy(subject)
    yield from decide.revisions(subject)
    yield from (back.glossary(subject), back.about(subject))
