"""Works out what a job in a sacct row holds or asks for, from whichever columns the dump has."""

from collections.abc import Callable, Mapping
from functools import lru_cache, partial
from typing import NamedTuple, TypeVar

from fairsteer.importers.cells import CACHE_SIZE, Column
from fairsteer.importers.slurm_fields import parse_count, parse_gres, parse_tres
from fairsteer.model.jobs import Size

T = TypeVar("T")

SIZE_VALUES = ("alloctres", "reqtres", "allocgres", "reqgres", "cpus", "nodes", "reqcpus")
_NOTHING = Size()
_FROM_REQTRES = "Jobs that ran but have no AllocTRES count with what they asked for in ReqTRES."
_FROM_REQGRES = "GPUs are counted from ReqGRES, as asked for on each node. AllocGRES would be exact."
_NO_NODES = (
    "ReqGRES gives GPUs for each node, but no column gives the nodes, so a job on several counts too few."
    " Add NNodes, or AllocGRES."
)


class Sized(NamedTuple):
    size: Size
    warning: str = ""
    """What had to be assumed."""


class SizeReader:
    def __init__(self, names: Mapping[str, str]) -> None:
        """`names` gives the heading of each value that the dump has."""
        self._names = names
        self._tres = {value: self._column(value, parse_tres) for value in ("alloctres", "reqtres")}
        self._counts = {value: self._column(value, parse_count) for value in ("cpus", "nodes", "reqcpus")}
        self.read = lru_cache(CACHE_SIZE)(self._read)
        """Takes whether the job started, and the cells of `SIZE_VALUES`."""

    def _read(self, started: bool, *row: str) -> Sized:
        cells, warning = dict(zip(SIZE_VALUES, row, strict=True)), ""
        held, asked = (column[cells[value]] for value, column in self._tres.items())
        cpus, nodes = self._counts["cpus"][cells["cpus"]], self._counts["nodes"][cells["nodes"]]
        if started and held == _NOTHING:
            size = asked._replace(cpus=cpus or asked.cpus, nodes=nodes or asked.nodes)
            warning = "" if asked == _NOTHING else _FROM_REQTRES
        else:
            size = held if started or asked == _NOTHING else asked
        cpus = size.cpus or cpus or self._counts["reqcpus"][cells["reqcpus"]]
        size = size._replace(cpus=cpus, nodes=size.nodes or nodes)
        if size.gpus or not (cells["allocgres"] or cells["reqgres"]):
            return Sized(size, warning)
        gres, assumed = self._old_gpus(cells, started, size.nodes)
        return Sized(size._replace(gpus=gres.gpus, gpu_types=gres.gpu_types), assumed or warning)

    def _old_gpus(self, cells: Mapping[str, str], started: bool, nodes: float) -> Sized:
        """Before 20.11, a site that did not track GPUs as a TRES still had them in these columns."""
        held = self._column("allocgres", parse_gres)[cells["allocgres"]]
        if held.gpus or (started and "allocgres" in self._names):
            return Sized(held)
        asked = self._column("reqgres", partial(parse_gres, nodes=nodes or 1.0))[cells["reqgres"]]
        if not (started and asked.gpus):
            return Sized(asked)
        return Sized(asked, _FROM_REQGRES if nodes else _NO_NODES)

    def _column(self, value: str, parse: Callable[[str], T]) -> Column[T]:
        return Column(self._names.get(value, value), parse)
