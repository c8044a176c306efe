"""The section on job classes."""

from collections.abc import Iterator

from fairsteer.reports.classes import TITLE, TITLES, failed_part, lost_sentence, meanings, shown_classes
from fairsteer.reports.model import DomainDetail
from fairsteer.reports.pages import cells
from fairsteer.reports.pages.bars import Bars
from fairsteer.reports.pages.cells import DOMAIN, Subject, percent, texts
from fairsteer.reports.pages.document import Cell, Column, Paragraph, Section, Terms
from fairsteer.reports.pages.svg import Scale


def job_classes(subject: Subject) -> Iterator[Section]:
    """Nothing where no hours were delivered."""
    report = subject.report
    if not (shown := shown_classes(report)):
        return
    bars = Bars(Scale.over([0.05, *(failed_part(d.classes) or 0 for d in report.details)], 3), width=140)

    def row(detail: DomainDetail) -> list[Cell]:
        part = failed_part(detail.classes)
        chart = bars.bullet(None, part, None, f"{percent(part)} of its hours went to jobs that failed")
        lost, *hours = (subject.hours(getattr(detail.classes, name)) for name in ("failed", *shown))
        return [subject.name(detail.name), chart, *texts(percent(part), lost, *hours)]

    columns = [
        Column("Lost to failed jobs", "drawing"),
        *(Column(title, group="Lost") for title in ("Part", "Hours")),
        *(Column(TITLES[name], group=f"All its {subject.unit}") for name in shown),
    ]
    table = cells.charted([DOMAIN, *columns], bars, map(row, report.details))
    yield Section(TITLE, "classes", [Paragraph(lost_sentence(report)), table, Terms(meanings(report))])
