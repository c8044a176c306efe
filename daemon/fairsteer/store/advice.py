"""The advisers' models and latest answers."""

import math
from dataclasses import dataclass
from typing import Any

from sqlalchemy import delete, insert, literal, select, update

from fairsteer.model.advice import Advice
from fairsteer.store import tables
from fairsteer.store.database import Database

_ADVICE = tables.advice
_COLUMNS = dict(
    zip(Advice._fields, (column for column in _ADVICE.c if column.name != "cluster"), strict=True)
)


@dataclass(frozen=True)
class AdviceStore:
    database: Database
    cluster: str

    def put(self, advice: Advice) -> None:
        """Replaces the one of that name. Scores that are not finite are left out."""
        scores = {name: float(score) for name, score in advice.scores.items() if math.isfinite(score)}
        advice = advice._replace(scores=scores, tried=max(advice.tried, advice.made))
        row = {column.name: value for column, value in zip(_COLUMNS.values(), advice, strict=True)}
        with self.database.transaction() as connection:
            connection.execute(delete(_ADVICE).where(*self._named(advice.name)))
            connection.execute(insert(_ADVICE), row | {"cluster": self.cluster})

    def note_try(self, name: str, at: int, trouble: str = "") -> None:
        """For a try that brought nothing new. What was there stays."""
        with self.database.transaction() as connection:
            tried = update(_ADVICE).where(*self._named(name)).values(tried_at=at, trouble=trouble)
            found = connection.execute(tried).rowcount
        if not found:
            self.put(Advice(name, 0, "", tried=at, trouble=trouble))

    def get(self, name: str) -> Advice | None:
        """None until it has once been made."""
        with self.database.reading() as connection:
            row = connection.execute(select(*_COLUMNS.values()).where(*self._named(name))).first()
        return Advice(*row) if row and row.made_at else None

    def summaries(self) -> dict[str, Advice]:
        """All, without their content."""
        columns = (_COLUMNS | {"content": literal(b"")}).values()
        query = select(*columns).where(_ADVICE.c.cluster == self.cluster).order_by(_ADVICE.c.name)
        with self.database.reading() as connection:
            return {row.name: Advice(*row) for row in connection.execute(query)}

    def _named(self, name: str) -> list[Any]:
        return [_ADVICE.c.cluster == self.cluster, _ADVICE.c.name == name]
