"""The policies that were put in force, and the targets that were fixed for each period."""

from dataclasses import dataclass, field

from sqlalchemy import insert, select

from fairsteer.policy.targets import Target, Targets
from fairsteer.policy.timeline import Decision, Term
from fairsteer.store import tables
from fairsteer.store.database import Database


@dataclass(frozen=True)
class PolicyStore:
    database: Database
    cluster: str
    _parsed: dict[str, Decision] = field(default_factory=dict)

    def decisions(self) -> list[tuple[int, Decision]]:
        table = tables.policies
        query = select(table.c.id, table.c.since, table.c.digest).where(table.c.cluster == self.cluster)
        with self.database.reading() as connection:
            rows = connection.execute(query.order_by(table.c.id)).all()
            for row in rows:
                if row.digest not in self._parsed:
                    document = connection.execute(select(table.c.document).where(table.c.id == row.id))
                    self._parsed[row.digest] = Decision.from_json(document.scalar_one())
        return [(row.since, self._parsed[row.digest]) for row in rows]

    def put_in_force(self, decision: Decision, now: int) -> None:
        row = {
            "cluster": self.cluster,
            "since": now,
            "digest": decision.digest,
            "document": decision.to_json(),
        }
        with self.database.transaction() as connection:
            connection.execute(insert(tables.policies), row)

    def fixed_targets(self, term: Term) -> Targets | None:
        table = tables.period_targets
        query = select(table.c.targets).filter_by(**self._key(term))
        with self.database.reading() as connection:
            stored = connection.scalar(query)
        return None if stored is None else {name: Target(**target) for name, target in stored.items()}

    def fix_targets(self, term: Term, targets: Targets) -> None:
        row = self._key(term) | {"targets": {name: target._asdict() for name, target in targets.items()}}
        with self.database.transaction() as connection:
            connection.execute(self.database.upsert(tables.period_targets), row)

    def _key(self, term: Term) -> dict[str, object]:
        return {"cluster": self.cluster, "digest": term.digest, "period_start": term.span.start}
