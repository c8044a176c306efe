"""Suggestions for the staff: what the scheduler, or the list of accounts, gets wrong."""

from collections.abc import Collection

from fairsteer.model.text import counted, hours_of
from fairsteer.reports.evidence import Evidence, running
from fairsteer.reports.model import Steering, Suggestion
from fairsteer.reports.tables import percent
from fairsteer.reports.wording import in_points, joined, opening, rounded, things

_UNASSIGNED = 0.02
_SHORT = 0.05
"""The part of what a domain was due that it must go without."""
_ROOMY = 0.7


def chores(evidence: Evidence, steering: Steering | None, held: Collection[str | None]) -> list[Suggestion]:
    """`held` are the domains that a hard ceiling keeps short, which is not the scheduler's fault."""
    if not evidence.periods:
        return []
    found = filter(None, (_unserved(evidence, steering, held), _unassigned(evidence)))
    return sorted(found, key=lambda suggestion: -suggestion.hours)


def _unserved(
    evidence: Evidence, steering: Steering | None, held: Collection[str | None]
) -> Suggestion | None:
    """One for all the domains, as the remedy is the same."""
    short = []
    for domain in evidence.present.domains:
        record = evidence.record(domain.name)
        gap = -record.scheduling_gap
        count = running((gap >= evidence.notable) & (gap >= _SHORT * (record.delivered + gap)))
        if count >= min(max(len(evidence.periods), 2), 3) and domain.name not in held:
            short.append((evidence.in_hours(gap, count), evidence.mean(gap, count), count, domain.name))
    if not short:
        return None
    short.sort(reverse=True)
    (hours, share, count, name), others = short[0], short[1:]
    total, unit = sum(entry[0] for entry in short), hours_of(evidence.present.resource)
    finding = (
        f"For {count} periods running ({evidence.dates(count)}), {name} got less than it asked for and was "
        f"due: {rounded(hours)} {unit} less, or {in_points(share)}."
    )
    if others:
        finding += f" So did {joined(entry[3] for entry in others)}, by {rounded(total - hours)} more."
    if any(evidence.other_targets[-count:]):
        finding += " Each period is judged by the targets that it had, which have changed since."
    figures = {"periods": count, "domains": len(short), "scheduling_gap": round(-share, 6)}
    advice = _remedy(evidence, steering)
    return Suggestion(
        "scheduling_gap", None if others else name, finding, advice, figures, "staff", round(total, 6)
    )


def _remedy(evidence: Evidence, steering: Steering | None) -> str:
    """The first thing to try, by what fairsteer was allowed to do within the range."""
    busy = evidence.periods[-1].utilisation
    if busy is not None and busy < _ROOMY:
        return (
            f"The {things(evidence.present.resource)} were only {percent(busy)} busy, so priority is hardly "
            "the cause. Look for limits, or for hardware that these jobs need and others do not."
        )
    if steering is None or not steering.cycles:
        return (
            "These records do not show that fairsteer steered. To see what steering would change, replay "
            "them with `fairsteer simulate`."
        )
    if 2 * steering.enforcing_cycles < steering.cycles:
        return (
            "fairsteer mostly only watched (shadow mode). Read what it would do with `fairsteer plan`, then "
            "set `mode: enforce`."
        )
    written = sum(steering.changes.values())
    if not written or steering.failed_changes > written / 10:
        return (
            f"fairsteer made {counted(written, 'change')}, and {steering.failed_changes:,} failed. Find out "
            "what holds it back with `fairsteer doctor` and `fairsteer history`."
        )
    more = "let more jobs run on loan" if "loans" in steering.changes else "consider the `loans` lever"
    return (
        "Steering did not close the gap. Check with `fairsteer doctor` that its levers weigh enough. If long "
        f"jobs of other domains hold the {things(evidence.present.resource)}, {more}."
    )


def _unassigned(evidence: Evidence) -> Suggestion | None:
    """Of the latest period alone, as accounts may have been put right since the earlier ones."""
    period, present = evidence.periods[-1], evidence.present
    share = period.unassigned_hours / (period.unassigned_hours + period.delivered_hours)
    if share < _UNASSIGNED or (present.policy != period.policy and not present.unassigned_hours):
        return None
    accounts = len(period.unassigned_accounts)
    finding = (
        f"{opening(evidence.dates(1))}, {percent(share)} of all use ({rounded(period.unassigned_hours)} "
        f"{hours_of(period.resource)}) was by {counted(accounts, 'account')} in no domain, and so counts "
        "toward no target."
    )
    advice = "Give each account a domain in the policy, or add a domain with a small share for all the rest."
    figures = {"periods": 1, "accounts": accounts, "unassigned_share": round(share, 6)}
    return Suggestion(
        "unassigned_use", None, finding, advice, figures, "staff", round(period.unassigned_hours, 6)
    )
