"""How a cluster is doing, as its store tells it. `status`, the dashboard and the metrics all ask here."""

from dataclasses import dataclass
from typing import Any

from fairsteer.errors import InputError
from fairsteer.model.advice import Advice
from fairsteer.model.cycles import Cycle, Outcome
from fairsteer.model.findings import Finding
from fairsteer.model.leases import Lease
from fairsteer.model.plan import Holding, Position, caps_in_force, still_set
from fairsteer.model.text import listed
from fairsteer.model.times import iso, show_duration
from fairsteer.service.advising.standing import advice_in_use, advice_json
from fairsteer.service.json_views import finding_json, position_json
from fairsteer.settings.config import Config
from fairsteer.store.database import Database
from fairsteer.store.jobs import Marks, cluster_names
from fairsteer.store.store import Store

MISSED_CYCLES = 3


@dataclass(frozen=True)
class Health:
    cluster: str
    now: int
    last: Cycle | None
    measured: Cycle | None
    """The last cycle that got as far as measuring the domains."""
    positions: list[Position]
    marks: Marks
    holdings: list[Holding]
    patience: int | None
    """Seconds without a cycle after which one is overdue. Only a configuration can tell."""
    lease: Lease | None
    standbys: list[str]
    failed_safe: bool
    advice: list[Advice]

    @property
    def leader(self) -> str | None:
        return self.lease.holder if self.lease and self.lease.live else None

    @property
    def caps_left(self) -> list[str]:
        """A warning if caps are in force that no daemon is adjusting."""
        enforcing = self.last and self.last.mode == "enforce" and self.marks.paused is None
        return [] if self.leader and enforcing and not self.problem else caps_in_force(self.holdings)

    @property
    def overdue(self) -> bool:
        return bool(self.last and self.patience and self.now - self.last.at > self.patience)

    @property
    def problem(self) -> str:
        """Empty while all is well."""
        if self.last is None:
            return "no cycle has run yet"
        if self.failed_safe and self.lease:
            return f"it has failed safe, as {self.lease.failsafe}"
        if self.overdue:
            return f"no cycle has run for {show_duration(self.now - self.last.at)}; is the daemon running?"
        return "" if self.last.healthy else "the last cycle could not do its work"

    @property
    def findings(self) -> tuple[Finding, ...]:
        return self.measured.findings if self.measured else ()

    @property
    def held(self) -> list[Holding]:
        """What `release` would restore."""
        return still_set(self.holdings)

    @property
    def changed_by_hand(self) -> list[Holding]:
        return [holding for holding in self.holdings if holding.yielded]


def health_of(store: Store, config: Config | None, now: int) -> Health:
    with store.database.pinned():
        last, measured = store.cycles.last(), store.cycles.last(measured=True)
        positions, marks = store.cycles.positions(measured), store.jobs.marks()
        holdings = store.journal.presumed()
        lease, present = store.leases.read(), store.leases.present()
        failed_safe, advice = store.leases.failed_safe(lease), advice_in_use(store, config)
    if last and last.outcome == Outcome.WRITING and (lease is None or lease.turn_abandoned):
        last = last._replace(outcome=Outcome.FAILED)
    standbys = [member.name for member in present if not lease or member.token != lease.token]
    patience, leading = patience_of(config, store.cluster), (lease, standbys, failed_safe, advice)
    return Health(store.cluster, now, last, measured, positions, marks, holdings, patience, *leading)


def patience_of(config: Config | None, cluster: str) -> int | None:
    if config is None or cluster not in config.cluster_names:
        return None
    view = config.on(cluster)
    return MISSED_CYCLES * view.cycle + view.cluster.timeout


def health_json(health: Health) -> dict[str, Any]:
    last, measured, marks = health.last, health.measured, health.marks
    cycle = last and {"id": last.id, "at": iso(last.at), "outcome": last.outcome, "verdict": last.verdict}
    return {
        "cluster": health.cluster,
        "healthy": not health.problem,
        "problem": health.problem or None,
        "mode": last.mode if last else None,
        "paused": marks.paused is not None,
        "pause_reason": marks.paused,
        "policy": measured.digest if measured else None,
        "last_cycle": cycle,
        "accounting_to": iso(marks.polled_to) if marks.polled_to else None,
        "mae": measured.mae if measured else None,
        "attainable_mae": measured.attainable_mae if measured else None,
        "domains": [position_json(position) for position in health.positions],
        "held": [h.knob._asdict() | {"original": h.original, "value": h.written} for h in health.held],
        "changed_by_hand": [holding.knob._asdict() for holding in health.changed_by_hand],
        "findings": [finding_json(finding) for finding in health.findings],
        "advisers": [advice_json(advice) for advice in health.advice],
    } | _leadership_json(health)


def _leadership_json(health: Health) -> dict[str, Any]:
    lease, leader, failsafe = health.lease, None, None
    if lease and health.leader:
        leader = {"name": health.leader, "epoch": lease.epoch, "since": iso(int(lease.since))}
    if lease and health.failed_safe:
        failsafe = {"since": iso(lease.failsafe_at or 0), "reason": lease.failsafe}
    left = bool(health.caps_left)
    return {"leader": leader, "standbys": health.standbys, "failsafe": failsafe, "caps_unattended": left}


def watched(database: Database, config: Config | None, cluster: str | None) -> dict[str, Store]:
    """The clusters that are meant: the one named, or else those configured, or else those in the store."""
    stored = cluster_names(database)
    names = config.cluster_names if config else stored
    if cluster is not None:
        known = list(dict.fromkeys(filter(None, [*names, *stored])))
        if cluster.lower() not in known and not Store(database, cluster.lower()).cycles.last():
            raise InputError(f"--cluster {cluster!r} is not known; there are: {listed(known, 20) or 'none'}")
        names = [cluster.lower()]
    elif not config:
        # A cluster that was only imported has no daemon to ask after.
        names = [name for name in names if Store(database, name).cycles.last()] or names
    if not names:
        raise InputError("name a cluster with --cluster or --config; the store holds: none")
    return {name: Store(database, name) for name in names}


def check_domain(stores: list[Store], domain: str, parameter: str) -> None:
    """A domain that a policy no longer has is still known to the journal."""
    known = {p.domain: None for s in stores for p in s.cycles.positions(s.cycles.last(measured=True))}
    if domain not in known and not any(store.journal.entries(1, domain=domain) for store in stores):
        names = listed(known, 20) or "not known yet"
        raise InputError(f"{parameter} {domain!r} is no domain; the domains are {names}")
