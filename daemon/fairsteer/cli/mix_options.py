"""The options that describe nodes of several kinds, and their energy."""

from collections.abc import Sequence
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, cast
from zoneinfo import ZoneInfo

import typer

from fairsteer.cli.options import number, parsed
from fairsteer.cli.output import warn
from fairsteer.cli.trial_options import cluster_size
from fairsteer.errors import InputError

if TYPE_CHECKING:
    from fairsteer.sim.floor import Method, Mix


class MethodName(StrEnum):
    BY_CLASS = "by-class"
    FIRST_FIT = "first-fit"
    BEST_FIT = "best-fit"
    LEAST_LOADED = "least-loaded"
    FASTEST = "fastest"


Nodes = Annotated[int | None, parsed("--nodes", number, "N", "How many nodes the cluster has.")]
GpusPerNode = Annotated[int | None, parsed("--gpus-per-node", number, "N", "How many GPUs each node has.")]
NodesFile = Annotated[
    Path | None,
    typer.Option("--nodes-file", metavar="FILE", help="The nodes, with their pools, speeds and power."),
]
Placements = Annotated[
    list[MethodName] | None,
    typer.Option(
        "--placement",
        metavar="NAME",
        case_sensitive=False,
        help=f"With --nodes-file, one of {', '.join(MethodName)}. May repeat.",
        show_default="by-class",
    ),
]
Carbon = Annotated[
    Path | None, typer.Option("--carbon", metavar="FILE", help="A table of times and grams of CO2 per kWh.")
]
Power = Annotated[
    Path | None, typer.Option("--power", metavar="FILE", help="A table of times and the cluster's watts.")
]
FewestNodes = Annotated[
    bool, typer.Option("--fewest-nodes", help="A job with no node count takes as few nodes as can hold it.")
]


def mix_of(
    path: Path | None, methods: Sequence[MethodName] | None, carbon: Path | None, zone: ZoneInfo
) -> tuple["Mix | None", Sequence["Method | None"]]:
    """Also the ways of placing that are to be compared."""
    if path is None:
        if methods or carbon:
            raise InputError("--placement and --carbon need to know the nodes; add --nodes-file")
        return None, [None]
    from fairsteer.advisers.placement.files import read_nodes
    from fairsteer.advisers.placement.readings import CARBON, read_readings
    from fairsteer.sim.floor import Mix

    machines = read_nodes(path)
    warn(f"{path}: {warning}" for warning in machines.warnings)
    usable = tuple(node for node in machines.nodes if node.size.gpus and node.detail.takes_jobs)
    if not usable:
        raise InputError(f"{path}: no open node has a GPU, and only GPUs are simulated; give one `gpus`")
    if left_out := len(machines.nodes) - len(usable):
        warn([f"{path}: nodes that are closed or have no GPU, left out: {left_out:,}"])
    mix = Mix(machines._replace(nodes=usable), carbon=read_readings(carbon, CARBON, zone) if carbon else None)
    return mix, cast("list[Method]", list(dict.fromkeys(map(str, methods or [MethodName.BY_CLASS]))))


def shape_of(
    mix: "Mix | None", nodes: int | None, gpus: int | None, capacity: float | None
) -> tuple[int, int]:
    """The nodes to replay on, and the most GPUs that one has."""
    if mix:
        if nodes or gpus or capacity:
            raise InputError(
                "--nodes-file gives the cluster; leave out --nodes, --gpus-per-node and --capacity"
            )
        nodes, gpus = len(mix.gpus), max(mix.gpus)
    if not (nodes and gpus):
        missing = " and ".join(["--nodes"] * (not nodes) + ["--gpus-per-node"] * (not gpus))
        raise InputError(f"accounting does not record the cluster's shape; give {missing}, or --nodes-file")
    return cluster_size(nodes, gpus, capacity), gpus
