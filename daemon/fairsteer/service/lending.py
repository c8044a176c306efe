"""Loans in a cycle: whether they can be used here, and what is to be done about them now."""

from collections.abc import Iterator, Sequence

from fairsteer.actuation.recalls import open_notices, rounds_of_recalls, spared_runs
from fairsteer.control.levers.base import Ground
from fairsteer.control.loans import plan_loans
from fairsteer.control.queue import Queue
from fairsteer.model.findings import Finding, Level
from fairsteer.model.loans import LOANS, Lapse, LoanPlan, Wanted
from fairsteer.model.plan import Position
from fairsteer.model.text import listed
from fairsteer.policy.matching import qos_in_scope
from fairsteer.settings.config import Config
from fairsteer.settings.levers import ADVISED, Loans
from fairsteer.store.journal import Journal


def check_loans(config: Config, ground: Ground, usable: Sequence[str]) -> Iterator[Finding]:
    """`usable` names the other levers that passed their checks."""
    levers, placement = config.cluster.levers, config.advisers.placement
    if placement and placement.rebalance.requeue and not (levers.loans and levers.job_placement):
        message = "`rebalance.requeue` is on, but no job is moved without the levers loans and job_placement"
        yield Finding(Level.WARNING, "moves", message, "add both under `levers`, or turn it off")
    if (settings := config.cluster.levers.loans) is None:
        return
    if config.controller.strategy == "paper":
        message = "the `paper` strategy keeps no account of what a domain is due, so it recalls nothing"
        yield Finding(Level.WARNING, "loan-strategy", message, "set `controller.strategy: steer`", LOANS)
    if outside := [name for name in settings.qos if not qos_in_scope(ground.term.policy.scope, name)]:
        yield Finding(
            Level.NO_EFFECT if len(outside) == len(settings.qos) else Level.WARNING,
            "loan-scope",
            f"QOS {listed(outside)} is outside the policy's scope, so its jobs count for no domain",
            "correct `scope` in the policy, or name another QOS",
            LOANS,
        )
    if not set(usable) - {"gpu_caps", *ADVISED}:
        message = "no priority lever is in use, so recalled GPUs could go straight back to the same domain"
        yield Finding(Level.HARM, "loan-priority", message, "add a lever such as account_priority", LOANS)


def usable_loans(config: Config, findings: Sequence[Finding]) -> Loans | None:
    barred = any(finding.blocks and finding.lever in (None, LOANS) for finding in findings)
    return None if barred else config.cluster.levers.loans


def loans_due(
    config: Config,
    findings: Sequence[Finding],
    journal: Journal,
    queue: Queue,
    positions: Sequence[Position],
    moves: Sequence[Wanted] = (),
) -> LoanPlan:
    notices, settings = open_notices(journal), usable_loans(config, findings)
    if settings is None:
        return LoanPlan(lapsed=tuple(Lapse(notice, "loans are not in use") for notice in notices))
    if any(finding.check == "other-cluster" for finding in findings):
        why = "another cluster has not been read lately, so it is not known who is past their due"
        return LoanPlan(lapsed=tuple(Lapse(notice, why) for notice in notices))
    oldest = min((job.eligible for job in queue.asked.jobs), default=queue.snapshot.taken)
    rounds = rounds_of_recalls(journal, oldest)
    since = min((job.start for job in queue.held.jobs if job.start), default=queue.snapshot.taken)
    return plan_loans(
        queue, positions, notices, settings, config.cycle, rounds, spared_runs(journal, since), moves
    )
