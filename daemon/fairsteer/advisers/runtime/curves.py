"""Run times as hazards: the rate at which jobs end within each of some steps of the logarithm of time.

A job that was stopped, or still runs, tells that it lived through some steps and nothing more. That is how
censored records count. A matrix of hazards has a row for each job, and gives any quantile of what is left.
"""

import math

import numpy as np
from numpy.typing import ArrayLike

from fairsteer.model.jobtable import Mask
from fairsteer.model.shares import Vector, vector

STEPS = 30
"""They reach to four months, and the last goes on for ever."""
_SCALE, _WIDTH = 8.0, math.log(1.6)
_EDGES = np.arange(STEPS, dtype=np.float64)
UNINFORMED = np.minimum(0.01 * 1.25**_EDGES, 0.7)
"""The hazards before any job has been seen. Their median is about an hour."""
_LEAST, _MOST = 1e-4, 50.0


def place(seconds: ArrayLike) -> Vector:
    """In steps."""
    return vector(np.minimum(np.log1p(np.maximum(vector(seconds), 0.0) / _SCALE) / _WIDTH, STEPS - 1e-6))


def lived(since: Vector, until: Vector) -> Vector:
    """Jobs by steps: the part of each step that lies between two places."""
    return vector(np.clip(until[:, None] - _EDGES, 0, 1) - np.clip(since[:, None] - _EDGES, 0, 1))


def counts(until: Vector, ended: Mask, weight: Vector) -> tuple[Vector, Vector]:
    """Each row has some past jobs. Gives, by row and step, how many ended and how much was lived."""
    rows, step = len(until), until.astype(np.intp)
    cell = (np.arange(rows)[:, None] * STEPS + step).ravel()

    def total(values: Vector) -> Vector:
        return vector(np.bincount(cell, values.ravel(), rows * STEPS)).reshape(rows, STEPS)

    last = total(weight)
    beyond = last[:, ::-1].cumsum(axis=1)[:, ::-1] - last
    return total(weight * ended), np.maximum(beyond, 0.0) + total(weight * (until - step))


def blurred(values: Vector, part: float) -> Vector:
    """Each step shares `part` with either neighbour."""
    padded = np.pad(values, ((0, 0), (1, 1)), mode="edge")
    return vector((1 - 2 * part) * values + part * (padded[:, :-2] + padded[:, 2:]))


def within(limit: Vector) -> Vector:
    """Jobs by steps: the hazards if only the time limit is known. The median is a quarter of it."""
    part = np.minimum(_SCALE * np.expm1(np.arange(STEPS + 1) * _WIDTH) / np.maximum(limit, 1.0)[:, None], 1.0)
    return vector(-np.diff(np.log1p(-0.9 * part**0.4), axis=1))


def quantiles(hazards: Vector, ran: Vector, limit: Vector, levels: ArrayLike) -> Vector:
    """Jobs by levels: whole run times, given that each job has run for `ran` and stops at its limit."""
    since, hazards = place(ran), np.clip(hazards, _LEAST, _MOST)
    spent = (hazards * lived(since, np.full(len(ran), float(STEPS)))).cumsum(axis=1)
    wanted = -np.log1p(-vector(levels))
    step = np.stack([(spent[:, :-1] < each).sum(axis=1) for each in wanted], axis=1)
    over = np.take_along_axis(spent, step, axis=1) - wanted
    found = np.minimum(step + 1 - over / np.take_along_axis(hazards, step, axis=1), STEPS + 2)
    return vector(np.maximum(np.minimum(_SCALE * np.expm1(found * _WIDTH), limit[:, None]), ran[:, None]))
