"""Reads what `qstat` and `pbsnodes` print with `-F json`, whether or not it is JSON.

Up to 23.06, whatever C can read as a number is printed bare (`inf`, `+3`, `.5`, `0123`), and the names of
a job's variables are not escaped. But each attribute has a line of its own, so a reply is read by its
indentation, and the variables are never looked at.
"""

import json
import re
from collections.abc import Iterator
from functools import cache
from typing import Any

from fairsteer.errors import SchedulerError

Attributes = dict[str, str]
"""With the names of nested ones joined, as in `Resource_List.ngpus`."""
_LAYOUT = re.compile(r'\{\r?\n([ \t]+)"')
_VARIABLES = "Variable_List"


def objects(reply: str, command: str) -> Iterator[tuple[str, Attributes]]:
    """Each job or node with its name. A name comes twice only if a user's text imitates a job."""
    reply = reply.strip()
    layout = _LAYOUT.match(reply)
    if layout and reply.endswith("\n}"):
        return _by_lines(reply, layout[1])
    try:
        data = json.loads(reply, parse_int=str, parse_float=str, parse_constant=str, strict=False)
        kinds = [each for each in data.values() if isinstance(each, dict)]
        return iter([(name, _flat(found)) for kind in kinds for name, found in kind.items()])
    except (ValueError, AttributeError, RecursionError):
        raise SchedulerError(
            f"`{command}` gave an answer that is cut short or is no JSON. PBS 18 or later is needed."
        ) from None


def _flat(found: dict[str, Any]) -> Attributes:
    nested = {name: value for name, value in found.items() if isinstance(value, dict) and name != _VARIABLES}
    flat = {f"{name}.{key}": str(each) for name, value in nested.items() for key, each in value.items()}
    return flat | {name: str(value) for name, value in found.items() if not isinstance(value, dict)}


@cache
def _lines(step: str) -> re.Pattern[str]:
    """A match on the variables takes in all of them."""
    variables = rf'{step * 3}"{_VARIABLES}":\s?\{{\r?\n(?s:.*?)^{step * 3}\}}'
    return re.compile(rf'^(?:{variables}|((?:{step}){{2,4}})"([^"\n]*)":\s?(.*))', re.MULTILINE)


def _by_lines(reply: str, step: str) -> Iterator[tuple[str, Attributes]]:
    name, outer = None, ""
    found: Attributes = {}
    for indent, key, text in map(re.Match.groups, _lines(step).finditer(reply)):
        depth = len(indent or "") // len(step)
        if depth == 2:
            if name is not None:
                yield name, found
            name, found = key, {}
        elif depth == 3 and text.startswith("{"):
            outer = key
        elif depth:
            found[key if depth == 3 else f"{outer}.{key}"] = _value(text.rstrip("\r").removesuffix(","))
    if name is not None:
        yield name, found


def _value(text: str) -> str:
    if not text.startswith('"'):
        return text
    if "\\" in text:
        try:
            return str(json.loads(text, strict=False))
        except ValueError:
            pass
    return text[1:].removesuffix('"').replace('\\"', '"')
