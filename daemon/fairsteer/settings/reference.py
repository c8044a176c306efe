"""The settings reference, written from a model's JSON Schema."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from pydantic import BaseModel

_KINDS = {"integer": "whole number", "boolean": "true or false", "string": "text", "array": "list"}


def json_schema(model: type[BaseModel]) -> dict[str, Any]:
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **model.model_json_schema()}


def reference(model: type[BaseModel]) -> str:
    """One table for each block, in the order of the file."""
    schema = json_schema(model)
    return "\n\n".join(_blocks(schema, "", schema.get("$defs", {}), set()))


def _blocks(block: Mapping[str, Any], path: str, known: Mapping[str, Any], done: set[str]) -> Iterator[str]:
    done.add(block["title"])
    rows, below = ["| Key | Value | Default | Meaning |", "|---|---|---|---|"], []
    for key, field in block["properties"].items():
        inner, suffix = _inner_block(field, known)
        meaning = field.get("description") or (inner or {}).get("description", "")
        default = "required" if key in block.get("required", ()) else _default(field, inner)
        rows.append(f"| `{key}` | {_kind(field)} | {default} | {' '.join(meaning.split())} |")
        if inner:
            below.append((inner, f"{path}.{key}{suffix}".lstrip(".")))
    yield (f"### `{path}`\n\n" if path else "") + "\n".join(rows)
    for inner, inner_path in below:
        if inner["title"] not in done:
            yield from _blocks(inner, inner_path, known, done)


def _inner_block(field: Mapping[str, Any], known: Mapping[str, Any]) -> tuple[Any, str]:
    for option in field.get("anyOf", [field]):
        for holder, suffix in ((option, ""), (option.get("additionalProperties") or {}, ".NAME")):
            if "$ref" in holder:
                return known[holder["$ref"].rpartition("/")[2]], suffix
    return None, ""


def _kind(field: Mapping[str, Any]) -> str:
    if "anyOf" in field:
        return ", or ".join(_kind(option) for option in field["anyOf"] if option.get("type") != "null")
    if "enum" in field or "const" in field:
        return ", ".join(f"`{value}`" for value in field.get("enum") or [field["const"]])
    if "$ref" in field or field["type"] == "object":
        return "block" if "$ref" in field else "block of names"
    kind = str(field.get("format") or _KINDS.get(field["type"], field["type"]))
    if "minimum" in field and "maximum" in field:
        low, high = field["minimum"], field["maximum"]
        return f"`{low}`" if low == high else f"{kind}, {low:,} to {high:,}"
    return kind


def _default(field: Mapping[str, Any], inner: object) -> str:
    value = field.get("default")
    if value in (None, "", [], {}) or (inner and isinstance(value, dict)):
        return ""
    return f"`{value if isinstance(value, str) else json.dumps(value)}`"
