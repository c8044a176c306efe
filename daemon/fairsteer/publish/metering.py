"""Energy by the files that the configuration names. One that cannot be used holds back no report."""

from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from fairsteer.advisers.placement.files import read_nodes
from fairsteer.advisers.placement.readings import CARBON, POWER, read_readings
from fairsteer.control.runs import AsOf
from fairsteer.errors import InputError
from fairsteer.model.text import listed
from fairsteer.model.times import Span
from fairsteer.reports.energy import EnergySources, energy_of
from fairsteer.reports.model import Energy
from fairsteer.service.sources import Sources

_Content = TypeVar("_Content")


def configured_energy(sources: Sources, span: Span, as_of: AsOf) -> tuple[Energy | None, list[str]]:
    """With warnings. The meter is of all the configured clusters, so it counts only for them together."""
    config, said = sources.applying, list[str]()
    if not config or not (files := config.reports.energy):
        return None, []

    def read(path: Path | None, reader: Callable[[Path], _Content], without: str) -> _Content | None:
        try:
            return reader(path) if path else None
        except InputError as error:
            said.append(f"{without}, as a file under `reports.energy` cannot be used: {error}")
            return None

    if not (machines := read(files.nodes_file, read_nodes, "energy is left out")):
        return None, said
    meter, metered = files.power, set(config.cluster_names)
    counted = {records.cluster for records in sources.records}
    if meter and counted != metered and (counted != {""} or len(metered) > 1):
        said.append(f"energy is modelled, as the meter counts for a report on just {listed(sorted(metered))}")
        meter = None
    power = read(meter, lambda path: read_readings(path, POWER), "energy is modelled")
    carbon = read(files.carbon, lambda path: read_readings(path, CARBON), "carbon is left out")
    found = EnergySources.of(files.nodes_file, machines, power, carbon)
    energy, doubts = energy_of(sources.records, sources.timeline, span, as_of, found)
    return energy, said + doubts
