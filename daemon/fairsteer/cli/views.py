"""Positions, changes, journal entries and findings, as text and as JSON."""

from collections.abc import Sequence
from dataclasses import asdict
from textwrap import fill
from typing import Any

from fairsteer.model.findings import Finding
from fairsteer.model.knobs import show_value
from fairsteer.model.plan import Change, Entry, Position
from fairsteer.model.text import printable, show_hours
from fairsteer.model.times import iso, show_moment
from fairsteer.reports.tables import percent, text_table


def positions_text(positions: Sequence[Position]) -> str:
    header = ["Order", "Domain", "Hours", "Target", "Attainable", "Delivered", "Running", "Waiting"]
    rows = [
        [str(p.rank), p.domain, show_hours(p.delivered_hours)]
        + [percent(share) for share in (p.target_share, p.attainable_share, p.delivered_share)]
        + [f"{p.running:,.0f}", f"{p.waiting:,.0f}"]
        for p in positions
    ]
    return text_table(header, rows, "><>>>>>>")


def position_json(position: Position) -> dict[str, Any]:
    return {"name": position.domain} | dict(zip(Position._fields[1:], position[1:], strict=True))


def changes_text(changes: Sequence[Change]) -> str:
    """A diff, with each reason once above the changes that it explains."""
    by_reason: dict[str, list[Change]] = {}
    for change in changes:
        by_reason.setdefault(f"# {change.lever}: {change.reason}", []).append(change)
    lines = [line for reason, group in by_reason.items() for line in (reason, *(f"  {c}" for c in group))]
    return "\n".join(map(printable, lines))


def change_json(change: Change) -> dict[str, Any]:
    return change.knob._asdict() | dict(zip(Change._fields[1:], change[1:], strict=True))


def entries_text(entries: Sequence[Entry]) -> str:
    rows = []
    for entry in entries:
        change = entry.change
        what = (
            [str(change.knob), f"{show_value(change.old)} -> {show_value(change.new)}"]
            if change
            else ["", ""]
        )
        why = entry.detail or (change.reason if change else "")
        when = [str(entry.id), show_moment(entry.at), str(entry.cycle or "")]
        rows.append([*when, entry.actor, entry.action, entry.status, *what, why])
    header = ["Change", "Time (UTC)", "Cycle", "By", "Action", "Outcome", "Object", "Value", "Why"]
    return text_table(header, rows, "><><<<<<<") if rows else ""


def entry_json(entry: Entry) -> dict[str, Any]:
    fields = {key: value for key, value in entry._asdict().items() if key != "change"}
    return fields | {"at": iso(entry.at)} | (change_json(entry.change) if entry.change else {})


def findings_text(findings: Sequence[Finding]) -> str:
    lines = []
    for finding in findings:
        about = f"{finding.lever}: " if finding.lever else ""
        said = f"{finding.level.upper() if finding.blocks else finding.level:<10} {about}{finding.message}"
        lines.append(paragraph(said, " " * 11))
        if finding.fix:
            lines.append(f"{'':<11}fix: " + f"\n{'':<16}".join(map(printable, finding.fix.splitlines())))
    return "\n".join(lines)


def finding_json(finding: Finding) -> dict[str, Any]:
    return asdict(finding) | {"blocks": finding.blocks}


def blocks(*parts: str) -> str:
    return "\n\n".join(filter(None, parts))


def paragraph(text: str, indent: str = "") -> str:
    text = printable(text.replace("\n", " "))
    return fill(text, 100, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False)
