"""Usage per window."""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import delete, insert, select

from fairsteer.model.times import Span
from fairsteer.model.windows import Window
from fairsteer.store import tables
from fairsteer.store.jobs import JobStore

_TABLE = tables.usage_windows
_NAMES = ["start_time", "end_time", *Window._fields[2:]]


@dataclass(frozen=True)
class WindowStore:
    jobs: JobStore

    def replace(self, span: Span, windows: Sequence[Window], basis: str) -> None:
        """Replaces the windows that reach into `span`, and notes that they are up to date until its end."""
        cluster = self.jobs.cluster
        rows = [dict(zip(_NAMES, window, strict=True), cluster=cluster) for window in windows]
        stale = (_TABLE.c.cluster == cluster, _TABLE.c.end_time > span.start, _TABLE.c.start_time < span.end)
        with self.jobs.database.transaction() as connection:
            connection.execute(delete(_TABLE).where(*stale))
            connection.execute(insert(_TABLE), rows)
            self.jobs.write_marks(connection, windows_to=span.end, windows_basis=basis, changed_from=None)

    def since(self, start: int) -> list[Window]:
        query = select(*(_TABLE.c[name] for name in _NAMES))
        query = query.where(_TABLE.c.cluster == self.jobs.cluster, _TABLE.c.start_time >= start)
        with self.jobs.database.reading() as connection:
            return [Window._make(row) for row in connection.execute(query.order_by(_TABLE.c.start_time))]
