"""What the daemon saw of waiting jobs beyond their records. It holds no job's name, only checksums."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import pyarrow as pa
from sqlalchemy import select

from fairsteer.model.requests import Request, table_of
from fairsteer.store import tables
from fairsteer.store.database import Database

_TABLE = tables.job_requests
_BATCH = 2000


@dataclass(frozen=True)
class RequestStore:
    database: Database
    cluster: str

    def add(self, requests: Sequence[Request]) -> None:
        """In short transactions, as a cycle may be waiting to write."""
        rows = [
            {"cluster": self.cluster, "job_id": job_id, "submit_time": submit, "words": words}
            | {"memory": None if math.isnan(memory) else memory, "cpus": None if math.isnan(cpus) else cpus}
            for job_id, submit, words, memory, cpus in requests
        ]
        for first in range(0, len(rows), _BATCH):
            with self.database.transaction() as connection:
                upsert = self.database.upsert(_TABLE, "words", "memory", "cpus")
                connection.execute(upsert, rows[first : first + _BATCH])

    def since(self, moment: int) -> pa.Table:
        """Of the jobs submitted from then on. What is unknown is null."""
        c = _TABLE.c
        query = select(c.job_id, c.submit_time, c.words, c.memory, c.cpus)
        with self.database.reading() as connection:
            rows = connection.execute(query.where(c.cluster == self.cluster, c.submit_time >= moment))
            return table_of(Request(*row) for row in rows)
