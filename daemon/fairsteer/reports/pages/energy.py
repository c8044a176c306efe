"""Each domain's energy and carbon."""

from collections.abc import Iterator

from fairsteer.reports.energy import energy_rows, energy_title
from fairsteer.reports.pages.cells import DOMAIN, Subject, texts
from fairsteer.reports.pages.document import Column, Paragraph, Section, Table


def energy(subject: Subject) -> Iterator[Section]:
    if found := subject.report.energy:
        (_, *titles), *rows = energy_rows(found)
        table = Table([DOMAIN, *map(Column, titles)], [texts(*row) for row in rows])
        yield Section(energy_title(found), "energy", [Paragraph(found.method), table])
