"""Adds the suggestions to a report, and the next policy that its figures speak for."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from zoneinfo import ZoneInfo

from fairsteer.errors import InputError
from fairsteer.model.text import counted
from fairsteer.model.times import iso
from fairsteer.policy.load import load_policy
from fairsteer.policy.schema import Policy
from fairsteer.policy.tables.investment import domains_in
from fairsteer.policy.tables.settings import InvestmentTable
from fairsteer.policy.targets import Targets, compute_targets
from fairsteer.policy.timeline import Decision, Term
from fairsteer.publish.proposal_diff import diff_of, rendered, with_change
from fairsteer.publish.proposal_effect import estimate
from fairsteer.publish.proposal_rule import Draft, Key, TargetsOf, draft, share_of
from fairsteer.reports.books import Books
from fairsteer.reports.evidence import Evidence, epoch, evidence_of
from fairsteer.reports.model import Proposal, Report, Suggestion
from fairsteer.reports.suggestions import suggest
from fairsteer.reports.tables import percent
from fairsteer.reports.wording import joined, show_date
from fairsteer.service.sources import Sources
from fairsteer.settings.yamltree import MAX_BYTES, parse_tree

_JUST_BEGUN = 0.1
"""While no more than this part of a period is over, new targets may still hold for all of it."""


@dataclass(frozen=True)
class Wishes:
    replay: bool | None = None
    hide_users: bool = False
    propose: bool = True


@dataclass(frozen=True)
class _File:
    path: Path
    text: str


def advised(report: Report, sources: Sources, books: Books, wishes: Wishes) -> Report:
    """A policy that is made to count another resource is not the committee's, so it gets no proposal."""
    report = replace(report, suggestions=suggest(report))
    evidence = evidence_of(report)
    if not evidence or len(evidence.periods) < 2 or sources.resource or not wishes.propose:
        return report
    decision, term = books.timeline.decisions[-1][1], books.timeline.term_at(epoch(evidence.present.start))
    starts = _start(decision, term, books.as_of.moment)
    policy = decision.policy_at(starts)
    if any(evidence.other_targets[-2:]) or _decided(policy) != _decided(term.policy):
        # The committee has acted lately, and what comes of that is not yet known.
        return report
    targets_of, file = _targets(books, term), _own_file(sources, decision)
    found = draft(policy, evidence, targets_of, _from_table(policy, file))
    present, proposed = targets_of(policy), targets_of(found.policy)
    text = _diff(decision, starts, found, file, wishes.hide_users) if found.edits else None
    left = found.by_hand | ({} if text else _lowered(found, present, proposed))
    if left:
        report = replace(report, suggestions=[*report.suggestions, _by_hand(left, present, policy, found)])
    if not text:
        return report
    guess = estimate(evidence, present, proposed)
    date = iso(starts, ZoneInfo(policy.timezone))
    summary = _summary(found, present, proposed, date) + _remarks(evidence, decision, starts, text[1])
    proposal = Proposal(summary, text[0], guess, guess, date, text[1])
    report = replace(report, proposal=proposal)
    if wishes.replay is False:
        return report
    return _with_replay(
        report, proposal, sources, evidence, (policy, found.policy), books, bool(wishes.replay)
    )


def _with_replay(
    report: Report,
    proposal: Proposal,
    sources: Sources,
    evidence: Evidence,
    policies: tuple[Policy, Policy],
    books: Books,
    asked: bool,
) -> Report:
    from fairsteer.publish.proposal_replay import NoReplay, Stage, replayed

    site = sources.configured if sources.config_file or not sources.files else None
    stage = Stage(sources.records, report.capacity, site, evidence, books.as_of.moment, proposal.effect)
    try:
        return replace(report, proposal=replace(proposal, effect=replayed(stage, *policies, asked=asked)))
    except NoReplay as why:
        said = f"{proposal.effect.description} There was no replay, as {why}."
        warnings = [f"the proposal's effect is only estimated: it cannot be replayed, as {why}"] * asked
        proposal = replace(proposal, effect=replace(proposal.effect, description=said))
        return replace(report, proposal=proposal, warnings=[*report.warnings, *warnings])


def _start(decision: Decision, last: Term, now: int) -> int:
    """The start of a period that is after the report's last, and has not yet got under way."""
    span = decision.term_at(max(last.span.end, now)).span
    return (
        span.start
        if span.start >= last.span.end and now - span.start <= _JUST_BEGUN * span.seconds
        else span.end
    )


def _decided(policy: Policy) -> object:
    """All that bears on the targets."""
    rules = {"accounts", "projects", "groups", "queues", "domains"}
    domains = domains_in(policy.model_dump(include={"domains"}))
    values = [(name, {k: v for k, v in domain.items() if k not in rules}) for name, domain in domains]
    return values, policy.blend, policy.resource, policy.capacity


def _targets(books: Books, term: Term) -> TargetsOf:
    """As for the report's last period, but without carry-over, which is no lasting part of a target."""
    past = books.past_usage(term)
    return lambda policy: compute_targets(policy, term.span, past)


def _own_file(sources: Sources, decision: Decision) -> _File | None:
    """The policy's file, if it says what is in force and `patch` can read it."""
    with suppress(InputError, OSError, UnicodeError):
        path = sources.policy_file or (sources.config.policy if sources.config else None)
        if path and path.is_file() and path.stat().st_size <= MAX_BYTES:
            text = path.read_bytes().decode()
            if "\0" not in text and (sources.policy_file or load_policy(path).digest == decision.digest):
                parse_tree(text, path)
                return _File(path, text)
    return None


def _from_table(policy: Policy, file: _File | None) -> list[Key]:
    """A table gives the priorities if it is told to, or if the file gives none."""
    if not isinstance(table := policy.investment_table, InvestmentTable):
        return []
    own = file and any(d.get("priority") for _, d in domains_in(parse_tree(file.text, file.path)[0]))
    return [] if own and not table.columns.priority else ["priority"]


def _diff(
    decision: Decision, starts: int, found: Draft, file: _File | None, hide: bool
) -> tuple[str, str | None] | None:
    """With the file to which it applies. The lines around it may name users, as accounts or in comments."""
    dates = [since for since, _ in decision.versions]
    if starts in dates:
        return None
    date = iso(starts, ZoneInfo(decision.versions[0][1].timezone))
    date = date[:10] if date[10:19] == "T00:00:00" else date
    context, later = 0 if hide else 3, sum(since > starts for since in dates)
    if file and (changed := with_change(file.text, date, found.edits, later)):
        diff = diff_of(file.text, changed, file.path.name, context)
        if not (hide and "\n-" in diff):
            return diff, str(file.path)
    text = rendered(decision.policy_at(starts))
    changed = with_change(text, date, found.edits)
    return (diff_of(text, changed, "policy.yaml", context), None) if changed else None


def _lowered(found: Draft, present: Targets, proposed: Targets) -> dict[str, float]:
    shares = {edit.domain: share_of(edit.domain, proposed) for edit in found.edits}
    return {name: share for name, share in shares.items() if share < share_of(name, present)}


def _moves(names: Iterable[str], present: Targets, new: dict[str, float]) -> str:
    order = sorted(names, key=lambda name: -abs(new[name] - share_of(name, present)))
    return joined(f"{n} from {percent(share_of(n, present))} to {percent(new[n])}" for n in order)


def _by_hand(lower: dict[str, float], present: Targets, policy: Policy, found: Draft) -> Suggestion:
    finding = (
        f"The figures speak for lowering {_moves(lower, present, lower)}, in favour of the domains that ask "
        "for more than their targets. fairsteer could not write that into the policy."
    )
    blended = any(domain.parts for domain in policy.leaves().values()) and found.by_hand
    where = " in the investment table" if policy.investment_table else ""
    advice = (
        f"These targets are blended. Lower the `priority`{where}, or set the new target as the `ceiling`."
        if blended
        else "Change the values by hand, in the entry under `changes` for the start of the next period."
    )
    check = " `fairsteer policy targets` shows the result."
    return Suggestion("change_by_hand", None, finding, advice + check, {"domains": len(lower)}, "staff")


def _summary(found: Draft, present: Targets, proposed: Targets, date: str) -> str:
    new = {edit.domain: share_of(edit.domain, proposed) for edit in found.edits}
    lower = _lowered(found, present, proposed)
    higher = _moves((name for name in new if name not in lower), present, new)
    return (
        f"From {show_date(date)}, lower {_moves(lower, present, new)}; raise {higher}. This moves at most "
        "half of what was never asked for to the domains that ask for more than their targets."
    )


def _remarks(evidence: Evidence, decision: Decision, starts: int, file: str | None) -> str:
    said = f" It rests on {counted(len(evidence.periods), 'period')} ({evidence.dates()})"
    if starts - epoch(evidence.periods[-1].end) > 2 * decision.term_at(starts).span.seconds:
        said += ", and ignores all that came later"
    said += ". The change is dated, so earlier periods keep their targets."
    if any(since > starts for since, _ in decision.versions):
        said += " The policy's later changes stay, and replace the values that they name."
    return said if file else f"{said} To adopt it, add the lines marked + to the policy's file."
