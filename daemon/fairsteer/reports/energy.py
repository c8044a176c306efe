"""Each domain's energy and carbon. Accounting records neither, so they come from a model or a meter."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np

from fairsteer.advisers.placement.energy import Draws, Readings
from fairsteer.advisers.placement.files import Machines, read_nodes
from fairsteer.advisers.placement.fleet import CPUS, GPUS, Fleet
from fairsteer.advisers.placement.readings import CARBON, POWER, read_readings
from fairsteer.control.deviation import domains_of
from fairsteer.control.meter import Meter
from fairsteer.control.runs import AsOf, Runs, total_by
from fairsteer.model.grouping import grouped
from fairsteer.model.jobs import Size
from fairsteer.model.jobtable import Indices, JobTable, Mask
from fairsteer.model.shares import Vector, vector
from fairsteer.model.text import show_hours
from fairsteer.model.times import Span
from fairsteer.policy.matching import Matcher
from fairsteer.policy.schema import UNASSIGNED
from fairsteer.policy.timeline import Timeline
from fairsteer.reports.model import DomainEnergy, Energy
from fairsteer.reports.records import Records
from fairsteer.reports.tables import percent

_WHOLE = 0.99
_MODELLED = (
    "Modelled: each job is charged the stated power of the GPUs and CPUs that it held, and their part of a "
    "node's idle power. Empty nodes and cooling are not counted."
)
_MEASURED = (
    "Measured: the total is the meter's, idle nodes included. It is split among the domains by the modelled "
    "power of what their jobs held."
)


@dataclass(frozen=True)
class EnergySources:
    fleet: Fleet
    power: Readings | None = None
    carbon: Readings | None = None
    warnings: Sequence[str] = ()

    @classmethod
    def read(cls, nodes: Path, power: Path | None, carbon: Path | None, zone: ZoneInfo) -> "EnergySources":
        machines = read_nodes(nodes)
        meter, grid = (
            read_readings(path, what, zone) if path else None
            for path, what in ((power, POWER), (carbon, CARBON))
        )
        return cls.of(nodes, machines, meter, grid)

    @classmethod
    def of(
        cls, path: Path, machines: Machines, power: Readings | None, carbon: Readings | None
    ) -> "EnergySources":
        return cls(machines.fleet(), power, carbon, [f"{path}: {said}" for said in machines.warnings])


def job_watts(jobs: JobTable, fleet: Fleet) -> Vector:
    """A GPU whose type is a feature draws as on the nodes that have it. Any other draws the mean."""
    gpus, cpus = fleet.size[GPUS], fleet.size[CPUS]
    per_gpu = fleet.gpu_watts + fleet.idle_watts * fleet.per_size[GPUS]

    def mean(values: Vector, weights: Vector) -> float:
        return float(values @ weights / weights.sum()) if weights.any() else 0.0

    def having(feature: str) -> Mask:
        return np.array([feature in map(str.lower, node.detail.features) for node in fleet.nodes], np.bool_)

    def beyond_mean(types: str) -> float:
        kinds = ((gpus * having(name), count) for name, count in Size(gpu_types=types).typed_gpus().items())
        return sum(count * (mean(per_gpu, some) - mean(per_gpu, gpus)) for some, count in kinds if some.any())

    plain = cpus * (gpus == 0) if (cpus * (gpus == 0)).any() else cpus
    alone = mean(fleet.cpu_watts + fleet.idle_watts * fleet.per_size[CPUS], plain)
    held = jobs.numbers("gpus")
    on_gpus = held * mean(per_gpu, gpus) + grouped(jobs.arrow, "gpu_types").each(beyond_mean, float)
    return vector(on_gpus + jobs.numbers("cpus") * np.where(held > 0, mean(fleet.cpu_watts, gpus), alone))


def energy_of(
    clusters: Sequence[Records], timeline: Timeline, span: Span, as_of: AsOf, sources: EnergySources
) -> tuple[Energy, list[str]]:
    """With warnings. Jobs outside the policy's scope draw power too, and count as unassigned."""
    span, carbon = Span(span.start, max(min(span.end, as_of.moment), span.start)), sources.carbon
    edges = np.clip(sources.power.edges, *span) if sources.power else vector([span.start] * 2)
    metered = Span(int(edges[0]), int(edges[-1]))
    sums: defaultdict[str, Vector] = defaultdict(lambda: np.zeros((2, 2)))
    for names, domain, draws in _draws(clusters, timeline, span, as_of, sources.fleet):
        for row, part in enumerate((draws, draws.within(metered))):
            for column, amounts in enumerate((part.kwh, part.kg(carbon) if carbon else 0 * part.kwh)):
                for name, total in zip(names, total_by(domain, amounts, len(names)), strict=True):
                    sums[name][row, column] += total
    modelled = sum((each[1] for each in sums.values()), np.zeros(2))
    measured = np.zeros(2)
    if sources.power:
        meter = Draws(edges[:-1], edges[1:], sources.power.values)
        measured[:] = meter.kwh.sum(), meter.kg(carbon).sum() if carbon else 0.0
    scale = np.divide(measured, modelled, out=np.zeros(2), where=modelled > 0)
    totals = {name: whole + (scale - 1) * inside for name, (whole, inside) in sums.items()}
    totals[UNASSIGNED] = totals.pop(UNASSIGNED, np.zeros(2)) + measured * (modelled <= 0)
    if not totals[UNASSIGNED].any():
        del totals[UNASSIGNED]
    rows = [DomainEnergy(name, *_rounded(both, bool(carbon))) for name, both in totals.items()]
    share = (
        float(np.diff(edges) @ sources.power.known) / span.seconds if sources.power and span.seconds else 0.0
    )
    energy = Energy(
        *_basis(share), round(share, 6), *_rounded(sum(totals.values(), np.zeros(2)), bool(carbon)), rows
    )
    warnings = carbon.doubts(span) if carbon else []
    warnings += sources.power.warnings if sources.power else ()
    if sources.power and not share:
        warnings.append(f"{sources.power.source} has no reading in the report's range, so energy is modelled")
    return energy, [*sources.warnings, *warnings]


def _rounded(both: Vector, with_carbon: bool) -> tuple[float, float | None]:
    return round(float(both[0]), 6), round(float(both[1]), 6) if with_carbon else None


def _basis(share: float) -> tuple[str, str]:
    if share >= _WHOLE:
        return "measured", _MEASURED
    if not share:
        return "modelled", _MODELLED
    return (
        "partly measured",
        f"A meter covers {share:.0%} of the time, and the rest is estimated. {_MEASURED} {_MODELLED}",
    )


def _draws(
    clusters: Sequence[Records], timeline: Timeline, span: Span, as_of: AsOf, fleet: Fleet
) -> Iterator[tuple[list[str], Indices, Draws]]:
    for records in clusters:
        for stretch, policy in timeline.stretches(span):
            matcher, meter = Matcher(policy, records.tree()), Meter.of(policy, records.cluster)
            for jobs in records.overlapping(stretch):
                runs = Runs.of(jobs, Meter(), as_of)
                ran = runs.started & runs.is_job & (runs.stop > runs.start)
                jobs, start, stop = runs.jobs.where(ran), runs.start[ran], runs.stop[ran]
                if jobs:
                    watts = job_watts(jobs, fleet) * runs.seconds[ran] / (stop - start)
                    domain = np.where(meter.counts(jobs), domains_of(jobs.arrow, matcher), matcher.unassigned)
                    yield [*matcher.domains, UNASSIGNED], domain, Draws(start, stop, watts).within(stretch)


def energy_title(energy: Energy) -> str:
    return f"Energy{'' if energy.carbon_kg is None else ' and carbon'} ({energy.basis})"


def energy_rows(energy: Energy) -> list[list[str]]:
    """The header first."""
    every = [*energy.domains, DomainEnergy("All jobs", energy.kwh, energy.carbon_kg)]
    rows = [
        [d.name, show_hours(d.kwh), percent(d.kwh / (energy.kwh or 1)), show_hours(d.carbon_kg or 0)]
        for d in every
    ]
    return [
        row[: 3 if energy.carbon_kg is None else 4] for row in (["Domain", "kWh", "Share", "CO2, kg"], *rows)
    ]
