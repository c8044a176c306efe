"""The values in a scheduler that fairsteer can set."""

import zlib
from enum import StrEnum
from typing import NamedTuple

Value = int | str | None
"""None is "not set here": the object inherits the value or has no such limit. See `TEXT_FIELDS`."""

SHARE_OF_PARENT = 2**31 - 1
"""How Slurm stores `Fairshare=parent`."""


class Kind(StrEnum):
    ACCOUNT = "account"
    ASSOCIATION = "association"
    """One user's association with an account, named `account/user/partition`."""
    QOS = "qos"
    PARTITION = "partition"
    JOB = "job"
    GROUP = "group"
    """From here on, the kinds are PBS's. Their names keep their case."""
    PROJECT = "project"
    QUEUE = "queue"
    ENTITY = "entity"
    """A line of `resource_group`."""
    DOMAIN = "domain"
    """A domain's entry in `job_sort_formula`."""


class Field(StrEnum):
    PRIORITY = "priority"
    FAIRSHARE = "fairshare"
    SITE_FACTOR = "site_factor"
    GPU_CAP = "gpu_cap"
    PREFER = "prefer"
    """A job's soft wish for node features, such as `a100&ssd`. Slurm tries it in place of the job's own
    constraint and not beside it, so it must never be set on a job that has one."""
    EXCLUDED = "excluded_nodes"
    """The nodes that a job may not run on, as `hostlist.compress` writes them."""
    NICE = "nice"
    RUN = "run"
    """Not a value that can be set: it stands for a job's run in the journal of loans."""


TEXT_FIELDS = frozenset({Field.PREFER, Field.EXCLUDED})
"""Their values are text, and never empty. All others are whole numbers."""
ADVISED_FIELDS = TEXT_FIELDS | {Field.NICE}
"""Only advisers set these, and no share depends on them."""
LARGEST_NICE = 2**31 - 3
LONGEST_TEXT = 16_384
HOLDING_BACK = frozenset({Field.GPU_CAP, Field.EXCLUDED, Field.PREFER})
"""These can keep a job from free nodes, so they are lifted when no daemon looks after them. Slurm 24.11
holds a job whose preference can never be met."""


class Knob(NamedTuple):
    """One field of one object."""

    kind: Kind
    name: str
    field: Field

    def __str__(self) -> str:
        return f"{self.kind} {self.name} {self.field.replace('_', ' ')}"


ANY_OTHER = "PBS_GENERIC"
"""The group or project whose limit holds for each that has none of its own."""


def domain_tag(domain: str) -> int:
    """The number by which jobs and a formula name a domain. It outlasts any change to the other domains."""
    return zlib.crc32(domain.encode()) % 999_999_999 + 1


def number(value: Value) -> int | None:
    """The value of a field that is not text."""
    assert not isinstance(value, str), value
    return value


def amount(value: Value) -> int:
    """The same, with 0 for unset."""
    return number(value) or 0


def show_value(value: Value) -> str:
    return "unset" if value is None else str(value)
