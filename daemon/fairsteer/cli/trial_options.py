"""The options that describe a replay, which `simulate` and `tune` share, and what is made of them."""

from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from fairsteer.cli.options import number, parsed
from fairsteer.cli.sweep_options import some_time
from fairsteer.errors import InputError
from fairsteer.model.text import listed
from fairsteer.model.times import parse_duration

if TYPE_CHECKING:
    from fairsteer.policy.timeline import Decision
    from fairsteer.service.sources import Sources
    from fairsteer.settings.config import Config
    from fairsteer.whatif.history import History
    from fairsteer.whatif.trial import Scheduling

LOAN_QOS = "loan"
NEVER = 0
"""What `--checkpoint none` is read as."""
_MOST_NODES, _MOST_GPUS = 100_000, 1024


def _factor(text: str) -> float:
    try:
        value = float(text.strip().removesuffix("%")) / (100 if text.strip().endswith("%") else 1)
    except ValueError:
        value = 0.0
    if not 0.001 <= value <= 50:
        raise ValueError("write a factor from 0.001 to 50, such as 1.5, or a percentage, such as 150%")
    return value


def _part(text: str) -> float:
    from fairsteer.settings.fields import parse_fraction

    return parse_fraction(text.strip())


def _offset(text: str) -> int:
    return 0 if text.strip() == "0" else parse_duration(text)


def _checkpoint(text: str) -> int:
    return NEVER if text.strip().lower() == "none" else some_time(text)


Traces = Annotated[
    list[Path] | None,
    typer.Option(
        "--trace",
        metavar="FILE",
        help="Any file that `import` reads; - is standard input. May repeat.",
        show_default="the store",
    ),
]
Nodes = Annotated[int, parsed("--nodes", number, "N", "How many nodes the cluster has.")]
GpusPerNode = Annotated[int, parsed("--gpus-per-node", number, "N", "How many GPUs each node has.")]
Patience = Annotated[
    int | None,
    parsed(
        "--patience",
        some_time,
        "DURATION",
        "How long a job waits before it gives up.",
        show_default="for ever",
    ),
]
Load = Annotated[
    float | None, parsed("--load", _factor, "X", "Replay X times as many jobs in the same time.")
]
Capacity = Annotated[float | None, parsed("--capacity", _factor, "X", "Replay on X times as many nodes.")]
Cycle = Annotated[
    int | None, parsed("--cycle", some_time, "DURATION", "The time between the daemon's cycles.")
]
Levers = Annotated[
    list[str] | None, typer.Option("--lever", metavar="NAME", help="A lever to steer with. May repeat.")
]
Loans = Annotated[bool, typer.Option("--loans", help="Also recall GPUs that were lent.")]
OptIn = Annotated[
    float | None, parsed("--opt-in", _part, "PERCENT", "The jobs that allow a recall.", show_default="100%")
]
Checkpoint = Annotated[
    int | None,
    parsed(
        "--checkpoint", _checkpoint, "DURATION", "How often jobs save their work, or none.", show_default="1h"
    ),
]
Shift = Annotated[
    list[int] | None, parsed("--shift", _offset, "DURATION", "Move all jobs later by this much. May repeat.")
]
Shifts = Annotated[int | None, parsed("--shifts", number, "N", "Repeat at N even steps through one period.")]
Seeds = Annotated[int | None, parsed("--seeds", number, "N", "Repeat the choices of --load and --opt-in.")]
Depth = Annotated[
    int | None,
    parsed("--backfill-depth", number, "N", "How many waiting jobs backfill looks at.", show_default="100"),
]
Reservations = Annotated[
    int | None,
    parsed("--reservations", number, "N", "For how many waiting jobs backfill keeps room.", show_default="1"),
]
UserFairshare = Annotated[
    bool, typer.Option("--user-fairshare", help="Also rank the accounts and users within each domain.")
]


def scheduling(depth: int | None, reservations: int | None, user_fairshare: bool) -> "Scheduling":
    from fairsteer.whatif.trial import Scheduling

    return Scheduling(depth or Scheduling.depth, reservations or Scheduling.reservations, user_fairshare)


def cluster_size(nodes: int, gpus_per_node: int, capacity: float | None = None) -> int:
    """The number of nodes to replay on."""
    nodes = max(1, round(nodes * (capacity or 1)))
    if nodes > _MOST_NODES or gpus_per_node > _MOST_GPUS:
        raise InputError(
            f"{nodes:,} nodes of {gpus_per_node:,} GPUs cannot be simulated; "
            f"give at most {_MOST_NODES:,} as --nodes and {_MOST_GPUS:,} as --gpus-per-node"
        )
    return nodes


def decision_of(sources: "Sources") -> "Decision":
    """The policy that is named or configured, or else the store's newest."""
    return sources.timeline.decisions[-1][1]


def history_in(sources: "Sources", start: datetime | None, end: datetime | None) -> "History":
    """The jobs submitted from --from up to --to."""
    from fairsteer.model.times import Span
    from fairsteer.service.sources import time_range
    from fairsteer.whatif.history import ALL_TIME, read_history

    first, last = time_range(start, end, sources.timeline.zone)
    return read_history(sources.records, Span(first or 0, ALL_TIME.end if last is None else last))


def site_config(sources: "Sources") -> "Config | None":
    """One that only lies in the folder does not bear on a named trace."""
    return sources.configured if sources.config_file or not sources.files else None


def steering(
    sources: "Sources",
    decision: "Decision | None" = None,
    cycle: int | None = None,
    levers: Sequence[str] | None = None,
    loans: bool = False,
) -> "Config":
    """The configuration for a `Trial`."""
    from fairsteer.settings.levers import Levers as LeverSettings
    from fairsteer.whatif.steering import levers_or_default, steered_like

    site = site_config(sources)
    if site and sources.cluster_name and len(site.clusters) > 1:
        site = site.on(sources.cluster_name)
    own = levers_or_default(
        site.cluster.levers if site else None, bool(decision and decision.has_hard_ceiling)
    )
    settings = own.model_dump(exclude_none=True)
    if levers:
        settings = {name: settings.get(name, {}) for name in map(_lever_name, levers)}
    if loans or "loans" in settings:
        settings["loans"] = own.loans.model_dump() if own.loans else {"qos": [LOAN_QOS]}
    for name in ("qos_priority", "partition_priority", "queue_priority"):
        if settings.get(name) == {}:
            raise InputError(
                f"--lever {name} needs settings for each domain; give them in a file, as --config"
            )
    return steered_like(site, LeverSettings.model_validate(settings).on_slurm(), cycle)


def _lever_name(text: str) -> str:
    from fairsteer.settings.levers import ADVISED
    from fairsteer.settings.levers import Levers as LeverSettings

    name = text.strip().lower().replace("-", "_")
    if name not in (known := [lever for lever in LeverSettings.model_fields if lever not in ADVISED]):
        what = "cannot be simulated" if name in ADVISED else "is no lever"
        raise InputError(f"--lever {text!r} {what}; name one of {listed(known, 20)}")
    return name


def loan_terms(config: "Config", opt_in: float | None, checkpoint: int | None) -> tuple[float, int | None]:
    """A `Trial`'s `opt_in` and `checkpoint`."""
    from fairsteer.whatif.trial import Trial

    if not config.cluster.levers.loans and (opt_in, checkpoint) != (None, None):
        raise InputError("--opt-in and --checkpoint describe loans; add --loans, or leave them out")
    saves = Trial.checkpoint if checkpoint is None else checkpoint or None
    return Trial.opt_in if opt_in is None else opt_in, saves


def shifts_of(
    shift: Sequence[int] | None, steps: int | None, history: "History", decision: "Decision"
) -> list[int]:
    """In seconds. The period is the one in which the first job arrives."""
    from fairsteer.whatif.compare import check_runs

    if shift and steps:
        raise InputError("--shift and --shifts both say how to move the jobs; give one of them")
    if not steps:
        return list(dict.fromkeys(shift or [0]))
    check_runs(steps)
    period = decision.term_at(int(history.jobs.first.min())).span.seconds
    return list(dict.fromkeys(period * step // steps for step in range(steps)))
