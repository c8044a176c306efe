"""Writes a proposal into a policy's text as a dated change, and leaves every other byte as it is."""

import json
import re
from collections.abc import Iterator, Sequence
from difflib import unified_diff
from itertools import pairwise
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

import yaml

from fairsteer.errors import InputError
from fairsteer.model.times import iso
from fairsteer.policy.schema import Policy
from fairsteer.policy.targets import keys_of
from fairsteer.policy.timeline import Decision
from fairsteer.publish.proposal_rule import Edit
from fairsteer.settings.yamltree import parse_tree

_PLAIN = re.compile(r"[^\W\d_][\w.-]*( [\w.-]+)*")
_NOT_NAMES = {"null", "true", "false", "yes", "no", "on", "off"}


def rendered(policy: Policy) -> str:
    """What its tables gave is written out, so the text stands alone."""
    return _dumped(_settings(policy))


def rendered_whole(decision: Decision) -> str:
    """As a policy file, with its later versions under `changes`."""
    changes = [
        {"from": iso(since, ZoneInfo(new.timezone))} | _altered(_settings(old), _settings(new))
        for (_, old), (since, new) in pairwise(decision.versions)
    ]
    return _dumped(_settings(decision.versions[0][1]) | ({"changes": changes} if changes else {}))


def _altered(old: Any, new: Any) -> Any:
    """In a change, blocks merge key by key and `null` removes a key."""
    if not isinstance(old, dict) or not isinstance(new, dict):
        return new
    return {key: _altered(old.get(key), new.get(key)) for key in old | new if old.get(key) != new.get(key)}


def _settings(policy: Policy) -> dict[str, Any]:
    tables = {"account_map", "investment_table", "xdmod"}
    return policy.model_dump(mode="json", exclude_defaults=True, exclude_none=True, exclude=tables)


def _dumped(data: dict[str, Any]) -> str:
    return yaml.safe_dump(data, allow_unicode=True, sort_keys=False, default_flow_style=None, width=100)


def with_change(text: str, date: str, edits: Sequence[Edit], later: int = 0) -> str | None:
    """`later` of the text's changes come after `date`. None where its layout has no place for one more."""
    try:
        expected = parse_tree(text, Path())[0]
        changed = _inserted(text, date, edits, later)
        listed = expected.get("changes") or []
        place = len(listed) - later
        expected["changes"] = [*listed[:place], _change(date, edits), *listed[place:]]
        return changed if parse_tree(changed, Path())[0] == expected else None
    except (InputError, yaml.YAMLError):
        return None


def diff_of(old: str, new: str, name: str, context: int = 3) -> str:
    """As `diff -u` writes it. Only a line feed ends a line, as for `patch`."""
    before, after = (re.findall(r"[^\n]*\n|[^\n]+", text) for text in (old, new))
    label = f"{name}\t" if " " in name else name
    lines = unified_diff(before, after, label, label, n=context)
    return "".join(
        line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n" for line in lines
    )


def number(value: float) -> str:
    """A point with three digits after it could mark thousands, which a policy refuses."""
    text = f"{value:.10g}" if value < 1e10 else f"{value:.0f}"
    return f"{text}0" if re.fullmatch(r"[1-9]\d{0,2}\.\d{3}", text) else text


def _change(date: str, edits: Sequence[Edit]) -> dict[str, Any]:
    change: dict[str, Any] = {"from": date}
    for edit in edits:
        block = change
        for key in keys_of(edit.domain):
            block = block.setdefault(str(key), {})
        block[edit.key] = number(edit.new)
    return change


def _inserted(text: str, date: str, edits: Sequence[Edit], later: int) -> str:
    root = next(
        node for node in yaml.compose_all(text, yaml.SafeLoader) if isinstance(node, yaml.MappingNode)
    )
    key, value = next((pair for pair in root.value if pair[0].value == "changes"), (None, None))
    inline = json.dumps(_change(date, edits), ensure_ascii=False)
    if isinstance(value, yaml.SequenceNode) and value.flow_style:
        if later:
            return _spliced(text, value.value[-later].start_mark.index, f"{inline}, ")
        if value.value:
            return _spliced(text, value.value[-1].end_mark.index, f", {inline}")
        return _spliced(text, value.end_mark.index - 1, inline)
    if root.flow_style:
        return _spliced(text, root.value[-1][1].end_mark.index, f', "changes": [{inline}]')
    margin = root.value[0][0].start_mark.column
    if key is None:
        at, lines = _after(text, root), ["", " " * margin + "changes:", *_entry(date, edits, margin + 2)]
    elif isinstance(value, yaml.SequenceNode):
        at = _after(text, value.value[-later - 1] if later < len(value.value) else key)
        lines = [*_entry(date, edits, value.start_mark.column)]
    else:
        at, lines = _after(text, key), [*_entry(date, edits, margin + 2)]
    ending = "\r\n" if "\r\n" in text else "\n"
    return _spliced(text, at, ending * (text[at - 1] != "\n") + ending.join(lines) + ending)


def _spliced(text: str, at: int, addition: str) -> str:
    return text[:at] + addition + text[at:]


def _after(text: str, node: yaml.Node) -> int:
    """The start of the line after its last value. The parser's own end takes in the comments that follow."""
    end = _last_index(node)
    return text.find("\n", max(end - 1, 0)) + 1 or len(text)


def _last_index(node: yaml.Node) -> int:
    if isinstance(node, yaml.CollectionNode) and not node.flow_style:
        last = node.value[-1]
        inner = max(map(_last_index, last if isinstance(last, tuple) else [last]))
        # An alias has the marks of what it stands for, which lies further up.
        return max(inner, node.start_mark.index + 1)
    return int(node.end_mark.index)


def _entry(date: str, edits: Sequence[Edit], column: int) -> Iterator[str]:
    was = {edit.domain: f"  # was {number(edit.old)}" for edit in edits}

    def block(domains: dict[str, Any], prefix: str, margin: str) -> Iterator[str]:
        yield f"{margin}domains:"
        for name, values in domains.items():
            own, path = [f"{k}: {v}" for k, v in values.items() if k != "domains"], prefix + name
            if "domains" in values:
                yield f"{margin}  {_name(name)}:"
                yield from (f"{margin}    {value}{was[path]}" for value in own)
                yield from block(values["domains"], f"{path}/", f"{margin}    ")
            else:
                yield f"{margin}  {_name(name)}: {{{own[0]}}}{was[path]}"

    yield f"{' ' * column}- from: {date}"
    yield from block(_change(date, edits)["domains"], "", " " * (column + 2))


def _name(name: str) -> str:
    is_plain = _PLAIN.fullmatch(name) and name.lower() not in _NOT_NAMES
    return name if is_plain else json.dumps(name, ensure_ascii=False)
