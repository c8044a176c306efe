"""What the formats have in common: numbers that must make sense, and data that passes through files."""

import math
from collections.abc import Iterable, Mapping

from fairsteer.errors import InputError

LARGEST = 1e18
LONGEST = 1e9
"""Seconds, some thirty years."""

Files = Mapping[str, Mapping[str, int]]
"""For each task, the size of each of its files."""


def amount(value: object, place: str, most: float = LARGEST) -> float:
    try:
        number = float(value) if isinstance(value, str | int | float) and not isinstance(value, bool) else -1
    except (ValueError, OverflowError):
        number = math.nan
    if not 0 <= number <= most:
        raise InputError(f"{place}: cannot use {value!r:.80}. Write a number from 0 to {most:,.0f}.")
    return number


def passed(pairs: Iterable[tuple[str, str]], outputs: Files, inputs: Files) -> dict[tuple[str, str], int]:
    """The bytes that each parent writes and its child reads, at the writer's sizes."""
    links = {}
    for parent, child in dict.fromkeys(pairs):
        written = outputs.get(parent, {})
        links[parent, child] = sum(written[file] for file in written.keys() & inputs.get(child, {}).keys())
    return links
