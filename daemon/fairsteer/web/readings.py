"""Answers each question from the store. The API sends these answers, and the pages show them."""

from datetime import UTC, datetime
from itertools import pairwise
from statistics import median
from typing import Any, TypeVar
from zoneinfo import ZoneInfo

from pydantic import BaseModel

from fairsteer.model.cycles import Cycle
from fairsteer.model.text import listed
from fairsteer.model.times import HOUR, MINUTE, Span, iso
from fairsteer.policy.schema import UNASSIGNED
from fairsteer.publish.making import Request
from fairsteer.service.explain import Explainer
from fairsteer.service.health import MISSED_CYCLES, Health, check_domain, health_json, health_of
from fairsteer.service.json_views import change_json, entry_json, position_json
from fairsteer.service.sources import time_range
from fairsteer.service.standing import Standing
from fairsteer.store import browsing
from fairsteer.store.store import Store
from fairsteer.web import schema
from fairsteer.web.centre import Centre, seen_to
from fairsteer.web.memo import Memo
from fairsteer.web.parameters import JournalQuery
from fairsteer.web.privacy import Mask, Users
from fairsteer.web.refusals import Refusal
from fairsteer.web.reporting import Reporting
from fairsteer.web.waiting import Waiting

_Answer = TypeVar("_Answer", bound=BaseModel)
_POINTS, _PLANS_SEARCHED = 48, 1000
_FOREVER = 2**62
_APPROVAL_KEPT = 10


class Readings:
    def __init__(self, centre: Centre) -> None:
        self.centre, self.reporting = centre, Reporting(centre)
        self._users, self._shares, self._waiting = Users(), Memo[schema.Shares](), Memo[Waiting]()
        self._approvals = Memo[dict[str, Any] | None]()

    def _answer(self, kind: type[_Answer], store: Store, data: dict[str, Any]) -> _Answer:
        """All that can name a user passes through here."""
        if self.centre.hide_users:
            data = Mask(self._users.of(store, self.centre.now()))(data)
        return kind.model_validate(_part(kind, {"cluster": store.cluster} | data))

    def clusters(self) -> schema.Clusters:
        each = (self._status(store) for store in self.centre.stores().values())
        return schema.Clusters(clusters=[schema.Cluster(**_part(schema.Cluster, data)) for data in each])

    def status(self, store: Store) -> schema.ClusterStatus:
        return self._answer(schema.ClusterStatus, store, self._status(store) | {"approval": self._approval()})

    def _approval(self) -> dict[str, Any] | None:
        """It reads the policy file, and so is kept for some seconds."""
        config, now = self.centre.config, self.centre.now()
        if config is None:
            return None
        return self._approvals.get(
            None, now // _APPROVAL_KEPT, lambda: Standing.of(config, self.centre.database).summary(now)[1]
        )

    def _status(self, store: Store) -> dict[str, Any]:
        health = health_of(store, self.centre.config, self.centre.now())
        age = max(health.now - health.measured.at, 0) if health.measured else None
        stale = age is not None and age > _patience(store, health)
        return health_json(health) | {"age_seconds": age, "stale": stale}

    def _terms(self, store: Store) -> dict[str, str]:
        policy = self.centre.policy(store)
        resource, timezone = (policy.resource, policy.timezone) if policy else ("gpu", "UTC")
        return {"cluster": store.cluster, "resource": resource, "timezone": timezone}

    def shares(self, store: Store) -> schema.Shares:
        if cycle := store.cycles.last(measured=True):
            return self._shares.get(store.cluster, cycle, lambda: self._measured(store, cycle))
        return self._recorded(store)

    def _measured(self, store: Store, cycle: Cycle) -> schema.Shares:
        course = browsing.course(store, cycle, _POINTS)
        domains = [
            position_json(p) | {"course": [c._asdict() | {"at": iso(c.at)} for c in course.get(p.domain, ())]}
            for p in store.cycles.positions(cycle)
        ]
        zone = ZoneInfo(self._terms(store)["timezone"])
        moments = {key: iso(getattr(cycle, key), zone) for key in ("at", "period_start", "period_end")}
        return self._shares_of(store, domains, cycle._asdict() | moments | {"source": "cycle"})

    def _recorded(self, store: Store) -> schema.Shares:
        timeline, at = self.centre.timeline(store), seen_to(store)
        start = datetime.fromtimestamp(timeline.term_at(at - 1).span.start, UTC) if timeline and at else None
        periods = self.reporting.report(store.cluster, Request(start)).periods if start else []
        if not periods:
            return self._shares_of(store, [], {})
        last = periods[0]
        moments = {"at": last.measured_to, "period_start": last.start, "period_end": last.end}
        domains: list[dict[str, Any]] = [vars(domain) | {"course": []} for domain in last.domains]
        return self._shares_of(store, domains, vars(last) | moments | {"source": "records"})

    def _shares_of(self, store: Store, domains: list[dict[str, Any]], facts: dict[str, Any]) -> schema.Shares:
        ordered = sorted(domains, key=lambda domain: (-domain["target_share"], domain["name"]))
        data = dict.fromkeys(schema.Shares.model_fields) | facts | self._terms(store)
        data["domains"] = [_part(schema.Share, domain) for domain in ordered]
        return schema.Shares(**_part(schema.Shares, data))

    def queue(self, store: Store, limit: int, domain: str | None = None) -> schema.Queue:
        cycle, policy, at = store.cycles.last(measured=True), self.centre.policy(store), seen_to(store)
        known = [*policy.leaves(), UNASSIGNED] if policy else []
        if domain is not None and domain not in known:
            raise _no_domain(domain, known)
        version = (store.jobs.marks().revision, cycle)
        waiting = self._waiting.get(store.cluster, version, lambda: Waiting.of(store, policy))
        count, jobs = waiting.longest(limit, domain, at or 0)
        loads = [_part(schema.Load, position_json(p)) for p in store.cycles.positions(cycle)]
        data = {
            "at": iso(at) if at else None,
            "resource": waiting.meter.resource,
            "capacity": cycle and cycle.capacity,
            "busy": cycle and cycle.busy,
            "domains": [load for load in loads if domain in (None, load["name"])],
        }
        return self._answer(schema.Queue, store, data | {"waiting_records": count, "jobs": jobs})

    def plan(self, store: Store, number: int | None) -> schema.Plan:
        cycle = next(iter(store.cycles.newest(1, number and number + 1)), None)
        if number and (cycle is None or cycle.id != number):
            fix = "take a number from the list of cycles, or leave `cycle` out for the last"
            raise Refusal(404, f"this cluster has no cycle {number}", fix, "cycle")
        ranks = {position.domain: position.rank for position in store.cycles.positions(cycle)}
        changes = sorted(store.cycles.plan(cycle) if cycle else (), key=lambda c: ranks.get(c.domain, 0))
        data = {
            "cycle": cycle and _cycle_json(cycle),
            "changes": [*map(change_json, changes)],
            "last_planning_cycle": browsing.last_planning(store, _PLANS_SEARCHED),
        }
        return self._answer(schema.Plan, store, data)

    def cycles(self, store: Store, limit: int, before: int | None) -> schema.Cycles:
        cycles = [*map(_cycle_json, store.cycles.newest(limit + 1, before))]
        return self._answer(schema.Cycles, store, _page("cycles", cycles, limit))

    def journal(self, store: Store, asked: JournalQuery) -> schema.Journal:
        if asked.domain:
            check_domain([store], asked.domain, "--domain")
        first, last = time_range(asked.start, asked.end, ZoneInfo("UTC"))
        within = Span(first or 0, _FOREVER if last is None else last)
        equal = asked.model_dump(include={"domain", "status", "action", "lever"})
        entries = store.journal.page(asked.limit + 1, asked.before, within, cycle_id=asked.cycle, **equal)
        return self._answer(schema.Journal, store, _page("changes", [*map(entry_json, entries)], asked.limit))

    def explain(self, store: Store, name: str) -> schema.Explanation:
        """A look-up by account would tell whose account is in which domain."""
        explainer = Explainer(store)
        domain = name if self.centre.hide_users else explainer.find_domain(name)
        if domain is None or domain not in explainer.domains:
            raise _no_domain(name, explainer.domains)
        said = explainer.domain(domain)
        position = said.position and position_json(said.position)
        data = {"subject": said.subject, "explanation": said.sentences, "domain": position}
        return self._answer(schema.Explanation, store, data)


def _patience(store: Store, health: Health) -> float:
    """Without a configuration, the last cycles tell how often one is due."""
    if health.patience:
        return health.patience
    gaps = [later.at - earlier.at for later, earlier in pairwise(store.cycles.newest(10))]
    return max(MISSED_CYCLES * median(gaps) + MINUTE, 5 * MINUTE) if len(gaps) > 2 else HOUR


def _no_domain(name: str, known: list[str]) -> Refusal:
    fix = f"write one of {listed(known, 20)}" if known else "leave `domain` out, as no policy is known"
    return Refusal(404, f"there is no domain {name!r}", fix, "domain")


def _part(kind: type[BaseModel], data: dict[str, Any]) -> dict[str, Any]:
    return {key: data[key] for key in kind.model_fields if key in data}


def _cycle_json(cycle: Cycle) -> dict[str, Any]:
    return _part(schema.Cycle, cycle._asdict() | {"at": iso(cycle.at)})


def _page(key: str, rows: list[dict[str, Any]], limit: int) -> dict[str, Any]:
    """From one row more than was asked for."""
    return {key: rows[:limit], "next_before": rows[limit - 1]["id"] if rows[limit:] else None}
