"""Charts of one row each. A table stacks them under one axis, with names and figures in its other cells."""

from dataclasses import dataclass
from functools import cached_property

from fairsteer.reports.pages import svg
from fairsteer.reports.pages.document import Drawing
from fairsteer.reports.pages.svg import EDGE, GRID, INK, MUTED, PALE, PAPER, STRONG, Label, Scale

_INSET = 16
"""Room for half of the first and the last label."""


@dataclass(frozen=True)
class Bars:
    """Draws rows to one scale."""

    scale: Scale
    label: Label = svg.as_percent
    width: float = 270
    height: float = 18

    def x(self, value: float) -> float:
        return _INSET + self.scale.part(value) * (self.width - 2 * _INSET)

    def axis(self) -> Drawing:
        ticks = self.scale.ticks
        texts = svg.labels((self.x(tick), 9, self.label(tick)) for tick in ticks)
        marks = svg.uprights(map(self.x, ticks), 11, 14, MUTED)
        alt = f"Scale from {self.label(ticks[0])} to {self.label(ticks[-1])}"
        return svg.drawing(self.width, 14, [texts, marks], alt)

    def bullet(self, pale: float | None, solid: float | None, mark: float | None, alt: str) -> Drawing:
        """A thin solid bar within a wide pale one, and an upright mark across both."""
        shapes = [self._pale(0, pale or 0), self._solid(0, solid or 0, 1 / 3)]
        return self._row([*shapes, "" if mark is None else _mark(self.x(mark), self.height)], alt)

    def opposed(self, left: float, right: float, alt: str) -> Drawing:
        """A pale bar to the left of 0, and a solid one to its right."""
        zero = svg.uprights([self.x(0)], 0, self.height, MUTED)
        return self._row([self._pale(0, -left), self._solid(0, right, 2 / 3), zero], alt)

    def shift(self, start: float, end: float, alt: str) -> Drawing:
        """An arrow from one value to another. Nothing where it would be too short to see."""
        x, to, y = self.x(start), self.x(end), self.height / 2
        back = to + max(-4.0, min(4.0, x - to))
        arrow = f"M{x:.1f} {y:g}H{to:.1f}M{back:.1f} {y - 3.5:g}L{to:.1f} {y:g}L{back:.1f} {y + 3.5:g}"
        return self._row([svg.path(arrow, INK, 1.3)] if abs(to - x) >= 1 else [], alt)

    def _pale(self, start: float, end: float) -> str:
        return svg.box(self.x(start), self.x(end), self.height / 6, self.height * 2 / 3, PALE, EDGE)

    def _solid(self, start: float, end: float, part: float) -> str:
        return svg.box(self.x(start), self.x(end), self.height * (1 - part) / 2, self.height * part, STRONG)

    @cached_property
    def _grid(self) -> str:
        return svg.uprights(map(self.x, self.scale.ticks), 0, self.height, GRID)

    def _row(self, shapes: list[str], alt: str) -> Drawing:
        return svg.drawing(self.width, self.height, [self._grid, *shapes], alt)


def _mark(x: float, height: float) -> str:
    """Its white edge keeps it apart from the solid bar in grey."""
    return svg.uprights([x], height / 4, height * 3 / 4, PAPER, 4) + svg.uprights([x], 0, height, INK, 2.2)


MARK_KEY = svg.drawing(8, 14, [_mark(4, 14)], "Upright mark")
PALE_KEY = svg.drawing(22, 14, [svg.box(1, 21, 2, 10, PALE, EDGE)], "Pale bar")
SOLID_KEY = svg.drawing(22, 14, [svg.box(1, 21, 4, 6, STRONG)], "Solid bar")
