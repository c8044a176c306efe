"""Each cycle's targets, caps, deviations and plan."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass

from sqlalchemy import insert, select, update

from fairsteer.model.cycles import Cycle, Outcome
from fairsteer.model.findings import Finding, Level
from fairsteer.model.plan import Change, Position
from fairsteer.store import tables
from fairsteer.store.database import Database
from fairsteer.store.journal import change_row

_CYCLES = tables.cycles
_CYCLE = select(*(_CYCLES.c[name] for name in Cycle._fields)).order_by(_CYCLES.c.id.desc()).limit(1)
_POSITIONS = select(*(tables.cycle_domains.c[name] for name in Position._fields))


@dataclass(frozen=True)
class CycleStore:
    database: Database
    cluster: str

    def add(self, cycle: Cycle, positions: Sequence[Position] = (), plan: Sequence[Change] = ()) -> Cycle:
        row = cycle._asdict() | {"cluster": self.cluster, "findings": [asdict(f) for f in cycle.findings]}
        del row["id"]
        with self.database.transaction() as connection:
            number = connection.execute(insert(_CYCLES).returning(_CYCLES.c.id), row).scalar_one()
            of_cycle = {"cycle_id": number}
            if positions:
                connection.execute(insert(tables.cycle_domains), [p._asdict() | of_cycle for p in positions])
            if plan:
                connection.execute(insert(tables.plan_changes), [change_row(c) | of_cycle for c in plan])
        return cycle._replace(id=number)

    def conclude(self, cycle: Cycle) -> None:
        with self.database.transaction() as connection:
            values = {"outcome": cycle.outcome, "verdict": cycle.verdict}
            connection.execute(update(_CYCLES).where(_CYCLES.c.id == cycle.id), values)

    def last(self, *, measured: bool = False) -> Cycle | None:
        """With `measured`, the last one that got as far as measuring the domains."""
        query = _CYCLE.where(_CYCLES.c.cluster == self.cluster)
        with self.database.reading() as connection:
            row = connection.execute(
                query.where(_CYCLES.c.digest.is_not(None)) if measured else query
            ).first()
        if row is None:
            return None
        findings = tuple(Finding(**item | {"level": Level(item["level"])}) for item in row.findings)
        return Cycle._make(row)._replace(outcome=Outcome(row.outcome), findings=findings)

    def positions(self, cycle: Cycle | None) -> list[Position]:
        """In order of rank."""
        if cycle is None:
            return []
        with self.database.reading() as connection:
            rows = connection.execute(_POSITIONS.where(tables.cycle_domains.c.cycle_id == cycle.id))
            return sorted(map(Position._make, rows), key=lambda position: position.rank)
