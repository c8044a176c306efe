"""Slurm's short form for many node names, such as `gpu[01-04,9],rack[1-2]n[1-8]`."""

import itertools
import re
from collections.abc import Iterable

MOST_NODES = 1_000_000


def expand(hostlist: str, most: int = MOST_NODES) -> list[str]:
    names: list[str] = []
    for pattern in re.findall(r"(?:[^,\[]|\[[^\]]*\])+", hostlist):
        # Splitting on a group leaves plain text at even places and ranges at odd ones.
        parts = re.split(r"\[([^\]]*)\]", pattern)
        choices = [_numbers(part, most) if place % 2 else [part] for place, part in enumerate(parts)]
        for combination in itertools.product(*choices):
            names.append("".join(combination))
            _check_count(len(names), most)
    return names


def compress(names: Iterable[str]) -> str:
    """The same names always give the same text."""
    groups: dict[tuple[str, int], list[int]] = {}
    for name in set(names):
        stem = name.rstrip("0123456789")
        digits = name[len(stem) :]
        groups.setdefault((stem, len(digits)), []).append(int(digits or 0))
    return ",".join(stem + _ranges(numbers, width) for (stem, width), numbers in sorted(groups.items()))


def _ranges(numbers: list[int], width: int) -> str:
    if len(numbers) == 1:
        return f"{numbers[0]:0{width}}" if width else ""
    runs = itertools.groupby(enumerate(sorted(numbers)), lambda pair: pair[1] - pair[0])
    spans = ([f"{number:0{width}}" for _, number in run] for _, run in runs)
    return "[" + ",".join("-".join(dict.fromkeys((span[0], span[-1]))) for span in spans) + "]"


def _numbers(ranges: str, most: int) -> list[str]:
    numbers: list[str] = []
    for item in ranges.split(","):
        first, _, last = item.partition("-")
        span = range(int(first), int(last or first) + 1)
        _check_count(len(numbers) + span.stop - span.start, most)
        numbers.extend(str(number).zfill(len(first)) for number in span)
    return numbers


def _check_count(count: int, most: int) -> None:
    if count > most:
        raise ValueError(f"a list of more than {most} nodes")
