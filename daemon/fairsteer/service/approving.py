"""Staging, approving, rejecting and withdrawing a policy, each by the rules that the store holds."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from fairsteer.errors import InputError
from fairsteer.model.text import listed
from fairsteer.model.times import Span, show_moment
from fairsteer.policy.timeline import Decision, Timeline
from fairsteer.service.gate import supersede
from fairsteer.service.identity import person
from fairsteer.service.standing import TELL_DAEMON
from fairsteer.settings.approval import Approval
from fairsteer.settings.config import Config
from fairsteer.store import approvals
from fairsteer.store.approvals import APPROVE, REJECT, STAGE, WITHDRAW, Mandate, Register, Staged, State
from fairsteer.store.database import Database
from fairsteer.store.pool import Pool
from fairsteer.store.store import Store

LONGEST_REASON = 1000
_AGAIN = "stage it again, to compare it with what holds now"
_KINDS = {
    "account": ("account", "use your own account, or see `approval.sudo_accounts`"),
    "database": ("database role", "log in with your own, as in --store postgresql://NAME@HOST/DATABASE"),
}

Reviewer = Callable[[Decision | None, Decision, int], dict[str, Any]]
"""From the approved policy, the new one and the time, to what the approver is shown."""


@dataclass(frozen=True)
class Office:
    config: Config
    database: Database
    clock: Callable[[], float]
    identify: Callable[[Approval, Database], str] = person

    def changes(self) -> list[Staged]:
        with approvals.reading(self.database) as register:
            return register.changes(self.config.cluster_names)

    def find(self, number: int) -> tuple[Staged, Decision]:
        with approvals.reading(self.database) as register:
            staged = self._find(register, number)
            return staged, register.content(staged)

    def is_coming(self, staged: Staged) -> bool:
        """Whether it is pending, or is approved and waits for a cycle."""
        with approvals.reading(self.database) as register:
            mandate = register.mandate(self.config.cluster_names)
        if mandate and mandate.change == staged.id:
            return [decision.digest for _, decision in self._in_force()[-1:]] != [staged.digest]
        return staged.state_at(int(self.clock())) == State.PENDING

    def _in_force(self) -> list[tuple[int, Decision]]:
        return Pool([Store(self.database, name) for name in self.config.cluster_names]).decisions()

    def takes_over(self, decision: Decision) -> Span:
        """The period that it would judge, from its start, if it took force now."""
        now = int(self.clock())
        return Timeline([*self._in_force(), (now, decision)]).term_at(now).span

    def stage(self, decision: Decision, file: str, reason: str, reviewer: Reviewer) -> Staged:
        """The review may take seconds, so it is made outside the lock, and the checks are made twice."""
        if not (reason := _tidy(reason)):
            raise InputError(
                "--reason is empty; say why the policy changes, for the approver and the journal"
            )
        with approvals.reading(self.database) as register:
            mandate = self._mandate(register)
            self._check_new(register, mandate, self.identify(mandate.rules, self.database), decision)
            base = register.policy_of(mandate)
        review, names = reviewer(base, decision, int(self.clock())), self.config.cluster_names
        with self._acting() as (register, latest, actor, now):
            if latest.digest != mandate.digest:
                raise InputError(f"another policy was approved meanwhile; {_AGAIN}")
            self._check_new(register, latest, actor, decision)
            compared = (decision.digest, latest.digest, review)
            staged = Staged(names, file, *compared, now, actor, reason, now + latest.rules.expires)
            staged = register.add(staged, decision)
            register.note(names, now, STAGE, actor, f"{_title(staged)}: {reason}")
        return staged

    def approve(self, number: int, remark: str = "", *, dry_run: bool = False) -> tuple[Staged, list[int]]:
        """Also returns the other changes that were waiting, which this one supersedes."""
        remark = _tidy(remark)
        with self._acting() as (register, mandate, actor, now):
            staged = self._pending(register, number, now)
            if actor == staged.staged_by:
                others = listed((name for name in mandate.rules.approvers if name != actor), 20)
                ask = (
                    f"ask {'one of ' * (',' in others)}{others}"
                    if others
                    else "add another under `approval.approvers`"
                )
                raise InputError(
                    f"you ({actor}) staged change {number}, so somebody else must approve it; {ask}"
                )
            self._check_listed(actor, list(mandate.rules.approvers), "approve", mandate.rules)
            if staged.base != mandate.digest:
                raise InputError(f"change {number} was compared with a policy that no longer holds; {_AGAIN}")
            names = staged.clusters
            if dry_run:
                return staged, [other.id for other in register.pending(names, now) if other.id != number]
            staged, decision = (
                register.close(staged, State.APPROVED, now, actor, remark),
                register.content(staged),
            )
            for name in names:
                register.give(name, now, mandate.rules, decision, number)
            ended = supersede(register, names, now, f"change {number} was approved")
            also = f" (supersedes change {listed(ended, 20)})" if ended else ""
            register.note(names, now, APPROVE, actor, _detail(staged, also))
        return staged, ended

    def reject(self, number: int, remark: str) -> Staged:
        if not (remark := _tidy(remark)):
            raise InputError("--reason is empty; say why the change is rejected")
        with self._acting() as (register, mandate, actor, now):
            staged = self._pending(register, number, now)
            if actor == staged.staged_by:
                raise InputError(f"change {number} is your own; use `fairsteer policy withdraw {number}`")
            self._check_listed(actor, list(mandate.rules.approvers), "reject", mandate.rules)
            staged = register.close(staged, State.REJECTED, now, actor, remark)
            register.note(staged.clusters, now, REJECT, actor, _detail(staged))
        return staged

    def withdraw(self, number: int, remark: str = "") -> Staged:
        remark = _tidy(remark)
        with self._acting() as (register, _, actor, now):
            staged = self._pending(register, number, now)
            if actor != staged.staged_by:
                raise InputError(
                    f"only {staged.staged_by} can withdraw change {number}, and you are {actor}; "
                    f"an approver can run `fairsteer policy reject {number} --reason TEXT`"
                )
            staged = register.close(staged, State.WITHDRAWN, now, actor, remark)
            register.note(staged.clusters, now, WITHDRAW, actor, _detail(staged))
        return staged

    @contextmanager
    def _acting(self) -> Iterator[tuple[Register, Mandate, str, int]]:
        with approvals.writing(self.database) as register:
            mandate = self._mandate(register)
            yield register, mandate, self.identify(mandate.rules, self.database), int(self.clock())

    def _mandate(self, register: Register) -> Mandate:
        mandate = register.mandate(self.config.cluster_names)
        if mandate and mandate.rules.required:
            return mandate
        if self.config.approval.required:
            raise InputError(f"the daemon has not yet turned approval on; {TELL_DAEMON}")
        raise InputError(
            "approval is off, so the policy file takes force as it is; to turn it on, add "
            "`approval: {required: true, approvers: [NAME, NAME]}` to the daemon's configuration"
        )

    def _check_new(self, register: Register, mandate: Mandate, actor: str, decision: Decision) -> None:
        self._check_listed(actor, mandate.rules.people, "stage", mandate.rules)
        if decision.digest == mandate.digest:
            raise InputError(
                f"this is the approved policy already ({decision.digest}); edit it, then stage it"
            )
        for other in register.pending(self.config.cluster_names, int(self.clock())):
            if (other.digest, other.base) == (decision.digest, mandate.digest):
                raise InputError(
                    f"{other.staged_by} has staged this already; see `fairsteer policy show {other.id}`"
                )

    def _check_listed(self, actor: str, allowed: list[str], verb: str, rules: Approval) -> None:
        if actor in allowed:
            return
        kind, fix = _KINDS[rules.identity]
        said = f"the {kind} {actor} may not {verb} a policy; these may: {listed(allowed, 20)}"
        if self.config.approval.model_dump() != rules.model_dump():
            said += ". That is the list that the daemon has recorded; it reads a new one on SIGHUP"
        elif actor not in rules.people:
            said += f". If {actor} is shared, {fix}"
        raise InputError(said)

    def _find(self, register: Register, number: int) -> Staged:
        if found := register.changes(self.config.cluster_names, id=number):
            return found[0]
        raise InputError(f"there is no change {number}; `fairsteer policy pending --all` lists them")

    def _pending(self, register: Register, number: int, now: int) -> Staged:
        staged = self._find(register, number)
        if (state := staged.state_at(now)) == State.PENDING:
            return staged
        again = f"; {_AGAIN}" if state in (State.EXPIRED, State.SUPERSEDED) else ""
        raise InputError(f"change {number} is no longer pending: {fate(staged, now)}{again}")


def fate(staged: Staged, now: int) -> str:
    if (state := staged.state_at(now)) in (State.PENDING, State.EXPIRED):
        said = "pending until" if state == State.PENDING else "expired on"
        return f"{said} {show_moment(staged.expires_at)} UTC"
    by = f" by {staged.decided_by}" if staged.decided_by else ""
    why = f" ({staged.remark})" if staged.remark else ""
    return f"{state}{by} on {show_moment(staged.decided_at or 0)} UTC{why}"


def _tidy(reason: str) -> str:
    if len(reason) > LONGEST_REASON:
        raise InputError(f"--reason has {len(reason):,} characters; shorten it to {LONGEST_REASON:,}")
    return " ".join(reason.split())


def _title(staged: Staged) -> str:
    """Not just "change", which in the journal is the number of an entry."""
    return f"policy change {staged.id}, version {staged.digest}"


def _detail(staged: Staged, more: str = "") -> str:
    why = f": {staged.remark}" if staged.remark else ""
    return f"{_title(staged)}, staged by {staged.staged_by}{more}{why}"
