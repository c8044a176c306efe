"""Works out a first policy, and the levers that fit a site."""

import json
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fairsteer.control.levers.choose import hard_ceilings
from fairsteer.control.meter import Meter
from fairsteer.errors import InputError
from fairsteer.importers import pbs
from fairsteer.model.cluster import AccountTree, Snapshot, lineage
from fairsteer.model.findings import Finding, Level
from fairsteer.model.grouping import grouped
from fairsteer.model.jobs import Job, Resource
from fairsteer.model.jobtable import JobTable
from fairsteer.model.sightings import latest
from fairsteer.model.text import listed, printable
from fairsteer.model.times import DAY
from fairsteer.policy.load import load_policy
from fairsteer.policy.matching import Matcher
from fairsteer.policy.schema import UNASSIGNED, Policy
from fairsteer.policy.targets import compute_targets
from fairsteer.policy.timeline import Decision, Term
from fairsteer.schedulers.base import Scheduler
from fairsteer.schedulers.connect import find_local
from fairsteer.service.connect import open_scheduler
from fairsteer.service.sources import Sources
from fairsteer.service.steering import examine, survey
from fairsteer.settings.config import Config
from fairsteer.settings.levers import NOT_ON
from fairsteer.settings.yamlfile import parse_yaml

_HISTORY = 27 * DAY
_MOST_DOMAINS = 12
_SITE_FACTOR_TOPS = (10**5, 10**6, 10**7, 10**8, 10**9)


@dataclass(frozen=True)
class Fit:
    lever: str
    settings: dict[str, Any]
    findings: Sequence[Finding] = ()

    @property
    def objection(self) -> str:
        return next((finding.message for finding in self.findings if finding.blocks), "")


@dataclass(frozen=True)
class Draft:
    cluster: str
    policy: str | None
    """The starter policy's text, unless a policy was given."""
    fits: Sequence[Fit]
    chosen: Sequence[str]
    way: Mapping[str, Any]
    """The cluster's settings that say how to reach it."""


def draft_from_files(sources: Sources, scheduler: str | None = None) -> Draft:
    """With no cluster to ask, it picks the lever that needs no priority weight and keeps to any scope."""
    jobs = latest(JobTable.joined(sources.read_files()))
    names = [name for name in jobs.distinct("cluster") if name]
    if len(names) > 1:
        raise InputError(f"the files hold the clusters {listed(names)}; choose one with --cluster")
    if sources.policy_file:
        sources.read_policy()
    scheduler = scheduler or ("pbs" if pbs.NAME in sources.notes.formats.values() else "slurm")
    way = {} if scheduler == "slurm" else {"scheduler": scheduler}
    resource = _resource(sources, bool(jobs.numbers("gpus").any()))
    kind = _charged_by(jobs) if way else "account"
    policy = None if sources.policy_file else starter_policy(jobs, {}, resource, sources.zone.key, kind=kind)
    servers = {
        name.split(".")[1].partition("@")[0] for name in jobs.distinct("job_id") if way and "." in name
    }
    cluster = sources.cluster_name or next(iter([*names, *sorted(servers)]), "cluster")
    return Draft(cluster, policy, [Fit("job_site_factor", {})], ["job_site_factor"], way)


def draft_from_cluster(sources: Sources, runs: str | None = None) -> Draft:
    cluster, way = find_local(runs, sources.cluster_name)
    scheduler = open_scheduler(
        Config.model_validate({"clusters": {cluster: way | {"levers": ["job_site_factor"]}}})
    )
    snapshot = scheduler.snapshot()
    weeks = range(snapshot.taken + 1, snapshot.taken - _HISTORY, -7 * DAY)
    jobs = latest(JobTable.joined(JobTable.of(scheduler.jobs_between(end - 7 * DAY, end)) for end in weeks))
    if sources.policy_file:
        text, decision = None, load_policy(sources.policy_file)
    else:
        resource = _resource(sources, any(node.size.gpus for node in snapshot.nodes))
        scope = starter_scope(snapshot) if resource == "gpu" else []
        kind = "account" if snapshot.traits.lists_accounts else _charged_by(jobs)
        text = starter_policy(jobs, snapshot.accounts, resource, sources.zone.key, scope, kind)
        decision = Decision(((0, parse_yaml(text, Path("the starter policy")).validate(Policy)),))
    term = decision.term_at(snapshot.taken)
    fits = fit_levers(cluster, scheduler, snapshot, term, jobs, way)
    best, caps = fits[0], fits[-1]
    needs_caps = best.objection or any(domain.hard_ceiling for domain in term.policy.leaves().values())
    chosen = [fit.lever for fit in ([best, caps] if needs_caps else [best]) if not fit.objection]
    return Draft(cluster, text, fits, chosen, way)


def _charged_by(jobs: JobTable) -> str:
    """Where a job names no account, its project stands in, or else its group. Levers need to know which."""
    names = set(grouped(jobs.arrow, "account", "project", "group").tuples())
    if names and all(account == group and not project for account, project, group in names):
        return "group"
    by_project = all(account == (project or group) for account, project, group in names)
    return "project" if names and by_project else "account"


def _resource(sources: Sources, has_gpus: bool) -> Resource:
    if not has_gpus and not sources.resource and not sources.policy_file:
        sources.notes.warnings.append("no GPUs were found, so the starter policy shares CPUs")
    return sources.resource or ("gpu" if has_gpus else "cpu")


def quoted(text: str) -> str:
    """As YAML needs it."""
    plain = re.fullmatch(r"[A-Za-z][\w./-]*", text) and text.lower() != "null"
    return text if plain else json.dumps(text, ensure_ascii=False)


def starter_policy(
    jobs: Sequence[Job],
    tree: AccountTree,
    resource: Resource,
    zone: str,
    partitions: Sequence[str] = (),
    kind: str = "account",
) -> str:
    """One domain for each of the busiest top-level accounts, with its share of past use."""
    tops = {name for name, parent in tree.items() if parent == "root"}
    while len(tops) == 1 and (below := {name for name, parent in tree.items() if parent in tops}):
        tops = below
    meter, used = Meter(resource), Counter[str](dict.fromkeys(sorted(tops), 0))
    table = JobTable.of(jobs)
    accounts = grouped(table.arrow, kind)
    charged = accounts.total(meter.amounts(table) * table.numbers("elapsed"))
    for (account,), seconds in zip(accounts.tuples(), charged.tolist(), strict=True):
        used[next((name for name in lineage(account, tree) if name in tops), account)] += round(seconds)
    total = used.total()

    def line(name: str, seconds: int, account: str) -> str:
        share = max(round(100 * seconds / total, 1), 0.1) if total else 1
        return f"  {quoted(name)}: {{share: {share:g}, {kind}s: [{quoted(account)}]}}"

    nameable = (a for a, _ in used.most_common() if re.fullmatch(r"[\w.-]+", a))
    named = [account for account in nameable if account not in (UNASSIGNED, "other", "root")][:_MOST_DOMAINS]
    domains = [line(account, used[account], account) for account in named]
    if len(named) < len(used) or not named:
        domains.append(line("other", total - sum(used[account] for account in named), "*"))
    scope = [f"scope: {{partitions: [{', '.join(map(quoted, partitions))}]}}"] if partitions else []
    origin = f"each {kind}'s part of past use, in percent" if total else "equal, as no past use was found"
    head = [f"# A starter policy. The shares are {origin}.", "# Put the committee's domains and shares here."]
    settings = ["version: 1", f"resource: {resource}", f"timezone: {zone}", "period: quarter"]
    return "\n".join([*head, *settings, *scope, "domains:", *domains]) + "\n"


def starter_scope(snapshot: Snapshot) -> list[str]:
    """Empty where every partition has GPUs, or none has, so that no scope is needed."""
    with_gpus = snapshot.gpu_partitions
    return sorted(with_gpus) if any(set(node.partitions) - with_gpus for node in snapshot.nodes) else []


def fit_levers(
    cluster: str,
    scheduler: Scheduler,
    snapshot: Snapshot,
    term: Term,
    jobs: Sequence[Job],
    way: Mapping[str, Any] = {},
) -> list[Fit]:
    """Every lever, put through the daemon's own checks. The best of those that set an order comes first."""
    ground = survey(cluster, term, snapshot, snapshot.accounts, {})
    ceilings = hard_ceilings(term.policy, compute_targets(term.policy, term.span))
    table = JobTable.of(jobs)
    used = table.where(ground.queue.meter.counts(table) & table.has("start"))

    def tried(lever: str, **settings: Any) -> Fit:
        config = Config.model_validate({"clusters": {cluster: {**way, "levers": {lever: settings}}}})
        found = examine(config, scheduler, ground, ceilings)[1]
        mine = [f for f in found if f.level != Level.OK and (f.lever == lever or (f.blocks and not f.lever))]
        return Fit(lever, settings, mine)

    def badness(fit: Fit) -> tuple[bool, bool]:
        return (bool(fit.objection), bool(fit.findings))

    qos, partitions = (_own(used, ground.queue.matcher, column) for column in ("qos", "partition"))
    trials: dict[str, list[dict[str, Any]]] = {
        "account_priority": [{}],
        "domain_priority": [{}],
        "job_site_factor": [{"top": top} for top in _SITE_FACTOR_TOPS],
        "qos_priority": [{"qos": qos}],
        "partition_priority": [{"partitions": partitions}],
        "queue_priority": [{"queues": partitions}],
        "fairshare": [{}],
    }
    fits = [
        min((tried(lever, **settings) for settings in each), key=badness)
        for lever, each in trials.items()
        if lever not in NOT_ON[way.get("scheduler", "slurm")]
    ]
    return [*sorted(fits, key=badness), tried("gpu_caps", **({"qos": qos} if qos else {}))]


def _own(jobs: JobTable, matcher: Matcher, column: str) -> dict[str, str]:
    """Each domain's QOS or partition, if every domain keeps to one that no other uses."""
    names = ("account", "project", "group", "partition")
    rows = grouped(jobs.arrow, *dict.fromkeys([*names, column])).tuples()
    pairs = {(matcher.name(*row[: len(names)]), row[-1]) for row in rows}
    own = {domain: name for domain, name in sorted(pairs) if domain != UNASSIGNED and name}
    return own if len(pairs) == len(own) == len(set(own.values())) == len(matcher.domains) else {}


def starter_config(draft: Draft, policy: str, store: str) -> str:
    named = "PBS_SERVER in pbs.conf" if draft.way.get("scheduler") else "ClusterName in slurm.conf"
    lines = [
        "version: 1",
        "mode: shadow    # plans and records; `enforce` also writes to the scheduler",
        f"policy: {quoted(policy)}",
        f"store: {quoted(store)}",
        "cycle: 15m",
        "clusters:",
        f"  {quoted(draft.cluster)}:    # must be {named}",
        *(
            f"    {key}: {value if isinstance(value, str) else json.dumps(value)}"
            for key, value in draft.way.items()
        ),
        "    levers:    # `fairsteer doctor` checks them",
    ]
    for fit in draft.fits:
        entry = f"{fit.lever}: {json.dumps(fit.settings, ensure_ascii=False)}"
        if fit.objection:
            lines.append(f"      # {fit.lever} does not fit: {_one_line(fit.objection)}")
        else:
            note = f"but {_one_line(fit.findings[0].message)}" if fit.findings else "too"
            lines.append(
                f"      {entry}" if fit.lever in draft.chosen else f"      # {entry}    # would fit {note}"
            )
    return "\n".join(lines) + "\n"


def _one_line(text: str) -> str:
    return printable(" ".join(text.split()))
