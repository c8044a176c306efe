"""The words of a mail and the body of a webhook's post. Both are fixed when their report is kept."""

import textwrap
from dataclasses import asdict
from typing import Any

from fairsteer.model.text import counted, printable
from fairsteer.reports.model import Report
from fairsteer.reports.wording import show_date, show_range
from fairsteer.store.reports import Kind

_LONGEST_CHAT = 3500
"""Slack splits a longer message, which would end the block of code."""
_HARMLESS = str.maketrans(
    {
        "<": "\N{SINGLE LEFT-POINTING ANGLE QUOTATION MARK}",
        ">": "\N{SINGLE RIGHT-POINTING ANGLE QUOTATION MARK}",
        "`": "'",
        "@": "@\N{ZERO WIDTH SPACE}",
    }
)
TEST_SUBJECT = "A test from fairsteer"
TEST_TEXT = "Reports on GPU shares will arrive here. This is only a test, and needs no answer."


def heading(report: Report, kind: Kind) -> str:
    period = report.periods[-1]
    state = "final" if kind == "closed" else f"as of {show_date(period.measured_to[:10])}"
    title = ", ".join(filter(None, [report.title or "Shares", report.domain]))
    return f"{printable(title)}: {show_range(period.start, period.end)} ({state})"


def letter(report: Report, kind: Kind, formats: list[str]) -> dict[str, Any]:
    subject = heading(report, kind)
    doubts = [f"The report has {counted(len(report.warnings), 'warning')} about its data."]
    paragraphs = [subject, *map(printable, report.verdict), *(doubts if report.warnings else [])]
    return {"subject": subject, "text": _wrapped(paragraphs, 72, "\n\n"), "formats": formats}


def notice(report: Report, kind: Kind) -> dict[str, Any]:
    period = report.periods[-1]
    return {
        "text": chat_text([heading(report, kind), *report.verdict]),
        "event": f"report.{kind}",
        "title": report.title,
        "clusters": report.origin.clusters,
        "as_of": report.as_of,
        "verdict": report.verdict,
        "period": {key: value for key, value in asdict(period).items() if key != "targets"},
        "revisions": [*map(asdict, report.revisions)],
    }


def chat_text(sentences: list[str]) -> str:
    """A block of code, in which no name can become a link, a picture or a call to the whole channel."""
    harmless = [printable(said).translate(_HARMLESS).replace("://", ":\u200b//") for said in sentences]
    text = _wrapped(harmless, 100, "\n")
    return f"```\n{text[:_LONGEST_CHAT]}{'…' if text[_LONGEST_CHAT:] else ''}\n```"


def _wrapped(paragraphs: list[str], width: int, between: str) -> str:
    return between.join(
        textwrap.fill(said, width, break_long_words=False, break_on_hyphens=False) for said in paragraphs
    )
