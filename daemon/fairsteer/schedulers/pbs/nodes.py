"""The vnodes, and which queues' jobs can run on each."""

from collections import Counter

from fairsteer.model.cluster import Node
from fairsteer.model.jobs import Size
from fairsteer.schedulers.pbs.replies import Attributes, objects
from fairsteer.schedulers.pbs.runner import Runner
from fairsteer.schedulers.pbs.site import Server, Settings

_DOWN = {"down", "stale", "state-unknown", "unresolvable"}
_CLOSED = {"offline", "maintenance"}


def read_nodes(runner: Runner, server: Server) -> tuple[Node, ...]:
    """The queues that have none get one without a name or a size, so that they are known."""
    reply = runner.ask("pbsnodes", "-a", "-v", "-F", "json", harmless="has no node list")
    vnodes = dict(objects(reply, "pbsnodes")) if reply.strip() else {}
    hosts = {name: vnode.get("resources_available.host", name) for name, vnode in vnodes.items()}
    working = [name for name, vnode in vnodes.items() if _amount(vnode, "ncpus") or _amount(vnode, "ngpus")]
    per_host, tied = Counter(hosts[name] for name in working), {v.get("queue") for v in vnodes.values()}
    untied = [name for name in server.execution_queues if name not in tied]
    nodes = []
    for name in working:
        vnode = vnodes[name]
        named = [vnode["queue"]] if "queue" in vnode else untied
        queues = _queues_on(vnode, {queue: server.queues.get(queue, Settings()) for queue in named})
        states = set(vnode.get("state", "").lower().split(","))
        up = not states & _DOWN and (not states & _CLOSED or "jobs" in vnode)
        size = Size(_amount(vnode, "ngpus"), _amount(vnode, "ncpus"), 1 / per_host[hosts[name]])
        nodes.append(Node(name, queues, size, up))
    served = {queue for node in nodes for queue in node.partitions}
    if rest := tuple(queue for queue in server.execution_queues if queue not in served):
        nodes.append(Node("", rest, Size(), up=False))
    return tuple(nodes)


def _amount(vnode: Attributes, resource: str) -> float:
    """`@name` points to another vnode's, which is counted there."""
    text = vnode.get(f"resources_available.{resource}", "")
    return float(text) if text.isdecimal() else 0.0


def _queues_on(vnode: Attributes, queues: dict[str, Settings]) -> tuple[str, ...]:
    """A job may overrule `default_chunk`, so a vnode that fits no queue's is for jobs that do."""
    has_gpus = _amount(vnode, "ngpus")
    may = [name for name, queue in queues.items() if not has_gpus or queue.number("resources_max.ngpus") != 0]
    return tuple([name for name in may if _fits(queues[name], vnode)] or may)


def _fits(queue: Settings, vnode: Attributes) -> bool:
    """Sites tie queues to nodes by a word, such as `default_chunk.Qlist`, that the node must have too."""
    for attribute in queue:
        kind, _, resource = attribute.partition(".")
        wanted = queue.text(attribute).lower()
        if kind == "default_chunk" and wanted[:1].isalpha():
            has = vnode.get(f"resources_available.{resource}", "false").lower().split(",")
            if wanted not in has:
                return False
    return True
