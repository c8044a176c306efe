"""Reads an accounting file, whose format is recognised from its content."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TextIO
from zoneinfo import ZoneInfo

from fairsteer.errors import InputError
from fairsteer.importers.header import MAKE_A_DUMP, find_header
from fairsteer.importers.neutral import read_neutral
from fairsteer.importers.notes import Notes, Reading
from fairsteer.importers.sacct import read_sacct
from fairsteer.model.jobs import Job
from fairsteer.model.jobtable import JobTable
from fairsteer.textfile import NotTextError, display_name, open_text

MAX_LINE = 1 << 20


def read_jobs(path: Path, zone: ZoneInfo, notes: Notes) -> Iterator[Job]:
    """Every sighting of a job, in the file's order. Merge them by `Job.key` with `Job.supersedes`.

    A bad row raises InputError when it is reached, so keep nothing until the last job has been read.
    """
    source, rows = display_name(path), notes.rows
    try:
        with open_text(path) as text:
            header, lines = find_header(_bounded_lines(text, source), source)
            read = read_neutral if header.is_neutral else read_sacct
            yield from read(header, lines, source, zone, notes)
    except NotTextError as error:
        raise InputError(f"{error} {MAKE_A_DUMP}") from None
    if notes.rows == rows:
        notes.warn(source, "It has a header but no jobs.")


def read_tables(paths: Sequence[Path], reading: Reading) -> Iterator[JobTable]:
    """Every sighting of a job, in the files' order, a bounded number at a time."""
    for path in paths:
        jobs = read_jobs(path, reading.zone, reading.notes)
        while table := JobTable.of(islice(jobs, 50_000)):
            yield table


def _bounded_lines(text: TextIO, source: str) -> Iterator[str]:
    for number, line in enumerate(iter(partial(text.readline, MAX_LINE + 1), ""), 1):
        if len(line) > MAX_LINE:
            what = "is JSON, which fairsteer does not read, and " if line.startswith(("{", "[{")) else ""
            problem = f"the line {what}is longer than {MAX_LINE:,} characters"
            raise InputError(f"{source}, line {number}: {problem}. {MAKE_A_DUMP}")
        yield line
