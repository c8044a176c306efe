"""The document as one HTML file that needs no script and asks for nothing else."""

from collections.abc import Sequence
from functools import cache
from importlib.resources import files
from itertools import groupby

from jinja2 import Environment, StrictUndefined, Template

from fairsteer.reports.model import Report
from fairsteer.reports.pages.compose import compose
from fairsteer.reports.pages.document import Block, Column, Document, Table, Text


def report_html(report: Report) -> str:
    return document_html(compose(report))


def document_html(document: Document) -> str:
    return _template().render(document=document)


def theme_css() -> str:
    """The colours and fonts as CSS variables, which the dashboard shares."""
    return _read("theme.css")


def _read(name: str) -> str:
    return files(__package__).joinpath(name).read_text(encoding="utf-8")


@cache
def _template() -> Template:
    environment = Environment(
        autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    helpers = {
        "style": theme_css() + _read("report.css"),
        "groups": _groups,
        "passages": _passages,
        "terse": _terse,
    }
    return environment.from_string(_read("report.html.j2"), helpers)


def _groups(columns: Sequence[Column]) -> list[tuple[str, str, int]]:
    """The title, the kind and the width of each run of columns. Empty if none has a title."""
    runs = [(*key, len([*run])) for key, run in groupby(columns, lambda column: (column.group, column.kind))]
    return [*runs] if any(column.group for column in columns) else []


def _terse(table: Table) -> bool:
    """Whether the names are so short that the figures should have the spare width."""
    names = (row[0] for row in table.rows)
    return not table.half and all(isinstance(name, Text) and len(name.text) <= 24 for name in names)


def _passages(blocks: Sequence[Block]) -> list[list[Block]]:
    """Each block alone, except that two half tables in a row make a pair."""
    passages: list[list[Block]] = []
    for half, run in groupby(blocks, lambda block: isinstance(block, Table) and block.half):
        alike, size = [*run], 2 if half else 1
        passages += [alike[first : first + size] for first in range(0, len(alike), size)]
    return passages
