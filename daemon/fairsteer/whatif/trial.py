"""One replay: what goes in and what comes out. Both can be sent to another process."""

from dataclasses import dataclass, field
from typing import Literal

from fairsteer.model.cluster import AccountTree
from fairsteer.model.jobtable import JobTable
from fairsteer.model.times import HOUR
from fairsteer.policy.timeline import Decision
from fairsteer.settings.config import Config
from fairsteer.sim.floor import Mix
from fairsteer.whatif.plant import Plant

Strategy = Literal["fifo", "equal-shares", "fairtree", "fairtree-reset", "paper", "steer"]
CLUSTER = "simulated"


def default_config() -> Config:
    return Config.model_validate({"clusters": {CLUSTER: {"levers": ["account_priority"]}}})


@dataclass(frozen=True)
class Scheduling:
    """The simulated site's own settings, the same under every strategy. `sim.site.Site` explains them."""

    depth: int | None = 100
    reservations: int = 1
    user_fairshare: bool = False
    calc_period: int = 300


@dataclass(frozen=True)
class Trial:
    jobs: JobTable
    """Not started, each with a `runtime` and an id of its own. An `end` is when it stops waiting, and
    `state` is how it really ended."""
    decision: Decision
    strategy: Strategy
    nodes: int
    gpus_per_node: int
    patience: int | None = None
    tree: AccountTree = field(default_factory=dict)
    """The site's own, by which accounts are matched to domains."""
    config: Config = field(default_factory=default_config)
    """The daemon's cycle, controller, levers and guards, for `paper` and `steer`."""
    opt_in: float = 1.0
    """With the loans lever, the fraction of jobs whose owners allow a recall."""
    checkpoint: int | None = HOUR
    """How often a job saves its work. With None, a recalled job starts afresh."""
    seed: int = 0
    """Picks the jobs that opt in."""
    scheduling: Scheduling = Scheduling()
    mix: Mix | None = None
    """Nodes of several kinds. `nodes` is then their number, and `gpus_per_node` the most that one has."""

    @property
    def capacity(self) -> int:
        return sum(self.mix.gpus) if self.mix else self.nodes * self.gpus_per_node


@dataclass(frozen=True)
class Replay:
    records: JobTable
    """A record for each run, under the job's id. One that never ran has the `runtime` that it needed."""
    cycles: int = 0
    writes: int = 0
    recalls: int = 0
    lost_hours: float = 0.0
    """The GPU-hours of work that recalled jobs had to do again."""
    plant: Plant | None = None
