"""Nodes and jobs for the tests of placement."""

from fairsteer.advisers.placement.files import stated
from fairsteer.advisers.placement.fleet import Fleet, Task
from fairsteer.model.classes import JobClass
from fairsteer.model.cluster import Node, NodeDetail
from fairsteer.model.jobs import Size
from fairsteer.settings.advisers.placement import Placement

FAST = {"gpu": {"speed": {"ai": 2}}}


def node(name, *features, gpus=8, cpus=32, used=0, memory=0, partitions=("gpu",), **detail):
    return Node(
        name, partitions, Size(gpus, cpus, 1), True, NodeDetail(features, memory, 0, Size(used), **detail)
    )


def fleet(*nodes, **settings):
    return Fleet(nodes, Placement.model_validate(settings))


def task(kind="ai", gpus=1, name="j", sure=1.0, seconds=3600, cpus=0, memory=0, **more):
    return Task(name, (gpus, cpus, memory), stated(JobClass(kind), sure), seconds, **more)
