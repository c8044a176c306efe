"""Staged policies, and for each cluster the rules of approval and the policy that was approved."""

import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, NamedTuple

from sqlalchemy import Connection, func, insert, select, update

from fairsteer.model.actions import Action
from fairsteer.model.plan import Status
from fairsteer.policy.timeline import Decision
from fairsteer.settings.approval import Approval
from fairsteer.store import tables
from fairsteer.store.database import Database

ACTIONS = (Action.STAGE, Action.APPROVE, Action.REJECT, Action.WITHDRAW, Action.RULES)
STAGE, APPROVE, REJECT, WITHDRAW, RULES = ACTIONS
"""In the journal."""
_STAGED, _MANDATES = tables.staged_policies, tables.mandates
_LOCK = zlib.crc32(b"fairsteer:approval")
_LONGEST_LOOK = 600


class State(StrEnum):
    PENDING = "pending"
    APPROVED = "approved"
    REJECTED = "rejected"
    WITHDRAWN = "withdrawn"
    SUPERSEDED = "superseded"
    EXPIRED = "expired"
    """Never stored: it is a pending change whose time is up."""


class Mandate(NamedTuple):
    """What holds on a cluster, until the next one."""

    rules: Approval
    digest: str | None
    """Of the policy to steer by. None before the first is approved, and while approval is off."""
    change: int | None = None
    """The staged change that brought it. None for one that was in force when approval was turned on."""
    id: int = 0


class Staged(NamedTuple):
    clusters: list[str]
    file: str
    digest: str
    base: str | None
    """The digest of the policy that it was compared with."""
    review: dict[str, Any]
    staged_at: int
    staged_by: str
    reason: str
    expires_at: int
    state: State = State.PENDING
    decided_at: int | None = None
    decided_by: str | None = None
    remark: str = ""
    id: int = 0

    def state_at(self, now: int) -> State:
        return State.EXPIRED if self.state == State.PENDING and now >= self.expires_at else self.state


@dataclass(frozen=True)
class Register:
    """The tables, through one connection."""

    connection: Connection

    def mandate(self, clusters: Sequence[str]) -> Mandate | None:
        """The newest among theirs that has approval on, so that a cluster that is added follows the rest."""
        c = _MANDATES.c
        newest = select(func.max(c.id)).where(c.cluster.in_(clusters)).group_by(c.cluster)
        rows = self.connection.execute(select(c.rules, c.digest, c.change_id, c.id).where(c.id.in_(newest)))
        found = [Mandate(Approval.model_validate(row.rules), *row[1:]) for row in rows]
        return max(found, key=lambda mandate: (mandate.rules.required, mandate.id), default=None)

    def policy_of(self, mandate: Mandate) -> Decision | None:
        stored = self.connection.scalar(select(_MANDATES.c.document).where(_MANDATES.c.id == mandate.id))
        return Decision.from_json(stored) if stored else None

    def give(
        self, cluster: str, now: int, rules: Approval, policy: Decision | None, change: int | None
    ) -> None:
        row = {"cluster": cluster, "at": now, "rules": rules.model_dump(mode="json"), "change_id": change}
        content = {"digest": policy.digest, "document": policy.to_json()} if policy else {}
        self.connection.execute(insert(_MANDATES), row | content)

    def add(self, staged: Staged, decision: Decision) -> Staged:
        row = {key: value for key, value in staged._asdict().items() if key != "id"}
        added = insert(_STAGED).values(**row, document=decision.to_json()).returning(_STAGED.c.id)
        return staged._replace(id=self.connection.execute(added).scalar_one())

    def changes(self, clusters: Sequence[str], **equal: object) -> list[Staged]:
        """Those that concern any of the clusters, oldest first."""
        query = select(*(_STAGED.c[name] for name in Staged._fields)).filter_by(**equal)
        found = (Staged(*row) for row in self.connection.execute(query.order_by(_STAGED.c.id)))
        return [s._replace(state=State(s.state)) for s in found if set(s.clusters) & set(clusters)]

    def pending(self, clusters: Sequence[str], now: int) -> list[Staged]:
        return [s for s in self.changes(clusters, state=State.PENDING) if s.state_at(now) == State.PENDING]

    def origin(self, clusters: Sequence[str], decision: Decision, since: int) -> Staged | None:
        """The approval by which it took force then. None if it came from the file, with approval off."""
        c = _MANDATES.c
        mine = select(c.digest, c.change_id).where(c.cluster.in_(clusters))
        last = self.connection.execute(mine.where(c.at <= since).order_by(c.id.desc()).limit(1)).first()
        if last and last.digest != decision.digest:
            # A cycle is dated by its first look at the cluster, and may take up an approval that follows.
            soon = mine.where(c.at > since, c.at <= since + _LONGEST_LOOK).order_by(c.id).limit(1)
            last = self.connection.execute(soon).first()
        if not last or last.digest != decision.digest or last.change_id is None:
            return None
        return next(iter(self.changes(clusters, id=last.change_id)), None)

    def content(self, staged: Staged) -> Decision:
        query = select(_STAGED.c.document).where(_STAGED.c.id == staged.id)
        return Decision.from_json(self.connection.execute(query).scalar_one())

    def close(self, staged: Staged, state: State, now: int, actor: str | None, remark: str) -> Staged:
        values: dict[str, Any] = {"state": state, "decided_at": now, "decided_by": actor, "remark": remark}
        self.connection.execute(update(_STAGED).where(_STAGED.c.id == staged.id).values(values))
        return staged._replace(**values)

    def note(self, clusters: Sequence[str], now: int, action: Action, actor: str, detail: str) -> None:
        """In each cluster's journal, and in the same transaction as the deed."""
        row = {"at": now, "action": action, "actor": actor, "status": Status.NOTED, "detail": detail}
        self.connection.execute(insert(tables.journal), [row | {"cluster": name} for name in clusters])


@contextmanager
def reading(database: Database) -> Iterator[Register]:
    with database.reading() as connection:
        yield Register(connection)


@contextmanager
def writing(database: Database) -> Iterator[Register]:
    """One at a time, so what is checked here still holds at the commit. SQLite has one writer anyway."""
    with database.transaction() as connection:
        if connection.dialect.name == "postgresql":
            connection.execute(select(func.pg_advisory_xact_lock(_LOCK)))
        yield Register(connection)


def session_role(database: Database) -> str | None:
    """The role that logged in, which `SET ROLE` does not change. SQLite has none."""
    with database.reading() as connection:
        return connection.scalar(select(func.session_user())) if has_roles(database) else None


def has_roles(database: Database) -> bool:
    return database.engine.dialect.name == "postgresql"
