"""Whether the user that fairsteer runs as may see everything, and write what each lever writes."""

from collections.abc import Iterator

from fairsteer.model.findings import Finding, Level
from fairsteer.model.knobs import Kind
from fairsteer.schedulers.slurm.checks.case import (
    CLASS_PRIORITY,
    JOB_SITE_FACTOR,
    PARTITION_PRIORITY,
    QOS_PRIORITY,
    Case,
    listed,
)
from fairsteer.schedulers.slurm.site import Privilege
from fairsteer.schedulers.slurm.writes import name_problem

_LEVEL_NAMES = {Privilege.OPERATOR: "Operator", Privilege.ADMIN: "Admin"}


def check(case: Case) -> Iterator[Finding]:
    lacking = [found for lever in case.reach.knobs for found in _privilege(case, lever)]
    yield from lacking
    if case.reach.knobs and not lacking:
        yield Finding(Level.OK, "privilege", f"User {case.site.caller.name} may make every lever's changes.")
    if case.site.caller.privilege is Privilege.NONE:
        yield from _private_data(case)
    yield from _names(case)
    yield from _shared_qos(case)


def grant(case: Case, privilege: Privilege) -> str:
    user = case.site.caller.name
    return (
        f"As a Slurm administrator, run `sacctmgr modify user where name={user} set "
        f"AdminLevel={_LEVEL_NAMES[privilege]}`. If Slurm does not know the user yet, first run "
        f"`sacctmgr add user {user} account=root Fairshare=0 MaxSubmitJobs=0`."
    )


def _privilege(case: Case, lever: str) -> Iterator[Finding]:
    caller = case.site.caller
    needs_admin = lever in (QOS_PRIORITY, PARTITION_PRIORITY, CLASS_PRIORITY) or case.names(lever, Kind.QOS)
    needed = Privilege.ADMIN if needs_admin else Privilege.OPERATOR
    if caller.privilege >= needed:
        return
    if needed is Privilege.OPERATOR and lever != JOB_SITE_FACTOR and _coordinates_all(case, lever):
        level = Level.WARNING
        message = (
            f"User {caller.name} is only a coordinator of these accounts, so Slurm may refuse some changes."
        )
    else:
        level = Level.NO_EFFECT
        message = (
            f"This lever's changes need Slurm's {_LEVEL_NAMES[needed]} level, which {caller.name} lacks."
        )
    yield Finding(level, "privilege", message, grant(case, needed), lever)


def _coordinates_all(case: Case, lever: str) -> bool:
    """A coordinator may change an account's users and sub-accounts, but not the account itself."""
    holders = {
        case.lineage(knob.name)[1] if knob.kind is Kind.ACCOUNT else knob.name.partition("/")[0]
        for knob in case.reach.knobs[lever]
    }
    # Slurm lists the sub-accounts that a coordinator reaches. In 24.11, a coordinator of root reaches none.
    return bool(holders) and holders <= case.site.caller.coordinates


def _private_data(case: Case) -> Iterator[Finding]:
    caller, hidden = case.site.caller, case.site.hidden
    fix = grant(case, Privilege.OPERATOR)
    if hidden:
        message = f"PrivateData hides {listed(hidden)} from user {caller.name}, so the shares would be wrong."
        yield Finding(Level.NO_EFFECT, "private-data", message, fix)
    elif "reservations" in case.site.flags("PrivateData"):
        message = f"PrivateData hides reservations from user {caller.name}, so they cannot count as use."
        yield Finding(Level.WARNING, "private-data", message, fix)


def _names(case: Case) -> Iterator[Finding]:
    for lever, knobs in case.reach.knobs.items():
        if odd := [repr(knob.name) for knob in knobs if name_problem(knob)]:
            yield Finding(
                Level.NO_EFFECT,
                "unsafe-name",
                f"fairsteer refuses to change {listed(odd)}: in a command, that name could reach more.",
                "Leave it out of the policy, or give it a name of only letters, digits and _ . @ : + -",
                lever,
            )


def _shared_qos(case: Case) -> Iterator[Finding]:
    others = set(case.site.clusters) - {case.site.setting("ClusterName").lower()}
    for lever in case.reach.knobs:
        if others and (names := case.names(lever, Kind.QOS)):
            yield Finding(
                Level.WARNING,
                "qos-shared",
                f"Clusters that share a database share their QOS, so a change to {listed(names)} also "
                f"reaches cluster {listed(others)}.",
                "Give this cluster QOS of its own (`sacctmgr add qos NAME`), or use another lever.",
                lever,
            )
