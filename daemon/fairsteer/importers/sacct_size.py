"""Works out what a job in a sacct row holds or asks for, from whichever columns the dump has."""

from collections.abc import Callable, Mapping
from functools import partial
from operator import itemgetter
from typing import TypeVar

from fairsteer.importers.cells import CACHE_SIZE, Column
from fairsteer.importers.slurm_fields import parse_count, parse_gres, parse_tres
from fairsteer.model.jobs import Size

T = TypeVar("T")

_VALUES = ("alloctres", "reqtres", "allocgres", "reqgres", "cpus", "nodes", "reqcpus")


class SizeReader:
    def __init__(self, at: Mapping[str, int], names: Mapping[str, str], warn: Callable[[str], None]) -> None:
        """`at` and `names` give the position and the heading of each value that the dump has."""
        self._at, self._names, self._warn = at, names, warn
        self._cells = itemgetter(*(at.get(value, -1) for value in _VALUES))
        self._known: dict[tuple[tuple[str, ...], bool], Size] = {}
        if not at.keys() & {"alloctres", "reqtres", "allocgres", "reqgres"}:
            warn("There is no AllocTRES column, so no GPUs are seen.")

    def read(self, cells: list[str], started: bool) -> Size:
        key = (self._cells(cells), started)
        size = self._known.get(key)
        if size is None:
            if len(self._known) >= CACHE_SIZE:
                self._known.clear()
            size = self._known[key] = self._work_out(cells, started)
        return size

    def _work_out(self, cells: list[str], started: bool) -> Size:
        held, asked = self._value(cells, "alloctres", parse_tres), self._value(cells, "reqtres", parse_tres)
        cpus, nodes = self._value(cells, "cpus", parse_count), self._value(cells, "nodes", parse_count)
        if started and held == Size():
            size = asked._replace(cpus=cpus or asked.cpus, nodes=nodes or asked.nodes)
            if asked != Size():
                self._warn("Jobs that ran but have no AllocTRES count with what they asked for in ReqTRES.")
        else:
            size = held if started or asked == Size() else asked
        cpus = size.cpus or cpus or self._value(cells, "reqcpus", parse_count)
        size = size._replace(cpus=cpus, nodes=size.nodes or nodes)
        if size.gpus:
            return size
        gres = self._old_gpus(cells, started, size.nodes)
        return size._replace(gpus=gres.gpus, gpu_types=gres.gpu_types)

    def _old_gpus(self, cells: list[str], started: bool, nodes: float) -> Size:
        """Before 20.11, a site that did not track GPUs as a TRES still had them in these columns."""
        held = self._value(cells, "allocgres", parse_gres)
        if held.gpus or (started and "allocgres" in self._at):
            return held
        asked = self._value(cells, "reqgres", partial(parse_gres, nodes=nodes or 1.0))
        if started and asked.gpus:
            self._warn("GPUs are counted from ReqGRES, as asked for on each node. AllocGRES would be exact.")
        return asked

    def _value(self, cells: list[str], value: str, parse: Callable[[str], T]) -> T:
        return Column(self._names.get(value, value), parse)[cells[self._at.get(value, -1)]]
