"""From YAML text to plain data and the line of each key, within limits.

Every scalar is read as text and typed by the model, so an account named `no` or `007` stays what it is.
"""

import re
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from fairsteer.errors import InputError

MAX_BYTES = 1_000_000
MAX_DEPTH = 30
MAX_VALUES = 30_000

KeyPath = tuple[str | int, ...]


class Dialect(NamedTuple):
    """How one kind of file is read."""

    most_values: int = MAX_VALUES
    if_more: str = "move long lists of accounts to an `account_map`"
    keeps_spaces: bool = False
    """Those at the ends of quoted text."""


SETTINGS = Dialect()


def parse_tree(text: str, path: Path, dialect: Dialect = SETTINGS) -> tuple[Any, dict[KeyPath, int]]:
    loader = type("Loader", (_Loader,), {"dialect": dialect})
    try:
        roots = [root for root in yaml.compose_all(text, loader) if not _is_null(root)]
    except _TooMuch as error:
        raise InputError(f"{path}, {error}") from None
    except (yaml.YAMLError, ValueError, OverflowError) as error:
        raise InputError(_stray_top(path, text) or _syntax_message(path, text, error)) from None
    if len(roots) > 1:
        where = f"{path}, line {roots[1].start_mark.line + 1}"
        raise InputError(f"{where}: a second document starts here; remove the `---` above it")
    if not roots or not isinstance(roots[0], yaml.MappingNode):
        raise InputError(f"{path}: expected lines of the form `key: value`, but found none")
    reader = _Reader(path, dialect)
    return reader.plain(roots[0], ()), reader.lines


class _TooMuch(Exception):
    pass


class _Loader(yaml.SafeLoader):
    """Stops at the limits while parsing, which is slow, and before Python's own recursion limit does."""

    dialect: Dialect
    depth = values = 0

    def compose_node(self, parent: Any, index: Any) -> Any:
        self.depth += 1
        self.values += 1
        if self.depth > MAX_DEPTH or self.values > self.dialect.most_values:
            problem = f"over {self.dialect.most_values:,} keys and values; {self.dialect.if_more}"
            if self.depth > MAX_DEPTH:
                problem = f"nested more than {MAX_DEPTH} levels deep; check the brackets and indentation"
            raise _TooMuch(f"line {self.line + 1}: {problem}")
        node = super().compose_node(parent, index)
        self.depth -= 1
        return node


def _stray_top(path: Path, text: str) -> str:
    """A title or a prompt above the settings makes the parser blame the line after it."""
    first = re.search(r"^(?! *#|---|%YAML) *(\S.*)", text, re.M)
    if not first or re.match(r"""[{`]|["']?\w+["']? *:""", first[1]):
        return ""
    line = text.count("\n", 0, first.start()) + 1
    fix = "if it is a title or a shell prompt, remove it or put # before it"
    return f"{path}, line {line}: {first[1][:80]!r} is not `key: value`; {fix}"


def _syntax_message(path: Path, text: str, error: Exception) -> str:
    if isinstance(error, yaml.reader.ReaderError):
        line = text.count("\n", 0, error.position) + 1
        return f"{path}, line {line}: it holds the control character {text[error.position]!r}; remove it"
    if not isinstance(error, yaml.MarkedYAMLError) or error.problem_mark is None:
        return f"{path}: not valid YAML ({error}); put text that holds a backslash in 'single quotes'"
    lines = text.splitlines()
    number = min(error.problem_mark.line, len(lines) - 1)
    fix = "check the indentation, brackets and quotes here and on the line before"
    if "\t" in lines[number]:
        fix = "use spaces, not tabs"
    elif lines[number].startswith("```"):
        fix = "remove the lines of backticks"
    elif re.search(r"; *\w+:", lines[number]):
        fix = "put commas between entries, not semicolons"
    elif re.match(r"\S*@.*[$#%>]|\$ |PS ", lines[number][:200]):
        fix = "if it is a shell prompt, remove it"
    elif "alias" in f"{error.context} {error.problem}":
        fix = 'put a pattern that starts with * in quotes, as in "*-ai"'
    elif "mapping values" in str(error.problem):
        fix = "check the indentation here and on the line before, and put text that holds `: ` in quotes"
    elif "flow" in str(error.context) and re.search(r"\w[?\[]", lines[number]):
        fix = 'put a pattern that holds ? or [ in quotes, as in "lab?"'
    elif error.context_mark and re.search("flow|quoted", str(error.context)):
        fix = f"check the commas, and that what opens on line {error.context_mark.line + 1} is closed"
    return f"{path}, line {number + 1}: not valid YAML ({error.problem}); {fix}"


def _is_null(node: yaml.Node) -> bool:
    return isinstance(node, yaml.ScalarNode) and node.tag.endswith(":null")


@dataclass
class _Reader:
    """Writes aliases out, and counts what that comes to."""

    path: Path
    dialect: Dialect
    lines: dict[KeyPath, int] = field(default_factory=dict)
    values: int = 0
    characters: int = 0

    def plain(self, node: yaml.Node, keys: KeyPath, depth: int = 0) -> Any:
        self.lines.setdefault(keys, node.start_mark.line + 1)
        self.values += 1
        if depth > MAX_DEPTH or self.values > self.dialect.most_values or self.characters > MAX_BYTES:
            limits = f"{self.dialect.most_values:,} values, {MAX_BYTES:,} characters or {MAX_DEPTH} levels"
            raise self._fault(node, f"with its aliases written out, it has over {limits}; use fewer")
        if isinstance(node, yaml.ScalarNode):
            return None if _is_null(node) else self._text(node)
        self._check_commas(node)
        if isinstance(node, yaml.SequenceNode):
            return [self.plain(item, (*keys, index), depth + 1) for index, item in enumerate(node.value)]
        return self._mapping(node, keys, depth + 1)

    def _text(self, node: yaml.Node) -> str:
        self.characters += len(node.value)
        if re.search("[\\0\\ud800-\\udfff]", node.value):
            raise self._fault(node, f"{node.value[:80]!r} holds a character that text cannot; remove it")
        quoted = isinstance(node, yaml.ScalarNode) and node.style
        return str(node.value) if quoted and self.dialect.keeps_spaces else str(node.value).strip()

    def _mapping(self, node: yaml.Node, keys: KeyPath, depth: int) -> dict[str, Any]:
        mapping: dict[str, Any] = {}
        inherited: dict[str, Any] = {}
        for key, value in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise self._fault(key, "a key must be a single word or phrase; check the brackets")
            if key.tag.endswith(":merge"):
                for block in value.value if isinstance(value, yaml.SequenceNode) else [value]:
                    if not isinstance(block, yaml.MappingNode):
                        raise self._fault(key, "`<<` takes a block; write `<<: *name`")
                    inherited = self.plain(block, keys, depth) | inherited
                continue
            name = self._text(key)
            if name in mapping:
                first = self.lines[(*keys, name)]
                raise self._fault(key, f"{name!r} is already given on line {first}; keep one of them")
            self.lines[(*keys, name)] = key.start_mark.line + 1
            mapping[name] = self.plain(value, (*keys, name), depth)
        return inherited | mapping

    def _check_commas(self, node: yaml.Node) -> None:
        """Within brackets a comma ends a value, so `34,5` and `1,200` would each be read as two."""
        is_list = isinstance(node, yaml.SequenceNode)
        items = node.value if is_list else [part for pair in node.value for part in pair]
        tight = [(a, b) for a, b in pairwise(items) if b.start_mark.index == a.end_mark.index + 1]
        evenly_tight = is_list and len(tight) == len(items) - 1
        for a, b in tight if node.flow_style else ():  # type: ignore[attr-defined]
            if not all(isinstance(n, yaml.ScalarNode) and not n.style for n in (a, b)):
                continue
            split = re.fullmatch(r"[\d.]+,\d[\d.]* ?%?", f"{a.value},{b.value}")
            if split and (not evenly_tight or re.fullmatch(r"0\d\d", b.value)):
                fix = "write one number as 34.5 or 1200, or put a space after a comma between two"
                raise self._fault(a, f"{split[0][:80]!r} would be read as two values; {fix}")

    def _fault(self, node: yaml.Node, problem: str) -> InputError:
        return InputError(f"{self.path}, line {node.start_mark.line + 1}: {problem}")
