"""Works out the GPUs, CPUs and nodes of a PBS or Torque job from whichever attributes its record has."""

import re
from collections.abc import Mapping
from functools import lru_cache

from fairsteer.importers.cells import CellError
from fairsteer.model.jobs import Size

_MOST = 10**9
_VNODE = re.compile(r"(?:^|\+)\(?([^:+()]+)")
_HOST = re.compile(r"(?:^|\+)([^/+]+)")
_SLOTS = re.compile(r"([0-9]{1,9})(?:-([0-9]{1,9})|\*([0-9]{1,9}))?")
_RESOURCE = {name: re.compile(rf":{name}=([^:+()]*)") for name in ("ngpus", "ncpus")}


def read_size(record: Mapping[str, str]) -> Size:
    """PBS Pro and OpenPBS describe a job in chunks, and Torque in nodes and slots."""
    get = record.get
    gpus: float = _count(get("Resource_List.ngpus", "0"), "Resource_List.ngpus")
    cpus: float = _count(get("Resource_List.ncpus", "0"), "Resource_List.ncpus")
    hosts, vnodes, select = get("exec_host", ""), get("exec_vnode", ""), get("Resource_List.select", "")
    nodes: float = len(set(_HOST.findall(hosts))) if "+" in hosts else bool(hosts)
    # Some sites' Torque writes a whole node request into nodect.
    spec = _nodes(get("Resource_List.nodes", ""), "Resource_List.nodes")
    counted = _nodes(get("Resource_List.nodect", ""), "Resource_List.nodect")
    if vnodes or select:
        chunks = _select(select)
        gpus = gpus or _total(vnodes, "ngpus") or chunks.gpus or spec.gpus
        cpus = cpus or _total(vnodes, "ncpus") or chunks.cpus
        nodes = nodes or len(set(_VNODE.findall(vnodes))) or counted.nodes or chunks.nodes
    else:
        gpus = gpus or _slots(get("exec_gpus", ""), "exec_gpus") or spec.gpus or counted.gpus
        gpus = gpus or _count(get("Resource_List.gpus", "0"), "Resource_List.gpus")
        procs = _count(get("Resource_List.procs", "0"), "Resource_List.procs")
        cpus = _slots(hosts, "exec_host") or max(spec.cpus + procs, cpus)
        nodes = nodes or spec.nodes or counted.nodes
    for name in ("resource_assigned.ngpus", "resources_assigned.ngpus"):
        gpus = gpus or _count(get(name, "0"), name)
    return Size(float(gpus), float(cpus), float(nodes))


@lru_cache(maxsize=1024)
def _count(text: str, attribute: str) -> int:
    if not (text.isascii() and text.isdigit() and len(text) < 10):
        raise CellError(text, f"is not a count. Write a whole number below {_MOST:,}.", attribute)
    return int(text)


def _total(vnodes: str, resource: str) -> int:
    """Over `(g01:ncpus=4:ngpus=2)+(g02:ncpus=4:ngpus=2)`."""
    if resource not in vnodes:
        return 0
    return sum(_count(text, "exec_vnode") for text in _RESOURCE[resource].findall(vnodes))


@lru_cache(maxsize=256)
def _select(text: str) -> Size:
    """`2:ncpus=4:ngpus=2+1:ncpus=1`. A chunk has one CPU unless it says otherwise."""
    return _chunks(text, "Resource_List.select", ("ngpus",), "ncpus")


@lru_cache(maxsize=256)
def _nodes(text: str, attribute: str) -> Size:
    """`2:ppn=8:gpus=2+bigmem01:ppn=4#shared`."""
    return _chunks(text.partition("#")[0], attribute, ("gpus", "gpu", "ngpus"), "ppn")


def _chunks(text: str, attribute: str, gpu_names: tuple[str, ...], cpu_name: str) -> Size:
    gpus = cpus = nodes = 0
    for chunk in filter(None, text.split("+")):
        parts = chunk.split(":")
        times = _count(parts[0], attribute) if parts[0].lstrip("-").isdigit() else 1
        asked = dict(part.split("=", 1) for part in parts if "=" in part)
        gpus += times * _count(next((asked[name] for name in gpu_names if name in asked), "0"), attribute)
        cpus += times * _count(asked.get(cpu_name, "1"), attribute)
        nodes += times
    if max(gpus, cpus, nodes) >= _MOST:
        raise CellError(text, "asks for more than any machine has. Correct or remove the line.", attribute)
    return Size(gpus, cpus, nodes)


def _slots(text: str, attribute: str) -> int:
    """Over `n1/0+n1/1`, `n1/0-3,8+n2/0-7` or `n1/0*13`."""
    total = 0
    for host in filter(None, text.split("+")):
        for item in (host.partition("/")[2] or "0").split(","):
            match = _SLOTS.fullmatch(item)
            if match is None or int(match[2] or match[1]) < int(match[1]):
                raise CellError(text, "is not a list of slots. Expected one like n1/0-3+n2/0.", attribute)
            first, last, times = match.groups()
            total += int(times) if times else int(last or first) - int(first) + 1
    return total
