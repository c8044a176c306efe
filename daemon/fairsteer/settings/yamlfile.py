"""Reads a YAML file into a pydantic model, with errors that name the line, the key and the value."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from fairsteer.errors import InputError
from fairsteer.settings.yamltree import MAX_BYTES, SETTINGS, Dialect, parse_tree
from fairsteer.settings.yamltree import KeyPath as KeyPath
from fairsteer.textfile import read_text

_MOST_ERRORS = 10

_REWORD = re.compile("^(Input|String|Value)")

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
    "bool_type": "write true or false",
    "int_from_float": "write a whole number",
    "path_type": "write the name of one file",
    "too_short": "it is empty; add at least one entry",
    "string_too_short": "write a name here",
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
            fix = _unknown_key(str(keys[-1]), error["input"], _keys_of(model))
            return f"{self.locate(keys)}: this key is not known here; {fix}"
        fix = str(cause) if cause else _EXPECTED.get(error["type"], _REWORD.sub("it", error["msg"]))
        if error["type"] == "too_short" and error["input"]:
            fix = f"it needs at least {error['ctx']['min_length']} entries; add to it"
        value = error["input"]
        shown = f"cannot use {value[:80]!r}: " if isinstance(value, str) else ""
        return f"{self.locate(keys)}: {shown}{fix}"


def _unknown_key(key: str, value: Any, known: set[str]) -> str:
    if key in known:
        return "it belongs in another block, so check its indentation"
    if value is None and re.match(r"\w+ *[:= ]", key):
        return "write `key: value`, with a colon and a space"
    if near := suggest(key, known):
        return near
    if value is None:
        return "if it belongs to the value before it, put the list in [brackets]"
    return "check its spelling and indentation, or remove it"


def suggest(word: str, known: Iterable[str]) -> str:
    names = {name.lower(): name for name in known if name != word}
    near = get_close_matches(word[:200].lower(), names, n=1)
    return f"did you mean {names[near[0]]!r}?" if near else ""


def _keys_of(model: type[BaseModel]) -> set[str]:
    schema = model.model_json_schema()
    return {key for part in [schema, *schema.get("$defs", {}).values()] for key in part.get("properties", ())}


def read_yaml(path: Path) -> Document:
    return parse_saved(read_text(path, MAX_BYTES), path)


def parse_saved(text: str, path: Path, dialect: Dialect = SETTINGS) -> Document:
    """Text copied from a web page may be indented with spaces that YAML does not take for such."""
    return Document(path, *parse_tree(text.replace("\N{NO-BREAK SPACE}", " "), path, dialect))


def parse_yaml(text: str, path: Path) -> Document:
    return Document(path, *parse_tree(text, path))
