"""Positions, changes, journal entries and findings, as text. Their JSON is shared with the API."""

from collections.abc import Iterable, Sequence
from textwrap import fill
from typing import Any

from fairsteer.model.findings import Finding
from fairsteer.model.knobs import amount, show_value
from fairsteer.model.loans import LAPSE, LOANS, NOTICE, RECALL, LoanPlan
from fairsteer.model.plan import Change, Entry, Position
from fairsteer.model.text import printable, show_hours
from fairsteer.model.times import iso, show_moment
from fairsteer.reports.tables import percent, text_table
from fairsteer.service.json_views import change_json as change_json
from fairsteer.service.json_views import entry_json as entry_json
from fairsteer.service.json_views import finding_json as finding_json
from fairsteer.service.json_views import position_json as position_json


def positions_text(positions: Sequence[Position]) -> str:
    header = ["Order", "Domain", "Hours", "Target", "Attainable", "Delivered", "Running", "Waiting"]
    rows = [
        [str(p.rank), p.domain, show_hours(p.delivered_hours)]
        + [percent(share) for share in (p.target_share, p.attainable_share, p.delivered_share)]
        + [f"{p.running:,.0f}", f"{p.waiting:,.0f}"]
        for p in positions
    ]
    return text_table(header, rows, "><>>>>>>")


def changes_text(changes: Sequence[Change]) -> str:
    return _diff((f"{change.lever}: {change.reason}", str(change)) for change in changes)


def _diff(steps: Iterable[tuple[str, str]]) -> str:
    """Each reason once, above the steps that it explains."""
    by_reason: dict[str, list[str]] = {}
    for reason, step in steps:
        by_reason.setdefault(f"# {reason}", []).append(step)
    lines = [line for reason, group in by_reason.items() for line in (reason, *(f"  {c}" for c in group))]
    return "\n".join(map(printable, lines))


def loans_json(plan: LoanPlan) -> list[dict[str, Any]]:
    steps = [(RECALL, each) for each in plan.recall] + [(NOTICE, each) for each in plan.notify]
    rows: list[tuple[str, str, int, str]]
    rows = [(action, w.job.job_id, w.job.start or 0, w.change(action).reason) for action, w in steps]
    rows += [("wait", *n.run, f"under notice since {show_moment(n.at)} UTC") for n in plan.standing]
    rows += [(LAPSE, *notice.run, why) for notice, why in plan.lapsed]
    return [{"action": a, "job": job, "started": iso(start), "reason": why} for a, job, start, why in rows]


def loans_text(plan: LoanPlan) -> str:
    deeds = {RECALL: "requeue", NOTICE: "give notice", "wait": "no recall yet", LAPSE: "drop its notice"}
    steps = loans_json(plan)
    return _diff((f"{LOANS}: {s['reason']}", f"job {s['job']}: {deeds[s['action']]}") for s in steps)


def _object_and_value(change: Change | None) -> list[str]:
    if change is None:
        return ["", ""]
    if change.lever == LOANS:
        return [f"job {change.knob.name}", f"run of {show_moment(amount(change.old))}"]
    return [str(change.knob), f"{show_value(change.old)} -> {show_value(change.new)}"]


def entries_text(entries: Sequence[Entry]) -> str:
    rows = []
    for entry in entries:
        change = entry.change
        what = _object_and_value(change)
        why = entry.detail or (change.reason if change else "")
        when = [str(entry.id), show_moment(entry.at), str(entry.cycle or "")]
        rows.append([*when, entry.actor, entry.action, entry.status, *what, why])
    header = ["Change", "Time (UTC)", "Cycle", "By", "Action", "Outcome", "Object", "Value", "Why"]
    return text_table(header, rows, "><><<<<<<") if rows else ""


def findings_text(findings: Sequence[Finding]) -> str:
    lines = []
    for finding in findings:
        about = f"{finding.lever}: " if finding.lever else ""
        said = f"{finding.level.upper() if finding.blocks else finding.level:<10} {about}{finding.message}"
        lines.append(paragraph(said, " " * 11))
        if finding.fix:
            lines.append(f"{'':<11}fix: " + f"\n{'':<16}".join(map(printable, finding.fix.splitlines())))
    return "\n".join(lines)


def blocks(*parts: str) -> str:
    return "\n\n".join(filter(None, parts))


def paragraph(text: str, indent: str = "") -> str:
    text = printable(text.replace("\n", " "))
    return fill(text, 100, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False)
