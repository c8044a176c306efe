"""Between the controller and what the daemon observes: a snapshot's queue and accounting's records."""

import math
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from fairsteer.control.deviation import Book, Deviation, domains_of
from fairsteer.control.habits import BY_SHAPE, KEYS, shapes, typical_of
from fairsteer.control.pressure import Memory, Pressure, Recent, Running, Waiting, pressure
from fairsteer.control.queue import Queue, Side
from fairsteer.control.runs import Runs
from fairsteer.control.steer import Situation
from fairsteer.model.plan import Position
from fairsteer.model.shares import Vector, vector, water_fill
from fairsteer.model.times import HOUR


def observe(
    queue: Queue, book: Book, runs: Runs, memory: Memory, run_times: Vector | None = None
) -> Pressure:
    """`book` is this cluster's open period, and `runs` its records that were open at `memory.seen_from`.

    `run_times` are predictions for the jobs of `queue.held`.
    """
    now, held, asked = queue.snapshot.taken, queue.held, queue.asked
    limit, asking = _limits(held), runs.asking & runs.is_job
    names = (pa.array([getattr(job, name) for job in held.jobs], pa.string()) for name in KEYS[:2])
    kinds = [
        pa.table([*names, shapes(held.width, limit)], KEYS),
        runs.jobs.arrow.select(KEYS[:2]).append_column(KEYS[2], shapes(runs.amount, runs.limit)),
    ]
    typical, of_runs = np.split(
        typical_of(pa.concat_tables(kinds), book.tally.owners, BY_SHAPE), [len(limit)]
    )
    domain, left_queue = domains_of(runs.jobs.arrow, queue.matcher), np.minimum(runs.start, runs.gone)
    recent = (runs.width, runs.limit, of_runs, runs.eligible, left_queue)
    start = vector([job.start or now for job in held.jobs])
    jobs = (
        Running(held.domain, held.width, limit, typical, start, run_times),
        Waiting(asked.domain, asked.width, _limits(asked), vector([job.eligible for job in asked.jobs])),
        Recent(domain[asking], *(column[asking] for column in recent)),
    )
    return pressure(queue.matcher.domains, jobs, now, max(book.span.end - now, 0), memory)


def _limits(side: Side) -> Vector:
    return vector([job.timelimit or math.inf for job in side.jobs])


def for_the_record(
    positions: Sequence[Position], situation: Situation, deviation: Deviation, books: Sequence[Book]
) -> list[Position]:
    """Adds the figures that people are shown and that no decision rests on."""
    outlook, left = situation.outlook, situation.time_left
    assert outlook is not None
    caps, booked = outlook.caps, vector([position.booked_hours for position in positions])
    to_come = (situation.capacity + sum(other.capacity for other in situation.elsewhere)) * left / HOUR
    queued = sum(book.queued(left) for book in books) + outlook.forecast * to_come
    asked = np.minimum(queued, np.maximum(caps.cap, deviation.target) * to_come)
    due = np.maximum(water_fill(deviation.total + to_come, deviation.target, booked + asked) - booked, 0.0)
    return [
        position._replace(
            attainable_share=float(deviation.attainable[i]),
            delivered_share=float(deviation.delivered[i]),
            due_hours=float(due[i]),
            cap=float(caps.cap[i]),
            triggered=bool(caps.triggered[i]),
        )
        for i, position in enumerate(positions)
    ]
