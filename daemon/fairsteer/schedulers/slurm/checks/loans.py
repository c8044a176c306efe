"""Whether users can offer jobs on loan, do so only by choice, and whether fairsteer may recall them."""

from collections.abc import Iterator

from fairsteer.model.findings import Finding, Level
from fairsteer.model.loans import LOANS
from fairsteer.schedulers.slurm.checks.access import grant
from fairsteer.schedulers.slurm.checks.case import Case, in_slurm_conf, listed
from fairsteer.schedulers.slurm.site import Privilege


def check(case: Case) -> Iterator[Finding]:
    if case.reach.loan_qos:
        yield from (Finding(*found, LOANS) for found in _problems(case))


def _problems(case: Case) -> Iterator[tuple[Level, str, str, str]]:
    site, named = case.site, case.reach.loan_qos
    if missing := named - site.qos.keys():
        fix = f"Run `sacctmgr add qos {min(missing)}`, or correct `loans.qos`."
        yield Level.NO_EFFECT, "loan-qos", f"Slurm has no QOS {listed(missing)}.", fix
    granted = frozenset().union(*site.granted_qos.values())
    partitions = [partition for partition in case.gpu_partitions if case.in_scope(partition)]
    for name in sorted(named - missing):
        if name not in granted:
            fix = f"Run `sacctmgr modify user where account=ACCOUNT set qos+={name}`."
            yield Level.WARNING, "loan-qos", f"No account may use QOS {name}.", fix
        if partitions and not any(partition.admits(name) for partition in partitions):
            fix = "In slurm.conf, correct a partition's `AllowQos` or `DenyQos`."
            yield Level.WARNING, "loan-qos", f"No GPU partition in scope admits QOS {name}.", fix
    if unchosen := named & site.default_qos:
        message = f"Some users' jobs get QOS {listed(unchosen)} without asking, so they have not opted in."
        fix = "Give loans a new QOS, which is nobody's `DefaultQOS` or only one. Queued jobs keep this one."
        yield Level.HARM, "loan-default", message, fix
    if site.setting("JobRequeue").lower() in ("0", "no"):
        message = "With JobRequeue=0, only jobs submitted with `--requeue` can be recalled."
        fix = f"Tell users to add `--requeue`. Or: {in_slurm_conf('JobRequeue=1')}"
        yield Level.WARNING, "loan-requeue", message, fix
    if site.caller.privilege is Privilege.NONE:
        yield _privilege(case)


def _privilege(case: Case) -> tuple[Level, str, str, str]:
    """Slurm lets a coordinator signal and requeue the jobs of its accounts."""
    name, fix = case.site.caller.name, grant(case, Privilege.OPERATOR)
    borrowers = [account for account, qos in case.site.granted_qos.items() if qos & case.reach.loan_qos]
    if borrowers and all(case.site.caller.coordinates.intersection(case.lineage(a)) for a in borrowers):
        message = f"User {name} is only a coordinator, so it cannot recall jobs outside its accounts."
        return Level.WARNING, "privilege", message, fix
    message = f"Recalling other users' jobs needs Slurm's Operator level, which {name} lacks."
    return Level.NO_EFFECT, "privilege", message, fix
