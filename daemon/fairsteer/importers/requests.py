"""Reads jobs' names and requests, for a command that asks for them. What cannot be read is unknown."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any

import pyarrow as pa

from fairsteer.importers.cells import PADDING, CellError, column_key
from fairsteer.importers.json_fields import Fields
from fairsteer.model.jobs import Job
from fairsteer.model.jobtable import Indices, JobTable
from fairsteer.model.requests import Request, table_of, words_of

_COLUMNS = {
    "ask_name": ("jobname", "name"),
    "ask_memory": ("reqmem", "memory"),
    "ask_cpus": ("reqcpus",),
    "ask_tres": ("reqtres",),
}
_MEMORY = re.compile(r"(\d{1,15}(?:[.,]\d{1,9})?) ?([kmgtp]?)(i?b)?([nc]?)", re.IGNORECASE | re.ASCII)
_IN_TRES = re.compile(r"(?:^|,)(cpu|mem)=([^,]*)")
_IN_PBS = re.compile(r"(?:^| )(jobname|Resource_List\.mem)=([^ ]*)")
_PER_CPU = 1 << 31
"""Old releases of Slurm mark megabytes for each CPU with this bit, and some print the mark."""
_HELD = 50_000


def parse_memory(text: str, cpus: float = 1.0, nodes: float = 1.0) -> float:
    """GB in `64G`, PBS's `4gb`, or sacct's `4000Mc` for each CPU and `8Gn` for each node. `500` is in MB."""
    found = _MEMORY.fullmatch(text.strip(PADDING))
    if not found:
        return math.nan
    number, unit, in_bytes, each = found[1], found[2].upper(), found[3], found[4].lower()
    megabytes = float(number.replace(",", ".")) * 1024.0 ** ("BKMGTP".index(unit or "BM"[not in_bytes]) - 2)
    if each and megabytes >= _PER_CPU:
        megabytes, each = megabytes - _PER_CPU, "c"
    return megabytes / 1024 * max({"c": cpus, "n": nodes}.get(each, 1.0), 1.0)


def columns_in(names: Sequence[str]) -> dict[str, int]:
    """Where a table has what `Requests.add_row` reads."""
    keys = [column_key(name) for name in names]
    found = {value: [keys.index(key) for key in best if key in keys] for value, best in _COLUMNS.items()}
    return {value: places[0] for value, places in found.items() if places}


class Requests:
    def __init__(self) -> None:
        self._tables: list[pa.Table] = []
        self._rows: list[Request] = []

    def table(self) -> pa.Table:
        return pa.concat_tables([*self._tables, table_of(self._rows)])

    def add(self, request: Request) -> None:
        self._rows.append(request)
        if len(self._rows) == _HELD:
            self._tables.append(table_of(self._rows))
            self._rows = []

    def add_row(self, jobs: Iterable[Job], cells: Sequence[str], at: Mapping[str, int]) -> None:
        texts = [cells[at[value]] if value in at else "" for value in _COLUMNS]
        for job in jobs:
            self.add(_request(job.job_id, job.submit, job.size.cpus, job.size.nodes, *texts))

    def add_columns(self, jobs: JobTable, cells: Mapping[str, pa.Array], rows: Indices) -> None:
        """`jobs` were read from those `rows` of the cells."""
        own = (jobs.arrow[name].to_pylist() for name in ("job_id", "submit", "cpus", "nodes"))
        texts = (
            cells[value].take(rows).cast(pa.string()).to_pylist() if value in cells else [""] * len(jobs)
            for value in _COLUMNS
        )
        for row in zip(*own, *texts, strict=True):
            self.add(_request(*row))

    def add_pbs(self, jobs: Iterable[Job], text: str) -> None:
        found = dict(_IN_PBS.findall(text))
        words, memory = words_of(found.get("jobname", "")), parse_memory(found.get("Resource_List.mem", ""))
        for job in jobs:
            self.add(Request(job.job_id, job.submit, words, memory))

    def add_json(self, job: Job, item: Mapping[str, Any]) -> None:
        fields, name, tres = Fields(item), item.get("name"), item.get("tres_req_str")
        with suppress(CellError, TypeError, KeyError):
            tres = tres or ",".join(f"{one['type']}={one['count']}" for one in fields.raw("tres.requested"))
        name, tres = (text if isinstance(text, str) else "" for text in (name, tres))
        self.add(_request(job.job_id, job.submit, job.size.cpus, job.size.nodes, name, "", "", tres))


def _request(
    job_id: str, submit: int, given: float, nodes: float, name: str, memory: str, cpus: str, tres: str
) -> Request:
    listed = dict(_IN_TRES.findall(tres))
    cpus = listed.get("cpu", cpus).strip(PADDING)
    asked = float(cpus) if cpus.isascii() and cpus.isdigit() and len(cpus) < 10 else math.nan
    gigabytes = parse_memory(listed.get("mem", memory), asked if asked > 0 else given, nodes)
    return Request(job_id, submit, words_of(name), gigabytes, asked)
