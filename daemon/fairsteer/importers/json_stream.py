"""Walks JSON of any size through a window of fixed size, and knows the line and the text of each value."""

import json
import re
from collections.abc import Iterator
from typing import Any, TextIO

from fairsteer.errors import InputError
from fairsteer.importers.cells import shown
from fairsteer.importers.notes import MAX_KEPT_TEXT

WINDOW = 1 << 20
MAX_DEPTH = 40
DOCUMENT = re.compile(r'^[^\S\n]*+\ufeff?(?=(?:\[\s*+)?\{\s*+"[^"\n]*+"\s*+:)', re.MULTILINE)
"""An object or a list of objects at the start of a line. A prompt such as `[ann@login ~]$` is neither."""

_NEXT_DOCUMENT = re.compile(r'[\s,\ufeff]*+(?=(?:\[\s*+)?\{\s*+"|\[\s*+\])')
_SPACE = re.compile(r"\s*")
_ESCAPE = re.compile(r"\\[\\x]")
_TOO_LONG = object()


class JsonStream:
    """The standard decoder reads each value that fits the window. Only larger ones are taken apart here."""

    def __init__(self, text: TextIO, source: str) -> None:
        self._text, self._source = text, source
        self._buffer, self._at, self._ended = "", 0, False
        self._line, self._counted, self._depth = 1, 0, 0
        self._decode = json.JSONDecoder(strict=False).raw_decode

    @property
    def line(self) -> int:
        self._line += self._buffer.count("\n", self._counted, self._at)
        self._counted = self._at
        return self._line

    def next_document(self) -> tuple[bool, str]:
        """Moves past titles and prompts. Gives whether a document follows, and the text that it passed."""
        passed = ""
        while self.peek():
            if found := _NEXT_DOCUMENT.match(self._buffer, self._at):
                self._at = found.end()
                return True, passed
            found = DOCUMENT.search(self._buffer, self._at)
            stop = found.end() if found else self._buffer.rfind("\n", self._at, self._at + WINDOW // 2) + 1
            stop = stop if stop > self._at else min(self._at + WINDOW // 2, len(self._buffer))
            passed = (passed + self._buffer[self._at : stop])[:MAX_KEPT_TEXT]
            self._at = stop
        return False, passed

    def peek(self) -> str:
        """The next character that is not a space, or nothing at the end."""
        while True:
            self._fill()
            space = _SPACE.match(self._buffer, self._at)
            if space is None or space.end() == self._at:
                return self._buffer[self._at : self._at + 1]
            self._at = space.end()

    def items(self) -> Iterator[None]:
        """Stops before each item of a list. The caller reads or skips it."""
        return self._parts("]")

    def members(self) -> Iterator[str]:
        """Gives each key of an object. The caller reads or skips its value."""
        for _ in self._parts("}"):
            if self.peek() != '"':
                raise self._broken()
            key = self.value()
            self._take(":")
            yield key

    def value(self) -> Any:
        value = self._whole()
        if value is _TOO_LONG:
            line = self.line
            self._skip_parts()  # If the value is broken and not long, this says where.
            raise self._error(f"a value is longer than {WINDOW:,} characters", line)
        return value

    def skip(self) -> None:
        if self._whole() is _TOO_LONG:
            self._skip_parts()

    def record(self, wanted: frozenset[str]) -> tuple[Any, str]:
        """The next value and the start of its text. A very large object keeps only the `wanted` keys."""
        is_object, begin = self.peek() == "{", self._at
        head = self._buffer[begin : begin + MAX_KEPT_TEXT]
        value = self._whole() if is_object else self.value()
        if value is not _TOO_LONG:
            return value, head[: self._at - begin]
        value = {}
        for key in self.members():
            if key in wanted:
                value[key] = self.value()
            else:
                self.skip()
        return value, head

    def _whole(self) -> Any:
        self.peek()
        try:
            value, end = self._decode(self._buffer, self._at)
        except RecursionError:
            raise self._error("the JSON is nested too deeply") from None
        except ValueError:
            return _TOO_LONG
        self._at = end
        return value

    def _skip_parts(self) -> None:
        opener = self.peek()
        if opener not in ("{", "["):
            raise self._broken()
        for _ in self.members() if opener == "{" else self.items():
            self.skip()

    def _parts(self, closer: str) -> Iterator[None]:
        self._take("[" if closer == "]" else "{")
        self._depth += 1
        if self._depth > MAX_DEPTH:
            raise self._error("the JSON is nested too deeply")
        if self.peek() != closer:
            yield
            while self.peek() != closer:
                self._take(",")
                yield
        self._at += 1
        self._depth -= 1

    def _take(self, mark: str) -> None:
        if self.peek() != mark:
            raise self._broken()
        self._at += 1

    def _fill(self) -> None:
        while not self._ended and len(self._buffer) - self._at < WINDOW:
            more = self._text.read(WINDOW)
            self._ended = not more
            if (len(more) - len(more.rstrip("\\"))) % 2:
                more += self._text.read(1)
            if "\\x" in more:  # how a byte that is not UTF-8 arrives; JSON has no such escape
                more = _ESCAPE.sub(lambda found: "\\\\x" if found[0] == "\\x" else found[0], more)
            self._line, self._counted = self.line, 0
            self._buffer, self._at = self._buffer[self._at :] + more, 0

    def _broken(self) -> InputError:
        rest = self._buffer[self._at : self._at + 40]
        if not rest:
            return self._error("the JSON is cut short")
        return self._error(f"the JSON is damaged or cut short, or a value is too long, at {shown(rest)}")

    def _error(self, problem: str, line: int | None = None) -> InputError:
        return InputError(
            f"{self._source}, line {line or self.line}: {problem}. Copy or make the file again."
        )
