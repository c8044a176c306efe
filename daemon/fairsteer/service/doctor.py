"""Checks everything that the daemon depends on, and changes nothing."""

import os
import time
from collections.abc import Iterator
from pathlib import Path

from fairsteer.control.levers.choose import hard_ceilings
from fairsteer.errors import FairsteerError, InputError
from fairsteer.model.findings import Finding, Level
from fairsteer.model.loans import LOANS
from fairsteer.model.text import counted
from fairsteer.model.times import MINUTE
from fairsteer.policy.targets import compute_targets
from fairsteer.policy.timeline import Decision
from fairsteer.service.connect import held_elsewhere, open_scheduler, open_store
from fairsteer.service.lending import usable_loans
from fairsteer.service.reporting_checks import check_reporting
from fairsteer.service.standing import Standing
from fairsteer.service.state_checks import check_state_dir
from fairsteer.service.steering import examine, survey
from fairsteer.settings.config import Config
from fairsteer.store.database import NoStoreYet
from fairsteer.store.store import Store


def diagnose(config: Config, decision: Decision) -> list[Finding]:
    valid = Finding(Level.OK, "policy", f"{_near(config.policy)} is valid")
    findings = [] if config.approval.required else [valid]
    store = None
    try:
        store = open_store(config)
        findings.append(Finding(Level.OK, "store", f"the store {store.database.name} is up to date"))
        findings += [Finding(Level.WARNING, "left-behind", what) for what in held_elsewhere(config)]
        findings += Standing.of(config, store.database).findings(int(time.time()))
    except NoStoreYet as error:
        findings.append(_yet_to_be_made(error))
    except FairsteerError as error:
        findings.append(Finding(Level.BROKEN, "store", str(error), "correct `store`, or start the database"))
    findings += check_state_dir(config)
    try:
        findings += _cluster(config, decision, store)
    except InputError:
        raise
    except FairsteerError as error:
        fix = f"correct that; the configuration has the cluster's name and `{config.cluster.scheduler}` block"
        findings.append(Finding(Level.BROKEN, "scheduler", str(error), fix))
    return findings + check_reporting(config.reports, decision, int(time.time()))


def _yet_to_be_made(error: NoStoreYet) -> Finding:
    if error.folder and not os.access(error.folder, os.W_OK | os.X_OK):
        message = f"there is no store {error.name}, and this user cannot make one in {error.folder}"
        return Finding(
            Level.BROKEN, "store", message, "set `store` to a file in a folder of the daemon's user"
        )
    return Finding(Level.OK, "store", f"the store {error.name} will be made on first use")


def _cluster(config: Config, decision: Decision, store: Store | None) -> Iterator[Finding]:
    scheduler = open_scheduler(config, store)
    snapshot = scheduler.snapshot()
    scheduler.jobs_between(snapshot.taken - MINUTE, snapshot.taken)
    also = (len(snapshot.accounts), "account") if snapshot.accounts else (len(snapshot.queue), "job")
    seen = f"{counted(sum(bool(node.name) for node in snapshot.nodes), 'node')}, {counted(*also)}"
    yield Finding(Level.OK, "scheduler", f"cluster {config.cluster_name} and its accounting answer: {seen}")
    term = decision.term_at(snapshot.taken)
    ground = survey(
        config.cluster_name, term, snapshot, snapshot.accounts, store.journal.holdings() if store else {}
    )
    ceilings = hard_ceilings(term.policy, compute_targets(term.policy, term.span))
    levers, findings = examine(config, scheduler, ground, ceilings, store)
    yield from findings
    for lever in levers:
        yield Finding(
            Level.OK, "usable", f"can be used, on {counted(len(lever.knobs), 'object')} now", "", lever.name
        )
    if loans := usable_loans(config, findings):
        lent = sum(job.requeueable and job.qos.lower() in loans.qos for job in ground.queue.held.jobs)
        yield Finding(Level.OK, "usable", f"can be used; {counted(lent, 'job')} on loan now", "", LOANS)


def _near(path: Path) -> Path:
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path
