"""Each cycle's targets, caps, deviations and plan."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from sqlalchemy import ColumnElement, insert, select, update

from fairsteer.model.cycles import Cycle, Outcome
from fairsteer.model.findings import Finding, Level
from fairsteer.model.plan import Change, Position
from fairsteer.store import tables
from fairsteer.store.database import Database
from fairsteer.store.journal import change_of, change_row

_CYCLES = tables.cycles
_CYCLE = select(*(_CYCLES.c[name] for name in Cycle._fields)).order_by(_CYCLES.c.id.desc())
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
        found = self._newest(1, _CYCLES.c.digest.is_not(None)) if measured else self._newest(1)
        return found[0] if found else None

    def newest(self, limit: int, before: int | None = None) -> list[Cycle]:
        """Newest first, of those whose number is below `before`."""
        return self._newest(limit) if before is None else self._newest(limit, _CYCLES.c.id < before)

    def _newest(self, limit: int, *conditions: ColumnElement[bool]) -> list[Cycle]:
        query = _CYCLE.where(_CYCLES.c.cluster == self.cluster, *conditions).limit(limit)
        with self.database.reading() as connection:
            return [_cycle(row) for row in connection.execute(query)]

    def plan(self, cycle: Cycle) -> list[Change]:
        """What the cycle meant to change, whether or not it did."""
        table = tables.plan_changes
        query = select(table).where(table.c.cycle_id == cycle.id).order_by(*table.primary_key)
        with self.database.reading() as connection:
            return [*filter(None, map(change_of, connection.execute(query)))]

    def positions(self, cycle: Cycle | None) -> list[Position]:
        """In order of rank."""
        if cycle is None:
            return []
        with self.database.reading() as connection:
            rows = connection.execute(_POSITIONS.where(tables.cycle_domains.c.cycle_id == cycle.id))
            return sorted(map(Position._make, rows), key=lambda position: position.rank)


def _cycle(row: Any) -> Cycle:
    findings = tuple(Finding(**item | {"level": Level(item["level"])}) for item in row.findings)
    return Cycle._make(row)._replace(outcome=Outcome(row.outcome), findings=findings)
