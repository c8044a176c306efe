"""The weights of a job's priority from slurm.conf, its parts from sprio, and Fair Tree from sshare."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import lru_cache

from fairsteer.importers.slurm_fields import parse_duration
from fairsteer.model.cluster import Snapshot, lineage
from fairsteer.model.knobs import SHARE_OF_PARENT, Field, Kind, Knob
from fairsteer.model.ranking import Factor, Member, Priority, Ranking, Share
from fairsteer.schedulers.slurm.database import ROOT, Association
from fairsteer.schedulers.slurm.family import passes_priority_down, selection
from fairsteer.schedulers.slurm.runner import Runner
from fairsteer.schedulers.slurm.site import Site
from fairsteer.schedulers.slurm.site_factors import LARGEST_SITE_FACTOR
from fairsteer.schedulers.slurm.tables import piped_cells, tres_counts, understanding

_WEIGHTS = {
    Factor.ACCOUNT: "PriorityWeightAssoc",
    Factor.QOS: "PriorityWeightQOS",
    Factor.PARTITION: "PriorityWeightPartition",
    Factor.FAIRSHARE: "PriorityWeightFairShare",
}
_UNSCALED_BY = {
    Factor.ACCOUNT: "no_normal_assoc",
    Factor.QOS: "no_normal_qos",
    Factor.PARTITION: "no_normal_part",
}
_FRACTIONS = (*_WEIGHTS.values(), "PriorityWeightAge", "PriorityWeightJobSize")
_LAYOUT = "%i|%r|%Y|%S|%N|%T|%b|%q|%p|%f|%a|%j"
"""The last six are the fractions, which have seven decimals where sprio's points are rounded."""
_IN_FORCE = re.compile(r" Account=(\S+) UserName=([^( ]+)\S* Partition=(\S*) Priority=(\d+)")
_SHARES = ("Account", "User", "Partition", "RawShares", "RawUsage", "FairShare")


def site_of(snapshot: Snapshot) -> Site:
    assert isinstance(snapshot.site, Site)
    return snapshot.site


def configured_ranking(site: Site, root: Iterable[Association]) -> Ranking:
    """All that needs neither sprio nor sshare. `root` holds the root account's associations."""
    flags, doubts = site.flags("PriorityFlags"), []
    if "incr_only" in flags:
        doubts.append("This cluster never lowers a waiting job's priority, so jobs may keep older points.")
    if site.setting("PreemptType") not in ("", "preempt/none"):
        doubts.append("On this cluster a job that may stop another goes before it, whatever its priority.")
    with understanding("scontrol show config"):
        return Ranking(
            weights={f: _weight(site, name) for f, name in _WEIGHTS.items()} if site.multifactor else {},
            unscaled=frozenset(f for f, flag in _UNSCALED_BY.items() if flags & {flag, "no_normal_all"}),
            tiers={name: partition.tier for name, partition in site.partitions.items()},
            partition_qos={name: p.qos for name, p in site.partitions.items() if p.qos},
            root_priority=next((a.priority or 0 for a in root if a.name == ROOT), 0),
            period=int(parse_duration(site.setting("PriorityCalcPeriod")) or Ranking.period),
            inherited={} if passes_priority_down(site.setting("SLURM_VERSION")) else None,
            hides_jobs="jobs" in site.hidden,
            doubts=tuple(doubts),
        )


def with_details(ranking: Ranking, runner: Runner, snapshot: Snapshot, *, shares: bool) -> Ranking:
    site = site_of(snapshot)
    if not site.multifactor:
        return ranking
    text = runner.ask("sprio", "--local", "--noheader", f"--format={_LAYOUT}")
    with understanding("sprio"):
        ranking = replace(ranking, priorities=parse_priorities(text, site))
    if ranking.inherited is None:
        ranking = replace(ranking, inherited=_read_inherited(runner, snapshot, ranking.root_priority))
    if not shares or site.flags("PriorityFlags") & {"no_fair_tree", "depth_oblivious"}:
        return ranking
    text = runner.ask("sshare", "--all", "--partition", "-n", "-P", "--format=" + ",".join(_SHARES))
    with understanding("sshare"):
        return replace(ranking, shares=parse_shares(text))


def _read_inherited(runner: Runner, snapshot: Snapshot, root_priority: int) -> dict[Member, int]:
    """Some releases do not tell slurmctld when a sub-account's users inherit a new priority."""

    def inherits(account: str) -> bool:
        above = list(lineage(account, snapshot.accounts))[1:]
        return bool(root_priority) or any(
            snapshot.values.get(Knob(Kind.ACCOUNT, name, Field.PRIORITY)) is not None for name in above
        )

    heirs = set(filter(inherits, {job.account for job in snapshot.queue}))
    if not heirs:
        return {}
    only = ["accounts=" + ",".join(names)] if (names := selection(heirs)) else []
    text = runner.ask("scontrol", "--local", "--oneliner", "show", "assoc_mgr", "flags=assoc", *only)
    return {(a.lower(), user, partition): int(value) for a, user, partition, value in _IN_FORCE.findall(text)}


def _weight(site: Site, name: str) -> int:
    return int(site.setting(name) or 0)


def parse_priorities(text: str, site: Site) -> Mapping[tuple[str, str], Priority]:
    """A job that names several QOS has a row for each, and the best counts."""
    weights = tuple(_weight(site, name) for name in _FRACTIONS)
    found: dict[tuple[str, str], Priority] = {}
    for line in filter(None, text.split("\n")):
        job_id, partition, cells = line.split("|", 2)
        if priority := _priority(cells, weights):
            key = job_id.strip(), partition.strip()
            found[key] = max(priority, found.get(key, priority))
    return found


@lru_cache(maxsize=1024)
def _priority(cells: str, weights: tuple[int, ...]) -> Priority | None:
    """None for a job whose factors have not been worked out."""
    shown, factor, nice, tres, *fractions = cells.split("|")
    points = [weight * float(fraction) for weight, fraction in zip(weights, fractions, strict=True)]
    whole, own = int(shown), int(factor)
    of_tres = [float(count) for count in tres_counts(tres.strip()).values()] if tres.strip() else []
    if whole > 1 + len(of_tres) and not any((*points, *of_tres, own)):
        return Priority(whole, fixed=True)
    if abs(own) > LARGEST_SITE_FACTOR:
        return None
    total = sum(points) + sum(of_tres) + own - int(nice)
    if whole > 1:
        total = min(max(total, whole), whole + 0.999)
    return Priority(total, points[0], points[1], points[2], points[3], own)


def parse_shares(text: str) -> list[Share]:
    found = []
    for line in filter(None, text.split("\n")):
        account, user, partition, shares, usage, factor = piped_cells(line, _SHARES)
        number = SHARE_OF_PARENT if shares == "parent" else int(shares or 0)
        found.append(Share(account.lower(), user, partition, number, int(usage or 0), float(factor or 0)))
    return found
