"""What the committee might decide, and what has changed since it last read a report."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from fairsteer.reports.model import Proposal, Suggestion
from fairsteer.reports.pages import cells
from fairsteer.reports.pages.cells import DOMAIN, Subject, percent, texts
from fairsteer.reports.pages.document import (
    Block,
    Cell,
    Code,
    Column,
    Facts,
    Heading,
    Paragraph,
    Section,
    Table,
    Text,
)
from fairsteer.reports.suggestions import no_advice
from fairsteer.reports.wording import joined, rounded, show_date, show_range


def what_to_decide(subject: Subject) -> Section:
    report = subject.report
    ours = [suggestion for suggestion in report.suggestions if suggestion.audience == "committee"]
    theirs = [suggestion for suggestion in report.suggestions if suggestion.audience == "staff"]
    blocks = [*_advice(ours)]
    if report.proposal:
        blocks += _proposal(subject, report.proposal)
    nothing = (
        no_advice(report)
        if subject.delivered
        else "Nothing was delivered, so there is nothing to base a suggestion on."
    )
    chores = [Heading("For the centre's staff"), *_advice(theirs)] if theirs else []
    return Section("What to decide", "decide", [*(blocks or [Paragraph(nothing)]), *chores], new_page=True)


def _advice(suggestions: Sequence[Suggestion]) -> Iterator[Block]:
    """Neighbours with the same advice share it."""
    for advice, run in groupby(enumerate(suggestions, 1), lambda pair: pair[1].advice):
        alike = [*run]
        yield from (Paragraph(f"{number}. {suggestion.finding}") for number, suggestion in alike)
        which = f"For each of {joined(str(number) for number, _ in alike)}: " if alike[1:] else ""
        yield Paragraph(which + advice, "advice")


def _proposal(subject: Subject, proposal: Proposal) -> Iterator[Block]:
    effect = proposal.effect
    found = "replayed" if effect.method == "replay" else "estimated"
    yield from (Heading("A proposed policy"), Paragraph(proposal.summary))
    yield Facts(
        [
            (f"{cells.distance(effect.mae)} points", "from target on average, under the present policy"),
            (f"{cells.distance(effect.proposed_mae)} points", f"under the proposed policy ({found})"),
        ]
    )
    groups = ("Target", f"Delivered ({found})")
    columns = [Column(title, group=group) for group in groups for title in ("Present", "Proposed", "Points")]
    rows: list[list[Cell]] = [
        [
            subject.name(d.name),
            *_change(d.target_share, d.proposed_target_share),
            *_change(d.delivered_share, d.proposed_delivered_share),
        ]
        for d in effect.domains
    ]
    yield from (Paragraph(effect.description), Table([DOMAIN, *columns], rows, dense=True))
    yield Heading("The change to the policy file")
    yield Paragraph(
        "Lines that begin with a minus go, and those with a plus are added. "
        f"Nothing changes until the centre's staff edit {proposal.file or 'the policy'}.",
        "note",
    )
    yield Code(proposal.diff.rstrip("\n"), diff=True)


def _change(present: float, proposed: float) -> list[Text]:
    before, after = percent(present), percent(proposed)
    changed = Text(after, "plain" if after == before else "strong")
    return [Text(before), changed, Text(cells.points(proposed - present))]


def revisions(subject: Subject) -> Iterator[Section]:
    blocks: list[Block] = []
    columns = [Column(title, group=subject.unit_title) for title in ("As reported", "Now", "Change")]
    for revision in subject.report.revisions:
        rows = [
            [subject.name(name), *texts(rounded(kept), rounded(now), cells.signed_hours(now - kept))]
            for name, (kept, now) in revision.hours.items()
        ]
        # The note may name any domain, so a domain's own report leaves it out.
        note = "" if subject.report.domain else revision.note
        blocks += [
            Heading(show_range(revision.start, revision.end)),
            Paragraph(f"First reported on {show_date(revision.kept_at)}. {note}".strip()),
            *([Table([DOMAIN, *columns], rows, dense=True)] if rows else []),
        ]
    if blocks:
        yield Section("Revisions of closed periods", "revisions", blocks)
