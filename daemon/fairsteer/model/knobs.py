"""The values in a scheduler that fairsteer can set."""

from enum import StrEnum
from typing import NamedTuple

Value = int | None
"""None is "not set here": the object inherits the value or has no such limit."""

SHARE_OF_PARENT = 2**31 - 1
"""How Slurm stores `Fairshare=parent`."""


class Kind(StrEnum):
    ACCOUNT = "account"
    ASSOCIATION = "association"
    """One user's association with an account, named `account/user/partition`."""
    QOS = "qos"
    PARTITION = "partition"
    JOB = "job"


class Field(StrEnum):
    PRIORITY = "priority"
    FAIRSHARE = "fairshare"
    SITE_FACTOR = "site_factor"
    GPU_CAP = "gpu_cap"
    RUN = "run"
    """Not a value that can be set: it stands for a job's run in the journal of loans."""


class Knob(NamedTuple):
    """One field of one object."""

    kind: Kind
    name: str
    field: Field

    def __str__(self) -> str:
        return f"{self.kind} {self.name} {self.field.replace('_', ' ')}"


def show_value(value: Value) -> str:
    return "unset" if value is None else str(value)
