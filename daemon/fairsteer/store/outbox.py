"""What is to be sent, and what became of it."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, Literal, NamedTuple

from sqlalchemy import Connection, insert, select, update

from fairsteer.store import tables
from fairsteer.store.database import Database

Channel = Literal["folder", "mail", "webhook"]
_OUTBOX = tables.deliveries


class Status(StrEnum):
    PENDING = "pending"
    SENT = "sent"
    FAILED = "failed"
    DROPPED = "dropped"
    """A newer report took its place, or its target left the configuration."""


class Delivery(NamedTuple):
    id: str
    """The same in every attempt, so that a receiver can tell a repeat."""
    channel: Channel
    target: str
    """An address, or a webhook's name. Never a webhook's URL, which is a secret."""
    domain: str
    """Whose page it is. Empty for the whole report."""
    message: dict[str, Any]
    next_at: int
    status: Status = Status.PENDING
    attempts: int = 0
    tried_at: int | None = None
    detail: str = ""
    report_id: int = 0


def post(connection: Connection, deliveries: Sequence[Delivery]) -> None:
    if deliveries:
        connection.execute(insert(_OUTBOX), [delivery._asdict() for delivery in deliveries])


@dataclass(frozen=True)
class Outbox:
    database: Database

    def deliveries(self, *statuses: Status, since_report: int = 0) -> list[Delivery]:
        """Oldest report first. Without a status, all."""
        order = (_OUTBOX.c[name] for name in ("report_id", "channel", "domain", "target"))
        query = select(*(_OUTBOX.c[name] for name in Delivery._fields)).order_by(*order)
        query = query.where(_OUTBOX.c.report_id >= since_report)
        with self.database.reading() as connection:
            rows = connection.execute(query.where(_OUTBOX.c.status.in_(statuses)) if statuses else query)
            return [Delivery._make(row)._replace(status=Status(row.status)) for row in rows]

    def change(self, delivery: Delivery, **values: Any) -> Delivery | None:
        """None if somebody else has attempted or settled it since it was read."""
        unchanged = {"id": delivery.id, "status": delivery.status, "attempts": delivery.attempts}
        with self.database.transaction() as connection:
            done = connection.execute(update(_OUTBOX).filter_by(**unchanged).values(values)).rowcount
        return delivery._replace(**values) if done else None
