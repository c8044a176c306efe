"""Reads a YAML file into a pydantic model, with errors that name the line, the key and the value.

Every scalar is read as text and typed by the model, so an account named `no` or `007` stays what it is.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from pathlib import Path
from typing import Any, TypeVar

import yaml
from pydantic import BaseModel, ValidationError

from fairsteer.errors import InputError
from fairsteer.textfile import read_text

MAX_BYTES = 1_000_000
MAX_DEPTH = 30
MAX_VALUES = 200_000
_MOST_ERRORS = 10

KeyPath = tuple[str | int, ...]
Model = TypeVar("Model", bound=BaseModel)

_EXPECTED = {
    "float_parsing": "write a number, with a point for decimals",
    "float_type": "write a number",
    "int_parsing": "write a whole number",
    "int_type": "write a whole number",
    "bool_parsing": "write true or false",
    "string_type": "write a single value here",
    "dict_type": "write `key: value` lines here",
    "model_type": "write `key: value` lines here",
    "tuple_type": "write a list, such as [a, b]",
}


class Misplaced(ValueError):
    """Raised by a model's validator for a fault at `path` below that model."""

    def __init__(self, path: KeyPath, message: str) -> None:
        super().__init__(message)
        self.path = path


@dataclass
class Document:
    path: Path
    data: Any = None
    lines: dict[KeyPath, int] = field(default_factory=dict)

    def locate(self, keys: KeyPath) -> str:
        """The file, the line and the key; for a key that is absent, the line of the nearest one above."""
        line = next((self.lines[keys[:n]] for n in range(len(keys), 0, -1) if keys[:n] in self.lines), 1)
        dotted = "".join(f"[{key + 1}]" if isinstance(key, int) else f".{key}" for key in keys)
        return f"{self.path}, line {line}" + (f", {dotted[1:]}" if dotted else "")

    def validate(self, model: type[Model], data: Any = None, under: KeyPath = ()) -> Model:
        try:
            return model.model_validate(self.data if data is None else data)
        except ValidationError as failure:
            errors: Sequence[Mapping[str, Any]] = failure.errors()
            lines = list(dict.fromkeys(self._describe(model, e, under) for e in errors[:_MOST_ERRORS]))
            if len(errors) > _MOST_ERRORS:
                lines.append(f"and {len(errors) - _MOST_ERRORS} more")
            raise InputError("\n".join(lines)) from None

    def _describe(self, model: type[BaseModel], error: Mapping[str, Any], under: KeyPath) -> str:
        keys = under + tuple(key for key in error["loc"] if key != "[key]")
        cause = error.get("ctx", {}).get("error")
        if isinstance(cause, Misplaced):
            return f"{self.locate(keys + cause.path)}: {cause}"
        if error["type"] == "missing":
            return f"{self.locate(keys)}: this key is missing; add it"
        if error["type"] == "extra_forbidden":
            near = suggest(str(keys[-1]), _keys_of(model))
            return f"{self.locate(keys)}: this key is not known here; {near or 'remove it'}"
        fix = str(cause) if cause else _EXPECTED.get(error["type"], error["msg"].replace("Input", "it", 1))
        value = error["input"]
        shown = f"cannot use {value[:80]!r}: " if isinstance(value, str) else ""
        return f"{self.locate(keys)}: {shown}{fix}"


def suggest(word: str, known: Iterable[str]) -> str:
    near = get_close_matches(word.lower(), [name for name in known if name != word], n=1)
    return f"did you mean {near[0]!r}?" if near else ""


def _keys_of(model: type[BaseModel]) -> set[str]:
    schema = model.model_json_schema()
    return {key for part in [schema, *schema.get("$defs", {}).values()] for key in part.get("properties", ())}


class _Loader(yaml.SafeLoader):
    """Stops at the depth limit while parsing, before Python's own recursion limit does."""

    depth = 0

    def compose_node(self, parent: Any, index: Any) -> Any:
        self.depth += 1
        if self.depth > MAX_DEPTH:
            problem = f"it is nested more than {MAX_DEPTH} levels deep"
            raise yaml.MarkedYAMLError(problem=problem, problem_mark=self.get_mark())
        node = super().compose_node(parent, index)
        self.depth -= 1
        return node


def read_yaml(path: Path) -> Document:
    return parse_yaml(read_text(path, MAX_BYTES).replace("\N{NO-BREAK SPACE}", " "), path)


def parse_yaml(text: str, path: Path) -> Document:
    try:
        root = yaml.compose(text, _Loader)
    except yaml.YAMLError as error:
        raise InputError(_syntax_message(path, text, error)) from None
    if not isinstance(root, yaml.MappingNode):
        raise InputError(f"{path}: expected `key: value` lines, such as `version: 1`, but found none")
    document = Document(path)
    document.data = _plain(root, (), document)
    return document


def _syntax_message(path: Path, text: str, error: yaml.YAMLError) -> str:
    if not isinstance(error, yaml.MarkedYAMLError) or error.problem_mark is None:
        return f"{path}: this is not YAML ({str(error).splitlines()[0]}); save it as plain text"
    lines = text.splitlines()
    number = min(error.problem_mark.line, len(lines) - 1)
    fix = "check the indentation, brackets and quotes here and on the line before"
    if "\t" in lines[number]:
        fix = "use spaces, not tabs"
    elif "alias" in f"{error.context} {error.problem}":
        fix = 'put a pattern that starts with * in quotes, as in "*-ai"'
    return f"{path}, line {number + 1}: not valid YAML ({error.problem}); {fix}"


def _plain(node: yaml.Node, keys: KeyPath, document: Document) -> Any:
    document.lines.setdefault(keys, node.start_mark.line + 1)
    if len(keys) > MAX_DEPTH or len(document.lines) > MAX_VALUES:
        raise InputError(
            f"{document.path}: over {MAX_VALUES:,} values or {MAX_DEPTH} levels; use fewer aliases"
        )
    if isinstance(node, yaml.SequenceNode):
        return [_plain(item, (*keys, index), document) for index, item in enumerate(node.value)]
    if not isinstance(node, yaml.MappingNode):
        return None if node.tag.endswith(":null") else node.value.strip()
    mapping: dict[str, Any] = {}
    for key, value in node.value:
        where = f"{document.path}, line {key.start_mark.line + 1}"
        if not isinstance(key, yaml.ScalarNode):
            raise InputError(f"{where}: a key must be a single word or phrase")
        if key.value in mapping:
            first = document.lines[(*keys, key.value)]
            raise InputError(f"{where}: {key.value!r} is already given on line {first}; keep one of them")
        document.lines[(*keys, key.value)] = key.start_mark.line + 1
        mapping[key.value] = _plain(value, (*keys, key.value), document)
    return mapping
