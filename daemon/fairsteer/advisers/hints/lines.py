"""Reads hints from a pipe, one for each line, whatever the lines hold."""

import io
from collections.abc import Iterator
from typing import BinaryIO

from fairsteer.model.hints import LONGEST_HINT
from fairsteer.textfile import WESTERN, wide_encoding

_ROOM = LONGEST_HINT + 8


def hints_from(stream: BinaryIO) -> Iterator[str]:
    """Each is given as soon as its line ends. Of a huge line only enough is kept to refuse it."""
    buffered = stream if isinstance(stream, io.BufferedReader) else io.BufferedReader(stream)  # type: ignore[type-var]
    head = buffered.peek(2000)
    wide = wide_encoding(head) if head.count(0) < 0.6 * len(head) else ""
    text = io.TextIOWrapper(buffered, wide or "utf_8", "replace" if wide else WESTERN, newline="\n")
    while line := text.readline(_ROOM):
        rest = line
        while rest and not rest.endswith("\n"):
            rest = text.readline(1 << 16)
        yield line.removesuffix("\n").removesuffix("\r")
    text.detach()
