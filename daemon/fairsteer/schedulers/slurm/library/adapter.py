"""Slurm, with pyslurm in place of each command whose work it can do exactly.

All of slurmdbd stays with the commands. pyslurm keeps one run of a requeued job, shows inherited limits
as an association's own, cannot select the associations to change, and cannot change a QOS.
"""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from fairsteer.model.cluster import Node, QueuedJob
from fairsteer.model.jobs import Job
from fairsteer.model.knobs import Field, Kind, Knob, Value
from fairsteer.schedulers.slurm import writes
from fairsteer.schedulers.slurm.adapter import SlurmCommands
from fairsteer.schedulers.slurm.controller import Counters
from fairsteer.schedulers.slurm.database import GPU
from fairsteer.schedulers.slurm.library import child
from fairsteer.schedulers.slurm.nodes import parse_nodes
from fairsteer.schedulers.slurm.queue import parse_queue
from fairsteer.schedulers.slurm.reservations import reservation_records
from fairsteer.schedulers.slurm.site import Partition, words
from fairsteer.schedulers.slurm.tables import Row, understanding


class SlurmLibrary(SlurmCommands):
    """A `Scheduler`. Knobs in the database can be read and restored even while pyslurm is broken."""

    _settings: Row | None = None
    """As last read. Each snapshot reads them, so an upgrade of Slurm is noticed in the next cycle."""
    _checked = False

    def jobs_between(self, start: int, end: int) -> Sequence[Job]:
        self._check()
        return super().jobs_between(start, end)

    def jobs_by_id(self, job_ids: Collection[str]) -> Sequence[Job]:
        self._check()
        return super().jobs_by_id(job_ids)

    def read(self, knobs: Collection[Knob]) -> Mapping[Knob, Value]:
        values = dict(super().read([knob for knob in knobs if knob.kind is not Kind.PARTITION]))
        if partitions := [knob for knob in knobs if knob.kind is Kind.PARTITION]:
            factors = self._call("job_factors")
            if factors is None:
                return values | dict(super().read(partitions))
            values |= {
                k: factors[k.name] for k in partitions if k.name in factors and k.field is Field.PRIORITY
            }
        return values

    def write(self, knobs: Sequence[Knob], value: Value) -> None:
        if not knobs or knobs[0].kind is not Kind.PARTITION:
            super().write(knobs, value)
            return
        number = writes.number_to_write(knobs, value)
        self._call("set_job_factor", list(dict.fromkeys(knob.name for knob in knobs)), number, changes=True)

    def _read_counters(self) -> Counters:
        counts = self._call("counters")
        return super()._read_counters() if counts is None else Counters(*counts)

    def _read_nodes(self, partitions: Mapping[str, Partition]) -> tuple[Node, ...]:
        if (rows := self._call("nodes")) is None:
            return super()._read_nodes(partitions)
        with understanding("pyslurm.Nodes"):
            return parse_nodes(rows, partitions)

    def _read_queue(self, handles: Collection[str] | None = None) -> tuple[QueuedJob, ...]:
        # Where only types are tracked, `--gpus=3` may be in no field that pyslurm can read.
        # Loans take their facts from squeue, which a recall is checked against.
        tracked = words(self._known("AccountingStorageTRES"))
        if self._loans or GPU not in tracked or (rows := self._call("queue")) is None:
            return super()._read_queue(handles)
        with understanding("pyslurm.Jobs"):
            return parse_queue(rows)

    def _read_reservations(self, nodes: Sequence[Node], now: int) -> tuple[Job, ...]:
        if (rows := self._call("reservations")) is None:
            return super()._read_reservations(nodes, now)
        with understanding("pyslurm.Reservations"):
            return reservation_records(rows, self.cluster, nodes, now)

    def _config(self) -> Row:
        self._settings = None  # so that nothing is written after a refusal of the cluster's name
        self._settings = super()._config()
        return self._settings

    def _known(self, key: str) -> str:
        return (self._settings or self._config()).get(key, "")

    def _call(self, name: str | None, *arguments: object, changes: bool = False) -> Any:
        return child.call(self._runner, self._known("SLURM_VERSION"), name, *arguments, writes=changes)

    def _check(self) -> None:
        """Lets a command that reads only accounting say at once that the daemon would not work."""
        if not self._checked:
            self._call(None)
            self._checked = True
