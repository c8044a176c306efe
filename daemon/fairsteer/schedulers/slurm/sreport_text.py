"""Reads what `sreport cluster AccountUtilizationByUser` prints, in its parsable or its fixed-width layout."""

import csv
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple
from zoneinfo import ZoneInfo

from fairsteer.errors import InputError
from fairsteer.model.jobs import Resource
from fairsteer.model.text import listed
from fairsteer.model.times import HOUR, MINUTE, Span, parse_date, to_epoch

TRES: dict[Resource, str] = {"gpu": "gres/gpu", "cpu": "cpu", "node": "node", "billing": "billing"}
_LONGEST_LINE = 10_000
_TITLE = re.compile(r"(?i)cluster/account/user utilization\s(.{1,40}?) - (.{1,40}?)\((\d{1,10}) secs\)")
_UNIT = re.compile(r"(?i)reported in\s+(?:(\w+)\s+)?(seconds|minutes|hours|percentage)")
_SECONDS = {"seconds": 1, "minutes": MINUTE, "hours": HOUR}
_RULER = re.compile(r"-+(?: -+)+ *")
_NOTHING = re.compile(r"[\s|,;\"'-]*")
_PROMPT = re.compile(r"[^|,;\t]*[$#>]\s*")
# sreport prints whole numbers, so a point before three digits is a spreadsheet's mark for thousands.
_USED = re.compile(r"(\d{1,20}|[1-9]\d{0,2}(?:[,.'\s]\d{3}){1,6})(?:[.,]0{1,2})?(?:\([\d.,]+%\))?")
_NEEDED = ("account", "login", "used")


class Line(NamedTuple):
    cluster: str
    account: str
    depth: int
    """How far the `tree` option indented the account."""
    of_user: bool
    """Otherwise it is the account's total, with its sub-accounts."""
    seconds: int


@dataclass(frozen=True)
class Printout:
    source: str
    span: Span
    unit: int
    """The seconds that each figure is rounded to."""
    lines: list[Line]

    @property
    def clusters(self) -> list[str]:
        return list(dict.fromkeys(line.cluster for line in self.lines))


def command_for(resource: Resource) -> str:
    report = "cluster AccountUtilizationByUser tree start=DATE end=DATE"
    return f"sreport -P -t seconds -T {TRES[resource]} {report}"


def parse_sreport(text: str, source: str, resource: Resource, zone: ZoneInfo) -> Printout:
    """`zone` is the one that sreport ran in."""
    return _Reader(source, resource, zone, text.replace("\N{NO-BREAK SPACE}", " ").split("\n")).read()


@dataclass(frozen=True)
class _Reader:
    source: str
    resource: Resource
    zone: ZoneInfo
    texts: list[str]

    def fault(self, index: int | None, problem: str) -> InputError:
        place = self.source if index is None else f"{self.source}, line {index + 1}"
        return InputError(f"{place}: {problem}. Save the whole output of: {command_for(self.resource)}")

    def read(self) -> Printout:
        for index, text in enumerate(self.texts):
            if len(text) > _LONGEST_LINE:
                raise self.fault(index, f"it has over {_LONGEST_LINE:,} characters")
        at, span = self._title()
        filled = [i for i in range(at + 1, len(self.texts)) if not _NOTHING.fullmatch(self.texts[i])]
        said = _UNIT.search(self.texts[filled[0]]) if len(filled) > 1 else None
        if said is None:
            raise self.fault(at, "the title is not followed by `Usage reported in` and the columns' names")
        if said[2].lower() not in _SECONDS:
            raise self.fault(filled[0], "percentages alone do not tell how many hours were used")
        unit = _SECONDS[said[2].lower()]
        rows = list(self._rows(filled[1], filled[2:]))
        tres = [row.get("tres name", said[1] or "").strip().lower() for _, row in rows]
        wanted = TRES[self.resource]
        if set(tres) == {"tres"}:
            raise self.fault(filled[1], "no column `TRES Name` says what is counted")
        if rows and wanted not in tres:
            raise self.fault(None, f"it counts {listed(dict.fromkeys(tres))}, not {wanted}; see --resource")
        lines = [self._line(*row, unit) for row, name in zip(rows, tres, strict=True) if name == wanted]
        return Printout(self.source, span, unit, lines)

    def _title(self) -> tuple[int, Span]:
        titles = [(index, found) for index, text in enumerate(self.texts) if (found := _TITLE.search(text))]
        if not titles:
            raise self.fault(None, "no title `Cluster/Account/User Utilization` gives the range and the unit")
        if len(titles) > 1:
            raise self.fault(titles[1][0], "a second report begins; give one at a time")
        index, title = titles[0]
        span = Span(self._moment(index, title[1]), self._moment(index, title[2]) + 1)
        if span.seconds != int(title[3]) or span.seconds <= 0:
            raise InputError(
                f"{self.source}, line {index + 1}: in {self.zone.key} this range has {span.seconds} seconds, "
                f"not {title[3]}; name the zone that sreport ran in with --timezone"
            )
        return index, span

    def _moment(self, index: int, text: str) -> int:
        if re.fullmatch(r"[0-3]?[0-9]{9}", text.strip()):
            return int(text)
        try:
            return to_epoch(parse_date(text), self.zone)
        except ValueError:
            raise self.fault(index, f"cannot use {text!r} as a time; unset SLURM_TIME_FORMAT") from None

    def _rows(self, header: int, body: list[int]) -> Iterator[tuple[int, dict[str, str]]]:
        split, cut = self._layout(header)
        names = [name.strip().lower() for name in split(self.texts[header])]
        if missing := [name.title() for name in _NEEDED if name not in names]:
            raise self.fault(header, f"it has no column {listed(missing)}")
        if twice := [name.title() for name in _NEEDED if names.count(name) > 1]:
            raise self.fault(header, f"it has the column {twice[0]} twice")
        if body and _PROMPT.fullmatch(self.texts[body[-1]]):
            body = body[:-1]
        for index in body:
            cells = split(self.texts[index])
            if len(cells) < len(names) - (not names[-1]) or any(map(str.strip, cells[len(names) :])):
                raise self.fault(index, f"{self.texts[index].strip()[:80]!r} does not fit the columns")
            row = dict(zip(names, cells, strict=False))
            for name in ("cluster", "account"):
                if cut and row.get(name, "").endswith("+"):
                    raise self.fault(index, f"sreport cut the {name}'s name short, to {row[name].strip()!r}")
            yield index, row

    def _layout(self, header: int) -> tuple[Callable[[str], list[str]], bool]:
        """How to split a line, and whether long values are cut."""
        heading = self.texts[header]
        ruler = next((text for text in self.texts[header + 1 :] if text.strip()), "")
        if _RULER.fullmatch(ruler.lstrip()):
            places = [found.span() for found in re.finditer("-+", ruler)]
            return lambda text: _by_position(text, places, heading), True
        mark = max("|\t;,", key=heading.count)
        if mark == "|" and '"' not in heading:
            return lambda text: text.split("|"), False
        return lambda text: next(csv.reader([text.replace("\r", "")], delimiter=mark)), False

    def _line(self, index: int, row: dict[str, str], unit: int) -> Line:
        used, account = _USED.fullmatch(row["used"].strip()), row["account"]
        if used is None:
            raise self.fault(index, f"cannot use {row['used'].strip()[:80]!r} in column Used as a count")
        if not account.strip():
            raise self.fault(index, "the account is blank")
        return Line(
            cluster=row.get("cluster", "").strip().lower(),
            account=account.strip().lower(),
            depth=len(account) - len(account.lstrip()),
            of_user=bool(row["login"].strip()),
            seconds=int(re.sub(r"\D", "", used[1])) * unit,
        )


def _by_position(text: str, places: list[tuple[int, int]], heading: str) -> list[str]:
    """sreport pads by bytes, so a person's name outside ASCII moves all that follows it to the left."""
    shift = 0 if text.isascii() else len(text.rstrip()) - places[-1][1]
    name_at = heading.lower().find("proper")
    edges = [end + (shift if end > name_at else 0) for _, end in places]
    if len(text.rstrip()) > edges[-1] or any(text[edge : edge + 1].strip() for edge in edges):
        return []
    starts = [places[0][0], *(edge + 1 for edge in edges[:-1])]
    return [text[start:end] for start, end in zip(starts, edges, strict=True)]
