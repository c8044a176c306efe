"""Sets up the simulated cluster as a site that follows a trial's strategy would have it."""

from dataclasses import asdict, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fairsteer.control.runs import AsOf
from fairsteer.model.grouping import grouped
from fairsteer.model.jobtable import JobTable
from fairsteer.model.shares import Vector
from fairsteer.model.times import DAY
from fairsteer.policy.matching import Matcher, in_scope
from fairsteer.policy.schema import UNASSIGNED
from fairsteer.policy.targets import Targets, compute_targets, needs_history
from fairsteer.policy.timeline import Term, Timeline
from fairsteer.reports.books import Books
from fairsteer.reports.clerk import Clerk
from fairsteer.reports.records import RecordsInMemory
from fairsteer.sim.accounts import ROOT
from fairsteer.sim.cluster import SimulatedCluster
from fairsteer.sim.site import Period, Site
from fairsteer.whatif.trial import CLUSTER, Strategy, Trial

_FAIR_TREE = Site(age_weight=1_000, fairshare_weight=10_000, association_weight=0, half_life=7 * DAY)
_STEERED = replace(_FAIR_TREE, association_weight=1_000_000, qos_weight=1_000_000, partition_weight=1_000_000)
SITES: dict[Strategy, Site] = {
    "fifo": replace(_FAIR_TREE, fairshare_weight=0),
    "equal-shares": _FAIR_TREE,
    "fairtree": _FAIR_TREE,
    "fairtree-reset": replace(_FAIR_TREE, half_life=None),
    "paper": _STEERED,
    "steer": _STEERED,
}
STEERED: tuple[Strategy, ...] = ("paper", "steer")
ALL_SHARES = 1_000_000
"""What the domains' shares add up to. Unassigned jobs keep Slurm's default of 1."""


class Simulation:
    """A trial's cluster, whose tree is root > an account for each domain > the trace's accounts > users.

    A job stays in the domain that it had when it became eligible. One out of scope counts as unassigned.
    """

    def __init__(self, trial: Trial) -> None:
        self.trial = trial
        self.tree: dict[str, str] = {}
        self.domain_of: dict[str, str] = {}
        """For every simulated account."""
        self._taken = {ROOT, *trial.jobs.distinct("account")}
        domains = [name for _, policy in trial.decision.versions for name in policy.leaves()]
        self.account_of = {
            domain: self._add(self._unused(f"domain:{domain}"), ROOT, domain)
            for domain in dict.fromkeys([*domains, UNASSIGNED])
        }
        """The account at the top of each domain."""
        self._targets: dict[int, Targets] = {}
        eligible = np.fmax(trial.jobs.numbers("submit"), trial.jobs.numbers("eligible"))
        self._start = int(eligible.min()) if len(eligible) else 0
        self.cluster = SimulatedCluster(
            self._placed(_domains_of(trial, eligible)),
            name=CLUSTER,
            nodes=trial.nodes,
            gpus_per_node=trial.gpus_per_node,
            accounts=self.tree,
            start=self._start,
            patience=trial.patience,
            site=_site(trial),
            calendar=None if trial.strategy in ("fifo", "equal-shares") else self._period,
            mix=trial.mix,
        )

    def records(self) -> JobTable:
        """Every record so far, under the trace's own names."""
        return self.cluster.hindsight(self.trial.jobs)

    def targets(self, term: Term) -> Targets:
        """For a term that has begun. Past usage and carry-over come from the replay itself."""
        if term.span.start not in self._targets:
            if needs_history(term.policy) and term.span.start > self._start:
                clerk = Clerk(RecordsInMemory(CLUSTER, self.records(), self.trial.tree))
                timeline, as_of = Timeline.of(self.trial.decision), AsOf(self.cluster.now)
                books = Books([clerk], timeline, as_of, lambda past: self._targets.get(past.span.start))
                self._targets[term.span.start] = books.targets(term)
            else:
                self._targets[term.span.start] = compute_targets(term.policy, term.span)
        return self._targets[term.span.start]

    def _period(self, moment: int) -> Period:
        term = self.trial.decision.term_at(moment)
        shares = {account: 0 for domain, account in self.account_of.items() if domain != UNASSIGNED}
        for domain, target in self.targets(term).items():
            shares[self.account_of[domain]] = round(target.share * ALL_SHARES)
        return Period(term.span.end, shares, reset=self.trial.strategy == "fairtree-reset")

    def _placed(self, domains: pa.Array) -> JobTable:
        """An account whose jobs are in several domains has a copy, under another name, in each other one."""
        jobs = self.trial.jobs

        def account_for(account: str, domain: str) -> str:
            name = self._unused(f"{account}@{domain}") if account == ROOT or account in self.tree else account
            return self._add(name, self.account_of[domain], domain)

        pairs = grouped(pa.table({"account": jobs.arrow["account"], "domain": domains}), "account", "domain")
        jobs = jobs.replaced(account=pairs.each(account_for, object))
        return _for_levers(jobs, domains, self.trial) if self.trial.strategy in STEERED else jobs

    def _unused(self, name: str) -> str:
        name = name.lower().replace("/", ".")
        while name in self._taken:
            name += "_"
        self._taken.add(name)
        return name

    def _add(self, account: str, parent: str, domain: str) -> str:
        self.tree[account], self.domain_of[account] = parent, domain
        return account


def _domains_of(trial: Trial, eligible: Vector) -> pa.Array:
    versions = trial.decision.versions
    matchers = [Matcher(policy, trial.tree) for _, policy in versions]

    def domain(version: int, account: str, project: str, group: str, partition: str, qos: str) -> str:
        counts = in_scope(versions[version][1].scope, partition, qos)
        return matchers[version].name(account, project, group, partition) if counts else UNASSIGNED

    in_force = np.searchsorted([since for since, _ in versions[1:]], eligible, side="right")
    table = trial.jobs.arrow.append_column("version", pa.array(in_force))
    alike = grouped(table, "version", "account", "project", "group", "partition", "qos")
    return pa.array(alike.each(domain, object), pa.string())


def _site(trial: Trial) -> Site:
    site = replace(SITES[trial.strategy], checkpoint=trial.checkpoint, **asdict(trial.scheduling))
    levers = trial.config.cluster.levers
    if trial.strategy not in STEERED:
        return site
    qos = (*_qos_of_domains(trial).values(), *(levers.loans.qos if levers.loans else ()))
    return replace(site, qos=qos, partitions=tuple(_partitions_of_domains(trial).values()))


def _qos_of_domains(trial: Trial) -> dict[str, str]:
    levers = trial.config.cluster.levers
    named = (lever.qos for lever in (levers.gpu_caps, levers.qos_priority) if lever)
    return {domain: qos for names in named for domain, qos in names.items()}


def _partitions_of_domains(trial: Trial) -> dict[str, str]:
    lever = trial.config.cluster.levers.partition_priority
    return dict(lever.partitions) if lever else {}


def _for_levers(jobs: JobTable, domains: pa.Array, trial: Trial) -> JobTable:
    """Users submit to the QOS and partition that the levers name for their domain, or to that of loans."""
    for column, names in (("qos", _qos_of_domains(trial)), ("partition", _partitions_of_domains(trial))):
        if names:
            pairs = grouped(pa.table({"domain": domains, "own": jobs.arrow[column]}), "domain", "own")
            jobs = jobs.replaced(**{column: pairs.each(names.get, object)})
    if loans := trial.config.cluster.levers.loans:
        opts_in = np.random.default_rng(trial.seed).random(len(jobs)) < trial.opt_in
        jobs = jobs.replaced(qos=pc.if_else(pa.array(opts_in), loans.qos[0], jobs.arrow["qos"]))
    return jobs
