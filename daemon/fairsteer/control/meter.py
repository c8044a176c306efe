"""What a job counts for under a policy."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from fairsteer.model.cluster import Node
from fairsteer.model.grouping import grouped
from fairsteer.model.jobs import AMOUNT_OF, NODE_FAILURES, RESERVATION, Resource, Size
from fairsteer.model.jobtable import JobTable, Mask
from fairsteer.model.shares import Vector
from fairsteer.policy.matching import in_scope, partition_in_scope
from fairsteer.policy.schema import GpuWeights, Policy, Scope


@dataclass(frozen=True)
class Meter:
    resource: Resource = "gpu"
    weights: GpuWeights = field(default_factory=GpuWeights)
    scope: Scope = field(default_factory=Scope)
    refunds: bool = False
    reservations: bool = False
    _scoped: dict[tuple[str, str], bool] = field(default_factory=dict, compare=False, repr=False, init=False)
    _amounts: dict[Size, float] = field(default_factory=dict, compare=False, repr=False, init=False)

    @classmethod
    def of(cls, policy: Policy, cluster: str, resource: Resource | None = None) -> "Meter":
        rules = (policy.scope, policy.refund_node_failures, policy.count_reservations)
        return cls(resource or policy.resource, policy.weights_on(cluster), *rules)

    def amount(self, size: Size) -> float:
        amount = self._amounts.get(size)
        if amount is None:
            amount = self._amounts[size] = self._weighed(size)
        return amount

    def _weighed(self, size: Size) -> float:
        if self.resource != "gpu":
            return float(getattr(size, AMOUNT_OF[self.resource]))
        weights = self.weights
        amount = size.gpus * weights.default + size.shards * weights.shard
        if size.gpu_types and weights.types:
            for name, count in size.typed_gpus().items():
                amount += count * (weights.types.get(name, weights.default) - weights.default)
        return max(amount, 0.0)

    def amounts(self, jobs: JobTable) -> Vector:
        """What each record is charged for while it runs."""
        if self.resource == "gpu":
            amounts = grouped(jobs.arrow, "gpus", "shards", "gpu_types").each(
                lambda gpus, shards, types: self.amount(Size(gpus, shards=shards, gpu_types=types)), float
            )
        else:
            amounts = jobs.numbers(AMOUNT_OF[self.resource])
        return amounts * ~jobs.among("state", NODE_FAILURES) if self.refunds else amounts

    def capacity(self, nodes: Iterable[Node]) -> float:
        """Shards are parts of GPUs that are counted already."""
        return sum(self.amount(node.size._replace(shards=0.0)) for node in nodes)

    def covers(self, partition: str, qos: str) -> bool:
        if (partition, qos) not in self._scoped:
            self._scoped[partition, qos] = in_scope(self.scope, partition, qos)
        return self._scoped[partition, qos]

    def counts(self, jobs: JobTable) -> Mask:
        places, reserving = grouped(jobs.arrow, "partition", "qos"), jobs.among("state", [RESERVATION])
        return np.where(reserving, places.each(self._covers_nodes, bool), places.each(self.covers, bool))

    def _covers_nodes(self, partition: str, _: str) -> bool:
        return self.reservations and (not partition or partition_in_scope(self.scope, partition))
