"""Positions, changes, journal entries and findings as JSON, for the commands and the API alike."""

from dataclasses import asdict
from typing import Any

from fairsteer.model.findings import Finding
from fairsteer.model.plan import Change, Entry, Position
from fairsteer.model.times import iso


def position_json(position: Position) -> dict[str, Any]:
    return {"name": position.domain} | dict(zip(Position._fields[1:], position[1:], strict=True))


def change_json(change: Change) -> dict[str, Any]:
    return change.knob._asdict() | dict(zip(Change._fields[1:], change[1:], strict=True))


def entry_json(entry: Entry) -> dict[str, Any]:
    fields = {key: value for key, value in entry._asdict().items() if key != "change"}
    return fields | {"at": iso(entry.at)} | (change_json(entry.change) if entry.change else {})


def finding_json(finding: Finding) -> dict[str, Any]:
    return asdict(finding) | {"blocks": finding.blocks}
