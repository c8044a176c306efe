"""What an import found."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from datetime import datetime
from typing import Any

from fairsteer.model.jobs import Rejected
from fairsteer.model.text import counted, listed, printable
from fairsteer.model.times import Span
from fairsteer.reports.quality import NO_GPUS, RUNAWAYS, show_days

_MOST_SHOWN = 5


@dataclass(frozen=True)
class ClusterIntake:
    name: str
    first: str | None
    last: str | None
    runaways: list[str]
    gaps: list[dict[str, str]]
    rows_that_ran: int
    rows_with_gpus: int
    unassigned_accounts: list[str] | None
    """Most rows first. None without a policy."""


@dataclass(frozen=True)
class Intake:
    store: str
    timezone: str
    files: dict[str, str]
    """Each with its format."""
    rows: int
    skipped: dict[str, int]
    rejected: list[Rejected]
    new: int
    changed: int
    """New records included."""
    clusters: list[ClusterIntake]
    warnings: list[str]


def intake_json(intake: Intake) -> dict[str, Any]:
    return asdict(intake) | {"rejected": [row._asdict() for row in intake.rejected]}


def rejection_warnings(rejected: Sequence[Rejected]) -> list[str]:
    if not rejected:
        return []
    said = f"{counted(len(rejected), 'row')} could not be read and {'is' if len(rejected) == 1 else 'are'}"
    return [*map(str, rejected[:_MOST_SHOWN]), f"{said} not counted; correct the file and give it again"]


def intake_text(intake: Intake) -> str:
    formats = listed(dict.fromkeys(intake.files.values()))
    skipped = ", ".join(f"{count:,} ({kind})" for kind, count in intake.skipped.items())
    lines = [
        f"Read {counted(intake.rows, 'row')} into {intake.store}: {intake.changed:,} new or changed.",
        *_block(
            ("Files", f"{len(intake.files):,}: {formats}"),
            ("Skipped", skipped or "none"),
            (
                "Rejected",
                f"{len(intake.rejected):,}; `fairsteer rejected` lists them" * bool(intake.rejected),
            ),
        ),
    ]
    for cluster in intake.clusters:
        lines += [f"Cluster {cluster.name or '(unnamed; --cluster names it)'}", *_cluster_lines(cluster)]
    return "\n".join(map(printable, lines))


def _cluster_lines(cluster: ClusterIntake) -> Iterable[str]:
    covers = " to ".join((moment or "?")[:10] for moment in (cluster.first, cluster.last))
    gaps = [Span(*(int(datetime.fromisoformat(t).timestamp()) for t in gap.values())) for gap in cluster.gaps]
    gpus = f"named in {cluster.rows_with_gpus:,} of {counted(cluster.rows_that_ran, 'row')} that ran"
    loose = cluster.unassigned_accounts
    unassigned = "not checked; add --policy" if loose is None else listed(name or "(none)" for name in loose)
    return _block(
        ("Covers", f"{covers} (UTC)"),
        ("Gaps", f"no job came or went on {listed(map(show_days, gaps))}" * bool(gaps)),
        ("Runaways", f"job {listed(cluster.runaways)}: {RUNAWAYS}" * bool(cluster.runaways)),
        ("GPUs", NO_GPUS if cluster.rows_that_ran and not cluster.rows_with_gpus else gpus),
        ("Unassigned", unassigned),
    )


def _block(*rows: tuple[str, str]) -> list[str]:
    return [f"  {label:<12}{text or 'none'}" for label, text in rows]
