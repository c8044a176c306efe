"""What a replay on nodes of several kinds comes to: completion, fragmentation, energy and carbon."""

from dataclasses import dataclass

import numpy as np

from fairsteer.advisers.placement.energy import Draws
from fairsteer.advisers.placement.fleet import GPUS
from fairsteer.control.runs import total_by
from fairsteer.model.jobtable import Mask
from fairsteer.model.shares import Vector, vector
from fairsteer.model.times import Span
from fairsteer.sim.mixed import MixedEngine

Figures = dict[str, float | None]


@dataclass(frozen=True)
class Plant:
    """Energy covers the whole replay, so that every method is charged for the same jobs."""

    kwh: Vector
    """For each of the trial's jobs: its GPUs' draw, and their part of their nodes' idle draw."""
    kg: Vector | None
    all_kwh: float
    all_kg: float | None
    held: Draws
    """With GPUs in place of watts: those of nodes that hold any job, less those that jobs hold."""
    parts: Figures
    """How often a class was predicted rightly, and how often a short job took the best nodes."""
    warnings: list[str]

    @classmethod
    def of(cls, engine: MixedEngine) -> "Plant":
        """Once it has finished."""
        floor, rows, first = engine.floor, engine.trace.rows, engine.floor.start
        span = Span(first, max((stint.end for stint in floor.stints), default=first))
        fleet, size = floor.fleet, floor.fleet.size[GPUS]
        job, node, gpus, start, working, end = np.array(floor.stints, dtype=np.intp).reshape(-1, 6).T
        work = Draws(vector(working), vector(end), gpus * fleet.gpu_watts[node])
        part = Draws(vector(start), vector(end), gpus * (fleet.idle_watts / size)[node])
        on = _by_node(floor.on, fleet.idle_watts - fleet.off_watts).within(span)
        off = Draws(vector([span.start]), vector([span.end]), vector([fleet.off_watts.sum()]))
        kwh = total_by(rows[job], work.kwh + part.kwh, len(rows))
        kg = all_kg = None
        if carbon := floor.mix.carbon:
            kg = total_by(rows[job], work.kg(carbon) + part.kg(carbon), len(rows))
            all_kg = sum(float(draws.kg(carbon).sum()) for draws in (work, on, off))
        sides = zip(_by_node(floor.busy, size), (start, end, -gpus), strict=True)
        return cls(
            kwh,
            kg,
            sum(float(draws.kwh.sum()) for draws in (work, on, off)),
            all_kg,
            Draws(*(vector(np.concatenate(pair)) for pair in sides)),
            {key: sum(held) / len(held) if held else None for key, held in floor.outcomes.items()},
            carbon.doubts(span) if carbon else [],
        )

    def overall(self, completion: Vector, scored: Span, capacity: int) -> Figures:
        start, end, gpus = self.held.within(scored)
        return _completion(completion) | {
            "energy_kwh": self.all_kwh,
            "idle_kwh": self.all_kwh - float(self.kwh.sum()),
            "carbon_kg": self.all_kg,
            "fragmentation": float(gpus @ (end - start)) / (capacity * scored.seconds),
            **self.parts,
        }

    def of_jobs(self, completion: Vector, mine: Mask) -> Figures:
        carbon = None if self.kg is None else float(self.kg[mine].sum())
        return _completion(completion[mine]) | {
            "energy_kwh": float(self.kwh[mine].sum()),
            "carbon_kg": carbon,
        }


def _by_node(stretches: list[tuple[int, int, int]], amounts: Vector) -> Draws:
    node, start, end = np.array(stretches, dtype=np.int64).reshape(-1, 3).T
    return Draws(vector(start), vector(end), amounts[node])


def _completion(seconds: Vector) -> Figures:
    known = seconds[~np.isnan(seconds)]
    return {
        "completion_mean": float(known.mean()) if len(known) else None,
        "completion_median": float(np.median(known)) if len(known) else None,
    }
