"""Finds the site's settings that would make a lever useless or harmful. Makes no call."""

from collections.abc import Collection

from fairsteer.model.cluster import Snapshot
from fairsteer.model.findings import Finding, Level
from fairsteer.model.jobs import Rejected
from fairsteer.model.reach import Reach
from fairsteer.model.text import counted
from fairsteer.schedulers.pbs.checks import fairshare, hooks, order, server
from fairsteer.schedulers.pbs.checks.case import Case
from fairsteer.schedulers.pbs.site import Site
from fairsteer.settings.pbs import Pbs


def inspect_site(
    site: Site, snapshot: Snapshot, reach: Reach, settings: Pbs, rejected: Collection[Rejected]
) -> list[Finding]:
    case = Case(site, snapshot, reach, settings)
    findings = [found for topic in (server, order, hooks, fairshare) for found in topic.check(case)]
    if rejected:
        first = min(rejected)
        message = (
            f"{counted(len(rejected), 'line')} of the accounting logs cannot be read, so a job may count "
            f"for too little; the first is line {first.line} of {first.source}"
        )
        fix = "`fairsteer usage FILE` says what is wrong with each. The warning ends as they grow old."
        findings.append(Finding(Level.WARNING, "log-lines", message, fix))
    return findings
