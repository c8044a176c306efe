"""Reads accounting files, whose formats are recognised from their content."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path

import pyarrow.compute as pc

from fairsteer.errors import InputError
from fairsteer.importers import pbs, slurm_json, swf
from fairsteer.importers.blocks import STEP, read_blocks
from fairsteer.importers.header import MAKE_A_DUMP, MAX_PREAMBLE, EmptyFile, NoAccounting, find_header
from fairsteer.importers.identity import KEY_COLUMNS, compare_keys
from fairsteer.importers.neutral import NeutralTable
from fairsteer.importers.notes import Reading
from fairsteer.importers.resizes import mend_seen_resizes
from fairsteer.importers.sacct import SacctTable
from fairsteer.importers.splitting import Lines
from fairsteer.importers.walk import texts_in
from fairsteer.model.jobs import Job
from fairsteer.model.jobtable import JobTable
from fairsteer.model.text import counted, listed
from fairsteer.textfile import NotTextError, Text, display_name

FEWEST_ROWS, MOST_ROWS = 50_000, 130_000
_FORMATS = (slurm_json, pbs, swf)
_ENOUGH_TO_JUDGE = 20

Part = JobTable | list[Job]


def read_tables(paths: Sequence[Path], reading: Reading) -> Iterator[JobTable]:
    """Every sighting of a job, in the files' order, a bounded number at a time.

    Merge them with `sightings.latest`. A path may be a folder or an archive. A fault of a whole
    file may show only at its end, so keep nothing until the last table has been read.
    """
    return mend_seen_resizes(_batched(_read_paths(paths, reading)))


def _read_paths(paths: Sequence[Path], reading: Reading) -> Iterator[Part]:
    """An empty file among others is passed over, so that `accounting/*` works as the folder does."""
    empty: list[str] = []
    for path in paths:
        try:
            yield from _read_path(path, reading)
        except EmptyFile:
            empty.append(display_name(path))
            if len(empty) == len(paths):
                raise
    if empty:
        reading.notes.warn(listed(empty), f"Passed over {counted(len(empty), 'empty file')}.")


def _read_path(path: Path, reading: Reading) -> Iterator[Part]:
    notes, name = reading.notes, display_name(path)
    rows, rejected, found = notes.rows, len(notes.rejected), 0
    others: list[str] = []
    for member in texts_in(path):
        try:
            with member.open() as text:
                may_be_other = member.among_others and _is_unlabelled_json(text)
                yield from (_read_if_jobs if may_be_other else _read_text)(text, reading)
            found += 1
        except (NoAccounting, NotTextError) as error:
            if not member.among_others:
                if isinstance(error, EmptyFile):
                    raise
                advice = f" {MAKE_A_DUMP}" if isinstance(error, NotTextError) else ""
                raise InputError(f"{error}{advice}") from None
            others.append(member.name)
    if not found:
        among = f", only {listed(others, 3)}" if others else ""
        raise InputError(f"{name}: it holds no accounting file{among}. Check the path. {MAKE_A_DUMP}")
    if others:
        notes.warn(name, f"Passed over {counted(len(others), 'file')} with no accounting: {listed(others)}.")
    if (notes.rows, len(notes.rejected)) == (rows, rejected):
        notes.warn(name, "It holds no jobs.")


def _is_unlabelled_json(text: Text) -> bool:
    return '"jobs"' not in text.head and slurm_json.recognises(text.head)


def _read_if_jobs(text: Text, reading: Reading) -> Iterator[Part]:
    """For a file that may be a bare list of jobs, but is more likely something else."""
    notes = reading.notes
    rows, rejected = notes.rows, len(notes.rejected)
    try:
        yield from _read_text(text, reading)
    except InputError as error:
        if notes.rows > rows:
            raise
        del notes.rejected[rejected:], notes.formats[text.name]
        raise NoAccounting(str(error)) from None


def _read_text(text: Text, reading: Reading) -> Iterator[Part]:
    notes = reading.notes
    rows, skipped, first = notes.rows, notes.skipped.total(), len(notes.rejected)
    if known := next((module for module in _FORMATS if module.recognises(text.head)), None):
        notes.formats[text.name] = known.NAME
        jobs = known.read(text.stream, text.name, reading)
        yield from iter(lambda: list(islice(jobs, 10_000)), [])
        if known is slurm_json and notes.rows > rows:
            compare_keys(KEY_COLUMNS, text.name, reading)
    else:
        yield from _read_table(text, reading)
    bad, sound = len(notes.rejected) - first, notes.rows - rows + notes.skipped.total() - skipped
    if bad and not sound:
        raise InputError(f"{notes.rejected[first]} No row of the file can be read.")
    if bad > sound and bad + sound >= _ENOUGH_TO_JUDGE:
        raise InputError(
            f"{notes.rejected[first]} {bad:,} of the file's {bad + sound:,} rows cannot be read."
        )


def _read_table(text: Text, reading: Reading) -> Iterator[JobTable]:
    lines, notes = Lines(text.chunks, text.name), reading.notes
    head = list(islice(iter(lines.line, ""), MAX_PREAMBLE))
    header = find_header(head, text.name, reading)
    lines.put_back("".join(head[header.line :]).encode())
    notes.formats[text.name] = header.kind
    rows, steps, first = notes.rows, notes.skipped[STEP], len(notes.rejected)
    table = (NeutralTable if header.is_neutral else SacctTable)(header, text.name, reading)
    yield from read_blocks(table, lines, text.name, notes)
    if notes.rows == rows and notes.skipped[STEP] > steps:
        if len(notes.rejected) > first:
            raise InputError(f"{notes.rejected[first]} No job in the file can be read.")
        raise InputError(
            f"{text.name}: every row is a job step, with an id like 7.0 or 7.batch. {MAKE_A_DUMP}"
        )


def _batched(parts: Iterable[Part]) -> Iterator[JobTable]:
    """Joins small parts, across files too, and cuts large ones."""
    tables: list[JobTable] = []
    jobs: list[Job] = []
    count, enough = 0, FEWEST_ROWS // 10
    for part in parts:
        if isinstance(part, list):
            jobs += part
        else:
            tables += [*_as_tables(jobs), part]
            jobs = []
        count += len(part)
        if count >= enough:
            whole = JobTable.joined([*tables, *_as_tables(jobs)])
            tables, jobs, size = [], [], -(count // -(count // MOST_ROWS + 1))
            yield from (whole[first : first + size] for first in range(0, count, size))
            count, enough = 0, FEWEST_ROWS
    if count:
        yield JobTable.joined([*tables, *_as_tables(jobs)])


def _as_tables(jobs: list[Job]) -> list[JobTable]:
    if not jobs:
        return []
    table = JobTable.of(jobs)
    return [table.replaced(cluster=pc.utf8_lower(table.arrow["cluster"]))]
