"""The lines of a log or a trace, numbered and of bounded length."""

from collections.abc import Iterator
from functools import partial
from typing import TextIO

from fairsteer.errors import InputError

MAX_LINE = 1 << 22
"""PBS names every node of a job twice in one line, so the largest machines write long ones."""


def numbered_lines(text: TextIO, source: str, name: str) -> Iterator[tuple[int, str]]:
    """The lines that are not blank, without the space around them. `name` is that of the format."""
    for number, line in enumerate(iter(partial(text.readline, MAX_LINE + 1), ""), 1):
        if len(line) > MAX_LINE:
            raise InputError(
                f"{source}, line {number}: the line is longer than {MAX_LINE:,} characters, which is too"
                f" long for a {name}. Check that the file is whole."
            )
        if line := line.strip(" \t\r\n\xa0\ufeff"):
            yield number, line
