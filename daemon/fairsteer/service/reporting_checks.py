"""What `doctor` checks of the `reports` section. It sends nothing and writes nothing."""

import os
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from zoneinfo import ZoneInfo

from fairsteer.advisers.placement.energy import Readings
from fairsteer.advisers.placement.files import Machines, read_nodes
from fairsteer.advisers.placement.readings import CARBON, POWER, read_readings
from fairsteer.errors import InputError
from fairsteer.model.findings import Finding, Level
from fairsteer.model.text import counted, listed
from fairsteer.model.times import show_moment
from fairsteer.policy.timeline import Decision
from fairsteer.reports.privacy import find_domain
from fairsteer.service.credentials import mail_password, signing_key, trust, webhook_url
from fairsteer.settings.reports import EnergyFiles, Mail, Reports
from fairsteer.settings.schedule import parse_schedule

_CHECK = "reports"


def check_reporting(settings: Reports, decision: Decision, now: int) -> list[Finding]:
    if settings == Reports():
        return []
    domains = [name for _, policy in decision.versions for name in policy.leaves()]
    problems = [*_folder(settings.folder), *_secrets(settings), *_leads(settings.mail, domains)]
    problems += _energy(settings.energy) if settings.energy else ()
    if any(problem.blocks for problem in problems):
        return problems
    return [Finding(Level.OK, _CHECK, _outline(settings, decision, now)), *problems]


def _outline(settings: Reports, decision: Decision, now: int) -> str:
    term, schedule = decision.term_at(now), parse_schedule(settings.schedule)
    zone = ZoneInfo(term.policy.timezone)
    places = [
        "the store",
        *([str(settings.folder)] if settings.folder else []),
        *([f"mail through {settings.mail.host}"] if settings.mail else []),
        *([counted(len(settings.webhooks), "webhook")] if settings.webhooks else []),
    ]
    closing = show_moment(term.span.end + settings.settle, zone)
    said = f"reports go to {listed(places)}; this period's is due at {closing}"
    if schedule and (due := schedule.after(now, zone)):
        said += f", and the schedule's next time is {show_moment(due, zone)}"
    return f"{said} ({zone.key})"


def _folder(folder: Path | None) -> Iterator[Finding]:
    if folder:
        there = next(path for path in (folder, *folder.absolute().parents) if os.path.lexists(path))
        if not (os.path.isdir(there) and os.access(there, os.W_OK | os.X_OK)):
            said = f"reports cannot be written to {folder}, as {there} is no folder that this user can write"
            yield Finding(Level.BROKEN, _CHECK, said, "correct `reports.folder`, or the folder's owner")


def _secrets(settings: Reports) -> Iterator[Finding]:
    reads: list[tuple[str, Callable[[], object]]] = []
    files = []
    if mail := settings.mail:
        reads += [("mail", partial(mail_password, mail))] if mail.user else []
        reads.append(("mail", partial(trust, mail.ca_file)))
        files.append(mail.password_file)
    for name, hook in settings.webhooks.items():
        each = (partial(webhook_url, hook), partial(signing_key, hook), partial(trust, hook.ca_file))
        reads += [(f"webhooks.{name}", read) for read in each]
        files += [hook.url_file, hook.secret_file]
    for key, read in reads:
        try:
            read()
        except InputError as error:
            yield Finding(Level.BROKEN, _CHECK, str(error), f"correct that, or `reports.{key}`")
    for file in dict.fromkeys(files):
        if file and os.path.isfile(file) and file.stat().st_mode & 0o004:
            yield Finding(
                Level.WARNING, _CHECK, f"every user can read the secret in {file}", f"chmod o-r {file}"
            )


def _energy(files: EnergyFiles) -> Iterator[Finding]:
    """Reports are made without a file that cannot be used, so this only warns."""
    readers: dict[str, Callable[[Path], Machines | Readings]] = {
        "nodes_file": read_nodes,
        "power": partial(read_readings, quantity=POWER),
        "carbon": partial(read_readings, quantity=CARBON),
    }
    for key, path in files:
        try:
            warnings = readers[key](path).warnings if path else ()
        except InputError as error:
            warnings = (str(error),)
        for said in warnings:
            yield Finding(Level.WARNING, _CHECK, said, f"correct that, or `reports.energy.{key}`")


def _leads(mail: Mail | None, domains: list[str]) -> Iterator[Finding]:
    for name in mail.leads if mail else ():
        try:
            find_domain(name, domains)
        except InputError:
            said = f"{name!r} under `reports.mail.leads` is not one domain of the policy, so gets no page"
            yield Finding(Level.BROKEN, _CHECK, said, f"write one of {listed(dict.fromkeys(domains), 20)}")
