"""The nodes, from sinfo: `scontrol show node` would mix in their free-text reasons and comments."""

import re
from collections.abc import Iterable, Mapping

from fairsteer.importers.slurm_fields import parse_count, parse_gres
from fairsteer.model.cluster import Node
from fairsteer.model.jobs import Size
from fairsteer.schedulers.slurm.runner import Runner
from fairsteer.schedulers.slurm.site import Partition
from fairsteer.schedulers.slurm.tables import Row, marked_format, marked_rows, new_mark, understanding

_COLUMNS = ("NodeList", "PartitionName", "StateComplete", "CPUs", "Gres")

_GONE = {"down", "future", "unknown", "error"}
_BUSY = {"allocated", "mixed", "completing"}
_CLOSED = {"drain", "fail", "maintenance", "invalid_reg", "reboot_issued"}
_POWER_SAVING = {"powered_down", "powering_down", "powering_up"}


def read_nodes(runner: Runner, partitions: Mapping[str, Partition]) -> tuple[Node, ...]:
    mark = new_mark()
    text = runner.ask("sinfo", "--local", "--all", "--Node", "--noheader", marked_format(_COLUMNS, mark))
    with understanding("sinfo"):
        return parse_nodes(marked_rows(text, _COLUMNS, mark), partitions)


def parse_nodes(rows: Iterable[Row], partitions: Mapping[str, Partition]) -> tuple[Node, ...]:
    """sinfo lists a node once for each of its partitions."""
    by_name: dict[str, list[Row]] = {}
    for row in rows:
        if row["NodeList"]:
            by_name.setdefault(row["NodeList"], []).append(row)
    return tuple(_node(same, partitions) for same in by_name.values())


def _node(rows: list[Row], partitions: Mapping[str, Partition]) -> Node:
    names = tuple(dict.fromkeys(row["PartitionName"] for row in rows))
    cpus = float(rows[0]["CPUs"])
    billed = [p.billing_per_node for name in names if (p := partitions.get(name)) and p.billing_weights]
    billing = max((each for each in billed if each is not None), default=cpus)
    gres = rows[0]["Gres"]
    size = parse_gres(gres)._replace(cpus=cpus, nodes=1.0, billing=billing, shards=_shards(gres))
    return Node(rows[0]["NodeList"], names, size, is_up(rows[0]["StateComplete"]))


def is_up(state: str) -> bool:
    """Whether a node in a state such as `mixed+drain` runs jobs or can take them."""
    flags = _flags(state)
    if flags & _GONE or ("not_responding" in flags and not flags & _POWER_SAVING):
        return False
    return bool(flags & _BUSY) or not flags & _CLOSED


def takes_jobs(state: str) -> bool:
    return is_up(state) and not _flags(state) & _CLOSED


def _flags(state: str) -> set[str]:
    return set(state.lower().replace("*", "+not_responding").split("+"))


def _shards(gres: str) -> float:
    """In a list such as `gpu:a100:4(S:0-1),shard:a100:32(S:0-1)`."""
    entries = re.findall(r"(?:^|,)(shard:[^,(]+)", gres)
    return sum((parse_count(entry.rpartition(":")[2]) for entry in entries), 0.0)


def total_size(sizes: Iterable[Size], scale: float = 1.0) -> Size:
    """The sum of `sizes`, times `scale`."""
    all_sizes = list(sizes)
    types: dict[str, float] = {}
    for size in all_sizes:
        for name, count in size.typed_gpus().items():
            types[name] = types.get(name, 0.0) + count * scale
    return Size(
        gpus=scale * sum(size.gpus for size in all_sizes),
        cpus=scale * sum(size.cpus for size in all_sizes),
        nodes=scale * sum(size.nodes for size in all_sizes),
        billing=scale * sum(size.billing for size in all_sizes),
        shards=scale * sum(size.shards for size in all_sizes),
        gpu_types=",".join(f"{name}={count:.12g}" for name, count in sorted(types.items())),
    )
