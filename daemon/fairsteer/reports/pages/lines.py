"""Charts over time: a solid line against a dashed one, or amounts as a filled stair."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property
from itertools import count, groupby, islice, takewhile

from fairsteer.reports.pages import svg
from fairsteer.reports.pages.document import Drawing
from fairsteer.reports.pages.svg import GRID, INK, MUTED, PALE, PAPER, STRONG, Label, Scale

Series = Sequence[float | None]
"""A value for each step, or None where there is none."""

_LEFT, _RIGHT, _TOP, _BOTTOM = 38, 8, 7, 18
_DASHES = ' stroke-dasharray="4 2.5"'
_ROUND = ' stroke-linejoin="round" stroke-linecap="round"'
_MINUTES = (1, 5, 15, 30, 60, 180, 360, 720, *(1440 * days for days in (1, 2, 4, 7, 14, 28)))
_MONTHS = (1, 2, 3, 6, 12, 24, 60, 120, 240, 600, 2400, 12000)


def time_ticks(start: datetime, end: datetime, most: int) -> list[tuple[datetime, str]]:
    """At most so many round moments with their labels, by the clock of `start`. Weeks begin on Monday."""
    for moments, label in _tick_choices(start, end):
        within = takewhile(lambda at: at <= end, (at for at in moments if at >= start))
        if len(ticks := list(islice(within, most + 1))) <= most:
            return [(at, _tick_label(at, label)) for at in ticks or [start]]
    return []


def _tick_choices(start: datetime, end: datetime) -> Iterator[tuple[Iterator[datetime], str]]:
    midnight = start.replace(hour=0, minute=0, second=0, microsecond=0)
    for minutes in _MINUTES:
        first = midnight + timedelta(days=-midnight.weekday() % 7 if minutes >= 7 * 1440 else 0)
        yield (first + timedelta(minutes=minutes * number) for number in count()), "day"
    for months in _MONTHS:
        numbers = range(max(12, 12 * start.year // months * months), 12 * (end.year + 1), months)
        moments = (midnight.replace(year=n // 12, month=n % 12 + 1, day=1) for n in numbers)
        yield moments, "month" if months < 12 else "year"


def short_month(at: datetime) -> str:
    """In English whatever the locale, like the rest of the page."""
    return "JanFebMarAprMayJunJulAugSepOctNovDec"[3 * at.month - 3 : 3 * at.month]


def _tick_label(at: datetime, unit: str) -> str:
    if unit == "day":
        return f"{at:%H:%M}" if at.hour or at.minute else f"{at.day} {short_month(at)}"
    return str(at.year) if unit == "year" or at.month == 1 else short_month(at)


@dataclass(frozen=True)
class Timeline:
    """Draws any number of charts over the same steps."""

    steps: Sequence[tuple[datetime, datetime]]
    """The start and the end of each, in order. There is at least one."""
    periods: Sequence[int] = ()
    """The period of each step. Lines start afresh with each period, unless periods are too narrow to see."""
    width: float = 330
    height: float = 140

    def x(self, at: datetime) -> float:
        start, end = self.steps[0][0].timestamp(), self.steps[-1][1].timestamp()
        return _LEFT + (at.timestamp() - start) / (end - start or 1) * (self.width - _LEFT - _RIGHT)

    def y(self, value: float, scale: Scale) -> float:
        return _TOP + (1 - scale.part(value)) * (self.height - _TOP - _BOTTOM)

    def line(
        self, values: Series, goals: Series, scale: Scale, alt: str, label: Label = svg.as_percent
    ) -> Drawing:
        """Each value stands at its step's end. What lies beyond the scale is cut off."""
        moves = []
        for run in self._runs(values):
            points = [f"{self._edges[step][1]} {self.y(value, scale):.1f}" for step, value in run]
            alone = f"{self._edges[run[0][0]][0]} {self.y(run[0][1], scale):.1f} " if len(run) == 1 else ""
            moves.append(f"M{alone}{' '.join(points)}")
        return self._chart(svg.path("".join(moves), STRONG, 1.7, _ROUND), goals, scale, label, alt)

    def area(
        self, values: Series, goals: Series, scale: Scale, alt: str, label: Label = svg.as_number
    ) -> Drawing:
        """Each value holds throughout its step."""
        base = f"{self.y(0, scale):.1f}"
        moves = "".join(
            f"M{self._edges[run[0][0]][0]} {base}{self._stair(run, scale)}V{base}"
            for run in self._runs(values, apart=False)
        )
        shape = f'<path d="{moves}" fill="{PALE}" stroke="{STRONG}" stroke-width="0.8"/>' if moves else ""
        return self._chart(shape, goals, scale, label, alt)

    @cached_property
    def _edges(self) -> list[tuple[str, str]]:
        return [(f"{self.x(start):.1f}", f"{self.x(end):.1f}") for start, end in self.steps]

    @cached_property
    def _parts(self) -> Sequence[int]:
        """The period of each step, where periods are drawn apart."""
        periods = len(set(self.periods))
        wide = 0 < periods <= min(len(self.steps) / 3, self.width / 16)
        return self.periods if wide else [0] * len(self.steps)

    def _runs(self, values: Series, apart: bool = True) -> list[list[tuple[int, float]]]:
        """The stretches without a break, as steps with their values."""
        runs: list[list[tuple[int, float]]] = []
        last = -2
        for step, value in enumerate(values[: len(self.steps)]):
            if value is not None:
                if step != last + 1 or (apart and self._parts[step] != self._parts[last]):
                    runs.append([])
                runs[-1].append((step, value))
                last = step
        return runs

    def _stair(self, run: list[tuple[int, float]], scale: Scale) -> str:
        levels = ((value, [*alike][-1][0]) for value, alike in groupby(run, lambda pair: pair[1]))
        return "".join(f"V{self.y(value, scale):.1f}H{self._edges[last][1]}" for value, last in levels)

    @cached_property
    def _time_axis(self) -> str:
        base = self.height - _BOTTOM
        ticks = time_ticks(self.steps[0][0], self.steps[-1][1], int((self.width - _LEFT) / 44))
        texts = [
            (min(self.x(at), self.width - len(text) * svg.LETTER / 2), base + 14, text) for at, text in ticks
        ]
        firsts = [step for step in range(1, len(self.steps)) if self._parts[step] != self._parts[step - 1]]
        return (
            svg.uprights((self.x(self.steps[step][0]) for step in firsts), _TOP, base, GRID)
            + svg.path(f"M{_LEFT} {base:g}H{self.width - _RIGHT:g}", MUTED)
            + svg.uprights((self.x(at) for at, _ in ticks), base, base + 3, MUTED)
            + svg.labels(texts)
        )

    def _chart(self, shape: str, goals: Series, scale: Scale, label: Label, alt: str) -> Drawing:
        levels = [(self.y(tick, scale), label(tick)) for tick in scale.ticks]
        grid = svg.path("".join(f"M{_LEFT} {y:.1f}H{self.width - _RIGHT:g}" for y, _ in levels), GRID)
        left = max(_LEFT - 4, *(len(text) * svg.LETTER for _, text in levels))
        texts = svg.labels(((left, y + 3.5, text) for y, text in levels), "end")
        dashed = "".join(
            f"M{self._edges[run[0][0]][0]} {self.y(run[0][1], scale):.1f}{self._stair(run, scale)}"
            for run in self._runs(goals, apart=False)
        )
        cut = svg.box(_LEFT - 1, self.width, -2, _TOP + 0.5, PAPER)
        shapes = [grid, self._time_axis, shape, cut, texts, svg.path(dashed, INK, 1.1, _DASHES)]
        return svg.drawing(self.width, self.height, shapes, alt)


def settled_scale(values: Series, goals: Series, periods: Sequence[int], most: int = 4) -> Scale:
    """For running totals, which swing widely while a period is young. Its first fifth may be cut off."""
    kept = [goal for goal in goals if goal is not None]
    for _, pairs in groupby(zip(periods, values, strict=False), lambda pair: pair[0]):
        known = [value for _, value in pairs if value is not None]
        kept += known[len(known) // 5 :]
    return Scale.over(kept, most, least=0.01)


LINE_KEY = svg.drawing(24, 14, [svg.path("M1 7H23", STRONG, 1.7)], "Solid line")
DASHED_KEY = svg.drawing(24, 14, [svg.path("M0 7H24", INK, 1.1, _DASHES)], "Dashed line")
