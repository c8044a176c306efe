"""Which queues' jobs can run on each vnode."""

import json
from types import SimpleNamespace

from fairsteer.schedulers.pbs.nodes import read_nodes
from fairsteer.schedulers.pbs.site import Server

QUEUES = """\
set server scheduling = True
set queue small queue_type = Execution
set queue small default_chunk.model = v100
set queue cpu queue_type = Execution
set queue cpu resources_max.ngpus = 0
set queue large queue_type = Execution
set queue large default_chunk.model = a100
set queue own queue_type = Execution
"""


def test_a_vnode_that_fits_no_queues_default_still_counts():
    def vnode(model, gpus, **more):
        return {"state": "free", "resources_available": {"ncpus": 8, "ngpus": gpus, "model": model}, **more}

    vnodes = {"a": vnode("a100", 4), "h": vnode("h100", 4), "c": vnode("", 0), "o": vnode("", 4, queue="own")}
    runner = SimpleNamespace(
        ask=lambda name, *_, **__: QUEUES if name == "qmgr" else json.dumps({"nodes": vnodes})
    )
    assert {node.name: node.partitions for node in read_nodes(runner, Server.read(runner)) if node.name} == {
        "a": ("large",),
        "h": ("small", "large"),
        "c": ("cpu",),
        "o": ("own",),
    }
