"""Turns columns of sacct's cells into jobs: what `RecordReader` does, for the rows that raise no doubt."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fairsteer.importers.blocks import Plain
from fairsteer.importers.columns import (
    Distinct,
    Numbers,
    blank,
    digits,
    matching,
    part,
    rewritten,
    seconds,
    times,
    without_memory,
)
from fairsteer.importers.sacct_record import ALLOCATION, FINAL, GRACE, JOB_ID, OPEN, RecordReader
from fairsteer.importers.sacct_size import SIZE_VALUES, Sized
from fairsteer.importers.slurm_fields import array_tasks, is_blocked, unnamed_reservation
from fairsteer.model.jobs import Size
from fairsteer.model.jobtable import JobTable, Mask, as_mask

VARIED = frozenset({"raw_id", "job_id", "submit", "eligible", "start", "end", "elapsed", "nodelist"})
"""The values that seldom repeat. They come as plain strings; the others may be dictionary-encoded."""


class _Cells(dict[str, pa.Array]):
    """A column that the dump lacks is empty in every row."""

    def __missing__(self, value: str) -> pa.Array:
        return blank(len(self["raw_id"]))


class _Life(NamedTuple):
    submit: Numbers
    eligible: Numbers
    start: Numbers
    end: Numbers
    elapsed: Numbers
    suspended: Numbers
    timelimit: Numbers


def read_columns(reader: RecordReader, columns: Mapping[str, pa.Array]) -> Plain:
    """`columns` has the cells of each value in `reader.at`."""
    ok, is_step, is_range = _id_forms(columns["raw_id"], columns["job_id"])
    steps, ok = np.flatnonzero(ok & is_step), ok & ~is_step
    if not ok.any():
        return Plain(steps=steps)
    places, is_range = np.flatnonzero(ok), is_range[ok]
    cells = _Cells({value: part(column, ok) for value, column in columns.items()})
    texts = {
        value: Distinct(read.__getitem__, cells[value], instead="") for value, read in reader.texts.items()
    }
    life, ok, local = _life(reader, cells, texts["state"])
    started = ~np.isnan(life.start)
    sizes = _sizes(reader, cells, started)
    job_id, tasks = _ranges(cells, is_range)
    ok &= np.logical_and.reduce([sizes.ok, *(text.ok for text in texts.values())])
    ok &= ~np.isnan(tasks) & ~(is_range & started)
    warnings = np.array([sized.warning for sized in sizes.values], object)
    for warning in set(warnings) - {""}:
        # The reader of single rows gives the warning, in its turn.
        ok[np.flatnonzero(ok & (warnings == warning)[sizes.codes])[:1]] = False
    counts = np.array([sized.size[:-1] for sized in sizes.values]).T
    amounts = {name: count[sizes.codes] for name, count in zip(Size._fields[:-1], counts, strict=True)}
    names = {value: text.texts() for value, text in texts.items()}
    if "reservation_id" in cells:
        unnamed = Distinct(unnamed_reservation, cells["reservation_id"], instead="").texts()
        names["reservation"] = pc.if_else(texts["reservation"].mask(), names["reservation"], unnamed)
    jobs = JobTable.of_columns(
        len(ok),
        job_id=job_id,
        tasks=tasks,
        blocked=~started & Distinct(is_blocked, cells["reason"], instead=False).mask(),
        gpu_types=sizes.texts(lambda sized: sized.size.gpu_types),
        **amounts,
        **life._asdict(),
        **names,
    )
    return Plain(jobs.where(ok), places[ok], local[ok], steps)


def _id_forms(raw: pa.Array, label: pa.Array) -> tuple[Mask, Mask, Mask]:
    """Which rows have sound ids, which are steps, and which are ranges of array tasks."""
    ok, is_step, is_range = np.ones(len(raw), np.bool_), *np.zeros((2, len(raw)), np.bool_)
    for column in (raw, label):
        number = digits(column, 20)
        if not number.all():
            ok &= number | matching(column, f"^(?:{JOB_ID.pattern})$", ~number)
            dotted, bracket = (as_mask(pc.match_substring(column, sign)) for sign in ".[")
            # A dot in a range is Slurm's sign of a list cut short, or the start of a step.
            ok &= ~(bracket & dotted)
            is_step |= dotted
            is_range = bracket if column is label else is_range
    return ok, is_step, is_range


def _ranges(cells: _Cells, is_range: Mask) -> tuple[pa.Array, Numbers]:
    """The id of each row, and its number of tasks: NaN where the range makes no sense."""
    job_id, tasks = cells["raw_id"], np.ones(len(is_range))
    if is_range.any():
        ranges = pc.ascii_ltrim(part(cells["job_id"], is_range), "0123456789")
        tasks[is_range] = Distinct[int | None](array_tasks, ranges, instead=None).numbers()
        arrays = pc.list_element(pc.split_pattern(part(job_id, is_range), "_"), 0)
        job_id = pc.replace_with_mask(job_id, pa.array(is_range), arrays)
    return job_id, tasks


def _life(reader: RecordReader, cells: _Cells, state: Distinct[str]) -> tuple[_Life, Mask, Mask]:
    """Also which rows are beyond doubt, and which have a local time."""
    (submit, eligible, start, end), ok, local = _stamps(reader, cells, state.mask("PENDING".__eq__))
    limit, paused = (
        Distinct(reader.spans[value].__getitem__, cells[value], instead=None)
        for value in ("timelimit", "suspended")
    )
    timelimit, suspended, elapsed = limit.numbers(), np.nan_to_num(paused.numbers()), np.full(len(ok), np.nan)
    if "elapsed" in cells:
        elapsed, sound = seconds(
            cells["elapsed"], reader.spans["elapsed"].__getitem__, reader.is_raw("elapsed")
        )
        ok &= sound
    is_open, is_final = state.mask(OPEN.__contains__), state.mask(FINAL.__contains__)
    start[_never_allocated(reader, cells, (start == end) & ~(elapsed > 0))] = np.nan
    never, held = np.isnan(start), end - start
    ok &= limit.ok & paused.ok & ~(never & (elapsed > 0)) & ~(is_open & ~np.isnan(held))
    ok &= (np.abs(held - (elapsed + suspended)) != 3600) & ~(np.isnan(elapsed) & (held < 0))
    ran = np.where(np.isnan(elapsed), np.fmax(held - suspended, 0.0), elapsed)
    if (endless := np.isnan(end) & (is_final | ("end" not in cells))).any():
        over = ~is_open & ~(ran + suspended > timelimit + GRACE)
        end = np.where(endless & never & is_final, submit, end)
        end = np.where(endless & ~never & over, start + np.ceil(ran + suspended), end)
    return _Life(submit, eligible, start, end, ran, suspended, timelimit), ok, local


def _stamps(reader: RecordReader, cells: _Cells, waits: Mask) -> tuple[list[Numbers], Mask, Mask]:
    ok, local = np.ones(len(waits), np.bool_), np.zeros(len(waits), np.bool_)
    found = {value: np.full(len(waits), np.nan) for value in ("submit", "eligible", "start", "end")}
    for value in found.keys() & cells:
        read = times(cells[value], reader.zone)
        counts = ~waits if value in ("start", "end") else np.ones_like(waits)
        found[value] = np.where(counts, read.values, np.nan)
        ok &= read.ok | ~counts
        local |= read.local & counts
    if "submit" in cells:
        ok &= ~np.isnan(found["submit"])
    else:
        for value in ("eligible", "start", "end"):
            found["submit"] = np.where(np.isnan(found["submit"]), found[value], found["submit"])
    if "eligible" not in cells:
        found["eligible"] = found["submit"]
    found["submit"] = np.nan_to_num(found["submit"])
    return list(found.values()), ok, local


def _never_allocated(reader: RecordReader, cells: _Cells, instant: Mask) -> Mask:
    if instant.any():
        columns = (part(cells[value], instant) for value in ALLOCATION)
        instant[instant.copy()] = Distinct(reader.nothing_allocated, *columns, instead=False).mask()
    return instant


def _sizes(reader: RecordReader, cells: _Cells, started: Mask) -> Distinct[Sized]:
    columns = [
        rewritten(cells[value], without_memory) if value.endswith("tres") else cells[value]
        for value in SIZE_VALUES
    ]
    return Distinct(reader.sizes.read, pa.array(started), *columns, instead=Sized(Size()))
