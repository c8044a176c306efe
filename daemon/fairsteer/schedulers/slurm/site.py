"""The settings of a Slurm site that decide whether a lever works. Carried in `Snapshot.site`."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import IntEnum

from fairsteer.schedulers.slurm.tables import items


def words(text: str) -> frozenset[str]:
    """A list of flags, whose case differs between commands and releases, in lower case."""
    return frozenset(items(text.lower()))


class Privilege(IntEnum):
    NONE = 0
    OPERATOR = 1
    ADMIN = 2
    """Also root and SlurmUser."""


@dataclass(frozen=True)
class Caller:
    """The user that fairsteer runs as."""

    name: str
    privilege: Privilege
    coordinates: frozenset[str] = frozenset()
    hidden_in_database: frozenset[str] = frozenset()
    """PrivateData of slurmdbd.conf. Only looked up for a user whom it affects."""


@dataclass(frozen=True)
class Partition:
    name: str
    job_factor: int = 1
    tier: int = 1
    qos: str = ""
    allow_qos: frozenset[str] = frozenset()
    """Empty when all are allowed."""
    deny_qos: frozenset[str] = frozenset()
    billing_weights: str = ""
    preempt_mode: frozenset[str] = frozenset()
    billing_per_node: float | None = None

    def admits(self, qos: str) -> bool:
        return qos in self.allow_qos if self.allow_qos else qos not in self.deny_qos


@dataclass(frozen=True)
class Qos:
    name: str
    priority: int = 0
    gpu_cap: int | None = None
    flags: frozenset[str] = frozenset()
    preempts: frozenset[str] = frozenset()
    preempt_mode: frozenset[str] = frozenset()
    limit_factor: float | None = None


@dataclass(frozen=True)
class Site:
    config: Mapping[str, str]
    """What `scontrol show config` prints."""
    partitions: Mapping[str, Partition]
    qos: Mapping[str, Qos]
    granted_qos: Mapping[str, frozenset[str]]
    """For each account, the QOS that it or any of its own users may use."""
    caller: Caller
    clusters: tuple[str, ...] = ()
    """Every cluster in the accounting database. They share their QOS."""
    default_qos: frozenset[str] = frozenset()
    """Each QOS that some user's jobs get without asking for it. Read only while loans are on."""

    def setting(self, key: str) -> str:
        return self.config.get(key, "")

    def flags(self, key: str) -> frozenset[str]:
        return words(self.setting(key))

    @property
    def multifactor(self) -> bool:
        return self.setting("PriorityType") == "priority/multifactor"

    @property
    def hidden(self) -> frozenset[str]:
        """What PrivateData keeps from the caller. Slurm just answers with the caller's own part."""
        if self.caller.privilege is not Privilege.NONE:
            return frozenset()
        in_controller = self.flags("PrivateData") & {"jobs", "nodes", "partitions"}
        # `accounts` does not hide associations, from which the account tree is read. `users` does.
        return in_controller | (self.caller.hidden_in_database & {"jobs", "users"})
