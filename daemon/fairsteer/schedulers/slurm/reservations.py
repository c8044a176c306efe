"""Reservations in force for accounts, as records that usage can be counted from."""

from collections.abc import Iterable, Iterator, Mapping

from fairsteer.importers.slurm_fields import parse_tres
from fairsteer.model.cluster import Node
from fairsteer.model.hostlist import expand
from fairsteer.model.jobs import RESERVATION, Job, Size
from fairsteer.schedulers.slurm.nodes import total_size
from fairsteer.schedulers.slurm.runner import Runner
from fairsteer.schedulers.slurm.site import words
from fairsteer.schedulers.slurm.tables import Row, pairs, understanding

_START = "ReservationName="


def read_reservations(runner: Runner, cluster: str, nodes: Iterable[Node], now: int) -> tuple[Job, ...]:
    text = runner.ask("scontrol", "--local", "--oneliner", "show", "reservation")
    with understanding("scontrol show reservation"):
        return parse_reservations(text, cluster, nodes, now)


def parse_reservations(text: str, cluster: str, nodes: Iterable[Node], now: int) -> tuple[Job, ...]:
    # Any other line is "No reservations in the system", or the rest of an operator's comment.
    rows = (_row(line) for line in text.split("\n") if line.startswith(_START))
    return reservation_records(rows, cluster, nodes, now)


def reservation_records(
    rows: Iterable[Row], cluster: str, nodes: Iterable[Node], now: int
) -> tuple[Job, ...]:
    """From rows with the keys that `scontrol show reservation` prints."""
    sizes = {node.name: node.size for node in nodes}
    return tuple(record for row in rows for record in _records(row, cluster, sizes, now))


def _row(line: str) -> Row:
    """A reservation's name may have spaces in it."""
    name, found, rest = line.removeprefix(_START).partition(" StartTime=")
    return pairs(found + rest) | {"ReservationName": name}


def _records(row: Row, cluster: str, sizes: Mapping[str, Size], now: int) -> Iterator[Job]:
    # A name with a minus is kept out. Nodes under maintenance are downtime, not anybody's use.
    accounts = sorted(name for name in words(row["Accounts"]) if not name.startswith("-"))
    if row["State"] != "ACTIVE" or not accounts or not row["Nodes"] or "maint" in words(row["Flags"]):
        return
    name, start = row["ReservationName"], int(row["StartTime"])
    size = total_size([_reserved(row, sizes)], 1 / len(accounts))
    for account in accounts:
        yield Job(
            cluster=cluster,
            job_id=f"reservation:{name}:{account}",
            submit=start,
            account=account,
            partition=row["PartitionName"],
            eligible=start,
            start=start,
            elapsed=float(max(0, now - start)),
            state=RESERVATION,
            size=size,
            reservation=name,
        )


def _reserved(row: Row, sizes: Mapping[str, Size]) -> Size:
    """Its whole nodes, unless it holds only some of their cores or GPUs."""
    whole = total_size(sizes[name] for name in expand(row["Nodes"]) if name in sizes)
    listed = parse_tres(row["TRES"])
    # Whole nodes may be listed without the few cores that are kept for the system.
    return listed if listed.gpus or listed.cpus < 0.9 * whole.cpus else whole
