"""What kinds of job each domain's hours went to, and how many were lost to jobs that failed."""

from collections.abc import Sequence
from dataclasses import astuple, replace
from itertools import groupby

import numpy as np

from fairsteer.control.class_hours import COLUMNS, ClassMeter
from fairsteer.control.meter import Meter
from fairsteer.model.shares import Vector
from fairsteer.model.text import hours_of, show_hours
from fairsteer.model.times import Span
from fairsteer.policy.timeline import Term
from fairsteer.reports.books import Books
from fairsteer.reports.model import ClassHours, ClassRules, Report
from fairsteer.reports.report import clipped, tidy
from fairsteer.reports.tables import percent, text_table
from fairsteer.reports.wording import joined
from fairsteer.settings.advisers.classify import Labels

TITLE = "What kinds of job the hours went to"
TITLES = {"ai": "AI", "compute": "Compute", "light": "Light", "abnormal": "Abnormal", "unknown": "Not known"}


def with_classes(report: Report, books: Books, span: Span | None, labels: Labels) -> Report:
    """Over the periods that the summary covers."""
    if not span or not report.details:
        return report
    terms = books.timeline.terms(span)
    others = [at for at, term in enumerate(terms, 1) if term.policy.resource != report.resource]
    place = {detail.name: row for row, detail in enumerate(report.details)}
    hours = np.zeros((len(place) + 1, COLUMNS))
    for _, alike in groupby(terms[max(others, default=0) :], lambda term: id(term.policy)):
        same = list(alike)
        rows = [place.get(name, -1) for name in same[0].policy.leaves()]
        np.add.at(hours, rows, _hours(books, same, span, labels)[:-1])
    details = [
        replace(detail, classes=ClassHours(*map(tidy, row)))
        for detail, row in zip(report.details, hours, strict=False)
    ]
    return replace(report, details=details, class_rules=ClassRules(**dict(labels)))


def _hours(books: Books, terms: Sequence[Term], within: Span, labels: Labels) -> Vector:
    policy, (start, end) = terms[0].policy, clipped(Span(terms[0].span.start, terms[-1].span.end), within)
    span = Span(start, max(start, min(end, books.as_of.moment)))
    total = np.zeros((len(policy.leaves()) + 1, COLUMNS))
    for clerk in books.clerks:
        classes = ClassMeter(labels, books.matcher(clerk, policy), span)
        total += clerk.class_hours(classes, Meter.of(policy, clerk.records.cluster), books.as_of)
    return total


def shown_classes(report: Report) -> list[str]:
    """Those that have hours."""
    return [name for name in TITLES if any(getattr(detail.classes, name) for detail in report.details)]


def failed_part(hours: ClassHours) -> float | None:
    whole = sum(astuple(hours)[:-1])
    return hours.failed / whole if whole else None


def lost_sentence(report: Report) -> str:
    every = ClassHours(*map(sum, zip(*(astuple(detail.classes) for detail in report.details), strict=True)))
    unit = hours_of(report.resource)
    if not every.failed:
        return f"The records show no {unit} lost to jobs that failed."
    lost = f"{show_hours(every.failed)} {unit}, or {percent(failed_part(every) or 0)}"
    return (
        f"Jobs that failed, early or late, used {lost}. Those hours count towards the shares like any others."
    )


def meanings(report: Report) -> list[tuple[str, str]]:
    """Of the classes that are shown."""
    rules = report.class_rules or ClassRules(**dict(Labels()))
    small = f"{rules.small_gpus:g} GPU{'s' * (rules.small_gpus != 1)} and {rules.small_cpus:g} CPUs"
    states = joined([state.lower().replace("_", " ") for state in rules.failed_states], 10)
    said = {
        "ai": "A long or a large job on GPUs, whatever it computed.",
        "compute": "A long or a large job without GPUs.",
        "light": f"A job that ran for at most {_minutes(rules.short)}, on at most {small}.",
        "abnormal": f"A job that failed within {_minutes(rules.failed_within)} (states: {states}).",
        "unknown": "A reservation, or a job that had only just started.",
    }
    return [(TITLES[name], said[name]) for name in shown_classes(report)]


def _minutes(seconds: int) -> str:
    return f"{seconds / 60:,.4g} minute{'s' * (seconds != 60)}"


def classes_text(report: Report) -> str:
    shown = shown_classes(report)

    def row(name: str, hours: ClassHours) -> list[str]:
        part = failed_part(hours)
        figures = (show_hours(getattr(hours, field)) for field in (*shown, "failed"))
        return [name, *figures, "" if part is None else percent(part)]

    header = ["Domain", *(TITLES[name] for name in shown), "In failed jobs", "Of its hours"]
    return text_table(header, (row(detail.name, detail.classes) for detail in report.details))
