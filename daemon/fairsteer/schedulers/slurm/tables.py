"""Splits the commands' output. Slurm quotes nothing, so a row of the wrong shape is an error."""

import secrets
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fairsteer.errors import InputError, SchedulerError
from fairsteer.importers.columns import rewritten

Row = dict[str, str]

_NOTHING = ("(null)", "N/A")


def new_mark() -> str:
    """A delimiter that no user can have put in a job, because it is new for every command."""
    return f"|{secrets.token_hex(6)}|"


def marked_format(columns: Sequence[str], mark: str) -> str:
    """The `--Format` of squeue and sinfo for columns of any width, each followed by `mark`."""
    return "--Format=" + ",".join(f"{column}:0{mark}" for column in columns)


def marked_rows(text: str, columns: Sequence[str], mark: str) -> Iterator[Row]:
    """Rows in which `mark` follows every cell, so that cells may hold pipes and line breaks."""
    cells = (column.to_pylist() for column in marked_columns(text, columns, mark).values())
    return (dict(zip(columns, map(_cell, row), strict=True)) for row in zip(*cells, strict=True))


def marked_columns(text: str, columns: Sequence[str], mark: str) -> dict[str, pa.Array]:
    """The same as columns, whose cells are as printed but for the space around the first."""
    cells, width = pc.split_pattern(pa.array([text], pa.string()), mark).values, len(columns)
    count, rest = len(cells) - 1, cells[-1].as_py()
    found = {column: cells.take(np.arange(at, count, width)) for at, column in enumerate(columns)}
    first = found[columns[0]]
    if count % width or rest.strip() or not pc.all(pc.starts_with(first[1:], "\n"), min_count=0).as_py():
        raise ValueError(f"expected rows of {width} columns, found {text[-999:].replace(mark, '|')[-200:]!r}")
    return found | {columns[0]: pc.utf8_trim_whitespace(first)}


def tidied(column: pa.Array) -> pa.DictionaryArray:
    """Cells as `marked_rows` gives them."""

    def tidy(cells: pa.Array) -> pa.Array:
        cells = pc.utf8_trim_whitespace(cells)
        return pc.if_else(pc.is_in(cells, pa.array(_NOTHING)), "", cells)

    return rewritten(column, tidy)


def piped_rows(text: str, columns: Sequence[str]) -> Iterator[Row]:
    """Rows of `sacctmgr -P` or sprio. Only for columns that no user can fill with text."""
    lines = filter(None, text.split("\n"))
    return (dict(zip(columns, piped_cells(line, columns), strict=True)) for line in lines)


def piped_cells(line: str, columns: Sequence[str]) -> list[str]:
    cells = line.split("|")
    if len(cells) != len(columns):
        raise ValueError(f"expected {len(columns)} columns, found {line[:200]!r}")
    return list(map(_cell, cells))


def _cell(text: str) -> str:
    text = text.strip()
    return "" if text in _NOTHING else text


def pairs(line: str) -> Row:
    """One line of `scontrol --oneliner`. The first of a key wins, since comments come last."""
    row: Row = {}
    for word in line.split():
        key, equals, value = word.partition("=")
        if equals:
            row.setdefault(key, _cell(value))
    return row


def settings(text: str) -> Row:
    """The `Key = value` lines of `show config`. The first of a key wins: plugins' sections follow."""
    row: Row = {}
    for line in text.splitlines():
        key, equals, value = line.partition("=")
        if equals:
            row.setdefault(key.strip(), _cell(value))
    return row


def items(text: str) -> tuple[str, ...]:
    """The parts of a list with commas."""
    return tuple(item.strip() for item in text.split(",") if item.strip())


def tres_counts(text: str) -> dict[str, str]:
    """`cpu=4,GRES/gpu=2` by lower-case name, as written: for limits and weights, where 0 is not unset."""
    return {name.lower(): count for name, _, count in (item.rpartition("=") for item in items(text))}


def batches(names: Iterable[str], size: int) -> Iterator[list[str]]:
    """Keeps an argument far below the system's limit, and a command short."""
    unique = list(dict.fromkeys(names))
    return (unique[first : first + size] for first in range(0, len(unique), size))


@contextmanager
def understanding(command: str) -> Iterator[None]:
    """Turns a failure to parse into an error that names the command."""
    try:
        yield
    except KeyError as error:
        raise SchedulerError(f"Could not understand the answer of `{command}`: it lacks {error}") from None
    except (ValueError, InputError) as error:
        raise SchedulerError(f"Could not understand the answer of `{command}`: {error}") from None
