"""A staged policy, as text and as JSON."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self
from zoneinfo import ZoneInfo

from fairsteer.cli.views import blocks, paragraph
from fairsteer.model.text import listed, printable, show_hours
from fairsteer.model.times import Span, iso, show_duration, show_moment
from fairsteer.policy.timeline import Decision
from fairsteer.publish.proposal_diff import rendered_whole
from fairsteer.reports.tables import percent, points, text_table
from fairsteer.service.approving import Office, fate
from fairsteer.store.approvals import Staged, State


def staged_json(staged: Staged, now: int) -> dict[str, Any]:
    fields = {key: value for key, value in staged._asdict().items() if key not in ("review", "digest")}
    times = {key: iso(value) for key, value in fields.items() if key.endswith("_at") and value}
    return {"id": staged.id, "policy": staged.digest} | fields | times | {"state": staged.state_at(now)}


def list_text(changes: Sequence[Staged], now: int) -> str:
    rows = [
        [str(s.id), s.digest, s.staged_by, show_moment(s.staged_at), _state(s, now), s.reason]
        for s in changes
    ]
    return (
        text_table(["ID", "Policy", "Staged by", "On (UTC)", "State", "Why"], rows, "><<<<<") if rows else ""
    )


def _state(staged: Staged, now: int) -> str:
    if (state := staged.state_at(now)) == State.PENDING:
        return f"pending, {show_duration(staged.expires_at - now)} left"
    return f"{state} by {staged.decided_by}" if staged.decided_by else state


@dataclass(frozen=True)
class Shown:
    staged: Staged
    decision: Decision
    now: int
    span: Span | None
    """The period that it takes over. It is worked out when asked, since one may have closed since staging."""
    cycle: int

    @classmethod
    def of(cls, office: Office, number: int) -> Self:
        (staged, decision), now = office.find(number), int(office.clock())
        span = office.takes_over(decision) if office.is_coming(staged) else None
        return cls(staged, decision, now, span, office.config.cycle)

    @property
    def _zone(self) -> ZoneInfo:
        return ZoneInfo(self.decision.policy_at(self.now).timezone)

    @property
    def period(self) -> str:
        if not self.span:
            return ""
        start, end = (show_moment(moment, self._zone) for moment in self.span)
        said = f"It takes over the open period, {start} to {end} ({self._zone.key}), from its start."
        if self.staged.base is None:
            return f"{said} As the first policy, it also judges all earlier periods."
        if self.span.end - self.now <= self.cycle:
            said += " That period ends within one cycle, so it may take over only the next."
        return f"{said} Closed periods keep their policy."

    def json(self) -> dict[str, Any]:
        span = self.span and {key: iso(moment, self._zone) for key, moment in self.span._asdict().items()}
        more = {"takes_over": span, "content": self.decision.to_json()}
        return staged_json(self.staged, self.now) | self.staged.review | more

    def text(self) -> str:
        staged, review = self.staged, self.staged.review
        lines = {
            "Change": f"{staged.id}, {fate(staged, self.now)}",
            "Staged": f"by {staged.staged_by} on {show_moment(staged.staged_at)} UTC, from {staged.file}",
            "Why": staged.reason,
            "Policy": f"{staged.digest}, " + (f"in place of {staged.base}" if staged.base else "the first"),
            "Clusters": listed(staged.clusters, len(staged.clusters)),
            "Period": self.period,
        }
        head = [*lines.items(), *(("Warning", warning) for warning in review.get("warnings", ()))]
        top = "\n".join(paragraph(f"{key:<9} {value}", " " * 10) for key, value in head if value)
        return blocks(top, self._settings(), _targets(review), _effect(review))

    def content(self) -> str:
        """With its tables read in. It can be saved and staged again."""
        return "\n".join(map(printable, rendered_whole(self.decision).splitlines()))

    def _settings(self) -> str:
        """Whole, however long: what is left out here would be approved unseen."""
        if self.staged.base is None:
            return f"There is no earlier policy to compare it with. It says:\n\n{self.content()}"
        lines = [paragraph(f"  {_setting(**setting)}", " " * 6) for setting in self.staged.review["settings"]]
        if not lines:
            return "No setting differs: only the order of the entries, or the dates that divide periods."
        return "\n".join(["Settings that differ:", *lines])


def _setting(key: str, old: Any, new: Any) -> str:
    if isinstance(old, list) and isinstance(new, list) and all(isinstance(v, str) for v in old + new):
        sides = {"adds": sorted({*new} - {*old}), "drops": sorted({*old} - {*new})}
        if said := "; ".join(f"{verb} {', '.join(names)}" for verb, names in sides.items() if names):
            return f"{key}: {said}"
    was, now = ("(none)" if value is None else json.dumps(value, ensure_ascii=False) for value in (old, new))
    return f"{key}: {was} -> {now}"


def _targets(review: dict[str, Any]) -> str:
    pairs = [(d["name"], d["old_share"], d["new_share"]) for d in review["domains"]]
    rows = [
        [name, *("" if s is None else percent(s) for s in (old, new)), points((new or 0) - (old or 0))]
        for name, old, new in pairs
    ]
    day = review["targets_at"][:10]
    title = f"Targets from {day}, when the two first differ:" if review["dated"] else f"Targets on {day}:"
    if all(old is None for _, old, _ in pairs):
        return f"{title}\n" + text_table(["Domain", "Target"], [[row[0], row[2]] for row in rows])
    return f"{title}\n" + text_table(["Domain", "Old target", "New target", "Points"], rows)


def _effect(review: dict[str, Any]) -> str:
    if not (effect := review["effect"]):
        return paragraph(f"The effect was not simulated: {review['no_effect']}.")
    rows = [
        [d["name"], percent(d["delivered_share"]), percent(d["proposed_delivered_share"])]
        + [show_hours(d[key]) for key in ("delivered_hours", "proposed_delivered_hours")]
        for d in effect["domains"]
    ]
    old, new = (100 * effect[key] for key in ("mae", "proposed_mae"))
    off = f"{old:.1f} points under the old policy, {new:.1f} under the new"
    table = text_table(["Domain", "Old share", "New share", "Old hours", "New hours"], rows)
    return f"{paragraph('Effect. ' + effect['description'])}\n{table}\nMean deviation from target: {off}."
