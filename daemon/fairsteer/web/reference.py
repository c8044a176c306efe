"""The API's reference, from its OpenAPI document."""

from typing import Any, NamedTuple

Document = dict[str, Any]


class Key(NamedTuple):
    name: str
    kind: str
    link: str | None
    """The record that it holds."""
    meaning: str


class Part(NamedTuple):
    """A route with its parameters, or a record with its keys."""

    name: str
    meaning: str
    keys: list[Key]
    answer: str | None = None


def describe(document: Document) -> None:
    """Adds what the gate does, which FastAPI cannot see."""
    schemes = {kind: {"type": "http", "scheme": kind} for kind in ("bearer", "basic")}
    document["components"]["securitySchemes"] = schemes
    document["security"] = [{}, *({kind: []} for kind in schemes)]


def routes(document: Document) -> list[Part]:
    found = []
    for path, methods in document["paths"].items():
        route = methods["get"]
        keys = [
            _key(document, each["name"], each["schema"], "Needed." * each["required"])
            for each in route.get("parameters", ())
        ]
        answer = route["responses"]["200"]["content"].get("application/json", {}).get("schema", {})
        found.append(Part(path, route["description"], keys, _kind(document, answer)[1] if answer else None))
    return found


def records(document: Document) -> list[Part]:
    return [
        Part(
            name,
            shape.get("description", ""),
            [_key(document, *each) for each in shape["properties"].items()],
        )
        for name, shape in document["components"]["schemas"].items()
        if "properties" in shape
    ]


def _key(document: Document, name: str, shape: Document, note: str = "") -> Key:
    default = f"By default, `{shape['default']}`." if shape.get("default") else ""
    return Key(
        name, *_kind(document, shape), " ".join(filter(None, [shape.get("description"), note, default]))
    )


def _kind(document: Document, shape: Document) -> tuple[str, str | None]:
    if "$ref" in shape:
        name = shape["$ref"].rpartition("/")[2]
        target = document["components"]["schemas"][name]
        return (name, name) if "properties" in target else _kind(document, target)
    if "anyOf" in shape:
        kinds = [_kind(document, each) for each in shape["anyOf"]]
        return " or ".join(kind for kind, _ in kinds), kinds[0][1]
    if "items" in shape:
        kind, link = _kind(document, shape["items"])
        return f"list of {kind}", link
    return ", ".join(shape["enum"]) if "enum" in shape else shape["type"], None
