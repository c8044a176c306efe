"""What a job counts for under a policy."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from fairsteer.model.cluster import Node
from fairsteer.model.jobs import RESERVATION, Job, Resource, Size
from fairsteer.policy.matching import in_scope, partition_in_scope
from fairsteer.policy.schema import GpuWeights, Policy, Scope

_NODE_FAILURES = ("NODE_FAIL", "BOOT_FAIL")


@dataclass(frozen=True)
class Meter:
    resource: Resource = "gpu"
    weights: GpuWeights = field(default_factory=GpuWeights)
    scope: Scope = field(default_factory=Scope)
    refunds: bool = False
    reservations: bool = False
    _scoped: dict[tuple[str, str], bool] = field(default_factory=dict, compare=False, repr=False)

    @classmethod
    def of(cls, policy: Policy) -> "Meter":
        rules = (policy.gpu_weights, policy.scope, policy.refund_node_failures, policy.count_reservations)
        return cls(policy.resource, *rules)

    def amount(self, size: Size) -> float:
        if self.resource != "gpu":
            return {"cpu": size.cpus, "node": size.nodes, "billing": size.billing}[self.resource]
        weights = self.weights
        amount = size.gpus * weights.default + size.shards * weights.shard
        if size.gpu_types and weights.types:
            for name, count in size.typed_gpus().items():
                amount += count * (weights.types.get(name, weights.default) - weights.default)
        return max(amount, 0.0)

    def capacity(self, nodes: Iterable[Node]) -> float:
        """Shards are parts of GPUs that are counted already."""
        return sum(self.amount(node.size._replace(shards=0.0)) for node in nodes)

    def covers(self, partition: str, qos: str) -> bool:
        if (partition, qos) not in self._scoped:
            self._scoped[partition, qos] = in_scope(self.scope, partition, qos)
        return self._scoped[partition, qos]

    def counts(self, job: Job) -> bool:
        if job.state == RESERVATION:
            return self.reservations and (not job.partition or partition_in_scope(self.scope, job.partition))
        return self.covers(job.partition, job.qos)

    def refunded(self, job: Job) -> bool:
        return self.refunds and job.state in _NODE_FAILURES
