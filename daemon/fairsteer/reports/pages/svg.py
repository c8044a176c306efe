"""What every chart is drawn with: colours, scales with round ticks, and a few SVG shapes.

A report has hundreds of small charts, and chart libraries take many seconds for that. The shapes have
presentation attributes and no ids, so they look the same alone, in a page and in a PDF.
"""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from html import escape

from fairsteer.reports.pages.document import Drawing

# One hue in three lightnesses, so that no reader has to tell hues apart. `theme.css` has the same values.
INK = "#17212b"
MUTED = "#566270"
GRID = "#dde2e8"
STRONG = "#2a68ad"
EDGE = "#7d9fc6"
PALE = "#d3e1f1"
PAPER = "#ffffff"

TYPE_SIZE = 10
LETTER = 5.9
"""About the width of a digit."""


@dataclass(frozen=True)
class Scale:
    """From `low` to `high`, both of which are multiples of `step`."""

    low: float
    high: float
    step: float

    @classmethod
    def over(cls, values: Iterable[float], most: int = 4, least: float = 1.0) -> "Scale":
        """Holds 0 and the values in `most` round steps or fewer. It ends at `least` if all are 0."""
        known = [0.0, *(value for value in values if math.isfinite(value))]
        low, high = min(known), max(known)
        if high - low < 1e-9:
            low, high = 0.0, least
        power = 10.0 ** math.floor(math.log10((high - low) / most))
        for step in (power * factor for factor in (1, 2, 5, 10, 20, 50)):
            first, last = math.floor(low / step + 1e-9), math.ceil(high / step - 1e-9)
            if last - first <= most:
                break
        return cls(first * step, last * step, step)

    @property
    def ticks(self) -> list[float]:
        first, last = round(self.low / self.step), round(self.high / self.step)
        return [round(count * self.step, 15) for count in range(first, last + 1)]

    def part(self, value: float) -> float:
        """0 at `low`, 1 at `high`."""
        return (value - self.low) / (self.high - self.low)


Label = Callable[[float], str]


def as_percent(share: float) -> str:
    return f"{as_number(100 * share)}%"


def as_number(value: float) -> str:
    size = abs(value)
    if size >= 1e6:
        return f"{value / 1e6:,g}M"
    return f"{value / 1e3:g}k" if size >= 1e3 else f"{value:.9f}".rstrip("0").rstrip(".")


def drawing(width: float, height: float, shapes: Iterable[str], alt: str) -> Drawing:
    head = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width:g}" height="{height:g}" '
        f'viewBox="0 0 {width:g} {height:g}">'
    )
    return Drawing(f"{head}{''.join(shapes)}</svg>", width, height, alt)


def box(x: float, to: float, y: float, height: float, fill: str, edge: str = "") -> str:
    """Between `x` and `to`, in either order."""
    outline = f' stroke="{edge}" stroke-width="0.8"' if edge else ""
    place = f'x="{min(x, to):.1f}" y="{y:g}" width="{abs(to - x):.1f}" height="{height:g}"'
    return f'<rect {place} fill="{fill}"{outline}/>' if x != to else ""


def path(moves: str, colour: str, width: float = 1, more: str = "") -> str:
    return (
        f'<path d="{moves}" fill="none" stroke="{colour}" stroke-width="{width:g}"{more}/>' if moves else ""
    )


def uprights(xs: Iterable[float], top: float, bottom: float, colour: str, width: float = 1) -> str:
    return path("".join(f"M{x:.1f} {top:g}V{bottom:g}" for x in xs), colour, width)


def labels(items: Iterable[tuple[float, float, str]], anchor: str = "middle") -> str:
    """Each is x, y and a text of ours."""
    texts = "".join(f'<text x="{x:.1f}" y="{y:.1f}">{escape(text)}</text>' for x, y, text in items)
    font = f'font-family="sans-serif" font-size="{TYPE_SIZE}"'
    return f'<g {font} fill="{MUTED}" text-anchor="{anchor}">{texts}</g>'
