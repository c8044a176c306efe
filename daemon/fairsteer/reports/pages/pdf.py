"""The document as a PDF, set by Typst. The template gets all text as JSON, so none of it is ever markup."""

import json
import re
from collections.abc import Callable
from dataclasses import fields, is_dataclass, replace
from datetime import datetime

import typst

from fairsteer.errors import FairsteerError
from fairsteer.reports.model import Report
from fairsteer.reports.pages.compose import compose
from fairsteer.reports.pages.document import PAGE_WIDTH, Document, Drawing, Paragraph
from fairsteer.reports.pages.pdf_letters import TEMPLATE, Lettering
from fairsteer.reports.pages.svg import GRID, INK, MUTED, PALE, STRONG

_REMEMBERED = 12
_SVG_FONT = re.compile(r'font-family="[^"]*"')


def report_pdf(report: Report, fonts: typst.Fonts | None = None) -> tuple[bytes, list[str]]:
    """The file, and warnings about it. By default the system's fonts are used, and Typst's own after them."""
    accounts = {d.name: d.accounts[0].name for d in report.details if d.accounts}
    made = int(datetime.fromisoformat(report.as_of).timestamp()) if report.as_of else 0
    return document_pdf(compose(report), fonts, accounts, made)


def document_pdf(
    document: Document,
    fonts: typst.Fonts | None = None,
    accounts: dict[str, str] | None = None,
    made: int = 0,
) -> tuple[bytes, list[str]]:
    """`accounts` has an account of each domain, to know it by if no font has the letters of its name.

    The file's date is `made`, so the same document and fonts give the same bytes.
    """
    fonts, texts = fonts or typst.Fonts(), list[str]()
    _as_data(document, texts.append, "")
    lettering = Lettering.of(texts, accounts or {}, fonts)
    if lettering.note and document.sections:
        *before, last = document.sections
        last = replace(last, blocks=[*last.blocks, Paragraph(lettering.note, "note")])
        document = replace(document, sections=[*before, last])
    data = {
        "document": _as_data(document, lettering.shown, lettering.families[0]),
        "families": lettering.families,
        "width": PAGE_WIDTH,
        "colours": {"ink": INK, "muted": MUTED, "rule": GRID, "accent": STRONG, "pale": PALE},
    }
    try:
        content = typst.compile(
            TEMPLATE / "report.typ",
            root=TEMPLATE,
            font_paths=fonts,
            sys_inputs={"data": json.dumps(data, ensure_ascii=False)},
            timestamp=made,
        )
    except typst.TypstError as error:
        raise FairsteerError(f"the PDF could not be made ({error.message}); try --format html") from error
    finally:
        _forget(fonts)
    return content, lettering.warnings


def _forget(fonts: typst.Fonts) -> None:
    """Typst keeps its work until some more documents are made: hundreds of megabytes for a large report."""
    for _ in range(_REMEMBERED):
        typst.Compiler(b"", root=TEMPLATE, font_paths=fonts).compile(format="svg")


def _as_data(part: object, show: Callable[[str], str | None], family: str) -> object:
    """Each record says what `type` it is."""
    if isinstance(part, str):
        return show(part)
    if isinstance(part, Drawing):
        svg = _SVG_FONT.sub(f'font-family="{family}"', part.svg)
        return {**vars(part), "type": "Drawing", "svg": svg, "alt": show(part.alt)}
    if is_dataclass(part):
        values = {field.name: _as_data(getattr(part, field.name), show, family) for field in fields(part)}
        return {"type": type(part).__name__, **values}
    return [_as_data(item, show, family) for item in part] if isinstance(part, list | tuple) else part
