"""Takes out of a report what its reader is not meant to see."""

import shlex
from collections.abc import Collection, Iterable
from dataclasses import replace
from typing import TypeVar

from fairsteer.errors import InputError
from fairsteer.model.actions import FREE_TEXT
from fairsteer.model.text import listed
from fairsteer.policy.load import NO_ACCOUNT
from fairsteer.reports.model import Balance, DomainDetail, PeriodReport, Report
from fairsteer.reports.verdict import unassigned_verdict

_AnyBalance = TypeVar("_AnyBalance", bound=Balance)


def without_users(report: Report, users: Collection[str]) -> Report:
    """Users are numbered within each domain. An account that is named after one of `users` is hidden too."""
    names = {user.lower() for user in users if user}
    aliases: dict[str, str] = {}

    def account(name: str) -> str:
        return (
            aliases.setdefault(name, f"personal account {len(aliases) + 1}")
            if name.lower() in names
            else name
        )

    def balance(found: _AnyBalance) -> _AnyBalance:
        return replace(found, unassigned_accounts=[*map(account, found.unassigned_accounts)])

    def detail(found: DomainDetail) -> DomainDetail:
        accounts = [replace(use, name=account(use.name)) for use in found.accounts]
        numbered = [replace(use, name=f"user {rank}") for rank, use in enumerate(found.users, 1)]
        return replace(found, accounts=accounts, users=numbered)

    steering = report.steering
    if steering:
        events = [
            replace(e, actor="", detail="" if e.action in FREE_TEXT else e.detail) for e in steering.events
        ]
        steering = replace(steering, events=events)
    details = [*map(detail, report.details)]
    summary = balance(report.summary) if report.summary else None
    naming, numbering = (unassigned_verdict(each, report.resource) for each in (report.summary, summary))
    return replace(
        report,
        verdict=[numbering if said == naming else said for said in report.verdict],
        warnings=[*map(_without_accounts, report.warnings)],
        details=details,
        summary=summary,
        periods=[*map(balance, report.periods)],
        earlier=[*map(balance, report.earlier)],
        steering=steering,
        origin=replace(report.origin, users_hidden=True),
    )


def _without_accounts(warning: str) -> str:
    """The policy may list the personal account of somebody who has no job, and so is no known user."""
    if not warning.startswith(NO_ACCOUNT):
        return warning
    return f"{warning.partition('; it lists ')[0]}; check its accounts in the policy"


def find_domain(name: str, domains: Iterable[str]) -> str:
    """By its whole name or by a last part that only it has, in any case. It may hold other domains."""
    paths = [domain.split("/") for domain in domains]
    known = list(dict.fromkeys("/".join(path[: depth + 1]) for path in paths for depth in range(len(path))))
    found = [domain for domain in known if f"/{domain}".lower().endswith(f"/{name.strip().lower()}")]
    if name in known or len(found) == 1:
        return name if name in known else found[0]
    fault = "could be several domains" if found else "is no domain of the policy"
    raise InputError(f"--domain {name!r} {fault}; write one of {listed(found or known, 20)}")


def narrowed(report: Report, domain: str) -> Report:
    """To one domain, or to those within it. The cluster's totals stay."""

    def mine(name: str | None) -> bool:
        return name is not None and f"{name}/".startswith(f"{domain}/")

    def balance(found: _AnyBalance) -> _AnyBalance:
        return replace(found, domains=[d for d in found.domains if mine(d.name)], unassigned_accounts=[])

    def period(found: PeriodReport) -> PeriodReport:
        return replace(balance(found), targets=[target for target in found.targets if mine(target.name)])

    details, outlook = [detail for detail in report.details if mine(detail.name)], report.outlook
    others = {d.name for period in report.periods for d in period.domains if not mine(d.name)}
    about_others = tuple(f"{NO_ACCOUNT} {name};" for name in others)
    revisions = [replace(r, hours={n: h for n, h in r.hours.items() if mine(n)}) for r in report.revisions]
    return replace(
        report,
        domain=domain,
        warnings=[said for said in report.warnings if not said.startswith(about_others)],
        verdict=[said for detail in details for said in detail.verdict[: 1 if details[1:] else None]]
        or [f"Nothing is known of {domain} in this range."],
        summary=balance(report.summary) if report.summary else None,
        periods=[*map(period, report.periods)],
        earlier=[*map(period, report.earlier)],
        outlook=replace(outlook, domains=[h for h in outlook.domains if mine(h.name)]) if outlook else None,
        details=details,
        suggestions=[suggestion for suggestion in report.suggestions if mine(suggestion.domain)],
        proposal=None,
        energy=report.energy
        and replace(report.energy, domains=[d for d in report.energy.domains if mine(d.name)]),
        revisions=[revision for revision in revisions if revision.hours],
        origin=replace(report.origin, command=f"{report.origin.command} --domain {shlex.quote(domain)}"),
    )
