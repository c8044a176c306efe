"""The glossary, and where the report came from."""

from fairsteer.reports.pages.cells import Subject
from fairsteer.reports.pages.document import Block, Code, Paragraph, Section, Terms
from fairsteer.reports.wording import joined, show_date, show_range

_ONE = {"gpu": "One GPU", "cpu": "One CPU", "node": "One node"}


def glossary(subject: Subject) -> Section:
    unit, one = subject.unit, _ONE.get(subject.report.resource, "One billing unit")
    terms = [
        ("Domain", "A field or group to which the policy gives a share. It holds one or more accounts."),
        (
            subject.unit_title,
            f"{one} held by a job for one hour counts as one, whether or not the job succeeds.",
        ),
        ("Period", "The stretch of time over which the shares are promised."),
        ("Share", f"A domain's part of the {unit} delivered to all domains. Idle time is nobody's share."),
        ("Point", "A percentage point: from 34% to 30% is 4 points."),
        ("Target", "The share that the policy promises."),
        (
            "Attainable",
            "What a perfect scheduler would have given: the target, less what the domain did not ask for, "
            "plus its part of what others left.",
        ),
        (
            "Did not ask",
            "Attainable less target, also called the demand gap. Below 0, the domain submitted too little "
            "work to fill its share. Above 0, it had room for more, because others left theirs. No scheduler "
            "can close this gap.",
        ),
        (
            "Asked and was not served",
            "Delivered less attainable, also called the scheduling gap. Below 0, the domain's jobs waited "
            "while others ran. Above 0, it got hours that others were due. Steering works on this gap.",
        ),
        (
            "Heading for",
            "The share on which a domain ends the period at the recent pace, or by the forecast.",
        ),
        (
            "Likely range",
            "It ends within this about eight times in ten. In bold, all of it is short of target.",
        ),
        (
            "Lent, borrowed",
            "The hours by which a domain ran below or above its target, added up window by window.",
        ),
        (
            "Cap hit",
            "A window in which a domain asked for more than its past demand or its ceiling allows for.",
        ),
    ]
    return Section("Glossary", "glossary", [Terms(terms)], new_page=subject.delivered)


def about(subject: Subject) -> Section:
    report, origin = subject.report, subject.report.origin
    known = origin.data_from and origin.data_to and show_range(origin.data_from, origin.data_to)
    read = (
        ""
        if report.timezone == report.policy_timezone
        else f"; records without a zone were read as {report.timezone}"
    )
    items = [
        ("Policy version", joined(origin.policies, 12)),
        ("Records from", joined(origin.sources, 12)),
        ("Cluster", joined(origin.clusters, 12)),
        ("Records cover", known or "No jobs"),
        ("Counted up to", show_date(report.as_of) if report.as_of else ""),
        ("Time zone", report.policy_timezone + read),
        ("Users' names", "Hidden" if origin.users_hidden else ""),
        ("Made by", origin.program),
    ]
    blocks: list[Block] = [Terms([(term, value) for term, value in items if value])]
    if origin.command:
        blocks += [
            Paragraph(
                "This command makes the report again. End the name in .pdf or .xlsx for those formats."
            ),
            Code(f"{origin.command} --output report.html"),
        ]
    return Section("About this report", "about", blocks)
