"""The settings of the simulated Slurm."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from fairsteer.errors import InputError
from fairsteer.model.times import DAY, HOUR

_WEIGHTS = ("age_weight", "association_weight", "fairshare_weight", "qos_weight", "partition_weight")
_HEAVIEST = 400_000_000
"""Five such weights and a site factor still fit in Slurm's 32 bits."""


@dataclass(frozen=True)
class Site:
    age_weight: int = 1_000
    association_weight: int = 10_000
    fairshare_weight: int = 0
    qos_weight: int = 0
    partition_weight: int = 0
    max_age: int = 7 * DAY
    half_life: int | None = 7 * DAY
    """With None, usage does not decay."""
    calc_period: int = 300
    """Age and fairshare are worked out again at each multiple of this."""
    user_gpus: Mapping[str, int] = field(default_factory=dict)
    """By QOS, how many GPUs one user may hold in it."""
    qos: tuple[str, ...] = ()
    partitions: tuple[str, ...] = ()
    """These and `qos` exist even if no job names them."""
    requeue_delay: int = 120
    checkpoint: int | None = HOUR
    """How often a job saves its work. With None, a requeued job starts afresh."""
    reservations: int = 1
    """For how many waiting jobs backfill keeps room. 1 is EASY; more needs a trace without node counts."""
    depth: int | None = None
    """How many jobs behind the first that waits backfill looks at. With None, all."""
    user_fairshare: bool = True
    """Without it, all below a top account share its rank, as if they had `Fairshare=parent`."""

    def __post_init__(self) -> None:
        for name in _WEIGHTS:
            if not 0 <= getattr(self, name) <= _HEAVIEST:
                raise InputError(f"the site's {name} is {getattr(self, name)}: give 0 to {_HEAVIEST:,}")
        for name in ("max_age", "half_life", "calc_period", "requeue_delay", "checkpoint"):
            if (value := getattr(self, name)) is not None and not value >= 1:
                raise InputError(f"the site's {name} is {value} seconds: give 1 or more")
        if self.depth is not None and not self.depth >= 0:
            raise InputError(f"the site's backfill looks at {self.depth} jobs: give 0 or more")
        if not self.reservations >= 1:
            raise InputError(f"the site's backfill has {self.reservations} reservations: give 1 or more")
        for qos, gpus in self.user_gpus.items():
            if not gpus >= 0:
                raise InputError(f"the limit for each user of QOS {qos} is {gpus} GPUs: give 0 or more")


class Period(NamedTuple):
    """What the site's staff do to Fair Tree as a period begins."""

    end: int
    shares: Mapping[str, int]
    """By account. They are written only where they differ from the last period's."""
    reset: bool = False
    """Whether all usage is forgotten."""


Calendar = Callable[[int], Period]
"""The period that holds a moment. It is asked once that has begun, so it may look at the past."""
