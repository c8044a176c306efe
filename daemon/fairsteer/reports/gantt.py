"""A workflow's plan as a Gantt chart. A small one has a row for each task, a large one for each kind."""

import heapq
import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from html import escape
from typing import NamedTuple

from fairsteer.advisers.workflow.planning import Plan
from fairsteer.model.text import printable
from fairsteer.model.times import DAY, HOUR, MINUTE, show_duration
from fairsteer.model.workflow import Workflow
from fairsteer.reports.pages import svg
from fairsteer.reports.tables import text_table

_MOST_SINGLE, _MOST_KINDS = 60, 25
_LONGEST_LABEL = 30
_COLUMNS = 50
_STEPS = (
    1,
    2,
    5,
    10,
    15,
    30,
    *(n * MINUTE for n in (1, 2, 5, 10, 15, 30)),
    *(n * HOUR for n in (1, 2, 3, 6, 12)),
)
_WIDTH, _LEFT, _RIGHT, _ROW, _TALLEST_BAND = 960, 250, 930, 16, 120


class Row(NamedTuple):
    label: str
    tasks: Sequence[int]


@dataclass(frozen=True)
class Gantt:
    workflow: Workflow
    plan: Plan
    deadline: float | None

    @cached_property
    def single(self) -> bool:
        return len(self.workflow.tasks) <= _MOST_SINGLE

    @cached_property
    def critical(self) -> frozenset[int]:
        return frozenset(self.plan.timing.critical_path)

    @cached_property
    def due(self) -> float | None:
        """The deadline, unless showing it would squeeze the tasks into a corner."""
        near = self.deadline is not None and 0 < self.deadline <= 3 * self.plan.makespan
        return self.deadline if near else None

    @cached_property
    def length(self) -> float:
        return max(self.plan.makespan, self.due or 0, 1)

    @cached_property
    def rows(self) -> list[Row]:
        tasks = self.workflow.tasks
        order = sorted(range(len(tasks)), key=self.plan.starts.__getitem__)
        if self.single:
            return [Row(short(label_of(self.workflow, at)), [at]) for at in order]
        kinds = [task.kind or re.sub(r"\d+", "*", task.id) for task in tasks]
        if len(set(kinds)) > _MOST_KINDS:
            kinds = _stages(self.workflow)
        groups: dict[str, list[int]] = defaultdict(list)
        for at in order:
            groups[kinds[at]].append(at)
        return [Row(short(kind), group) for kind, group in groups.items()]

    def lanes(self, row: Row) -> list[int]:
        """For each of a row's tasks, the lowest lane that is free when it starts."""
        busy: list[tuple[float, int]] = []
        free: list[int] = []
        lanes = []
        for at in row.tasks:
            while busy and busy[0][0] <= self.plan.starts[at] + 1e-9:
                heapq.heappush(free, heapq.heappop(busy)[1])
            lanes.append(heapq.heappop(free) if free else len(busy))
            heapq.heappush(busy, (self.plan.ends[at], lanes[-1]))
        return lanes

    def ticks(self, most: int) -> list[int]:
        days = DAY * max(1, round(svg.Scale.over([self.length / DAY], most).step))
        step = next((step for step in _STEPS if self.length / step <= most), days)
        return list(range(0, math.floor(self.length) + 1, step))


def label_of(workflow: Workflow, at: int) -> str:
    task = workflow.tasks[at]
    return task.id if task.kind in task.id else f"{task.id} {task.kind}"


def short(text: str) -> str:
    """Generated names differ at their ends."""
    text, half = printable(text), _LONGEST_LABEL // 2 - 1
    return text if len(text) <= _LONGEST_LABEL else f"{text[:half]}..{text[-half:]}"


def _stages(workflow: Workflow) -> list[str]:
    """A task's stage is one more than its parents' last."""
    depths: list[int] = []
    for edges in workflow.incoming:
        depths.append(max((depths[edge.parent] + 1 for edge in edges), default=0))
    count = max(depths) + 1
    each = math.ceil(count / _MOST_KINDS)
    firsts = (depth // each * each + 1 for depth in depths)
    return [f"stage {n}" if each == 1 else f"stages {n} to {min(n + each - 1, count)}" for n in firsts]


def as_text(chart: Gantt) -> str:
    plan = chart.plan

    def column(seconds: float) -> int:
        return min(_COLUMNS - 1, int(seconds / chart.length * _COLUMNS))

    def bar(row: Row) -> str:
        cells = [" "] * _COLUMNS
        spans = [
            (plan.ends[at], plan.sub_deadlines[at], ".") for at in row.tasks if chart.single and chart.due
        ]
        for at in sorted(row.tasks, key=chart.critical.__contains__):
            spans.append((plan.starts[at], plan.ends[at], "#" if at in chart.critical else "="))
        for start, end, sign in spans:
            first, last = column(start), column(max(start, end - 1e-9))
            cells[first : last + 1] = sign * (last + 1 - first)
        if chart.due:
            cells.insert(round(chart.due / chart.length * _COLUMNS), "|")
        return "".join(cells)

    def figures(row: Row) -> list[str]:
        times = (min(plan.starts[at] for at in row.tasks), max(plan.ends[at] for at in row.tasks))
        counts = [] if chart.single else [f"{len(row.tasks):,}"]
        return [row.label, *counts, *map(show_duration, times)]

    axis = ""
    for tick in chart.ticks(5):
        axis = f"{axis:<{column(tick)}}" + (show_duration(tick) if tick else "0")
    header = [*(["Task"] if chart.single else ["Kind", "Tasks"]), "Start", "End", axis]
    key = ["# on the critical path", "= other tasks"]
    key += [". slack, up to the sub-deadline"] * bool(chart.single and chart.due) + ["| deadline"] * bool(
        chart.due
    )
    rows = [[*figures(row), bar(row)] for row in chart.rows]
    return f"{text_table(header, rows, '<' + '>' * (len(header) - 2) + '<')}\n\n{'   '.join(key)}"


def as_svg(chart: Gantt, summary: Sequence[str]) -> str:
    """`summary` is the lines above it, of which the first is its title."""

    def x(seconds: float) -> float:
        return _LEFT + (_RIGHT - _LEFT) * seconds / chart.length

    top = 62 + 17 * len(summary)
    y, shapes, names = float(top), [], []
    for row in chart.rows:
        lanes = chart.lanes(row)
        wide = max(lanes) + 1
        height = max(_ROW, min(_TALLEST_BAND, 5 * wide + 4))
        lane = (height - 4) / wide
        for at, place in sorted(
            zip(row.tasks, lanes, strict=True), key=lambda pair: pair[0] in chart.critical
        ):
            shapes.append(_bar(chart, at, x, y + 2 + place * lane, lane))
        names.append((_LEFT - 8.0, y + 11.5, row.label + ("" if chart.single else f" ({len(row.tasks):,})")))
        y += height
        shapes += [] if chart.single else [svg.path(f"M16 {y:g}H{_RIGHT}", svg.GRID)]
    ticks = [(x(tick), show_duration(tick) if tick else "0") for tick in chart.ticks(10)]
    parts = [
        svg.box(0, _WIDTH, 0, y + 50, svg.PAPER),
        *_heading(summary),
        svg.uprights((at for at, _ in ticks), top, y, svg.GRID),
        *shapes,
        svg.labels(names, "end"),
        svg.labels((at, level, text) for at, text in ticks for level in (top - 5, y + 13)),
        *_key(chart, y + 30),
    ]
    if chart.due:
        parts += [svg.uprights([x(chart.due)], top, y, svg.INK, 1.5)]
        parts += [svg.labels([(x(chart.due), top - 17, "deadline")])]
    return svg.drawing(_WIDTH, y + 50, parts, summary[0]).svg


def _bar(chart: Gantt, at: int, x: Callable[[float], float], y: float, lane: float) -> str:
    start, end, critical = chart.plan.starts[at], chart.plan.ends[at], at in chart.critical
    height = max(lane - 1 if lane > 3 else lane + 0.3, 2.5 if critical else 0)
    right = max(x(end) - (0 if chart.single else 0.5), x(start) + 1.5)
    shape = svg.box(x(start), right, round(y, 2), round(height, 2), svg.STRONG if critical else svg.EDGE)
    if chart.single and chart.due and (slack := x(chart.plan.sub_deadlines[at])) > right:
        shape += svg.box(right, slack, y + 3.5, 4, svg.PALE)
    told = f"{label_of(chart.workflow, at)}: {show_duration(start)} to {show_duration(end)}"
    return f"<g><title>{escape(printable(told))}</title>{shape}</g>"


def _heading(summary: Iterable[str]) -> Iterator[str]:
    for number, line in enumerate(summary):
        font = 'font-size="12"' if number else 'font-size="15" font-weight="bold"'
        place = f'x="16" y="{(30 if number else 26) + 17 * number}" fill="{svg.INK}"'
        yield f'<text {place} font-family="sans-serif" {font}>{escape(printable(line))}</text>'


def _key(chart: Gantt, y: float) -> Iterator[str]:
    entries = [(svg.STRONG, "on the critical path"), (svg.EDGE, "other tasks")]
    entries += [(svg.PALE, "slack, up to the sub-deadline")] * bool(chart.single and chart.due)
    for number, (colour, text) in enumerate(entries):
        left = _LEFT + 150 * number
        yield svg.box(left, left + 16, y, 9, colour) + svg.labels([(left + 22, y + 8, text)], "start")
