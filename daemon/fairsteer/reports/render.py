"""A report in any of its formats."""

import json
from dataclasses import dataclass, field
from typing import Literal

from fairsteer.reports.formats import report_csv, report_text
from fairsteer.reports.model import Report

ReportFormat = Literal["text", "json", "csv", "xlsx", "html", "pdf"]
MEDIA_TYPES: dict[ReportFormat, str] = {
    "text": "text/plain",
    "json": "application/json",
    "csv": "text/csv",
    "xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
    "html": "text/html",
    "pdf": "application/pdf",
}


@dataclass(frozen=True)
class Rendered:
    content: bytes
    """Text is in UTF-8."""
    warnings: list[str] = field(default_factory=list)
    """About the file itself, such as a letter that no font has."""


def ending_of(format: ReportFormat) -> str:
    return "txt" if format == "text" else format


def render(report: Report, format: ReportFormat) -> Rendered:
    """Each heavy format is imported only when it is asked for."""
    if format == "html":
        from fairsteer.reports.pages.html import report_html

        return Rendered(report_html(report).encode())
    if format == "pdf":
        from fairsteer.reports.pages.pdf import report_pdf

        return Rendered(*report_pdf(report))
    if format == "xlsx":
        from fairsteer.reports.workbook import report_xlsx

        return Rendered(report_xlsx(report))
    text = {"text": report_text, "csv": report_csv, "json": _report_json}[format](report)
    return Rendered(f"{text}\n".encode(errors="backslashreplace"))


def _report_json(report: Report) -> str:
    return json.dumps(report, default=vars, indent=2, allow_nan=False)
