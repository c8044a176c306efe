"""Prometheus metrics. They are read from the store, so a dead daemon shows as a timestamp that stands still.

What is not known has no sample. Shares are judged over a pool of clusters, and so appear once for the pool
and not for each cluster.
"""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from importlib.metadata import version
from typing import NamedTuple
from weakref import WeakKeyDictionary

from prometheus_client import CollectorRegistry, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from fairsteer.errors import StoreError
from fairsteer.model.cycles import Cycle, Outcome
from fairsteer.model.findings import Level
from fairsteer.model.knobs import Field
from fairsteer.model.text import printable
from fairsteer.model.times import HOUR
from fairsteer.service.health import Health, health_of
from fairsteer.settings.config import Config
from fairsteer.store.database import Database
from fairsteer.store.reports import ReportStanding, report_standing
from fairsteer.store.store import Store
from fairsteer.store.totals import FINAL, Counts, Totals
from fairsteer.web.metric_names import METRICS, PREFIX

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"
_VERSION = version("fairsteer")
_TOTALS: WeakKeyDictionary[Database, dict[str, Totals]] = WeakKeyDictionary()
log = logging.getLogger("fairsteer")

Sample = tuple[str, tuple[str, ...], float | None]
"""A metric's name, the values of its labels, and its value if that is known."""


class _Reading(NamedTuple):
    health: Health
    counts: Counts
    resource: str
    config: Config | None
    """With this cluster chosen, if it is configured."""


def exposition(stores: Mapping[str, Store], config: Config | None, now: int) -> bytes:
    """The answer to a scrape, in `CONTENT_TYPE`. Keep each `Database` open, or all is counted anew."""
    registry = CollectorRegistry()
    registry.register(_StoreCollector(stores, config, now))
    return generate_latest(registry)


@dataclass(frozen=True, eq=False)
class _StoreCollector(Collector):
    stores: Mapping[str, Store]
    config: Config | None
    now: int

    def collect(self) -> Iterable[Metric]:
        families: dict[str, CounterMetricFamily | GaugeMetricFamily] = {}
        for name, labels, value in self._samples():
            if value is not None:
                if name not in families:
                    kind = CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily
                    families[name] = kind(PREFIX + name, METRICS[name].help, labels=METRICS[name].labels)
                families[name].add_metric(labels, value)
        return families.values()

    def _samples(self) -> Iterator[Sample]:
        yield "build_info", (_VERSION,), 1
        try:
            found = list(self._from_store()) if self.stores else []
        except StoreError as error:
            log.warning("metrics: %s", printable(str(error)))
            found = []
        yield "store_up", (), bool(found)
        yield from found

    def _from_store(self) -> Iterator[Sample]:
        """The clusters share one database."""
        stores = list(self.stores.values())
        readings = [self._read(store) for store in stores]
        for reading in readings:
            for part in (_health, _cycles, _levers, _use):
                yield from _under(reading.health.cluster, part(reading))
        for pool, members in _pools(readings).items():
            yield from (("cluster_info", (member.health.cluster, pool), 1) for member in members)
            yield from _under(pool, _shares(max(members, key=_recency)))
        yield from _reports(report_standing(stores[0].database))

    def _read(self, store: Store) -> _Reading:
        config, totals = self.config, _TOTALS.setdefault(store.database, {})
        with store.database.pinned():
            health = health_of(store, config, self.now)
            counts = totals.setdefault(store.cluster, Totals()).read(store, self.now)
            resource = _resource(store, health.measured)
        view = config.on(store.cluster) if config and store.cluster in config.cluster_names else None
        return _Reading(health, counts, resource, view)


def _under(label: str, samples: Iterable[Sample]) -> Iterator[Sample]:
    return ((name, (label, *labels), value) for name, labels, value in samples)


def _recency(reading: _Reading) -> int:
    return reading.health.measured.id if reading.health.measured else 0


def _resource(store: Store, cycle: Cycle | None) -> str:
    """What the cycle's policy shares out."""
    decisions = (decision for _, decision in store.policies.decisions())
    found = (d.policy_at(cycle.at).resource for d in decisions if cycle and d.digest == cycle.digest)
    return next(found, "")


def _pools(readings: Iterable[_Reading]) -> dict[str, list[_Reading]]:
    """The configured clusters are one pool. Of the others, those under the same policy are taken for one."""
    groups: dict[str, list[_Reading]] = {}
    for reading in readings:
        measured = reading.health.measured
        if reading.config or measured:
            groups.setdefault(str(measured.digest) if measured and not reading.config else "", []).append(
                reading
            )

    def name(members: list[_Reading]) -> str:
        config = members[0].config
        return ",".join(sorted(config.cluster_names if config else (m.health.cluster for m in members)))

    return {name(members): members for members in groups.values()}


def _health(reading: _Reading) -> Iterator[Sample]:
    health = reading.health
    yield "healthy", (), not health.problem
    yield "paused", (), health.marks.paused is not None
    yield "failed_safe", (), health.failed_safe
    yield "led", (), health.leader is not None
    yield "lease_epoch", (), health.lease.epoch if health.lease else 0
    yield "standbys", (), len(health.standbys)
    yield "leader_info", (health.leader or "",), 1 if health.leader else None
    yield "accounting_timestamp_seconds", (), health.marks.polled_to
    yield "cycle_interval_seconds", (), reading.config.cycle if reading.config else None
    yield "cycle_overdue_after_seconds", (), health.patience
    if health.measured:
        levels = Counter(finding.level for finding in health.findings)
        yield from (("findings", (level,), levels[level]) for level in Level if level != Level.OK)


def _cycles(reading: _Reading) -> Iterator[Sample]:
    final = (outcome for outcome in Outcome if outcome != Outcome.WRITING)
    yield from (("cycles_total", (outcome,), reading.counts.cycles[outcome,]) for outcome in final)
    yield "last_good_cycle_timestamp_seconds", (), reading.counts.last_good
    if last := reading.health.last:
        yield "last_cycle_timestamp_seconds", (), last.at
        yield "enforcing", (), last.mode == "enforce"
        yield from (("last_cycle_outcome", (outcome,), outcome == last.outcome) for outcome in Outcome)


def _levers(reading: _Reading) -> Iterator[Sample]:
    """Counts start at 0 for each configured lever, so that Prometheus sees the first write as an increase."""
    health, counts = reading.health, reading.counts
    held, by_hand = (Counter(h.lever for h in some) for some in (health.held, health.changed_by_hand))
    blocked = {finding.lever for finding in health.findings if finding.blocks}
    chosen = reading.config.cluster.levers.chosen() if reading.config else []
    written = (key[0] for key in (*counts.writes, *counts.unsettled))
    yield "caps_in_force", (), sum(holding.knob.field == Field.GPU_CAP for holding in health.held)
    for lever in sorted({*chosen, *held, *by_hand, *written, *filter(None, blocked)}):
        yield "held_values", (lever,), held[lever]
        yield "hand_changed_values", (lever,), by_hand[lever]
        yield "unsettled_writes", (lever,), counts.unsettled[lever,]
        yield "lever_blocked", (lever,), bool(blocked & {None, lever}) if health.measured else None
        yield from (("writes_total", (lever, status), counts.writes[lever, status]) for status in FINAL)


def _use(reading: _Reading) -> Iterator[Sample]:
    resource = reading.resource
    if measured := reading.health.measured:
        yield "last_measurement_timestamp_seconds", (), measured.at
        yield "capacity", (resource,), measured.capacity
        yield "in_use", (resource,), measured.busy
    for position in reading.health.positions:
        yield "domain_rank", (position.domain,), position.rank
        yield "domain_running", (position.domain, resource), position.running
        yield "domain_waiting", (position.domain, resource), position.waiting
        yield "domain_waiting_jobs", (position.domain,), position.waiting_jobs


def _shares(reading: _Reading) -> Iterator[Sample]:
    if (measured := reading.health.measured) is None:
        return
    yield "policy_info", (str(measured.digest),), 1
    yield "period_start_timestamp_seconds", (), measured.period_start
    yield "period_end_timestamp_seconds", (), measured.period_end
    yield "target_error_ratio", (), measured.mae
    yield "attainable_error_ratio", (), measured.attainable_mae
    for position in reading.health.positions:
        domain = position.domain
        yield "domain_target_ratio", (domain,), position.target_share
        yield "domain_delivered_seconds", (domain, reading.resource), position.delivered_hours * HOUR
        if measured.mae is not None:  # There are no shares of nothing.
            yield "domain_attainable_ratio", (domain,), position.attainable_share
            yield "domain_delivered_ratio", (domain,), position.delivered_share


def _reports(standing: ReportStanding) -> Iterator[Sample]:
    yield "last_report_timestamp_seconds", (), standing.newest.made_at if standing.newest else None
    yield "pending_deliveries", (), standing.pending
    yield "oldest_pending_delivery_timestamp_seconds", (), standing.pending_since
    yield "failed_deliveries", (), standing.failed
