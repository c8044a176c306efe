"""Where nodes stand and what they have, from Slurm's topology.conf or from a table."""

import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from fairsteer.advisers.hints.placing.profiles import LEVELS, Facts, network_named, squeezed
from fairsteer.errors import InputError
from fairsteer.model.hostlist import expand
from fairsteer.model.text import listed
from fairsteer.settings.yamlfile import suggest
from fairsteer.sheets import Row, Sheet, read_sheets
from fairsteer.textfile import NotTextError, read_text

MOST_NODES = 100_000
_MOST_BYTES = 16 << 20
_IS_CONF = re.compile(r"^[ \t]*(switchname|blockname)[ \t]*=", re.IGNORECASE | re.MULTILINE)
_PAIR = re.compile(r"(\w+)\s*=\s*(\"[^\"]*\"|\S+)\s*")
_HOSTS = re.compile(r"(?:[\w.,-]|\[[\d,-]+\])+", re.ASCII)
_TOTALS = {"total", "totals", "sum", "summe", "gesamt"}
_AMOUNT = re.compile(r"(\d{1,9}(?:[.,]\d{1,2})?) ?(tb?|gb?|gib|gbe|gbps|gbit|gbit/s|gb/s)?")
_YES, _NO = {"yes", "y", "true", "1", "x", "ja", "sí", "si"}, {"no", "n", "false", "0", "-", "nein"}


def read_topology(paths: Sequence[Path]) -> Facts:
    """What a later file says of a node replaces what an earlier one says."""
    facts: dict[str, dict[str, Any]] = {}
    for path in paths:
        for node, given in _read(path).items():
            facts[node] = facts.get(node, {}) | dict(given)
    return facts


def _read(path: Path) -> Facts:
    try:
        text = read_text(path, _MOST_BYTES)
    except NotTextError:
        text = ""
    return _from_conf(path, text) if _IS_CONF.search(text) else _from_table(path)


def _hosts(text: str, where: str, known: int) -> list[str]:
    hostlist = re.sub(r"[\s;]+", ",", re.sub(r"\s*([,-])\s*", r"\1", text.strip().lower()))
    try:
        names = expand(hostlist, MOST_NODES - known) if _HOSTS.fullmatch(hostlist) else []
    except ValueError:
        names = []
    if not names:
        raise InputError(
            f"{where}: cannot use {text[:80]!r}: write names as Slurm does, such as gpu[01-16], for at "
            f"most {MOST_NODES:,} in all"
        )
    return names


def _lines(path: Path, text: str) -> Iterator[tuple[str, dict[str, str]]]:
    held, first = "", 1
    for number, line in enumerate([*text.split("\n"), ""], 1):
        first, line = first if held else number, held + line.partition("#")[0].strip()
        if held := line.removesuffix("\\") if line.endswith("\\") else "":
            continue
        where = f"{path}, line {first}"
        if line and (rest := _PAIR.sub("", line) if len(line) < 100_000 else line):
            fix = "name the included file too" if rest.lower().startswith("include") else "write Key=value"
            raise InputError(f"{where}: cannot use {rest[:80]!r}; {fix}")
        if line:
            yield where, {key.lower(): value.strip('"').lower() for key, value in _PAIR.findall(line)}


def _from_conf(path: Path, text: str) -> Facts:
    """A node's switch or block is its rack, the switch above that its zone, and the next its region."""
    leaves: dict[str, str] = {}
    above: dict[str, str] = {}
    named = 0
    for where, row in _lines(path, text):
        name = row.get("switchname") or row.get("blockname")
        if name is None and "blocksizes" not in row:
            raise InputError(f"{where}: the line names no switch or block; begin it with SwitchName=")
        if "switchname" in row and not row.keys() & {"nodes", "switches"}:
            raise InputError(f"{where}: switch {name} has nothing below it; add Nodes= or Switches=")
        for key, parents in (("nodes", leaves), ("switches", above)):
            children = _hosts(row[key], where, named) if name and key in row else []
            named += len(children)
            for child in children:
                parents.setdefault(child, name or "")
    facts = {}
    for node, rack in leaves.items():
        places = (rack, zone := above.get(rack, ""), above.get(zone, ""))
        facts[node] = {level: place for level, place in zip(LEVELS, places, strict=True) if place}
    return facts


def _amount(text: str) -> float:
    if not (found := _AMOUNT.fullmatch(text)):
        raise ValueError("write a number such as 80, with no thousands separator")
    return float(found[1].replace(",", ".")) * (1024 if (found[2] or "").startswith("t") else 1)


def _switch(text: str) -> bool:
    if text not in _YES | _NO:
        raise ValueError("write yes or no")
    return text in _YES


def _several(tidy: Callable[[str], str]) -> Callable[[str], frozenset[str]]:
    return lambda text: frozenset(tidy(part.strip()) for part in re.split("[,;+]", text) if part.strip())


_COLUMNS: dict[str, Callable[[str], Any]] = {
    **dict.fromkeys(LEVELS, lambda text: "-".join(text.split())),
    "gpu_types": _several(str),
    "network_type": _several(network_named),
    **dict.fromkeys(("gpus", "cpus", "tpus", "memory", "gpu_memory", "scratch", "network_speed"), _amount),
    **dict.fromkeys(("ssd", "public_ip", "low_carbon"), _switch),
}
_HEADINGS = {
    **{squeezed(name): name for name in _COLUMNS},
    **dict.fromkeys(("nodes", "node", "nodename", "host", "hosts", "hostname"), "nodes"),
    "gputype": "gpu_types",
    "gpumodel": "gpu_types",
    "network": "network_type",
    "vram": "gpu_memory",
}


def _column(heading: str) -> str | None:
    return _HEADINGS.get(squeezed(heading.partition("(")[0]))


def _score(texts: Sequence[str]) -> int:
    named = set(filter(None, map(_column, texts)))
    return len(named) if "nodes" in named and len(named) > 1 else 0


def _from_table(path: Path) -> Facts:
    missing = (
        "there is no line with SwitchName=, and no header with the column `nodes` and one of "
        f"{listed(_COLUMNS, 20)}; add one"
    )
    sheet = read_sheets(path, (), _score, missing)[0]
    columns, facts = _header(sheet), dict[str, dict[str, Any]]()
    at, named = columns.pop("nodes"), 0
    for row in (row for row in sheet.rows[1:] if row.at(at).text.lower().strip(" :") not in _TOTALS):
        if max(row.cells, default=0) >= max(sheet.rows[0].width, len(sheet.rows[0].texts)):
            raise sheet.fault(row, None, "it has more cells than the header; quote any cell that has a comma")
        nodes = _hosts(sheet.cell(row, at).text, f"{sheet}, {sheet.spot(row, at)}", named)
        given = {
            name: _value(sheet, row, name, column) for name, column in columns.items() if column in row.cells
        }
        named += len(nodes)
        for node in nodes:
            before = facts.setdefault(node, {})
            if clash := next((name for name in given if before.get(name, given[name]) != given[name]), None):
                raise sheet.fault(
                    row, columns[clash], f"an earlier row gives {node} another {clash}; keep one"
                )
            before |= given
    if not facts:
        raise InputError(f"{sheet}: there is no row below the header; add one for each group of nodes")
    return facts


def _header(sheet: Sheet) -> dict[str, int]:
    """Other columns are the site's own business, unless they look like a slip."""
    header, columns = sheet.rows[0], dict[str, int]()
    for at, text in enumerate(header.texts):
        if (name := _column(text)) and columns.setdefault(name, at) != at:
            raise sheet.fault(header, at, f"{text!r} is a second column for {name}; keep one")
        if not name and (meant := suggest(text.lower(), list(_COLUMNS))):
            raise sheet.fault(header, at, f"{text[:80]!r} is no known column; {meant}")
    return columns


def _value(sheet: Sheet, row: Row, name: str, column: int) -> Any:
    text = sheet.cell(row, column).text
    try:
        return _COLUMNS[name](text.lower())
    except ValueError as error:
        raise sheet.fault(row, column, f"cannot use {text[:80]!r} for {name}: {error}") from None
